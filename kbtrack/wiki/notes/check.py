"""Checks notes, and follows the links between them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from kbtrack.support.errors import InputError
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.judge import Judge
from kbtrack.wiki.notes.links import Resolver
from kbtrack.wiki.notes.model import Item, Link, NoteResult, Review
from kbtrack.workspace.workspace import Workspace

_LONGEST_CHAIN = 8


def require_pin(workspace: Workspace) -> str:
    workspace.require_root()
    if pin := workspace.pin:
        return pin
    raise InputError("No revision is pinned yet; run `kbtrack update latest` first.")


def check_notes(
    workspace: Workspace, rev: str | None = None, paths: Sequence[str | Path] = ()
) -> Review:
    """Check some notes, or all, against a revision or the pin. Nothing is written."""
    folder = Folder.read(workspace)
    if not workspace.notes_dir.is_dir():  # A mistyped folder must not pass as a sound wiki.
        raise InputError(f"{workspace.notes_dir} is no folder; correct `notes` in kbtrack.toml.")
    chosen = folder.choose(workspace.cwd, paths) if paths else None
    return review(Judge(workspace, rev or require_pin(workspace)), folder, chosen)


def review(judge: Judge, folder: Folder, chosen: Iterable[str] | None = None) -> Review:
    wanted = dict.fromkeys(sorted(folder.notes) if chosen is None else chosen)
    resolver = Resolver(folder)
    resolved = {path: resolver.resolve(note, path in wanted) for path, note in folder.notes.items()}
    results: dict[str, NoteResult] = {}
    pending = deque(wanted)
    while pending:
        path = pending.popleft()
        if path not in results:
            result = results[path] = judge.judge(folder.notes[path])
            result.links, warnings = resolved[path]
            result.warnings = sorted([*result.warnings, *warnings], key=lambda w: w.line)
            pending += (other for other, _ in _dependencies(result) if other in folder.notes)
    for path, (links, _) in sorted(resolved.items()):
        own = dict.fromkeys((link.resolved, link.relation) for link in links if not link.generated)
        for other, relation in own:
            if other and other != path and other in results:
                results[other].backlinks.append((relation, folder.notes[path]))
    _flag_dependents(results)
    return Review(judge.rev, [results[path] for path in wanted])


def _dependencies(result: NoteResult) -> Iterator[tuple[str, Link]]:
    for link in result.links:
        if link.relation == "depends-on" and link.resolved and link.resolved != result.path:
            yield link.resolved, link


def _flag_dependents(results: Mapping[str, NoteResult]) -> None:
    """Search outwards from the broken notes, so that each chain is a shortest one."""
    dependents: dict[str, list[tuple[NoteResult, Link]]] = {}
    for path in sorted(results):
        for other, link in _dependencies(results[path]):
            dependents.setdefault(other, []).append((results[path], link))
    chains = {p: [results[p].note.name] for p in sorted(results) if results[p].status == "broken"}
    pending = deque(chains)
    while pending:
        path = pending.popleft()
        for result, link in dependents.get(path, ()):
            if result.path not in chains:
                chain = chains[result.path] = [result.note.name, *chains[path]]
                if len(chain) > _LONGEST_CHAIN:
                    chain[_LONGEST_CHAIN - 3 : -2] = ["…"]
                result.items.append(_dependency_item(result, link, chain))
                pending.append(result.path)


def _dependency_item(result: NoteResult, link: Link, chain: Sequence[str]) -> Item:
    note = result.note
    return Item(
        kind="dependency",
        line=note.content.line_at(link.start),
        start=link.start,
        end=link.end,
        text=note.quote(link.start, link.end),
        status="review",
        evidence=f"It depends on a broken note: {' → '.join(chain)}.",
    )
