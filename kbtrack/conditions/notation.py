"""The notation of conditions: Python expressions over facts. docs/conditions.md lists them."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

PLATFORMS = ("cuda", "rocm", "xpu", "cpu")
CAPABILITIES = range(1, 160)
"""The CUDA capabilities that are told apart. The last stands for all higher ones."""


@dataclass(frozen=True)
class Join:
    word: str
    parts: tuple[Formula, ...]

    @cached_property
    def tests(self) -> int:
        return sum(1 if isinstance(part, str) else part.tests for part in self.parts)

    @cached_property
    def depth(self) -> int:
        return 1 + max(0 if isinstance(part, str) else part.depth for part in self.parts)


Formula = str | Join


def _join(word: str, neutral: str, absorbing: str, formulas: Iterable[Formula]) -> Formula:
    parts: dict[Formula, None] = {}
    for formula in formulas:
        nested = isinstance(formula, Join) and formula.word == word
        parts.update(
            dict.fromkeys(formula.parts if isinstance(formula, Join) and nested else [formula])
        )
    parts.pop(neutral, None)
    if absorbing in parts:
        return absorbing
    return Join(word, tuple(parts)) if len(parts) > 1 else next(iter(parts), neutral)


def all_of(formulas: Iterable[Formula]) -> Formula:
    return _join("and", "True", "False", formulas)


def any_of(formulas: Iterable[Formula]) -> Formula:
    return _join("or", "False", "True", formulas)


def conjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, Join) and formula.word == "and" else (formula,)


def render(formula: Formula) -> str:
    if isinstance(formula, str):
        return formula
    parts = (part if isinstance(part, str) else f"({render(part)})" for part in formula.parts)
    return f" {formula.word} ".join(parts)


def parse(text: str) -> ast.expr:
    """Raises SyntaxError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.strip(), mode="eval").body
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "nested too deeply") from None


def clauses(condition: str) -> list[str]:
    """The parts of a condition that must all hold, each fit to be joined with `and`."""
    node = parse(condition)
    is_and = isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And)
    parts = node.values if isinstance(node, ast.BoolOp) and is_and else [node]
    text = condition.strip()
    if "\n" in text or not text.isascii():
        texts = [ast.get_source_segment(text, part) or "" for part in parts]
    else:  # Hundreds of times faster on a long line.
        texts = [text[part.col_offset : part.end_col_offset] for part in parts]
    return [
        f"({text})" if isinstance(part, ast.BoolOp) else text
        for part, text in zip(parts, texts, strict=True)
    ]


@cache
def tidy(expression: str) -> str | None:
    """Without needless brackets, or None if it is no expression."""
    try:
        return ast.unparse(parse(expression))
    except SyntaxError:
        return None


@cache
def negated(test: str) -> str:
    node = parse(test)
    opposite = {ast.GtE: ast.Lt, ast.Gt: ast.LtE, ast.Eq: ast.NotEq, ast.In: ast.NotIn}
    if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in opposite:
        return ast.unparse(
            ast.Compare(node.left, [opposite[type(node.ops[0])]()], node.comparators)
        )
    return ast.unparse(ast.UnaryOp(ast.Not(), node))


def membership(subject: str, labels: Sequence[str], holds: bool = True) -> str:
    if len(labels) == 1:
        if labels[0] == "None":
            return f"{subject} is {'' if holds else 'not '}None"
        return f"{subject} {'==' if holds else '!='} {labels[0]}"
    return f"{subject} {'' if holds else 'not '}in ({', '.join(labels)})"


def _capabilities(values: Collection[int]) -> Formula:
    missing = [str(value) for value in CAPABILITIES if value not in values]
    if len(missing) <= 2:
        return membership("capability", missing, holds=False) if missing else "True"
    singles: list[str] = []
    ranges: list[Formula] = []
    for low in (value for value in sorted(values) if value - 1 not in values):
        high = low + 1
        while high in values:
            high += 1
        if low == CAPABILITIES[0]:
            ranges.append(f"capability < {high}")
        elif high > CAPABILITIES[-1]:
            ranges.append(f"capability >= {low}")
        elif high - low > 2:
            ranges.append(f"{low} <= capability < {high}")
        else:
            singles += map(str, range(low, high))
    return any_of([*([membership("capability", singles)] if singles else []), *ranges])


def devices(chosen: Collection[tuple[str, object]], gfx: Mapping[str, int | None]) -> Formula:
    """A set of (platform, capability or gfx name). `gfx` gives each name's capability."""
    capabilities = {v for platform, v in chosen if platform == "cuda" and isinstance(v, int)}
    names = [name for name in gfx if ("rocm", name) in chosen]
    parts: list[Formula] = []
    on_cuda = _capabilities(capabilities) if capabilities else "False"
    if names and capabilities and names == [n for n in gfx if gfx[n] in capabilities]:
        parts.append(all_of([any_of(["cuda", "rocm"]), on_cuda]))
    else:
        parts.append(all_of(["cuda", on_cuda]))
        others = [repr(name) for name in gfx if name not in names]
        if names and others:
            shorter = len(others) < len(names) - 2
            listed = others if shorter else list(map(repr, names))
            parts.append(all_of(["rocm", membership("gfx", listed, not shorter)]))
        elif names:
            parts.append("rocm")
    return any_of([*parts, *(name for name in ("xpu", "cpu") if (name, None) in chosen)])
