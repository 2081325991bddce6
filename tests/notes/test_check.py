import os
import subprocess

import pytest

from kbtrack.snapshot.graph import build_graph
from kbtrack.wiki.notes import check_notes
from kbtrack.wiki.notes.graph import add_notes, note_node
from kbtrack.workspace.workspace import Workspace
from tests import tiny
from tests.notes.base import FALSE, ON_SM80, PACKED_FIRST, RAISED_FLOOR, TRUE, WATCHED


def test_statuses_and_exit_codes(base, kb, tree):
    base.write("claim", base.stamped(f"An A100 packs.[^a]\n\n[^a]: {ON_SM80}\n"))
    base.write("watched", base.stamped(WATCHED))
    base.write("steady", base.stamped(f"Four are listed. {TRUE}"))
    base.write("diary", "Lunch was good.")
    before = base.files()
    assert kb("check").status == 0
    result = kb("check", "--at", tree(RAISED_FLOOR), "--format", "json")
    notes = {note["path"]: note for note in result.json["notes"]}
    statuses = [notes[f"notes/{n}.md"]["status"] for n in ("claim", "watched", "steady", "diary")]
    assert (result.status, statuses) == (1, ["broken", "review", "holds", "untracked"])
    [item] = notes["notes/claim.md"]["items"]
    assert item["line"] == 6
    assert "EmulationNvFp4LinearKernel" in item["evidence"] and "stale since" in item["evidence"]
    assert base.files() == before


def test_the_text_names_the_place_and_the_sentence(base, kb):
    base.write("a", f"# Title\n\nThere are many.[^n]\n\n[^n]: {FALSE}\n")
    out = kb("check").out
    assert "notes/a.md:5 broken" in out and "Backs: There are many." in out


def test_a_claim_decides_for_the_names_in_its_sentence(base, tree):
    base.write("a", base.stamped(f"{WATCHED} {TRUE}"))
    assert base.check("a", "--at", tree(RAISED_FLOOR))["status"] == "holds"


def test_coverage(base):
    base.write("a", base.stamped(f"Four are listed. {TRUE} {WATCHED} Nice. Very nice."))
    assert base.check("a")["coverage"] == {"checked": 1, "watched": 1, "neither": 2}


def test_a_mistyped_claim_does_not_stop_the_others(base, kb):
    base.write("a", f'`kb: selcts("nvfp4_w4a4", "sm80") == None`\n\n{TRUE}')
    first, second = base.check("a")["items"]
    assert "selects" in first["evidence"] and second["status"] == "holds"
    assert kb("check").status == 1


def test_an_unknown_fails_only_a_strict_check(base, kb):
    base.write("a", '`kb: unchanged("vllm.utils.probes.packed_runs_here")`')
    assert base.check("a")["status"] == "unknown"
    assert (kb("check").status, kb("check", "--strict").status) == (0, 1)


def test_unreadable_notes_are_reported_and_the_rest_checked(base, kb):
    base.write("latin", b"fine\ncaf\xe9")
    base.write("wide", "text".encode("utf-16-le"))
    base.write("huge", b"x" * (5 << 20))
    base.write("good", TRUE)
    base.path("dangling").symlink_to("nowhere.md")
    os.mkfifo(base.path("pipe"))
    result = kb("check")
    for cause in (
        "latin.md:2 is not utf-8",
        "without a BOM",
        "larger than 4 MB",
        "regular file",
        "No such file",
    ):
        assert cause in result.out
    assert result.status == 1 and "1 holding" in result.out


def test_notes_are_chosen_by_file_folder_or_name(base, kb):
    base.write("x/a", "One.")
    base.write("y/a", "Two.")
    base.write("y/b.txt", "Three.")

    def chosen(*typed):
        return [note["path"] for note in kb("check", *typed, "--format", "json").json["notes"]]

    assert chosen("notes/x/a.md", "x/a", "[[x/a]]") == ["notes/x/a.md"]
    assert chosen("notes/y") == ["notes/y/a.md", "notes/y/b.txt"]
    assert chosen("b") == ["notes/y/b.txt"]
    assert "ambiguous" in kb("check", "a").err
    assert (kb("check", "y/bb").status, "Did you mean y/b?" in kb("check", "y/bb").err) == (2, True)


def test_check_needs_a_pin_or_a_revision(empty, kb, tree):
    assert "kbtrack update" in kb("check").err
    assert kb("check", "--at", tree()).status == 0


@pytest.mark.parametrize(
    ("link", "leads_to", "warning"),
    [
        ("[[Deep Note]]", "notes/x/y/deep note.md", None),
        ("[[y/deep note.md#What's new?|text]]", "notes/x/y/deep note.md", None),
        ("[[deep note#^fact]]", "notes/x/y/deep note.md", None),
        ("[t](../x/y/deep%20note.md#whats-new)", "notes/x/y/deep note.md", None),
        ("![[plot.png]]", "notes/x/plot.png", None),
        ("[config](../../kbtrack.toml)", "kbtrack.toml", None),
        ("[[#Own]]", "notes/here/a.md", None),
        ("[[x/twin]]", "notes/x/twin.md", None),
        ("[[near]]", "notes/here/near.md", None),
        ("[[twin]]", None, "Ambiguous link [[twin]]"),
        ("[[deep nose]]", None, "Did you mean"),
        ("[t](gone.md)", None, "Dead link (gone.md)"),
        ("[[deep note#Old]]", "notes/x/y/deep note.md", "no such heading"),
        ("[[deep note#^old]]", "notes/x/y/deep note.md", "no such block"),
    ],
)
def test_link_resolution(base, kb, link, leads_to, warning):
    base.write("x/y/deep note", "## What's new?\n\nA fact. ^fact\n")
    for name in ("x/plot.png", "x/twin", "z/twin", "x/near", "here/near"):
        base.write(name, "")
    base.write("here/a", f"# Own\n\n{link}")
    note = base.check("here/a")
    assert [own["path"] for own in note["links"]] == [leads_to]
    assert [warning in own["message"] for own in note["warnings"]] == [True] * bool(warning)
    assert kb("check").status == 0


