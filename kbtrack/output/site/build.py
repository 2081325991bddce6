"""`site`: renders every page in memory, and then writes them."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec

from kbtrack.output.report.subjects import wins_text
from kbtrack.output.site.addresses import root_of
from kbtrack.output.site.content import Content, gather
from kbtrack.output.site.html import Writer, templates
from kbtrack.output.site.kernels import kernel_groups, kernel_values, step_values
from kbtrack.output.site.matrix import matrix_files, software_text
from kbtrack.output.site.notes import NotePage, note_page
from kbtrack.output.site.output import write_files
from kbtrack.output.site.pictures import read_pictures
from kbtrack.output.site.search import search_files
from kbtrack.workspace.workspace import Workspace


class Site(msgspec.Struct, frozen=True, kw_only=True):
    index: str
    """The path of the front page."""
    revisions: list[str]
    kernels: int
    notes: int
    written: list[str]
    removed: list[str]


def _pages(
    workspace: Workspace, content: Content, notes: list[NotePage]
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each page's path, its template, and the values that only it needs."""
    software = {name: software_text(own) for name, own in workspace.catalog.software.items()}
    for name in ("index", "timeline"):
        yield f"{name}.html", f"{name}.html", {"software": software}
    for name in ("changes", "findings", "notes", "review", "search"):
        yield f"{name}.html", f"{name}.html", {}
    yield "kernels.html", "kernels.html", {"groups": kernel_groups(content), "wins": wins_text}
    for name, page in content.kernel_pages.items():
        yield page, "kernel.html", kernel_values(content, name)
    for step in content.steps:
        yield content.change_pages[step.new.revision.name], "step.html", step_values(content, step)
    for note in notes:
        yield content.note_pages[note.result.path], "note.html", {"page": note}


def _render(workspace: Workspace, content: Content) -> dict[str, bytes]:
    pictures = read_pictures(workspace, content.review)
    notes = [note_page(content, result, pictures) for result in content.review.notes]
    texts = {**matrix_files(content), **search_files(content, notes)}
    for page, template, values in _pages(workspace, content, notes):
        writer = Writer(page, content.kernel_pages)
        texts[page] = (
            templates()
            .get_template(template)
            .render(values, content=content, w=writer, root=root_of(page))
        )
    static = resources.files("kbtrack.output.site") / "static"
    return {
        # Without it, GitHub Pages leaves out names that start with an underscore.
        ".nojekyll": b"",
        **{f"static/{file.name}": file.read_bytes() for file in static.iterdir()},
        **{picture.file: picture.data for picture in pictures.values()},
        **{name: text.encode(errors="backslashreplace") for name, text in texts.items()},
    }


def build_site(workspace: Workspace, folder: str | Path) -> Site:
    """Write the knowledge base as a static site. Files that aren't the site's are left alone."""
    target = workspace.cwd / Path(folder).expanduser()
    content = gather(workspace)
    written, removed = write_files(target, dict(sorted(_render(workspace, content).items())))
    return Site(
        index=str(target / "index.html"),
        revisions=[snapshot.revision.name for snapshot in content.snapshots],
        kernels=len(content.kernels),
        notes=len(content.review.notes),
        written=written,
        removed=removed,
    )
