import pytest

from kbtrack.wiki.notes.markers import new_block
from tests.notes.base import FALSE
from tests.notes.test_reading import parse, sentences

PLACES = [
    "# Title OPEN secret CLOSE\n\nPublic.",
    "Title OPEN secret\n\nsecret CLOSE\n\nPublic.",
    '---\ntitle: "Title OPEN secret CLOSE"\n---\nPublic.',
    "Some OPEN secret `kb: secret` [[secret]] CLOSE text.\n\nPublic.",
    "One OPEN secret\n\n## secret\n\nsecret CLOSE two.\n\nPublic.",
    "- a OPEN secret\n- secret\n- secret CLOSE b\n\nPublic.",
    "> OPEN secret\n>\n> secret CLOSE\n\nPublic.",
    "| a | b |\n| - | - |\n| c OPEN secret | secret CLOSE d |\n\nPublic.",
    "OPEN\n```\nsecret\n```\nCLOSE\nPublic.",
    "OPEN\n```\nsecret\nCLOSE\nOPEN secret CLOSE Public.",
    "OPEN secret CLOSE Public.",
    "[[a|label OPEN secret CLOSE]] it`s.\n\nOPEN secret` CLOSE Public.",
    f"OPEN secret\n\n{new_block('status', 'secret')}\n\nsecret CLOSE\n\nPublic.",
    "<!-- kbtrack: status -->\nOPEN secret CLOSE\n<!-- /kbtrack -->\nPublic.",
    "Public.\n\nOPEN secret\n\nsecret",
]


@pytest.mark.parametrize("marks", [("<!--", "-->"), ("%%", "%%")])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("place", PLACES)
def test_a_comment_reaches_nothing_that_is_shown_or_checked(place, newline, marks):
    note = parse(place.replace("OPEN", marks[0]).replace("CLOSE", marks[1]).replace("\n", newline))
    body = note.quote(note.body_start, len(note.text))
    seen = [body, note.title, note.headings, note.sentences, note.claims, note.links, note.fences]
    assert "secret" not in repr(seen) and "kbtrack" not in body
    [public] = [sentence for sentence in note.sentences if sentence.prose == "Public."]
    assert note.quote(public.start, public.end) == "Public."


@pytest.mark.parametrize(
    "text",
    [
        "Write `<!-- a -->` or `%% b %%`.",
        "```\n%%time\n<!-- a -->\n```\n\nText.\n\n```\n%%time\n```",
        "It is 95%% full.\n\nIt logs %.1f%% too.",
        "An arrow <!-- that never closes.\n\nText.",
        "Not \\%% a comment \\%% here, {/* nor this */}.",
    ],
)
def test_what_is_no_comment(text):
    assert parse(text).published.content.text == text


def test_a_comment_before_the_title_leaves_it_the_title():
    note = parse("<!-- draft -->\n# Title\n\nText.")
    assert (note.title, sentences(note)) == ("Title", ["Title", "Text."])


def test_no_report_or_generated_note_holds_a_comment(base, kb):
    base.write("a", f"# Plan %% secret %%\n\nThere <!-- secret --> are many. {FALSE}\n")
    outputs = [kb("update").out, kb("check", "--all").out, kb("check", "--format", "json").out]
    assert "secret" not in "".join([*outputs, base.read("index"), base.read("status")])
    assert base.read("a").count("secret") == 2 and "are many" in base.read("a").split("/kbtrack")[0]
