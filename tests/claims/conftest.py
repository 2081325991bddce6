import dataclasses

import msgspec
import pytest

from kbtrack.snapshot import format
from kbtrack.wiki.claims.checker import Claims
from kbtrack.workspace.workspace import Workspace
from tests import tiny

FAST, PACKED, LOOSE, EMULATION = (
    f"{name}NvFp4LinearKernel" for name in ("Fast", "Packed", "Loose", "Emulation")
)
MYSTERY = (
    tiny.KERNELS,
    "if not (envs.VLLM_USE_FAST and has_flashinfer()):",
    "import mystery\n        if not mystery.ready():",
)
"""An edit after which nothing tells whether `Fast` runs on a Blackwell."""


def fresh(folder="."):
    return Claims(Workspace(folder, notify=lambda message: None))


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    return str(tiny.write(tmp_path_factory.mktemp("plain")))


@pytest.fixture
def claims(workspace):
    return Claims(workspace)


@pytest.fixture
def check(claims, plain):
    return lambda expression, stamp=None: claims.check(expression, plain, stamp)


@pytest.fixture
def history(tmp_path, tree):
    """Makes a knowledge base with a stored snapshot for each list of edits: 1.0.0, 1.1.0, …"""

    def make(*revisions):
        (tmp_path / "kbtrack.toml").write_text("")
        (tmp_path / "snapshots").mkdir()
        workspace = Workspace(tmp_path, notify=lambda message: None)
        for number, edits in enumerate(revisions):
            snapshot, name = workspace.snapshot(tree(*edits)), f"1.{number}.0"
            revision = msgspec.structs.replace(
                snapshot.revision, name=name, version=name, date=f"2026-0{number + 1}-01"
            )
            data = format.encode(dataclasses.replace(snapshot, revision=revision))
            workspace.store.path(name).write_bytes(data)
        return Claims(Workspace(tmp_path, offline=True, notify=lambda message: None))

    return make
