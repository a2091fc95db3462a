"""Recognize a file that SOPS has encrypted, and read what sops would find in it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ....module_utils._manifest.limits import MAX_DEPTH

Format = Literal["yaml", "json", "binary", "dotenv", "ini"]

CIPHERTEXT = "ENC[AES256_GCM,data:"  # how each encrypted value starts
ENCRYPTED_VALUE = re.compile(re.escape(CIPHERTEXT) + r"[\w+/=]*,iv:[\w+/=]{16,},tag:[\w+/=]{16,},type:\w+\]")


class Scalar(NamedTuple):
    """A scalar is one value of a file, with the keys that lead to it."""

    document: int
    keys: tuple[str, ...]
    text: str
    is_literal: bool = True  # False if an alias or a tag could make sops read its keys or its text in another way


def format_of(text: str, path: str) -> Format:
    """Tell a file's format by its content, since a file may have any name."""
    if re.search(r"(?m)^sops_mac=ENC\[", text):
        return "dotenv"
    if re.search(r"(?m)^\[sops\]$", text) and re.search(r"(?m)^mac *= *ENC\[", text):
        return "ini"
    try:
        keys = json.loads(text).keys()
    except (ValueError, AttributeError, RecursionError):
        return "yaml"
    return "binary" if keys == {"data", "sops"} and not path.lower().endswith(".json") else "json"


def scalars(text: str, file_format: Format) -> list[Scalar]:
    """List every value, those of repeated keys included. It raises ValueError for text of another format."""
    if file_format == "yaml":
        return list(_yaml_scalars(text))
    if file_format in ("json", "binary"):
        return list(_json_scalars(json.loads(text, object_pairs_hook=tuple), ()))
    return list(_assignments(text, is_dotenv=file_format == "dotenv"))


def _assignments(text: str, *, is_dotenv: bool) -> Iterator[Scalar]:
    in_metadata = False
    for line in filter(str.strip, text.split("\n")):
        key, _, value = (part.strip() for part in line.partition("="))
        if key.startswith("sops_") if is_dotenv else in_metadata:
            keys = ("sops", *re.split(r"__map_|__list_", key.removeprefix("sops_")))
            # INI has more ways to assign. A line without `__`, such as one of an armored key, names no key's field.
            yield Scalar(0, keys, value, "__" not in line or re.fullmatch(r"[\w.-]+", key) is not None)
        else:
            yield Scalar(0, (key,), value.replace("\\n", "\n") or key)
            in_metadata = re.match(r"\W*\[\W*sops\W*\]", line, re.IGNORECASE) is not None  # the last section


def _json_scalars(value: Any, keys: tuple[str, ...], depth: int = 0) -> Iterator[Scalar]:
    if depth > MAX_DEPTH:
        raise ValueError
    if isinstance(value, tuple):
        for key, item in value:
            yield from _json_scalars(item, (*keys, key), depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from _json_scalars(item, keys, depth + 1)
    elif value is not None:
        yield Scalar(0, keys, str(value))


def _yaml_scalars(text: str) -> Iterator[Scalar]:
    import yaml

    events = yaml.parse(text, yaml.CBaseLoader)

    def is_literal(event: Any) -> bool:
        return not isinstance(event, yaml.AliasEvent) and not event.tag

    def node(event: Any, place: Scalar, depth: int) -> Iterator[Scalar]:
        if depth > MAX_DEPTH:
            raise ValueError
        place = place._replace(is_literal=place.is_literal and is_literal(event))
        if not isinstance(event, yaml.CollectionStartEvent):
            yield place._replace(text=getattr(event, "value", ""))
            return
        while not isinstance(child := next(events), yaml.CollectionEndEvent):
            if isinstance(event, yaml.SequenceStartEvent):
                yield from node(child, place, depth + 1)
            elif isinstance(child, yaml.CollectionStartEvent):
                raise ValueError
            else:
                # A key that is not spelt out could be any, even that of the metadata.
                key = child.value if isinstance(child, yaml.ScalarEvent) and not child.tag else "sops"
                inner = Scalar(place.document, (*place.keys, key), "", place.is_literal and is_literal(child))
                yield from node(next(events), inner, depth + 1)

    try:
        for number, _ in enumerate(one for one in events if isinstance(one, yaml.DocumentStartEvent)):
            yield from node(next(events), Scalar(number, (), ""), 0)
    except yaml.YAMLError:
        raise ValueError from None
