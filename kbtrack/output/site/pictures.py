"""The pictures that notes show."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

from kbtrack.wiki.notes.model import Review
from kbtrack.workspace.workspace import Workspace

# Not SVG: opened on its own, it can run scripts as part of the site.
_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif")


@dataclass(frozen=True)
class Picture:
    file: str
    """In the site."""
    data: bytes


def read_pictures(workspace: Workspace, review: Review) -> dict[str, Picture]:
    """By their paths in the knowledge base. Nothing outside of it is published."""
    root, found = workspace.require_root().resolve(), {}
    links = (link for result in review.notes for link in result.links if link.embed)
    for name in sorted({link.resolved for link in links if link.resolved}):
        path = (root / name).resolve()
        if path.is_relative_to(root) and path.suffix.lower() in _SUFFIXES and path.is_file():
            data = path.read_bytes()
            digest = hashlib.sha256(data).hexdigest()[:16]
            found[name] = Picture(f"pictures/{digest}{path.suffix.lower()}", data)
    return found
