"""The value of any module or class constant, or the default of an environment variable."""

from __future__ import annotations

import ast
import math
from typing import Any, NamedTuple

from kbtrack.conditions.notation import PLATFORMS
from kbtrack.wiki.claims.memory import recall
from kbtrack.wiki.claims.results import Mistyped, Undecided
from kbtrack.wiki.claims.values import Value, frozen
from kbtrack.workspace.revision import Revision


class Constant(NamedTuple):
    definition: str
    file: str
    line: int
    value: Value
    """Sequences are tuples. An object is its name as text, such as `"scalar_types.uint4"`."""


def lookup(revision: Revision, name: str) -> Constant:
    """Raises `InputError` if the name means no constant or several, and `Undecided` if the value
    is unknown or depends on the machine."""
    dotted, file, line, text = recall(
        revision, ("constant", name), lambda: _find(revision, name), tuple[str, str, int, str]
    )
    return Constant(dotted, file, line, frozen(ast.literal_eval(text)))


def _find(revision: Revision, name: str) -> tuple[str, str, int, str]:
    from kbtrack.wiki.claims import symbols

    dotted = symbols.resolve_name(revision, name)
    known = revision.snapshot.definitions.get(dotted)
    if known and known.value not in (None, "None") and _is_literal(known.value or ""):
        return dotted, known.file, known.line, known.value or ""
    if symbols.outside_package(revision, dotted):
        raise Mistyped(f"{name} is no constant of vLLM's Python package.")
    with symbols.undecided_if_unfollowable():
        located = revision.code.symbols.located(dotted)
    code = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    if located is None or isinstance(located.nodes[-1], code):
        raise Mistyped(f"{name} is a module, class or function, not a constant.")
    file, line = located.path, located.span[0]
    values = _evaluate(revision, dotted, is_variable=isinstance(located.nodes[0], ast.expr))
    if None in values or not values:
        raise Undecided(f"The value of {name} ({file}:{line}) can't be worked out from the source.")
    if len(values) > 1:
        raise Undecided(f"The value of {name} ({file}:{line}) depends on the machine.")
    return dotted, file, line, values.pop() or ""


def _is_literal(text: str) -> bool:
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return False
    return "b'" not in text


def _evaluate(revision: Revision, dotted: str, is_variable: bool) -> set[str | None]:
    """The value on each path, as a literal. None stands for one that is not known."""
    sim = revision.analysis.sim

    def work() -> str | None:
        value = sim.resolve(dotted)
        sim.vm.labels.clear()  # So that an object's name doesn't depend on what ran before.
        return _literal(value)

    machines = [sim.typical(p) if is_variable else sim.open[p] for p in PLATFORMS]
    paths = [path for machine in machines for path in sim.vm.explore(machine, work)]
    # A module that can't be imported on one platform still has its constants on the others.
    return {path.value for path in paths if path.raised is None}


def _literal(value: Any) -> str | None:
    from kbtrack.evaluator import Table, Term, describe, limits

    if isinstance(value, Table):
        value = value.settle()
    if isinstance(value, Term):
        return None
    if value is None or type(value) in (bool, int, str):
        return repr(value)
    if type(value) is float and math.isfinite(value):
        return repr(value)
    if type(value) not in (dict, list, tuple, set, frozenset, range):
        return repr(describe(value))
    limits.weigh(value)
    flat = [part for pair in value.items() for part in pair] if type(value) is dict else value
    parts = [part for part in map(_literal, flat) if part is not None]
    if len(parts) < len(flat):
        return None
    if type(value) is dict:
        return "{" + ", ".join(map(": ".join, zip(parts[::2], parts[1::2], strict=True))) + "}"
    if type(value) in (set, frozenset):
        return "{" + ", ".join(sorted(parts)) + "}" if parts else "set()"
    return f"({''.join(f'{part}, ' for part in parts)})"