def test_a_note_that_depends_on_a_broken_one_shows_the_chain(base):
    base.write("a", "depends-on:: [[b]]")
    base.write("b", "This DEPENDS ON [[c]] and [[a]].")
    base.write("c", f'---\ndepends-on: "[[a]]"\n---\n{FALSE}')
    base.write("d", "It links to [[c]].")
    note = base.check("a")
    assert (note["status"], note["items"][0]["evidence"][-10:]) == ("review", "a → b → c.")
    assert [base.check(name)["status"] for name in "cd"] == ["broken", "untracked"]


def test_a_corrected_note_shows_by_what_and_is_not_touched(base, kb):
    base.write("old", TRUE)
    base.write("new", "This CORRECTS [[old]].")
    assert base.check("old")["linked_from"] == [{"type": "corrects", "path": "notes/new.md"}]
    assert "Corrected by new." in kb("check", "old").out
    assert kb("update").status == 0
    assert base.read("old") == TRUE and "is corrected by [new](new.md)" in base.read("status")


def test_notes_join_the_graph(base):
    base.write("a", f"{WATCHED} See [[b]], which this LIMITS: [[b]].")
    base.write("b", TRUE)
    workspace = Workspace(base.root)
    graph = add_notes(build_graph(workspace.snapshot()), check_notes(workspace))
    assert {n: e["relation"] for n, e in graph.adj[note_node("notes/a.md")].items()} == {
        "kernel:PackedNvFp4LinearKernel": "mentions",
        "note:notes/b.md": "limits",
        f"file:{tiny.KERNELS}": "cites",
        f"definition:{tiny.KERNELS}::PackedNvFp4LinearKernel": "cites",
    }
    assert graph.has_edge("note:notes/b.md", "registry:_POSSIBLE_NVFP4_KERNELS")


INDEX = '\ufeffTitle\r\n\r\n`kb: order("nvfp4", "cuda").index("PackedNvFp4LinearKernel") == {}` end'


def test_fix_changes_only_the_value_and_removes_the_callout(base, kb):
    base.write("a", INDEX.format(1))
    assert "check --fix" in base.update(PACKED_FIRST).out
    result = kb("check", "--fix")
    assert (result.status, base.read("a")) == (0, INDEX.format(0))


def test_git_applies_the_offered_patch(base, kb):
    base.write("a b", INDEX.format(3))
    patch = kb("check", "--patch").out
    subprocess.run(["git", "apply", "-"], input=patch.encode(), cwd=base.root, check=True)
    assert base.read("a b") == INDEX.format(1)


@pytest.mark.parametrize(
    ("header", "hint"),
    [
        ("findings rule=ungatd", "Did you mean ungated?"),
        ("findings severity=eror", "Did you mean error?"),
        ("order nvfp4 platform=cude", "Did you mean cuda?"),
        ("gates kernels=Nope*", "No kernel matches"),
    ],
)
def test_check_and_update_agree_on_a_misspelt_option(base, kb, header, hint):
    base.write("mine", f"<!-- kbtrack: {header} -->\n<!-- /kbtrack -->\n")
    for _ in range(2):
        [item] = base.check("mine")["items"]
        assert hint in item["evidence"]
        assert kb("check", base.path("mine")).status == 1
        assert kb("update").status == 1


def test_quoted_and_bare_values_mix(base, kb):
    header = 'matrix schemes=nvfp4_w4a4 hardware="RTX 4090",sm70'
    base.write("mine", f"<!-- kbtrack: {header} -->\n<!-- /kbtrack -->\n")
    assert kb("update").status == 0
    assert "| scheme | sm70 | sm89 |" in base.read("mine")


def test_generated_notes_are_counted_apart(base, kb):
    base.write("a", f"{TRUE} This LIMITS [[qhw-vllm-kernel-capability-matrix]].")
    base.write("diary", "Lunch was good.")
    out = " ".join(kb("check").out.split())
    assert out.endswith("2 notes: 1 holding and 1 untracked (5 generated notes aside).")
    assert "capability-matrix" not in out
    assert "generated. Limited by a." in " ".join(kb("check", "--all").out.split())
    assert base.check("index")["status"] == "untracked"


@pytest.mark.parametrize(
    ("text", "warnings"),
    [
        ('`KB: loads("nvfp4_w4a4", "sm70")`', 1),
        ('`kb loads("nvfp4_w4a4", "sm70")`', 1),
        ('So kb: len(order("nvfp4", "cuda")) == 4', 1),
        ('Write `` `kb: loads("a", "b")` `` for that.', 0),
        ("A 4 KB constant(ish) table.", 0),
    ],
)
def test_what_is_nearly_a_claim_is_not_passed_over_in_silence(base, text, warnings):
    base.write("a", text)
    assert len(base.check("a")["warnings"]) == warnings


def test_a_mistyped_notes_folder_does_not_pass(base, kb):
    (base.root / "kbtrack.toml").write_text('notes = "Notez"')
    result = kb("check")
    assert (result.status, "Notez is no folder" in result.err) == (2, True)
