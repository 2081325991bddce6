"""Reads plain sentences as claims, and watches the kernels that they name. See docs/prose.md."""

from kbtrack.wiki.prose.model import Fix, Item, Mention, Position, Role, SentenceResult, Statement
from kbtrack.wiki.prose.sentences import split_sentences

__all__ = [
    "Fix",
    "Item",
    "Mention",
    "Position",
    "Role",
    "SentenceResult",
    "Statement",
    "split_sentences",
]
