"""Follows what notes cite of vLLM's source: lines, paths, names, settings, messages, excerpts."""

from kbtrack.wiki.citations.check import Citations
from kbtrack.wiki.citations.model import Citation, CitingNote, Followed, Fragment

__all__ = ["Citation", "Citations", "CitingNote", "Followed", "Fragment"]
