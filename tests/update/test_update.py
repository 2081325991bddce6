import json
import subprocess

import pytest

from kbtrack.update.pages import MATRIX
from tests import tiny
from tests.notes.base import ON_SM80, RAISED_FLOOR, TRUE, WATCHED

UNREADABLE = (tiny.HELPERS, "", "\ndef (\n")
NEW_REGISTRY = (
    tiny.SELECTORS,
    "",
    "\n_POSSIBLE_FP3_KERNELS = {PlatformEnum.CUDA: [LooseNvFp4LinearKernel]}\n",
)


def block(header, inside=""):
    return f"<!-- kbtrack: {header} -->\n{inside}<!-- /kbtrack -->"


def test_init_keeps_the_notes_that_are_there(tmp_path, kb, tree):
    (tmp_path / "wiki/notes").mkdir(parents=True)
    (tmp_path / "wiki/notes/index.md").write_text("Mine")
    assert kb("init", "wiki").status == 0
    assert "Nothing was missing" in kb("init", "wiki").out
    assert kb("-C", "wiki", "update", tree()).status == 0
    assert (tmp_path / "wiki/notes/index.md").read_text() == "Mine"
    assert "[Mine](index.md)" in (tmp_path / "wiki/notes/index-generated.md").read_text()


@pytest.mark.parametrize(("file", "folder"), [("README.md", "notes"), ("gpus/a.md", ".")])
def test_init_in_a_vault_takes_the_vault_for_the_notes(tmp_path, kb, file, folder):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("Text")
    assert kb("init", "--format", "json").json["notes"] == folder
    assert (tmp_path / folder / f"{MATRIX}.md").exists()


def test_init_refuses_a_file_and_a_folder_outside(tmp_path, kb):
    (tmp_path / "file").write_text("")
    assert (kb("init", "file").status, kb("init", "--notes", "../x").status) == (2, 2)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_update_needs_a_knowledge_base(kb, tree):
    result = kb("update", tree())
    assert result.status == 2 and "kbtrack init" in result.err


def test_the_first_update_fills_the_generated_notes(base, kb):
    assert "| nvfp4_w4a4 | ⊘ needs 75 | Packed" in base.read(MATRIX)
    assert "the card is too old" in base.read("registries/nvfp4")
    assert "LooseNvFp4LinearKernel" in base.read("findings")
    assert "](registries/nvfp4.md)" in base.read("index")
    assert f"snapshots/{base.pin}.json" in base.files()
    assert not (base.root / "notes/changes").exists()
    assert kb("check", "--strict").status == 0


def test_an_update_records_the_change_and_a_second_changes_no_byte(base, kb):
    base.write("stale", base.stamped(f"# Stale\n\n{ON_SM80}"))
    base.write("unstamped", "PackedNvFp4LinearKernel is the one that we plan around.")
    base.write("latest", block("changes"))
    steady = base.write("steady", base.stamped(TRUE)).stat()
    old, result = base.pin, base.update(RAISED_FLOOR)
    assert result.status == 1 and "Packed → Emulation" in result.out
    name = f"changes/{old}-to-{base.pin}.md"
    assert "Packed → Emulation" in base.read(name) and f"](../{MATRIX}.md)" in base.read(name)
    assert "PACKED_FLOOR = " not in base.read(name)
    assert name.removesuffix(".md") in base.read("index")
    assert "Packed → Emulation" in base.read("latest")
    assert "[stale](stale.md) | **broken**" in base.read("status")
    assert base.path("steady").stat().st_mtime_ns == steady.st_mtime_ns
    line = base.read("stale").splitlines().index(ON_SM80) + 1
    assert f"notes/stale.md:{line} broken" in result.out
    before, again = base.files(), base.update(RAISED_FLOOR)
    assert (again.status, base.files()) == (1, before)
    assert base.check("unstamped")["status"] == "review"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_callout_goes_once_it_is_resolved(base, encoding):
    data = base.stamped(f"Title\n\n{ON_SM80}").replace("\n", "\r\n").encode(encoding)
    path = base.write("a.txt", data)
    base.update(RAISED_FLOOR)
    text = path.read_bytes().decode(encoding)
    assert "Title\r\n\r\n<!-- kbtrack: review -->" in text and "\n" not in text.replace("\r\n", "")
    assert (base.update().status, path.read_bytes()) == (0, data)


def test_a_dry_run_writes_nothing_and_prints_what_the_real_one_does(base):
    base.write("a", f"Title\n\n{ON_SM80}")
    before, result = base.files(), base.update(RAISED_FLOOR, flags=["--dry-run"])
    assert (result.status, base.files()) == (1, before)
    subprocess.run(["git", "apply", "-"], input=result.out.encode(), cwd=base.root, check=True)
    patched = base.files()
    for path in patched:
        (base.root / path).write_bytes(before[path]) if path in before else (
            base.root / path
        ).unlink()
    base.update(RAISED_FLOOR)
    assert base.files() == {**patched, (own := f"snapshots/{base.pin}.json"): base.files()[own]}


