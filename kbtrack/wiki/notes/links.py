"""Resolves links as Obsidian does, and relative Markdown links as GitHub does."""

from __future__ import annotations

import os
import posixpath
import re
import unicodedata
from dataclasses import replace

from kbtrack.support.errors import did_you_mean
from kbtrack.support.words import listing
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.listing import is_note
from kbtrack.wiki.notes.model import Notice
from kbtrack.wiki.notes.note import Link, Note

_MOST_SUGGESTIONS = 50
"""Each one compares a name with every note's."""


def _fold(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\xa0", " ").casefold()


def _heading_key(heading: str) -> str:
    """The same for a heading, for Obsidian's spelling of it and for GitHub's."""
    return re.sub(r"[\W_]+", "", _fold(re.sub(r"\]\([^()]*+\)", "", heading)))


class Resolver:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._exact: dict[str, list[str]] = {}
        self._endings: dict[str, list[str]] = {}
        self._anchors: dict[str, set[str]] = {}
        self._hints: dict[str, str] = {}
        for path in (*folder.notes, *folder.attachments):
            stem = path.rpartition(".")[0] if path in folder.notes or is_note(path) else path
            for spelling in {_fold(path), _fold(stem)}:
                self._exact.setdefault(spelling, []).append(path)
                parts = spelling.split("/")
                for index in range(len(parts)):
                    self._endings.setdefault("/".join(parts[index:]), []).append(path)

    def _at(self, folder: str, target: str) -> list[str]:
        path = posixpath.normpath(posixpath.join(folder, target))
        paths = self._exact.get(_fold(path), [])
        return [exact for exact in paths if exact in (path, f"{path}.md")] or paths

    def candidates(self, note: Note, link: Link) -> list[str]:
        paths, notes = self._by_place(note, link), self.folder.notes
        if link.wiki and link.target:
            # A record keeps its links when a generated note has the same name.
            named = self._endings.get(_fold(link.target.lstrip("/")), ())
            records = [path for path in named if path in notes and notes[path].is_record]
            written = [p for p in paths if not (p in notes and notes[p].is_mostly_generated)]
            if records:
                return written or records
        return paths

    def _by_place(self, note: Note, link: Link) -> list[str]:
        if not link.target:
            return [note.path]
        target, here = link.target.lstrip("/"), posixpath.dirname(note.path)
        if link.target.startswith("/"):
            bases = [self.folder.prefix, ""]
        elif link.wiki and not target.startswith(("./", "../")):
            bases = [self.folder.prefix, here]
        else:
            bases = [here, self.folder.prefix]
        for base in bases:
            if paths := self._at(base, target):
                return paths
        if not link.wiki:
            path = posixpath.normpath(posixpath.join("" if link.target[0] == "/" else here, target))
            if "\0" not in path and os.path.lexists(self.folder.root / path):
                return [path]
        return self._endings.get(_fold(target), [])

    def _has_anchor(self, note: Note, anchor: str) -> bool:
        if anchor.startswith("^"):
            return anchor[1:].lower() in note.block_ids
        if note.path not in self._anchors:
            self._anchors[note.path] = {_heading_key(heading) for heading in note.headings}
        known = self._anchors[note.path]
        return _heading_key(anchor) in known or all(
            _heading_key(part) in known or _heading_key(re.sub(r"-\d+$", "", part)) in known
            for part in anchor.split("#")
        )

    def _hint(self, target: str) -> str:
        if target not in self._hints and len(self._hints) < _MOST_SUGGESTIONS:
            names = [note.name for note in self.folder.notes.values()]
            hint = did_you_mean(target, names)
            self._hints[target] = hint or did_you_mean(target, map(posixpath.basename, names))
        return self._hints.get(target, "")

    def _fault(self, link: Link, paths: list[str]) -> str | None:
        written = f"{link.target}#{link.anchor}" if link.anchor else link.target
        shown = f"[[{written}]]" if link.wiki else f"({written})"
        if not paths:
            return f"Dead link {shown}.{self._hint(link.target)}"
        if len(paths) > 1:
            return f"Ambiguous link {shown}: it may be {listing(paths, 4, 'or')}."
        other = self.folder.notes.get(paths[0])
        if other and link.anchor and not other.errors and not self._has_anchor(other, link.anchor):
            what = "block" if link.anchor.startswith("^") else "heading"
            return f"Dead link {shown}: {other.name} has no such {what}."
        return None

    def resolve(self, note: Note, warn: bool = True) -> tuple[list[Link], list[Notice]]:
        links, warnings = [], []
        for link in note.links:
            paths = self.candidates(note, link)
            links.append(replace(link, resolved=paths[0]) if len(paths) == 1 else link)
            if warn and not link.generated and (fault := self._fault(link, paths)):
                warnings.append(Notice(note.line_at(link.start), fault, note.field_at(link.start)))
        return links, warnings
