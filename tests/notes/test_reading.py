import codecs

import pytest

from kbtrack.wiki.notes.parse import parse_note
from kbtrack.wiki.notes.text import Content


def parse(text, path="notes/a.md"):
    return parse_note(path, "a", Content(text))


def sentences(note):
    return [" ".join(sentence.prose.split()) for sentence in note.sentences]


def backed(note):
    return {c.expression: [sentences(note)[i] for i in c.backs] for c in note.claims}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_claim_backs_its_sentence_or_those_that_cite_its_footnote(newline):
    text = (
        "One is first. Two `kb: a` is next. Three ends. `kb: b` Four is cited.[^X] Five.\n\n"
        "- Six is too[^x].\n\n[^x]: `kb: c ==\n    1`\n[^unused]: ``kb: d('`')``\n"
    )
    note = parse(text.replace("\n", newline))
    assert backed(note) == {
        "a": ["Two is next."],
        "b": ["Three ends."],
        "c == 1": ["Four is cited.", "Six is too ."],
        "d('`')": [],
    }
    first = note.claims[0]
    assert note.text[first.start : first.end] == "`kb: a`"
    assert [note.content.line_at(claim.start) for claim in note.claims] == [1, 1, 5, 7]


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("```\n`kb: a`\n```", []),
        ("~~~md\n`kb: a`\n~~~", []),
        ("Text\n\n    `kb: a`", []),
        ("<!-- `kb: a` -->", []),
        ("Text %% `kb: a` %% and `kb: b`", ["b"]),
        ("Write `` `kb: a` `` for one.", []),
        ("\\`kb: a\\`", []),
        ("> quoted `kb: a\n> and b`", ["a and b"]),
        ("1. item\n   - deep `kb:a`", ["a"]),
        ("## Heading `kb: a`", ["a"]),
        ("| x |\n| - |\n| `kb: says(a, '\\|')` |", ["says(a, '|')"]),
        ("<details>\nText `kb: a`\n</details>", ["a"]),
        ("`kb:\xa0a`", ["a"]),
        ('!!! note "Title"\n\n    `kb: a`\n\n\n    ??? tip\n\n        `kb: b`', ["a", "b"]),
        ('=== "Tab"\n\n    `kb: a`\n\n    ```\n    `kb: b`\n    ```', ["a"]),
        ("<!-- kbtrack: status -->\n`kb: a`\n<!-- /kbtrack -->\n`kb: b`", ["b"]),
    ],
)
def test_where_claims_are(text, claims):
    assert [claim.expression for claim in parse(text).claims] == claims


def test_indentation_is_not_code_in_a_text_file():
    assert len(parse("Title\n\n    It holds. `kb: a`", "notes/a.txt").claims) == 1


def test_generated_text_is_no_prose_stamp_or_typed_link():
    note = parse(
        "Mine.\n<!-- kbtrack: status -->\n\nVerified on vLLM 0.31.0.\n\nThis CORRECTS [[b]].\n"
        "<!-- /kbtrack -->\nMine too."
    )
    assert sentences(note) == ["Mine.", "Mine too."]
    assert note.stamp is None
    assert [(link.generated, link.relation) for link in note.links] == [(True, None)]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("# A heading #\nText", "A heading"),
        ("A first line\n\nText.", "A first line"),
        ("Underlined\n===\nText", "Underlined"),
        ("A whole sentence.\n\nText.", "a"),
        ("---\ntitle: Given\n---\n# Other", "Given"),
        ("", "a"),
    ],
)
def test_titles(text, title):
    assert parse(text).title == title


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("[[b|text]] ![[c#Head]] [[d#^id]]", [("b", ""), ("c", "Head"), ("d", "^id")]),
        ("[t](../b%20c.md#x) [u](<d e.md> 'title')", [("../b c.md", "x"), ("d e.md", "")]),
        ("[t](https://example.org/a.md) [m](mailto:x) `[[code]]` [[1, 2]]", []),
        ("```\n[[b]]\n```", []),
        ("| a |\n| - |\n| [[b\\|text]] |", [("b", "")]),
        ("[t][ref]\n\n[ref]: b.md", [("b.md", "")]),
        ("Cited.[^n](aside)\n\n[^n]: Text", []),
        ('---\nrelated: "[[b]] and [[c]]" # [[not]]\n---\n', [("b", ""), ("c", "")]),
    ],
)
def test_links(text, links):
    assert [(link.target, link.anchor) for link in parse(text).links] == links


