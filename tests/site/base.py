"""A small knowledge base. Between its two revisions, Packed's floor rises from 75 to 80."""

from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from kbtrack.workspace.workspace import Workspace
from tests import tiny

MARKUP = "</script><img src=x onerror=alert(1)>"
"""Stands in vLLM's messages and in notes, and must stay text."""
EDITS = [
    (tiny.KERNELS, "wants a Blackwell", f"wants a Blackwell {MARKUP}"),
    (tiny.SELECTORS, "# the last resort", f"# the last resort {MARKUP}"),
]
HIGHER_FLOOR = (tiny.HELPERS, "PACKED_FLOOR = 75", "PACKED_FLOOR = 80")

NOTES = {
    "formats/turing.md": """
        # Turing cards

        A T4 gets the packed kernel.[^t4] An A100 gets it too.[^a100]

        PackedNvFp4LinearKernel is the usual fallback. Read [[overview#Fast path|the overview]].

        [^t4]: `kb: selects("nvfp4_w4a4", "sm75") == "PackedNvFp4LinearKernel"`
        [^a100]: `kb: selects("nvfp4_w4a4", "sm80") == "PackedNvFp4LinearKernel"`
        """,
    "overview.md": """
        # Overview

        This CORRECTS [[formats/turing]]. Zebras have nothing to do with [[nowhere]].

        ## Fast path

        FastNvFp4LinearKernel wants a new card.
        """,
    "odd #1 & <b>.md": f"""
        # Odd {MARKUP}

        {MARKUP} [click](javascript:alert(1)) ![far](https://pictures.invalid/far.png)

        <script>alert(1)</script>

        [[overview|{MARKUP}]]
        """,
}


@dataclass
class Base:
    root: Path
    revisions: list[str]

    @property
    def workspace(self):
        return Workspace(self.root, offline=True, notify=lambda message: None)

    def write_note(self, name, text):
        path = self.root / "notes" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())


def make(folder, *versions, notes=NOTES):
    """Each version is a list of edits to the tiny package. Notes are stamped at the first."""
    base = Base(folder / "base", [])
    base.root.mkdir(parents=True)
    (base.root / "kbtrack.toml").write_text('fleet = ["T4", "H200"]\n')
    for number, edits in enumerate(versions, 1):
        metadata = ("PKG-INFO", "", f"Version: 0.{number}.0\n")
        tree = str(tiny.write(folder / f"tree{number}", metadata, *EDITS, *edits))
        workspace = base.workspace
        workspace.sources.keep(workspace.source(tree))
        base.revisions.append(workspace.save_snapshot(tree).stem)
    (base.root / "snapshots" / "PIN").write_text(f"{base.revisions[-1]}\n")
    for name, text in notes.items():
        base.write_note(name, f'---\nverified: "{base.revisions[0]}"\n---{dedent(text)}')
    return base
