"""Citations through the commands. The tests of kbtrack.wiki.citations cover their kinds."""

import subprocess

import pytest

from tests import tiny
from tests.notes.base import RAISED_FLOOR

LOWER = (tiny.HELPERS, "PACKED_FLOOR = 75", "UNUSED = 1\nUNREAD = 2\n\nPACKED_FLOOR = 75")


@pytest.fixture
def line(tmp_path_factory):
    text = (tiny.write(tmp_path_factory.mktemp("tree")) / tiny.HELPERS).read_text()
    return text.splitlines().index("PACKED_FLOOR = 75") + 1


def citing(line):
    return f"The floor is at `{tiny.HELPERS}:{line}`.\n"


@pytest.mark.parametrize("how", ["fix", "patch"])
def test_a_moved_citation_is_counted_and_mended_once(base, kb, line, how):
    base.write("a", citing(line))
    result = base.update(LOWER)
    assert result.status == 0 and "mends 1 citation that only moved" in result.out
    assert (base.read("a"), base.check("a")["basis"]) == (citing(line), "unchanged")
    if how == "fix":
        assert kb("check", "--fix").status == 0
    else:
        patch = kb("check", "--patch").out.encode()
        subprocess.run(["git", "apply", "-"], input=patch, cwd=base.root, check=True)
    assert base.read("a") == citing(line + 3)
    before = base.files()
    assert (kb("check", "--fix").status, base.files()) == (0, before)


def test_a_changed_citation_shows_its_hunk_until_it_is_accepted(base, kb, line):
    base.write("a", citing(line))
    assert base.update(RAISED_FLOOR).status == 1 and "[!WARNING]" in base.read("a")
    [item] = kb("check", "--brief", "--format", "json").json["notes"][0]["items"]
    assert item["fate"] == "changed" and "+PACKED_FLOOR = 89" in item["hunk"]
    assert (kb("accept", "a").status, kb("check").status, kb("update").status) == (0, 0, 0)


def test_accepting_leaves_moved_lines_to_be_mended(base, kb, line):
    base.write("a", base.stamped(citing(line)))
    base.update(LOWER)
    assert (kb("accept", "a").status, kb("check", "--fix").status) == (0, 0)
    assert base.read("a").endswith(citing(line + 3))


def test_a_record_is_told_its_new_lines_and_stays_as_it_is(base, kb, line):
    base.configure('records = ["*.yaml"]')
    record = base.root / "a.yaml"
    record.write_text(f"notes: {citing(line)}")
    base.update(LOWER)
    assert f"{tiny.HELPERS}:{line + 3}" in kb("check", "--fix").out
    assert record.read_text() == f"notes: {citing(line)}"
