"""`init`: makes a knowledge base. It needs no network, and changes no file that exists."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from kbtrack.support.errors import InputError
from kbtrack.update.pages import Pages, standard_pages
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.listing import walk
from kbtrack.wiki.notes.properties import quoted
from kbtrack.wiki.notes.writing import FileChange, require_writable, writable, write_changes
from kbtrack.workspace.config import CONFIG_NAME, config_in
from kbtrack.workspace.workspace import Workspace

_CONFIG = """\
# A kbtrack knowledge base. Every setting is optional.
notes = {notes}
snapshots = "snapshots"

# Your own hardware, which reports put first.
# fleet = ["sm80", "sm90"]

# Where git revisions come from: a clone of vLLM, or a URL.
# repo = "../vllm"

# Files that are no notes, and JSON or YAML files whose strings are.
# exclude = ["templates/**"]
# records = ["data/**/*.json"]

# What you run. `update` and `diff` say first what changes for each.
# [[deployment]]
# name = "chat"
# on = "H100"
# command = "vllm serve ./models/chat -tp 2"
"""
_NOT_NOTES = {"readme", "license", "changelog", "contributing", "security", "code_of_conduct"}


@dataclass(frozen=True)
class Initialised:
    root: Path
    notes: str
    """The folder of the notes, from the root."""
    found: int
    """How many notes were there already."""
    written: list[str]


def _notes_folder(root: Path) -> str:
    """A folder that is full of Markdown, as an Obsidian vault is, holds the notes itself."""
    if (root / "notes").is_dir():
        return "notes"
    markdown = (
        f for f in walk(root) if f.suffix.lower() == ".md" and f.stem.lower() not in _NOT_NOTES
    )
    return "." if any(markdown) else "notes"


def init(workspace: Workspace, folder: str | Path = ".", notes: str | None = None) -> Initialised:
    """In a knowledge base that exists, only add the generated notes that are missing."""
    root = (workspace.cwd / Path(folder).expanduser()).resolve()
    if root.exists() and not root.is_dir():
        raise InputError(f"{folder} is not a folder.")
    config, changes = config_in(root), []
    if config is None:
        chosen = Path(notes or _notes_folder(root))
        if chosen.is_absolute() or ".." in chosen.parts:
            raise InputError(f"The folder {notes!r} must be inside the knowledge base.")
        for path in (CONFIG_NAME, chosen.as_posix()):
            require_writable(root, path)
        text = _CONFIG.format(notes=quoted(chosen.as_posix()))
        changes = [FileChange(CONFIG_NAME, None, text.encode())]
        write_changes(root, changes)
    elif notes and Path(notes) != Path(config.notes):
        raise InputError(f"{root} keeps its notes in {config.notes}; change its configuration.")
    made = Workspace(root, offline=workspace.sources.offline, notify=workspace.notify)
    present = Folder(made)
    found, pin = len(present.notes), made.pin
    snapshot = made.store.load(pin) if pin and made.store.has(pin) else None
    added = Pages(present).add(standard_pages(made.config, snapshot))
    pages = writable(made, (FileChange(note.path, None, note.content.data) for note in added))
    write_changes(root, pages)
    return Initialised(root, made.config.notes, found, [c.path for c in (*changes, *pages)])
