"""The `kb:` claims of notes. docs/claims.md describes the language."""

from kbtrack.wiki.claims.results import ClaimResult, Mistyped, Undecided
from kbtrack.wiki.claims.syntax import BUILTINS, SIGNATURES

FUNCTIONS = (*SIGNATURES, *BUILTINS)

__all__ = ["FUNCTIONS", "ClaimResult", "Mistyped", "Undecided"]
