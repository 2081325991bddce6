"""Evaluates Python from its syntax, with three values: true, false and unknown.

Nothing here knows vLLM. docs/evaluator.md describes the supported subset, and how the files build
on each other.
"""

from kbtrack.evaluator.interpreter import Interpreter
from kbtrack.evaluator.open_values import Open, Table, Term
from kbtrack.evaluator.paths import Atom, Facts, Origin, Path
from kbtrack.evaluator.scopes import Module
from kbtrack.evaluator.signals import MISSING, GiveUp, Raised, Where
from kbtrack.evaluator.text import as_message, describe
from kbtrack.evaluator.touches import NameSets, edges_touched, names_touched
from kbtrack.evaluator.units import Library, Unit
from kbtrack.evaluator.unknowns import Unknowable
from kbtrack.evaluator.values import Bound, Cached, Class, Descriptor, Function, Instance, Native

__all__ = [
    "MISSING", "Atom", "Bound", "Cached", "Class", "Descriptor", "Facts", "Function", "GiveUp",
    "Instance", "Interpreter", "Library", "Module", "NameSets", "Native", "Open", "Origin", "Path",
    "Raised", "Table", "Term", "Unit", "Unknowable", "Where", "as_message", "describe",
    "edges_touched", "names_touched",
]  # fmt: skip
