"""What was written against the released version, de92377, keeps working."""

import json
import re
import shutil

import pytest

from kbtrack import api
from kbtrack.snapshot import format
from tests.released import surface

RELEASED = json.loads((surface.HERE / "surface.json").read_text())
BLOCK = re.compile(r"(?s)<!-- kbtrack: review.*?<!-- /kbtrack -->\n\n|(?<=-->\n).*?<!-- /kbtrack")


@pytest.fixture
def names(tmp_path):
    return surface.repository(tmp_path / "vllm")


@pytest.fixture
def base(tmp_path):
    return shutil.copytree(surface.HERE / "base", tmp_path / "base")


def lost(released, shapes):
    """The paths that are gone, or hold another type. One that was only null may hold anything."""
    return [
        f"{name}: {path} was {kinds}, and is {now or 'gone'}"
        for name, paths in released.items()
        for path, kinds in paths.items()
        for now in [shapes[name].get(path, "")]
        for was, has in [({*kinds.split()} - {"NoneType"}, {*now.split()} - {"NoneType"})]
        if not now or (was and not (has and has <= was))
    ]


def statuses(base, *args):
    _, text = surface.run(base, "check", "--all", "--format=json", *args)
    return {
        note["path"].removeprefix("notes/"): note["status"] for note in json.loads(text)["notes"]
    }


def test_commands_keep_their_keys_and_types(base, names):
    assert "\n".join(lost(RELEASED["commands"], surface.commands(base, *names))) == ""


@pytest.mark.real
def test_explain_keeps_its_keys_and_types(tmp_path):
    assert "\n".join(lost(RELEASED["real_commands"], surface.real_commands(tmp_path))) == ""


def test_results_keep_their_attributes(base, names):
    assert "\n".join(lost(RELEASED["results"], surface.results(base, *names))) == ""


def test_the_api_keeps_its_names_and_arguments():
    assert set(RELEASED["names"]) <= set(api.__all__)
    for name, now in surface.signatures().items():
        if was := RELEASED["signatures"].get(name):
            kept = zip(was, now[: len(was)], strict=True)
            assert all(new in (old, f"{old}=") for old, new in kept), name
            assert all(new.endswith("=") for new in now[len(was) :]), name


def test_a_knowledge_base_opens_and_updates(base, names):
    ours = {path: path.read_text() for path in (base / "notes").glob("*.md")}
    before = statuses(base)
    assert (before["turing.md"], before["index-of.md"]) == ("broken", "broken")
    assert (before["floor.md"], before["lists.md"]) == ("review", "review")

    status, text = surface.run(base, "update", "--format=json")
    assert status == 1
    assert "edited" not in text, "A block that the release wrote passes for one edited by hand."
    assert len(list((base / "notes" / "changes").iterdir())) == 1, "An upgrade is no change."
    stored = [path.read_bytes() for path in (base / "snapshots").glob("*.json")]
    assert [format.decode_header(data, "").format for data in stored] == [format.FORMAT] * 2
    assert statuses(base) == before

    surface.run(base, "update", names[2])
    assert (base / "snapshots" / "PIN").read_text().strip() == names[2]
    for name in ("turing.md", "floor.md", "lists.md", "index-of.md"):
        path = base / "notes" / name
        assert BLOCK.sub("", path.read_text()) == BLOCK.sub("", ours[path])
        assert path.read_text().count("kbtrack: review") <= 1


def test_a_knowledge_base_opens_without_its_source(base):
    snapshot = api.Workspace(base, notify=lambda message: None).snapshot()
    assert snapshot.outcomes["nvfp4_w4a4", "sm75", "lean"].kernel == "EmulationNvFp4LinearKernel"
    for command in (["matrix"], ["lint"], ["select", "nvfp4_w4a4", "--on", "bench"], ["site", "s"]):
        assert surface.run(base, *command)[0] in (0, 1), command
    assert statuses(base)["turing.md"] == "broken"


def test_an_update_goes_on_when_the_pinned_commit_is_gone(base, repo, tmp_path):
    (base / "kbtrack.toml").write_text(f"repo = '{repo.path}'")
    kept = {path: path.read_bytes() for path in (base / "snapshots").glob("*.json")}
    commit = repo.tiny("The only commit")
    assert surface.run(base, "update", commit)[0] in (0, 1)
    assert (base / "snapshots" / "PIN").read_text().strip() == commit[:12]
    assert {path: path.read_bytes() for path in kept} == kept
    assert len(list((base / "notes" / "changes").iterdir())) == 1, "An upgrade is no change."
