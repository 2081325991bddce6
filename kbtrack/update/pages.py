"""The generated notes. Each is an ordinary note around one block, and may be moved or extended."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kbtrack.selection.records import LINEAR
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import domain_title
from kbtrack.support.document import inline_markdown
from kbtrack.support.errors import InputError
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.markers import block_kind, new_block
from kbtrack.wiki.notes.note import Note
from kbtrack.wiki.notes.options import parse_options
from kbtrack.wiki.notes.text import Content
from kbtrack.wiki.notes.wording import note_link
from kbtrack.workspace.config import Config

MATRIX = "quantization/qhw-vllm-kernel-capability-matrix"


@dataclass(frozen=True)
class Page:
    name: str
    title: str
    introduction: str
    header: str
    section: tuple[str, str] | None = None
    """The heading and the header of a second block."""


STANDARD = (
    Page(
        MATRIX,
        "Kernel capability matrix",
        "The linear kernel that vLLM selects for each scheme and device.",
        "matrix",
    ),
    Page(
        "findings",
        "Findings",
        "Kernels that nothing ties to hardware, and those that can't win.",
        "findings",
    ),
    Page("status", "Status", "Which notes still hold, and how much of each is checked.", "status"),
    Page("index", "Index", "Every note in this knowledge base.", "index"),
)


_DEPLOYMENTS = Page(
    "deployments", "Deployments", "What vLLM selects for each deployment.", "deployments"
)


def standard_pages(config: Config, snapshot: Snapshot | None) -> Iterator[Page]:
    yield from STANDARD
    if config.deployment:
        yield _DEPLOYMENTS
    if snapshot is None:
        return
    for registry in snapshot.registries.values():
        option = f"registry={registry.name}"
        introduction = "The candidates in written order, where each wins, and what each asks for."
        title = f"Registry: {registry.short}"
        yield Page(
            f"registries/{registry.short}",
            title,
            introduction,
            f"order {option}",
            ("Gates", f"gates {option}"),
        )
    for domain in snapshot.domains:
        if domain != LINEAR:
            option, title = f"layer={domain}", f"Backends: {domain_title(domain)}"
            introduction = (
                "What vLLM selects for each scheme and device, and where each backend wins."
            )
            yield Page(
                f"backends/{domain}",
                title,
                introduction,
                f"matrix {option}",
                ("Backends", f"order {option}"),
            )


def change_page(old: str, new: str) -> Page:
    return Page(
        f"changes/{old}-to-{new}",
        f"From {old} to {new}",
        "What changed in meaning between these two revisions of vLLM.",
        f"changes from={old} to={new}",
    )


def _key(header: str) -> str | None:
    with contextlib.suppress(InputError):
        return f"{block_kind(header)} {sorted(parse_options(header).items())}"
    return None


class Pages:
    """Adds the pages that are missing to a folder, in memory."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._holders: dict[str | None, Note] = {}
        for note in folder.notes.values():
            for block in note.blocks:
                self._holders.setdefault(_key(block.header), note)
        # Where a record and a note have one name, the note is the one that may be a page.
        notes = sorted(folder.notes.values(), key=lambda note: not note.is_record)
        self._named = {note.name.casefold(): note for note in notes}

    def find(self, page: Page) -> Note | None:
        """The note under the page's name that has its kind of block, or else one with its block."""
        kind = block_kind(page.header)
        for name in (page.name, f"{page.name}-generated"):
            note = self._named.get(name.casefold()) or self.folder.load_ignored(self._path(name))
            if note and not note.is_record:
                self._named[name.casefold()] = note
                if note.errors or any(block.kind == kind for block in note.blocks):
                    return note
        # Other notes link to the matrix by name, so a copy elsewhere doesn't replace it.
        stays = page.name == MATRIX and MATRIX not in self._named
        return None if stays else self._holders.get(_key(page.header))

    def _path(self, name: str) -> str:
        return f"{self.folder.prefix}{name}.md"

    def _free_name(self, page: Page) -> str | None:
        if self.folder.excludes(self._path(page.name)):
            return None
        for name in (page.name, f"{page.name}-generated"):
            taken = os.path.lexists(self.folder.root / self._path(name))
            if name.casefold() not in self._named and not taken:
                return name
        return None

    def add(self, pages: Iterable[Page]) -> list[Note]:
        added = []
        for page in pages:
            if self.find(page) is None and (name := self._free_name(page)):
                blank = Note(self._path(name), name, Content(""), name)
                note = self.folder.put(blank.path, Content(self._text(page, blank)))
                self._named[name.casefold()] = note
                added.append(note)
        return added

    def _text(self, page: Page, host: Note) -> str:
        parts = [f"# {page.title}", page.introduction, new_block(page.header)]
        if page.section:
            parts += [f"## {page.section[0]}", new_block(page.section[1])]
        if page.section or block_kind(page.header) == "changes":
            links = [inline_markdown(note_link(n, host)) for n in map(self.find, STANDARD[:3]) if n]
            parts += [f"See also {', '.join(links)}."] * bool(links)
        return "\n\n".join(parts) + "\n"