@pytest.mark.parametrize(
    ("text", "types"),
    [
        ('---\ncorrects: ["[[b]]", "[[c]]"]\n---\n', ["corrects", "corrects"]),
        ("---\nDepends_On:\n  - [[b]]\n  - c\nlimits:\n---\n", ["depends-on", "depends-on"]),
        ("---\nrefutes: [[b|text]]\n---\n", ["refutes"]),
        ("SUPERSEDES:: [[b]], [[c]]\nsee:: [[d]]\n[[e]]", ["supersedes"] * 2 + [None] * 2),
        ("- **depends-on**:: [b](b.md)", ["depends-on"]),
        (
            "See [[a]], but this CORRECTS [[b]] and DEPENDS ON [[c]]. Read [[d]].",
            [None, "corrects", "depends-on", None],
        ),
        (
            "This LIMITS the old advice. [[b]] and [[c]] still apply. [[d]] is new.",
            ["limits", "limits", None],
        ),
        ("Supersedes [[b]].", ["supersedes"]),
        ("It corrects [[b]].", [None]),
        ("It never REFUTES [[b]].", [None]),
        ("[[b]] CORRECTS [[c]].", [None, None]),
        ("It is CORRECTED by [[b]].", [None]),
    ],
)
def test_typed_links(text, types):
    assert [link.relation for link in parse(text).links] == types


@pytest.mark.parametrize(
    ("text", "stamp"),
    [
        ("Text. Verified on vLLM main @ 1a2b3c4d, 2026-03-01.", ("1a2b3c4d", None, "2026-03-01")),
        ("Verified on vLLM main @ `1A2B3C4D`, v0.20.1.", ("1a2b3c4d", "0.20.1", None)),
        ("Read from the vLLM main branch 2026-03-02. More.", (None, None, "2026-03-02")),
        ("*Last checked against vLLM\xa00.20 (2026/03/02)*", (None, "0.20.0", "2026-03-02")),
        ("Verified: 0.20.0", (None, "0.20.0", None)),
        ("Verified on 0.20.0. Re-verified on 0.22.0. Checked on 0.21.0.", (None, "0.22.0", None)),
        (
            "Verified on 0.28.1rc1.dev337+g27a94d1ce.",
            ("27a94d1ce", "0.28.1rc1.dev337+g27a94d1ce", None),
        ),
        ("---\nverified: 0123456\n---\nVerified on 0.20.0.", ("0123456", None, None)),
        (
            "---\nverified: “v0.20.0”\nverified_on: 2026-05-01\n---\n",
            (None, "0.20.0", "2026-05-01"),
        ),
        ("---\nVerified: 1234e56\n---\n", ("1234e56", None, None)),
        ("---\nverified: true\nverified_on: 2026-05-01T10:00\n---\n", (None, None, "2026-05-01")),
        ("Current fixtures and vLLM 0.20.0 as the reference.", None),
        ("Current as of vLLM 0.20.0.", (None, "0.20.0", None)),
        ("Not verified on vLLM 0.20.0.", None),
        ("The bug was confirmed in vLLM 0.20.0.", None),
        ("Checked on 2026-03-02 by a load test.", None),
        ("Verified on FlashInfer 0.5.0.", None),
        ("Verified on vLLM main, 2026-13-45.", None),
    ],
)
def test_stamps(text, stamp):
    found = parse(text).stamp
    assert (found and (found.commit, found.version, found.date)) == stamp


