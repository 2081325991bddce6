"""A note's links as HTML. They lead into the site or to a web page, and to nothing else."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from urllib.parse import quote

from markupsafe import Markup

from kbtrack.output.site.content import Content
from kbtrack.output.site.html import Writer
from kbtrack.output.site.pictures import Picture
from kbtrack.wiki.notes.inline import markdown_link, wikilink
from kbtrack.wiki.notes.model import NoteResult
from kbtrack.wiki.notes.note import Link

_WEB = re.compile(r"https?://|mailto:", re.IGNORECASE)
Tags = tuple[Markup, Markup]


def anchor_id(anchor: str) -> str:
    """The same for a heading, and for Obsidian's and GitHub's spellings of it."""
    if anchor.startswith("^"):
        return f"block-{anchor[1:].strip().lower()}"
    return "h-" + re.sub(r"[\W_]+", "", unicodedata.normalize("NFC", anchor).casefold())


def _inert(why: str) -> Tags:
    return Markup('<span class="dead" title="{}">').format(why), Markup("</span>")


class Links:
    def __init__(
        self, content: Content, writer: Writer, result: NoteResult, pictures: Mapping[str, Picture]
    ) -> None:
        self._pages, self._writer, self._pictures = content.note_pages, writer, pictures
        self._notes = content.notes
        self._resolved = {(link.wiki, link.target): link.resolved for link in result.links}

    def _path(self, link: Link) -> str:
        return self._resolved.get((link.wiki, link.target)) or ""

    def _inward(self, link: Link) -> Tags:
        path = self._path(link)
        if path not in self._pages:
            return _inert("This file is not on the site" if path else "Dead or ambiguous link")
        address = self._writer.url(self._pages[path])
        if link.anchor:
            address += "#" + quote(anchor_id(link.anchor.rpartition("#")[2]))
        return Markup('<a href="{}">').format(address), Markup("</a>")

    def tags(self, destination: str) -> Tags:
        """What goes around the text of a Markdown link."""
        if _WEB.match(destination):
            return Markup('<a href="{}" rel="noreferrer">').format(destination), Markup("</a>")
        link = markdown_link(0, 0, destination)
        return self._inward(link) if link else _inert("Links of this kind are not published")

    def _picture(self, link: Link | None, description: str) -> Markup | None:
        picture = self._pictures.get(self._path(link)) if link else None
        if picture is None:
            return None
        return Markup('<img src="{}" alt="{}">').format(self._writer.url(picture.file), description)

    def image(self, source: str, description: str) -> Markup:
        """One from elsewhere becomes a link to it."""
        picture = self._picture(markdown_link(0, 0, source), description)
        return picture or Markup("{1}{0}{2}").format(description or source, *self.tags(source))

    def wikilink(self, written: str) -> Markup:
        link = wikilink(0, 0, written.removeprefix("!")[2:-2], written.startswith("!"))
        # A bare name is a word of the sentence, but a path is only an address.
        target = self._notes.get(self._path(link)) if "/" in link.target else None
        title = target.note.title if target else None
        label = link.label or " › ".join(filter(None, (title or link.target, link.anchor)))
        picture = self._picture(link, label) if link.embed else None
        return picture or Markup("{1}{0}{2}").format(label, *self._inward(link))