@pytest.mark.parametrize(
    ("header", "has", "lacks"),
    [
        ("matrix schemes=nvfp4_* hardware=sm*", "nvfp4_w4a16", "gfx"),
        ('matrix scheme="nvfp4_w4a4" on = A100, H100', "sm80, sm90", "nvfp4_w4a16"),
        ("matrix software=bare hardware=sm100", "Packed", "Fast"),
        ("order nvfp4 platform=ROCm", "EmulationNvFp4LinearKernel", "Packed"),
        ("order", "Slow, but it saves the memory.", "import"),
        ("gates kernel=PackedNvFp4", "capability >= 75", "Fast"),
        ("gates Fast*,Loose*", "wants FBGEMM", "Packed"),
        ("gates registry=nvfp4 platform=rocm", "Emulation", "Packed"),
        ("findings severity=warning rule=ungated", "Loose", "ungated: `Emulation"),
        ("findings kernel=Emulation*", "ungated: `Emulation", "ungated: `Loose"),
        ("changes", "no earlier revision", "→"),
        ("status", "At the pinned revision", "→"),
    ],
)
def test_blocks_and_their_options(base, kb, header, has, lacks):
    base.write("a", f"Before\n{block(header)}\nAfter")
    assert kb("update").status == 0
    text = base.read("a")
    assert text.startswith(f"Before\n<!-- kbtrack: {header} -->\n")
    assert text.endswith("\n<!-- /kbtrack -->\nAfter")
    assert has in text and lacks not in text
    assert base.check("a")["status"] == "untracked"


def test_changes_between_named_revisions_can_be_narrowed(base, kb):
    old = base.pin
    base.update(RAISED_FLOOR)
    base.write("a", block(f"changes from={old} to={base.pin} hardware=sm80"))
    assert kb("update").status == 0
    assert "SM80, nvfp4_w4a4: Packed → Emulation" in base.read("a")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("matrx", "Did you mean matrix?"),
        ("matrix colour=red", "no option 'colour'"),
        ("matrix schemes=", "needs a value"),
        ("matrix schemes=fp3", "No scheme matches"),
        ("order nvpf4", "Did you mean nvfp4?"),
        ("changes from=main", "in no snapshot or repository"),
    ],
)
def test_a_bad_block_is_reported_and_stops_nothing(base, header, message):
    base.write("a", block(header))
    old, result = base.pin, base.update(RAISED_FLOOR)
    assert result.status == 1 and message in result.out
    assert base.read("a") == block(header) and base.pin != old


def test_a_note_with_an_unclosed_marker_is_not_written(base):
    text = f"{block('status')}\n\n<!-- kbtrack: matrix -->\n\nMy text. {ON_SM80}"
    base.write("a", text)
    result = base.update(RAISED_FLOOR)
    assert "notes/a.md:4 unknown: This block is never closed" in result.out
    assert base.read("a") == text


def test_a_block_whose_text_would_upset_the_rest_is_not_filled(base, kb):
    text = f"<div>\n{block('status')}\n```\n{block('matrix')}\n"
    base.write("a", text)
    result = kb("update")
    assert (result.status, base.read("a")) == (1, text) and "outside any HTML" in result.out


def test_a_block_edited_by_hand_is_kept_until_forced(base, kb):
    edited = base.read(MATRIX).replace("Packed", "My remark", 1)
    base.write(MATRIX, edited)
    result = base.update(RAISED_FLOOR)
    assert result.status == 1 and "edited by hand" in result.out
    assert base.read(MATRIX) == edited
    result = kb("update", "--force")
    assert result.status == 0 and "My remark" not in base.read(MATRIX)
    kept = result.err.partition("is kept in ")[2].strip().removesuffix(".")
    assert (base.root / kept).read_bytes().decode() == edited


def test_a_formatter_is_not_a_hand(base, kb):
    text = (
        base.read(MATRIX)
        .replace("| --- ", "| ------- ")
        .replace(" |", "   |")
        .replace("\n", "\r\n")
    )
    base.write(MATRIX, text)
    assert (kb("update").status, base.read(MATRIX)) == (0, text)


def test_a_placeholder_is_replaced_with_a_word(base, kb):
    base.write("a", block("status", "to do\n"))
    result = kb("update")
    assert "notes/a.md held text" in result.err and "to do" not in base.read("a")


def test_a_registry_that_comes_gets_a_note_and_one_that_goes_says_so(base):
    base.update(NEW_REGISTRY)
    assert "LooseNvFp4LinearKernel" in base.read("registries/fp3")
    assert base.update().status == 0
    assert "has no registry" in base.read("registries/fp3")


def test_a_generated_note_may_be_moved(base, kb):
    base.path("findings").rename(base.path("problems"))
    kb("update")
    assert not base.path("findings").exists()


def test_the_fleet_comes_first(base):
    (base.root / "kbtrack.toml").write_text('fleet = ["A100"]')
    out = base.update(RAISED_FLOOR).out
    assert 0 < out.index("Your fleet") < out.index("Outcomes that changed")


def test_a_new_suppression_reaches_the_findings(base, kb):
    (base.root / "kbtrack.toml").write_text('[[suppress]]\nrule = "ungated"\nreason = "We know."')
    kb("update")
    assert "Suppressed: We know." in base.read("findings")