def test_colour_codes_are_not_part_of_a_name():
    assert sentences(parse("\x1b[1;32mSomeKernel\x1b[0m wins.")) == ["SomeKernel wins."]


def test_two_rules_are_not_properties():
    assert sentences(parse("---\nJust some words\n\nand more.\n\n---\n")) == [
        "Just some words",
        "and more.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<!-- kbtrack: matrix -->\ntext", "never closed"),
        ("<!-- kbtrack: matrix -->\n<!-- kbtrack: status -->\n<!-- /kbtrack -->", "never closed"),
        ("<!-- /kbtrack -->", "closes no block"),
        ("<!-- kbtrack: matrix --><!-- /kbtrack -->", "alone on its line"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_of_form(text, message):
    [error] = parse(text).errors
    assert message in error.message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("---\nverified: 1\n\nText", "no line of --- closes them"),
        ("---\na: 1\nb: [\n---\n", "properties can't be read"),
        ("---\na: " + "[" * 5000 + "\n---\n", "nested more than"),
        ("---\na: " + "x" * 70_000 + "\n---\n", "longer than 64 KB"),
        ("+++\ntitle = no quotes\n+++\n", "properties can't be read"),
    ],
    ids=lambda value: value[:20],
)
def test_unreadable_properties_are_a_warning_and_the_text_is_still_read(text, message):
    note = parse(f"{text}\n\n`kb: a`")
    [warning] = note.warnings
    assert message in warning.message
    assert (note.errors, [claim.expression for claim in note.claims]) == ([], ["a"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("```sh\nserve\n\n`kb: a`", "never closed"),
        ("- item\n  ```\n  `kb: a`\n\nText", "never closed"),
        ("Text\n\n    `kb: a`", "indented as code"),
        ("Text\n\n%% later\n\n`kb: a`", "No %% closes"),
        ("<!-- later\n\n`kb: a`", "No --> closes"),
    ],
)
def test_what_hides_a_claim_gets_a_warning(text, message):
    note = parse(text)
    [warning] = note.warnings
    assert message in warning.message and not note.claims


def test_mdx_has_no_indented_code_and_comments_of_its_own():
    text = 'import T from "t";\n\n<T>\n\n    It is. `kb: a` {/* secret */}\n\n</T>'
    note = parse(text, "notes/a.mdx")
    assert (backed(note), note.title) == ({"a": ["It is."]}, "a")


def test_toml_properties():
    note = parse('+++\ntitle = "T" # x\nverified = "0.30.0"\n[extra]\ntitle = "U"\n+++\nText.')
    assert (note.title, note.stamp.version, sentences(note)) == ("T", "0.30.0", ["Text."])


def test_a_code_block_has_its_place_and_language():
    note = parse("Text.\n\n```Python title\nx = 1\ny = 2\n```\n")
    [fence] = note.fences
    assert (fence.language, note.text[fence.start : fence.end]) == ("python", "x = 1\ny = 2")
    assert not note.warnings


def test_a_marker_in_code_is_an_example():
    note = parse("```\n<!-- kbtrack: matrix -->\n```\n\nWrite `<!-- /kbtrack -->` to close it.")
    assert (note.blocks, note.errors) == ([], [])


def test_hostile_properties_are_inert(tmp_path):
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 40)]
    call = f'x: !!python/object/apply:os.mkdir ["{tmp_path}/made"]'
    lines = ["---", "l0: &l0 [x]", *levels, "corrects: *l39", call, "verified: 0.20.0", "---"]
    note = parse("\n".join(lines))
    assert (note.errors, note.links, note.stamp.version) == ([], [], "0.20.0")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("bom", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_encodings(bom, encoding):
    data = bom + "---\r\nverified: 0.20.0\r\n---\r\n“Quoted” 🙂 `kb: a`".encode(encoding)
    note = parse_note("a.md", "a", Content.of(data, "a.md"))
    assert (note.stamp.version, note.claims[0].expression) == ("0.20.0", "a")
    assert note.content.data == data
