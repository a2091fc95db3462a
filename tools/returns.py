"""Copy the shared return values into the modules: ansible-core 2.18 and 2.19 read RETURN only from a module's file.

A module ends its RETURN with the comment `# Generated from tools/returns.yml: NAME...`, and all below is rewritten.
`A.B` is a further field of A, and follows it. `A@VERSION` came to this module later than to the others.
"""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path
from textwrap import indent

_SOURCE = Path(__file__).with_suffix(".yml")
_MODULES = Path(__file__).parents[1] / "plugins/modules"
_GENERATED = re.compile(r'(?ms)^(# Generated from tools/returns\.yml:([^\n]*\n(?:#[^\n]*\n)*)).*?(?=^""")')


def shared_values() -> dict[str, str]:
    """Return the shared return values by name, as text, so that the copies keep the source's layout."""
    values = {}
    for text in re.split(r"(?m)^(?=\w)", _SOURCE.read_text())[1:]:
        name = text.partition(":")[0]
        values[name] = indent(text.partition(".")[2], "    ") if "." in name else text
    return values


def regenerated(module: str, values: dict[str, str]) -> str:
    def value(word: str) -> str:
        name, _, version = word.partition("@")
        return values[name] + (f"  version_added: {version}\n" if version else "")

    def section(found: re.Match[str]) -> str:
        return found[1] + "".join(map(value, found[2].replace("#", "").split()))

    return _GENERATED.sub(section, module)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a copy is out of date")
    is_check, values, stale = parser.parse_args().check, shared_values(), []
    for path in sorted(_MODULES.glob("*.py")):
        text = path.read_text()
        try:
            desired = regenerated(text, values)
        except KeyError as name:
            sys.exit(f"{path.name} names the return value {name}, which {_SOURCE.name} lacks.")
        if desired != text and is_check:
            stale.append(path.name)
        elif desired != text:
            path.write_text(desired)
    if stale:
        sys.exit(f"RETURN is out of date in {', '.join(stale)}. Edit tools/returns.yml, and run `make returns`.")


if __name__ == "__main__":
    main()
