"""How much input the readers accept, and the fault they raise for what they do not."""

from __future__ import annotations

from .._kube.errors import InputError

MAX_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 100
MAX_EXPANDED_VALUES = 500_000


class ContentError(InputError):
    """Cause and remedy for one document, to which the reader adds the origin. Never quotes the content."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Budget:
    """What aliases may still expand to. One serves a whole source, so many small documents cannot get round it."""

    def __init__(self, values: int = MAX_EXPANDED_VALUES) -> None:
        self._values = values
        self._characters = MAX_BYTES

    @property
    def exhausted(self) -> bool:
        return self._values < 0 or self._characters < 0

    def spend(self, values: int, characters: int) -> None:
        self._values -= values
        self._characters -= characters
        if self._values < 0 or self._characters < 0:
            raise ContentError(
                f"the source expands to more than {MAX_EXPANDED_VALUES:,} values or {MAX_BYTES >> 20} MiB of text. "
                "Use fewer aliases, or split it."
            )


def too_deep() -> ContentError:
    return ContentError(f"values are nested more than {MAX_DEPTH} levels deep. Flatten them.")


def check_size(size: int, origin: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{origin}: larger than the limit of {MAX_BYTES >> 20} MiB. Split it into several files.")
