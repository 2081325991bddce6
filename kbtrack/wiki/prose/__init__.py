"""Reads plain sentences: what they mention, what can be checked, and what changed under them."""

from kbtrack.wiki.prose.model import Fix, Item, Mention, Position, Role, SentenceResult
from kbtrack.wiki.prose.reader import Prose
from kbtrack.wiki.prose.sentences import split_sentences

__all__ = [
    "Fix",
    "Item",
    "Mention",
    "Position",
    "Prose",
    "Role",
    "SentenceResult",
    "split_sentences",
]
