"""Small pieces of English for reports."""

from __future__ import annotations

from collections.abc import Sequence


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Sequence[str], most: int = 0, last: str = "and") -> str:
    """`a, b and c`, cut after `most` items."""
    shown = list(items)
    if most and len(shown) > most + 1:
        shown = [*shown[:most], f"{len(shown) - most} more"]
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def printable(text: str) -> str:
    """One line, with control characters spelt out so that a terminal doesn't obey them."""
    if text.isprintable():
        return text
    return "".join(
        " " if c.isspace() else c if c.isprintable() else c.encode("unicode_escape").decode()
        for c in text
    )


def short_path(path: str) -> str:
    """As reports print it. People's scripts and notes have the linear kernels' paths this short."""
    return path.removeprefix("vllm/model_executor/kernels/linear/")
