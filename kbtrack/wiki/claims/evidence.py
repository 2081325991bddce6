"""Puts into words what decided a claim, and corrects one whose right value is mechanical."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kbtrack.wiki.claims.interpreter import Seen, case_of
from kbtrack.wiki.claims.syntax import Parsed
from kbtrack.wiki.claims.values import literal, shown, written

_MOST = 3
_LONGEST_CALL = 160
_MECHANICAL = ("order", "constant", "min_capability")
"""A claim about a winner or a gate is not corrected: its sentence needs a person."""


def _sentence(parsed: Parsed, seen: Seen) -> str:
    text = parsed.source(seen.node)
    if getattr(getattr(seen.node, "func", None), "id", "") in ("all", "any"):
        verdict = "every case holds." if seen.value else "no case holds."
        return case_of(seen.scope) + verdict if seen.scope else verdict.capitalize()
    if len(text) > _LONGEST_CALL:
        start = text[:_LONGEST_CALL]
        text = f"{start.partition(', ')[0]}, …)" if isinstance(seen.node, ast.Call) else f"{start}…"
    detail = f" ({why})" if (why := written(seen.detail)) else ""
    return f"{case_of(seen.scope)}{text} is {shown(seen.value)}{detail}."


def explain(parsed: Parsed, seen: Sequence[Seen], value: bool) -> str:
    sentences = list(dict.fromkeys(_sentence(parsed, one) for one in seen[: 3 * _MOST]))
    if value:
        sentences = sentences[:1]
    return " ".join(sentences[:_MOST]) or f"It is {value}, whatever the source."


def _is_literal(node: ast.expr) -> bool:
    return not any(isinstance(inner, ast.Name) for inner in ast.walk(node))


def correction(parsed: Parsed, seen: Sequence[Seen]) -> str | None:
    """For `LOOKUP == LITERAL`: the claim with the actual index, list or constant."""
    match parsed.tree:
        case ast.Compare(left, [ast.Eq()], [right]) if _is_literal(left) != _is_literal(right):
            stated, lookup = (left, right) if _is_literal(left) else (right, left)
            called = {node.id for node in ast.walk(lookup) if isinstance(node, ast.Name)}
            values = [one.value for one in seen if one.node is lookup]
            if values and called <= {*_MECHANICAL, "len"}:
                text = literal(values[-1])
                # A backtick would end the note's code span, and a bar its table cell.
                if not any(sign in text for sign in ("`", "|", "set()")):
                    return parsed.replaced(stated, text)
    return None
