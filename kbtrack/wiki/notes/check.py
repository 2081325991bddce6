"""Checks notes, and follows the links between them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from kbtrack.support.errors import InputError
from kbtrack.wiki.notes.checker import NoteChecker
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.items import item_at
from kbtrack.wiki.notes.links import Resolver
from kbtrack.wiki.notes.model import NoteResult, Review
from kbtrack.wiki.notes.note import Link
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
    folder = Folder(workspace)
    # A mistyped folder must not pass as a sound wiki.
    if not workspace.notes_dir.is_dir() and not folder.notes:
        raise InputError(f"{workspace.notes_dir} is no folder; correct `notes` in kbtrack.toml.")
    chosen = folder.choose(workspace.cwd, paths) if paths else None
    revision = workspace.revision(rev or require_pin(workspace))
    checker = NoteChecker(workspace, revision)
    checked = review(checker, folder, chosen)
    checked.memory_patch = cache(partial(_memory_patch, checker, checked.notes, list(folder.notes)))
    return checked


def _memory_patch(checker: NoteChecker, results: Sequence[NoteResult], notes: list[str]) -> str:
    for result in results:
        if any(item.citation for item in result.fixable):
            checker.remember(result, result.fixable)
    return "".join(change.patch for change in checker.remembered(notes))


def review(checker: NoteChecker, folder: Folder, chosen: Iterable[str] | None = None) -> Review:
    wanted = dict.fromkeys(sorted(folder.notes) if chosen is None else chosen)
    resolver = Resolver(folder)
    resolved = {path: resolver.resolve(note, path in wanted) for path, note in folder.notes.items()}
    checker.prepare(folder.notes[path] for path in wanted)
    results: dict[str, NoteResult] = {}
    pending = deque(wanted)
    while pending:
        path = pending.popleft()
        if path not in results:
            result = results[path] = checker.check(folder.notes[path])
            result.links, warnings = resolved[path]
            result.warnings = sorted([*result.warnings, *warnings], key=lambda w: w.line)
            pending += (other for other, _ in _dependencies(result) if other in folder.notes)
    for path, (links, _) in sorted(resolved.items()):
        written = ((link.resolved, link.relation) for link in links if not link.generated)
        for other, relation in dict.fromkeys(written):
            if other and other != path and other in results:
                results[other].backlinks.append((relation, folder.notes[path]))
    _flag_dependents(results)
    return Review(checker.revision.name, [results[path] for path in wanted])


def _dependencies(result: NoteResult) -> Iterator[tuple[str, Link]]:
    for link in () if result.note.historical else result.links:
        if link.relation == "depends-on" and link.resolved and link.resolved != result.path:
            yield link.resolved, link


def _flag_dependents(results: Mapping[str, NoteResult]) -> None:
    """Each note that depends on a broken one gets a shortest chain to it."""
    links = {(p, other): link for p in sorted(results) for other, link in _dependencies(results[p])}
    broken = sorted(path for path in results if results[path].status == "broken")
    dependents: dict[str, list[str]] = {}
    for path, other in links:
        dependents.setdefault(other, []).append(path)
    # Importing networkx for this search would take a tenth of an update's time.
    chains, reached = {path: [path] for path in broken}, list(broken)
    for other in reached:
        for path in (path for path in dependents.get(other, ()) if path not in chains):
            chains[path] = [*chains[other], path]
            reached.append(path)
    for path, chain in chains.items():
        if len(chain) > 1:
            names = [results[step].note.name for step in reversed(chain)]
            if len(names) > _LONGEST_CHAIN:
                names[_LONGEST_CHAIN - 3 : -2] = ["…"]
            note, link = results[path].note, links[path, chain[-2]]
            span, evidence = (
                (link.start, link.end),
                f"It depends on a broken note: {' → '.join(names)}.",
            )
            results[path].items.append(
                item_at(
                    note,
                    "dependency",
                    span,
                    note.quote(*span),
                    "review",
                    evidence,
                    basis="unchanged",
                )
            )
