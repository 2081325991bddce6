"""Which files of a knowledge base are notes or records."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kbtrack.source.git import Git
from kbtrack.support.errors import InputError, SourceError
from kbtrack.workspace.workspace import Workspace

SUFFIXES = (".md", ".txt", ".markdown", ".mdx")
RECORD_SUFFIXES = (".json", ".yaml", ".yml")
_BUILD_FILE = re.compile(r"(?i)(?:^|/)(?:CMakeLists|requirements[\w.-]*|constraints)\.txt$")
_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def is_note(path: str) -> bool:
    return path.lower().endswith(SUFFIXES) and not _BUILD_FILE.search(path)


def walk(top: Path, skipped: Path | None = None) -> Iterator[Path]:
    """Every file that isn't hidden, and any folder that can't be listed."""
    seen, unlisted = {os.path.realpath(skipped or top), os.path.realpath(top)}, list[OSError]()
    inside = os.path.realpath(top) + os.sep
    for folder, folders, files in os.walk(top, onerror=unlisted.append, followlinks=True):
        kept = []
        for name in sorted(folders):
            path = Path(folder, name)
            real = os.path.realpath(path)
            # A link to a folder above or among the notes would give each note twice.
            loops = path.is_symlink() and (
                real.startswith(inside) or inside.startswith(real.rstrip(os.sep) + os.sep)
            )
            foreign = name == "node_modules" or os.path.lexists(path / "pyvenv.cfg")
            if not (name.startswith(".") or real in seen or loops or foreign):
                seen.add(real)
                kept.append(name)
        folders[:] = kept
        yield from (Path(folder, name) for name in sorted(files) if not name.startswith("."))
    yield from (Path(e.filename) for e in unlisted if not isinstance(e, FileNotFoundError))


@cache
def _pattern(glob: str) -> re.Pattern[str]:
    """It matches a path, or a folder that holds it."""
    pieces = re.findall(r"\*\*/?|\[\w[\w-]*\]|.", glob.removeprefix("./").strip("/"))
    body = "".join(_GLOB.get(p) or (p if len(p) > 1 else re.escape(p)) for p in pieces)
    try:
        return re.compile(f"{body}(?:/.*)?", re.DOTALL)
    except re.error as error:
        raise InputError(f"The pattern {glob!r} in the configuration is wrong: {error}.") from None


def is_excluded(globs: Sequence[str], path: str, prefix: str) -> bool:
    """A pattern starts at the configuration or at the notes; one without a slash, anywhere."""
    return any(
        _pattern(glob if "/" in glob.rstrip("/") else f"**/{glob}").fullmatch(spelling)
        for glob in globs
        for spelling in (path, path.removeprefix(prefix))
    )


def _ignored_by_git(root: Path, folder: str) -> tuple[str, ...]:
    """Paths of files, and of folders with a slash. None count if the whole folder is ignored."""
    if not any(os.path.lexists(above / ".git") for above in (root, *root.parents)):
        return ()
    with suppress(SourceError):  # Without git, nothing is ignored.
        options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
        git = Git(root / folder)
        listed = os.fsdecode(git.run("ls-files", *options).out).split("\0")[:-1]
        if listed and "./" not in listed:
            return tuple(folder + path for path in listed)
    return ()


@dataclass
class Listing:
    """Paths from the top of the knowledge base, as the file system spells them."""

    notes: list[str] = field(default_factory=list)
    """With any folder that can't be listed."""
    records: dict[str, str] = field(default_factory=dict)
    """Each with the folder that its name starts from."""
    others: list[str] = field(default_factory=list)
    ignored: set[str] = field(default_factory=set)
    """The others that would be notes if git didn't ignore them."""


def _files(workspace: Workspace, folder: str) -> Iterator[tuple[str, bool]]:
    """Each file under a folder, and whether git ignores it."""
    root = workspace.require_root()
    ignored = set(_ignored_by_git(root, folder)) if (root / folder).is_dir() else set()
    folders = tuple(path for path in ignored if path.endswith("/"))
    for file in walk(root / folder, workspace.store.folder):
        path = file.relative_to(root).as_posix()
        yield path, path in ignored or path.startswith(folders)


def _records(workspace: Workspace, glob: str, prefix: str) -> dict[str, str]:
    if Path(glob).is_absolute() or ".." in Path(glob).parts:
        raise InputError(f"The records {glob!r} must be inside the knowledge base.")
    folder = re.split(r"[*?\[]", glob.removeprefix("./"))[0]
    folder = folder[: folder.rfind("/") + 1]
    matches = {
        path: ignored
        for path, ignored in _files(workspace, folder)
        if path.lower().endswith(RECORD_SUFFIXES) and _pattern(glob).fullmatch(path)
    }
    if not matches:  # A mistyped pattern must not pass as a sound wiki.
        workspace.notify(f"No JSON or YAML file matches {glob!r}, which `records` names.")
    top = prefix if prefix and folder.startswith(prefix) else folder[: folder.find("/") + 1]
    return {
        path: top
        for path, ignored in matches.items()
        if not ignored and not is_excluded(workspace.config.exclude, path, prefix)
    }


def list_files(workspace: Workspace, prefix: str) -> Listing:
    listing, root = Listing(), workspace.require_root()
    for glob in workspace.config.records:
        listing.records |= _records(workspace, glob, prefix)
    for path, ignored in _files(workspace, prefix):
        wanted = is_note(path) or (root / path).is_dir()
        wanted = wanted and not is_excluded(workspace.config.exclude, path, prefix)
        if wanted and not ignored:
            listing.notes.append(path)
        elif path not in listing.records:
            listing.others.append(path)
            listing.ignored.update([path] if wanted else [])
    return listing
