"""Which of a model's blocks its quantization settings can't tell apart."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

import regex

from kbtrack.deployments.checkpoints.layers import Architecture, strings_in

_NUMBER = re.compile(r"(?<=\.)\d{1,9}(?=\.)")
_LATER_EXPERT = re.compile(r"\.experts\.[1-9]\d*\.")
_OTHER_PARTS = ("mlp.experts", "mlp.experts.0.gate_proj", "mixer.experts", "self_attn.attn")
_VERSION = re.compile(r"\d+\.\d+\.\d[\w.+-]*")
_PLAIN = re.compile(r"[\w.-]*\*?")
_TELLS_NUMBERS = re.compile(r"(?<![A-Za-z0-9])\d|[\[?{]|\\[dwDWS]|\.\.|^(?:re|[+-]):.*\d")
"""A number that is not a whole part of a dotted name, or what can match some numbers only."""
_PREFIXES = ("model.layers", "language_model.model.layers", "model.language_model.layers")
"""Loaders try a layer's name with these too."""
_MOST_PATTERNS = 200
_SECONDS = 0.05


def _entries(value: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Each setting, with the keys that lead to it."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _entries(item, (*path, key))
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _entries(item, path if isinstance(item, str) else (*path, str(index)))
    elif not _VERSION.fullmatch(str(value)):
        yield repr((*path, value))


def _patterns(settings: Sequence[Any]) -> list[str]:
    """The texts that may match some blocks only, without naming them."""
    patterns = [
        text
        for text in strings_in(settings)
        if _TELLS_NUMBERS.search(_NUMBER.sub("N", text) if _PLAIN.fullmatch(text) else text)
    ]
    for table in settings:  # In GPTQ's `dynamic` every key is a regular expression.
        dynamic = table.get("dynamic") if isinstance(table, dict) else None
        patterns += dynamic if isinstance(dynamic, dict) else ()
    return list(dict.fromkeys(patterns))


def _matches(pattern: str, names: Sequence[str]) -> tuple[object, ...]:
    """How the names fare against a text, in each way that loaders match."""
    try:
        compiled = regex.compile(re.sub(r"^(?:re|[+-]):", "", pattern))
    except regex.error:
        return tuple((pattern in name, fnmatchcase(name, pattern)) for name in names)
    ways = compiled.search, compiled.match, compiled.fullmatch
    return tuple(
        (
            pattern in name,
            fnmatchcase(name, pattern),
            *(not w(name, timeout=_SECONDS) for w in ways),
        )
        for name in names
    )


def sorts_of_blocks(settings: Sequence[Any], architecture: Architecture) -> dict[int, object]:
    """A value for each block. Blocks with the same value take the same route."""
    blocks, patterns = architecture.sizes.blocks, _patterns(settings)
    mentions: dict[int, set[str]] = defaultdict(set)
    for entry in _entries(settings):
        for number in set(_NUMBER.findall(entry.replace(".experts.0.", ".experts."))):
            mentions[int(number)].add(entry.replace(f".{number}.", ".N."))
    inner = {name for linear in architecture.linears for name in architecture.names(linear)}
    inner.update(_OTHER_PARTS)
    ends = ["", *(f".{name}" for name in sorted(inner | {n.partition(".")[0] for n in inner}))]
    prefixes = dict.fromkeys((architecture.prefix, *_PREFIXES))

    def sort(block: int) -> object:
        names = [f"{prefix}.{block}{end}" for prefix in prefixes for end in ends]
        return frozenset(mentions[block]), *(_matches(pattern, names) for pattern in patterns)

    try:
        if len(patterns) <= _MOST_PATTERNS:
            first_of_sort: dict[object, int] = {}
            return {block: first_of_sort.setdefault(sort(block), block) for block in blocks}
    except (TimeoutError, RecursionError, OverflowError):
        pass
    return {block: block for block in blocks}


def reduced(value: Any, blocks: Collection[int] | None = None) -> Any:
    """A copy without the entries for experts after the first. There can be 100,000.

    With `blocks`, entries that name another block go too: a loader reads a list once a layer.
    """

    def keep(item: Any) -> bool:
        if not isinstance(item, str):
            return True
        numbers = _NUMBER.findall(item) if blocks is not None and _PLAIN.fullmatch(item) else ()
        return not (
            _LATER_EXPERT.search(item) or (numbers and int(numbers[0]) not in (blocks or ()))
        )

    def kept(items: Any) -> list[Any]:
        # One stays, since a loader may require the list not to be empty.
        return [item for item in items if keep(item)] or list(items)[:1]

    if isinstance(value, dict):
        # A regular expression's dot can match a digit, and so another block.
        inner = {key: None if key == "dynamic" else blocks for key in kept(value)}
        return {key: reduced(value[key], own) for key, own in inner.items()}
    return [reduced(item, blocks) for item in kept(value)] if isinstance(value, list) else value