def test_reports_stay_within_a_screen_and_a_pull_request(base):
    for number in range(300):
        base.write(f"n{number}", base.stamped(f"{'Long words. ' * 30}{ON_SM80}"))
    flags = ["--dry-run", "--format", "json"]
    data = base.update(RAISED_FLOOR, flags=flags).json
    assert (data["old"], len(data["diff"]["outcomes"]) > 0) == (base.pin, True)
    assert sum(note["status"] == "broken" for note in data["notes"]) == 300
    assert len(base.update(RAISED_FLOOR, flags=["--format", "markdown"]).out) < 65_000
    assert base.update(RAISED_FLOOR).out.count("\n") <= 40


def test_a_pinned_tree_can_be_edited_afterwards(empty, kb, tree):
    folder = tree()
    kb("update", folder)
    empty.write("a", empty.stamped('`kb: says("PackedNvFp4LinearKernel", "since Turing")`'))
    tiny.write(empty.root / folder, (tiny.KERNELS, "since Turing", "at all"))
    assert empty.check("a")["status"] == "holds"


def test_the_old_snapshot_of_another_analyser_is_rewritten(base):
    path = base.root / f"snapshots/{base.pin}.json"
    good = path.read_bytes()
    path.write_bytes(good.replace(json.loads(good)["analyser"].encode(), b"0" * 16))
    assert base.update(RAISED_FLOOR).status == 0
    assert path.read_bytes() == good


def test_a_revision_that_cannot_be_had_writes_nothing(base, kb, tmp_path_factory):
    before = base.files()
    assert kb("update", tmp_path_factory.mktemp("empty")).status == 2
    assert kb("update", "0.20.0", "--offline").status == 2
    assert base.files() == before


def test_losing_track_comes_first_and_keeps_the_pin(base):
    before = base.files()
    result = base.update(UNREADABLE)
    assert (result.status, base.files()) == (1, before)
    assert result.out.startswith("kbtrack lost track") and f"{tiny.HELPERS}:" in result.out
    old, result = base.pin, base.update(UNREADABLE, flags=["--anyway"])
    assert result.status == 1 and base.pin != old


def test_every_outdated_snapshot_is_rebuilt_or_named(base, kb):
    first = base.root / f"snapshots/{base.pin}.json"
    base.update(RAISED_FLOOR)
    good = first.read_text()
    outdated = good.replace(json.loads(good)["analyser"], "older")
    first.write_text(outdated)
    (base.root / "snapshots/0.20.0.json").write_text(
        outdated.replace(first.stem, "0.20.0").replace('"local"', '"release"')
    )
    result = kb("update", "--offline")
    assert first.read_text() == good and "snapshots of 0.20.0" in result.out


def test_code_that_only_moved_changes_no_generated_note(base):
    before = base.files()
    base.update((tiny.KERNELS, "\nclass ", "\n\n\n\nclass "))
    changed = [p for p, data in before.items() if base.files()[p] != data]
    assert sorted(changed) == ["notes/index.md", "snapshots/PIN"]


def test_deployments_lead_the_report_and_have_a_note(base, kb):
    model = base.root / "model"
    model.mkdir()
    base.configure('[[deployment]]\nname = "chat"\non = "A100"\ncommand = "vllm serve ./model"')
    result = base.update(RAISED_FLOOR, flags=["--dry-run", "--format", "json"])
    assert [deployment["name"] for deployment in result.json["deployments"]] == ["chat"]
    out = base.update(RAISED_FLOOR).out
    assert 0 < out.index("chat on A100: ") < out.index("Packed → Emulation")
    assert "**chat**" in base.read("deployments")


def test_another_analysers_snapshot_never_shows_as_a_change(base, kb):
    name, text = base.pin, (base.root / f"snapshots/{base.pin}.json").read_text()
    text = text.replace(json.loads(text)["analyser"], "older").replace('"local"', '"release"')
    (base.root / "snapshots/0.20.0.json").write_text(text.replace(name, "0.20.0"))
    (base.root / "snapshots/PIN").write_text("0.20.0\n")
    base.write("a", WATCHED)
    data = base.update(RAISED_FLOOR, flags=["--offline", "--format", "json"]).json
    assert data["diff"] is None and "different versions" in data["uncompared"]
    assert base.pin == data["new"]
    note = base.check("a", "--offline")
    assert [item["kind"] for item in note["items"]] == ["stamp"]
    assert (kb("accept", "a", "--offline").status, kb("check", "--offline").status) == (0, 0)


def test_a_first_update_says_what_it_cannot_follow(empty):
    assert f"can't follow, first of all at {tiny.HELPERS}:" in empty.update(UNREADABLE).out


def test_a_bearable_loss_is_reported_and_moves_the_pin(base, monkeypatch):
    monkeypatch.setattr("kbtrack.update.run._BEARABLE_LOSS", 1)
    old, result = base.pin, base.update(UNREADABLE)
    assert result.status == 1 and result.out.startswith("kbtrack lost track")
    assert base.pin != old and "lost track" in base.read(f"changes/{old}-to-{base.pin}.md")
