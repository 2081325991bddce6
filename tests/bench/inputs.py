"""What the benchmark runs on. Each input is made when a row first needs it."""

import json
import shutil
from functools import cached_property
from pathlib import Path

from kbtrack.support.cache import cache_dir, cache_root
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.stamps import Stamps
from kbtrack.workspace.workspace import Workspace
from tests import recorded, tiny
from tests.bench.measure import kbtrack

RELEASE, EARLIER = "0.35.0", "0.34.0"
WIKI = Path(__file__).parents[2] / "notes"
_KERNEL = """
class Extra{n}NvFp4LinearKernel(NvFp4Base):
    @classmethod
    def is_supported(cls):
        if not current_platform.has_device_capability({floor}):
            return False, "wants a newer card"
        return has_flashinfer(), "wants FlashInfer"
"""


def stamped_revisions(base, repo):
    """Those that the notes of a knowledge base are compared with."""
    workspace = Workspace(base, repo=str(repo))
    stamps = Stamps(workspace, workspace.pin)
    return {stamps.of(note).revision for note in Folder(workspace).notes.values()} - {None}


class Inputs:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.cache = cache_dir()
        """The user's, for the releases that it may already hold."""
        self.workspace = Workspace(folder, notify=lambda message: None)

    def unpack(self, release):
        source, top = self.workspace.source(release), self.folder / release
        for path in () if top.exists() else source.paths():
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_bytes(source.read(path))
        return top

    @cached_property
    def tree(self):
        return self.unpack(RELEASE)

    def base(self, name):
        """An empty knowledge base."""
        (self.folder / name / "notes").mkdir(parents=True)
        (self.folder / name / "kbtrack.toml").touch()
        return self.folder / name

    def pinned(self, name, *revision):
        """A knowledge base with the shipped wiki, after an update."""
        base = self.base(name)
        shutil.copytree(WIKI, base / "notes", dirs_exist_ok=True)
        kbtrack("-C", base, "update", *revision, cache=self.cache, statuses=(0, 1))
        return base

    def sources_only(self, number):
        """A cache with the downloads, but without any result."""
        root = self.folder / f"sources-{number}" / cache_root().name
        root.mkdir(parents=True)
        for part in cache_root().iterdir():
            if part.is_dir():
                (root / part.name).symlink_to(part)
        return root.parent

    def stamped(self, notes, commit):
        """A knowledge base with a copy of some notes, pinned at a commit."""
        base = self.base("cited")
        for path in notes.rglob("*.md"):
            # Hidden folders hold no notes for kbtrack, and most of some projects' notes.
            copy = base.joinpath("notes", *(p.lstrip(".") for p in path.relative_to(notes).parts))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        (base / "snapshots").mkdir()
        (base / "snapshots" / "PIN").write_text(f"{commit[:12]}\n")
        return base

    @cached_property
    def wiki(self):
        return self.pinned("wiki", RELEASE)

    @cached_property
    def batch(self):
        path = self.folder / "batch.jsonl"
        path.write_text("".join(f"{json.dumps(row)}\n" for row in recorded.rows(RELEASE)))
        return path

    def notes(self, count):
        """A knowledge base whose notes have five claims each, about the snapshot's own cells."""
        base, snapshot = (
            self.base(f"notes-{count}"),
            self.workspace.revision(RELEASE).part("linear"),
        )
        shutil.copytree(self.wiki / "snapshots", base / "snapshots")
        cells = [(cell, a.kernel) for cell, a in snapshot.outcomes.items() if a.kernel]
        for number in range(count):
            lines = [f'---\nverified: "{RELEASE}"\n---\n# Note {number}\n']
            for index in range(5):
                (scheme, hardware, software), kernel = cells[(number * 5 + index) % len(cells)]
                claim = f"selects({scheme!r}, {hardware!r}, software={software!r}) == {kernel!r}"
                lines.append(f"It runs {kernel}.[^{index}]\n\n[^{index}]: `kb: {claim}`\n")
            (base / "notes" / f"note-{number}.md").write_text("\n".join(lines))
        return base

    def kernels(self, count):
        """The tiny package with more kernels, which most machines have to try and refuse."""
        names = "".join(f"Extra{n}NvFp4LinearKernel, " for n in range(count))
        classes = "".join(_KERNEL.format(n=n, floor=100 + n % 22) for n in range(count))
        return tiny.write(
            self.folder / f"kernels-{count}",
            (tiny.KERNELS, "", classes),
            (tiny.SELECTORS, "from .nvfp4 import (", f"from .nvfp4 import ({names}"),
            (tiny.SELECTORS, "PlatformEnum.CUDA: [", f"PlatformEnum.CUDA: [{names}"),
        )
