import json

import pytest

from kbtrack.update.pages import MATRIX
from kbtrack.wiki.notes.records import parse_record
from kbtrack.wiki.notes.text import Content
from tests.notes.base import FALSE, RAISED_FLOOR, TRUE, WATCHED


def places(text, path="data/a.json"):
    note = parse_record(path, "a", Content(text))
    return [
        (note.line_at(s.start), note.field_at(s.start), " ".join(s.prose.split()))
        for s in note.sentences
    ]


def test_the_strings_of_json_are_read_as_written_and_placed():
    record = {"n": 1, "name": "It’s “so”.", "cases": [{"a": "One.\n\nTwo."}, [None, "Three."]]}
    assert places(json.dumps(record, indent=1)) == [
        (3, "name", "It’s “so”."),
        (6, "cases[0].a", "One."),
        (6, "cases[0].a", "Two."),
        (10, "cases[1][1]", "Three."),
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_sentence_of_yaml_has_its_own_line(newline):
    text = (
        "a: &x One.\n  Two.\nb: *x\nc: |\n  Three.\n\n  Four.\nd:\n  - >\n    Five goes\n"
        "    on.\n    Six.  \n# Not this.\n---\ne: 'Seven.'\n"
    )
    assert [place[:2] for place in places(text.replace("\n", newline), "a.yaml")] == [
        (1, "a"),
        (2, "a"),
        (5, "c"),
        (7, "c"),
        (10, "d[0]"),
        (12, "d[0]"),
        (15, "e"),
    ]


def test_one_string_cannot_hide_the_next():
    record = {"a": "```\ncode", "b": "%% secret", "c": "A %% b", "d": "Seen.", "e": "c %% d"}
    seen = [text for _, _, text in places(json.dumps(record))]
    assert seen == ["A %% b", "Seen.", "c %% d"]


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [("a.json", '{\n"a": 1,\n}', 2), ("a.yml", "a: b\nc: [\n", 3), ("a.json", "[" * 9999, 1)],
)
def test_a_damaged_record_is_an_error_with_its_line(path, text, line):
    note = parse_record(path, "a", Content(text))
    assert "It is not valid" in note.errors[0].message and note.line_at(0) in (line, line + 1)


def test_what_a_record_says_of_itself():
    record = {"name": "A <!-- x --> name", "updated": "2026-10-05", "corrects": ["b", "[[c/d]]"]}
    note = parse_record("a.json", "a", Content(json.dumps(record)))
    assert (note.title, note.updated.date, len(note.sentences)) == ("A name", "2026-10-05", 1)
    assert [(k.target, k.relation) for k in note.links] == [("b", "corrects"), ("c/d", "corrects")]


@pytest.fixture
def record(base):
    base.configure('records = ["data/**/*.json"]')

    def write(name, **fields):
        path = base.root / f"data/{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(fields, indent=2))
        return path

    return write


def test_a_record_is_reported_by_file_line_and_field(record, kb):
    record("gpus/a", id="a", symptom=f"Many are listed. {FALSE}")
    result = kb("check")
    assert result.status == 1 and "data/gpus/a.json:3 (symptom) broken" in result.out
    [note] = kb("check", "gpus/a", "--format", "json").json["notes"]
    assert [(item["line"], item["field"]) for item in note["items"]] == [(3, "symptom")]
    assert kb("accept", "gpus/a").status == 1 and kb("check").status == 1


def test_a_record_is_reviewed_and_accepted_without_being_written(base, record, kb):
    path = record("gpus/a", notes=WATCHED)
    data = path.read_bytes()
    assert (base.update(RAISED_FLOOR).status, kb("update").status) == (1, 1)
    assert kb("accept", path, "--reason", "Still our plan.").status == 0
    assert (kb("update").status, kb("check", "--fix").status) == (0, 0)
    assert base.update().status == 1
    assert path.read_bytes() == data


def test_links_lead_between_records_and_notes(base, record, kb):
    record("gpus/a", notes="See [[guide]] and [[gpus/b]].")
    record("gpus/b", notes=TRUE)
    record(MATRIX, notes="Ours.")
    base.write("guide", f"See [[gpus/a]] and [[{MATRIX}]].")
    assert kb("update").status == 0
    notes = {n["path"]: n for n in kb("check", "--format", "json").json["notes"]}
    targets = {path: [link["path"] for link in note["links"]] for path, note in notes.items()}
    assert targets["notes/guide.md"] == ["data/gpus/a.json", f"data/{MATRIX}.json"]
    assert targets["data/gpus/a.json"] == ["notes/guide.md", "data/gpus/b.json"]
    assert "(../data/gpus/a.json)" in base.read("index")
    assert kb("check", "--strict").status == 0
