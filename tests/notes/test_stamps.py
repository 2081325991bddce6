import pytest

from kbtrack.source.base import RevisionId
from kbtrack.source.resolve import Sources
from kbtrack.wiki.notes.parse import parse_note
from kbtrack.wiki.notes.records import parse_record
from kbtrack.wiki.notes.stamps import Stamps
from kbtrack.wiki.notes.text import Content
from kbtrack.workspace.workspace import Workspace
from tests.notes.base import TRUE


def resolve(base, text):
    note = parse_note("notes/a.md", "a", Content(text))
    return Stamps(Workspace(base.root, offline=True), "the pin").of(note)


@pytest.mark.parametrize(
    ("text", "revision", "basis", "said"),
    [
        ("Verified on v0.30.0.", "0.30.0", "exact", ""),
        ("Verified on vLLM main @ 1a2b3c4d, 2026-10-05, v0.30.0.", "0.30.0", "version", "1a2b3c4d"),
        (
            "Verified on vLLM main @ 1a2b3c4d, 2026-10-04.",
            "0.31.0",
            "date",
            "nearest to 2026-10-04",
        ),
        ("Verified on an H100 with vLLM 0.30.0.", "0.30.0", "exact", ""),
        ("Verified with CUDA 12.8 on vLLM 0.30.0.", "0.30.0", "exact", ""),
        ("Read from vLLM main 2026-09-23.", "0.30.0", "date", "only a date"),
        ("Verified on 0.28.1rc1.dev337+g27a94d1ce.", "0.28.0", "version", "the release before"),
        ("Verified on vLLM main @ 1a2b3c4d.", None, "none", "no snapshot or repository"),
        ("---\nverified: main\n---\n", None, "none", "main"),
        ("---\nverified: ../vllm\n---\n", None, "none", "../vllm"),
        ("Verified on 0.30.0; to be redone for 0.31.0.", "0.30.0", "exact", ""),
        ("Verified on 23 September 2026.", "0.30.0", "date", "2026-09-23"),
        ("Last checked: Sep 23rd, 2026", "0.30.0", "date", "2026-09-23"),
        ("_Last updated for vLLM 0.30.0_", "0.30.0", "exact", ""),
        ("As of vLLM 0.30:", "0.30.0", "exact", ""),
        ("Tested with vLLM 0.31.0 and CUDA 12.9. Tested on vLLM 0.30.0.", "0.30.0", "exact", ""),
        ("Verified on 0.30.0. Tested with vLLM 0.31.0.", "0.30.0", "exact", ""),
        ("As of vLLM 0.30.0, it is slow.", "the pin", "pin", ""),
        ("Last updated 2026-09-23.", "the pin", "pin", ""),
        ("Not yet verified on 0.30.0.", "the pin", "pin", ""),
        ("No stamp.", "the pin", "pin", ""),
    ],
)
def test_resolution(empty, text, revision, basis, said):
    stamp = resolve(empty, text)
    assert (stamp.revision, stamp.basis) == (revision, basis)
    assert said in stamp.explanation


def test_a_late_date_is_looked_up_on_the_index(empty, monkeypatch):
    late = RevisionId("9.0.0", "release", "", "9.0.0", None, "2099-01-01")
    monkeypatch.setattr(Sources, "releases", lambda self: [late])
    assert resolve(empty, "Read from vLLM main 2098-12-01.").revision == "9.0.0"


def test_a_stamp_that_cannot_be_had_is_unknown_and_fails_the_check(base, kb):
    base.write("a", f"Verified on vLLM 0.20.0. {TRUE}")
    base.write("b", "Verified on vLLM 0.20.0. Nothing here is tracked.")
    note = base.check("a", "--offline")
    assert [(i["kind"], i["status"]) for i in note["items"]] == [
        ("stamp", "unknown"),
        ("claim", "holds"),
    ]
    assert base.check("b", "--offline")["status"] == "untracked"
    assert kb("check", "--offline").status == 1


@pytest.mark.parametrize(
    ("updated", "revision", "warnings"),
    [("2026-09-23", "0.30.0", 0), ("2026-12-09", "0.31.0", 0), ("09/10/2026", "0.31.0", 1)],
)
def test_the_date_of_a_record(empty, updated, revision, warnings):
    note = parse_record("a.json", "a", Content(f'{{"updated": "{updated}"}}'))
    stamp = Stamps(Workspace(empty.root, offline=True), "0.31.0").of(note)
    assert (stamp.revision, len(note.warnings)) == (revision, warnings)
