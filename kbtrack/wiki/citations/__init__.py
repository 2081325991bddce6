"""Follows what notes cite of vLLM's source: lines, paths, names, settings, messages, excerpts."""

from kbtrack.wiki.citations.check import Citations
from kbtrack.wiki.citations.model import Citation, CitingNote, Fragment

__all__ = ["Citation", "Citations", "CitingNote", "Fragment"]
