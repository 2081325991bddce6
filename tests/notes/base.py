"""A knowledge base for tests, and the edits of the tiny vLLM that they share."""

import pytest

from tests import tiny

RAISED_FLOOR = (tiny.HELPERS, "PACKED_FLOOR = 75", "PACKED_FLOOR = 89")
"""sm75 to sm86 go from Packed to Emulation."""
PACKED_FIRST = (
    tiny.SELECTORS,
    "FastNvFp4LinearKernel,\n        # Slow, but it saves the memory.\n"
    "        PackedNvFp4LinearKernel,",
    "PackedNvFp4LinearKernel,\n        FastNvFp4LinearKernel,",
)
ON_SM80 = '`kb: selects("nvfp4_w4a4", "sm80") == "PackedNvFp4LinearKernel"`'
"""Holds until RAISED_FLOOR."""
WATCHED = "PackedNvFp4LinearKernel is the one that we plan around."
"""Needs review after RAISED_FLOOR."""
FALSE = '`kb: len(order("nvfp4", "cuda")) > 9`'
TRUE = '`kb: len(order("nvfp4", "cuda")) == 4`'


class Base:
    def __init__(self, root, kb, tree):
        self.root, self.kb, self.tree = root, kb, tree

    def path(self, name):
        return self.root / "notes" / (name if "." in name else f"{name}.md")

    def write(self, name, text):
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def read(self, name):
        return self.path(name).read_bytes().decode()

    @property
    def pin(self):
        return (self.root / "snapshots/PIN").read_text().strip()

    def configure(self, text):
        (self.root / "kbtrack.toml").write_text(text)

    def stamped(self, text):
        return f'---\nverified: "{self.pin}"\n---\n{text}'

    def update(self, *edits, flags=()):
        return self.kb("update", self.tree(*edits), *flags)

    def check(self, name, *flags):
        [note] = self.kb("check", self.path(name), "--format", "json", *flags).json["notes"]
        return note

    def files(self):
        found = (p for p in self.root.rglob("*") if p.is_file() and ".git" not in p.parts)
        return {p.relative_to(self.root).as_posix(): p.read_bytes() for p in found}


@pytest.fixture
def empty(tmp_path, kb, tree):
    assert kb("init").status == 0
    return Base(tmp_path, kb, tree)


@pytest.fixture
def base(empty):
    """Pinned at the tiny vLLM."""
    assert empty.update().status == 0
    return empty
