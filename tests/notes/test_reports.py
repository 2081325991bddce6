from tests.notes.base import FALSE, ON_SM80, RAISED_FLOOR, TRUE, WATCHED


def test_what_was_only_unchanged_is_never_said_to_hold(base, kb):
    base.write("watched", base.stamped(WATCHED))
    base.write("compared", base.stamped('`kb: unchanged("vllm.utils.probes.has_flashinfer")`'))
    assert "hold" not in kb("check", "--all").out
    base.write("claimed", TRUE)
    notes = [base.check(name) for name in ("watched", "compared", "claimed")]
    assert [note["status"] for note in notes] == ["holds"] * 3
    assert [note["basis"] for note in notes] == ["unchanged", "unchanged", "checked"]
    assert notes[2]["items"][0]["claim"] == TRUE.strip("`").removeprefix("kb: ")
    assert "1 holding and 2 only unchanged" in kb("update").out
    assert "(watched.md) | unchanged |" in base.read("status")


def test_brief_holds_only_what_needs_work(base, kb):
    base.write("a", f"Four are listed. {TRUE} See [[nowhere]].\n\nMany are. {FALSE}")
    base.write("b", TRUE)
    result = kb("check", "--brief", "--format", "json")
    [note] = result.json["notes"]
    [item] = note["items"]
    assert (result.status, note["path"], item["line"]) == (1, "notes/a.md", 3)
    assert item["sentence"] == "Many are." and item["next"].startswith("Correct")
    assert "nowhere" not in kb("check", "--brief").out


def test_a_callout_gives_the_whole_evidence(base):
    base.write("a", base.stamped(f"An A100 packs. {ON_SM80}"))
    base.update(RAISED_FLOOR)
    assert base.check("a")["items"][0]["evidence"] in base.read("a").replace("\\", "")


def test_a_fix_is_shown_by_its_words(base, kb):
    claim = '`kb: order("nvfp4", "cuda").index("PackedNvFp4LinearKernel") == 3`'
    base.write("a", f"{'Far away. ' * 50}{claim} <!-- secret --> Next.")
    for out in (kb("check", "--patch", "--brief").out, kb("check", "--fix").out):
        assert "== [-3`-]{+1`+} Next." in out and "Far" not in out and "secret" not in out


def test_a_suggested_claim_can_be_pasted(base, kb):
    sentence = "We plan around PackedNvFp4LinearKernel for NVFP4 on our A100 racks."
    base.write("a", sentence)
    [offer] = kb("check", "--suggest", "--format", "json").json["suggestions"]
    claim = f"`kb: {offer['claims'][0]}`"
    assert (offer["path"], offer["line"]) == ("notes/a.md", 1)
    assert claim in kb("check", "--suggest").out
    base.write("a", f"{sentence} {claim}")
    note = base.check("a")
    assert (note["status"], note["basis"], note["warnings"]) == ("holds", "checked", [])


def test_a_false_sentence_is_broken_at_any_stamp_and_cannot_be_accepted(base, kb):
    text = base.stamped("NVFP4 on an A100 gets FastNvFp4LinearKernel.")
    base.write("a", text)
    [item] = base.check("a")["items"]
    assert (item["status"], item["basis"]) == ("broken", "checked") and "selects" in item["claim"]
    assert (kb("accept", "a").status, base.read("a")) == (1, text)
    assert kb("update").status == 1 and "Read as `selects(" in base.read("a")
