"""Whatever a note holds, kbtrack's edits leave the rest of it alone.

KBTRACK_FUZZ sets the number of notes for a long run.
"""

import os
import random
import re

import pytest

from kbtrack.support.document import Code, Listing, Paragraph, Table, to_markdown
from kbtrack.support.errors import InputError
from kbtrack.wiki.notes.accept import stamped
from kbtrack.wiki.notes.callouts import callout_edits, takes_callout
from kbtrack.wiki.notes.markers import fill
from kbtrack.wiki.notes.model import Coverage, Item, NoteResult, Stamp
from kbtrack.wiki.notes.parse import parse_note, same_blocks
from kbtrack.wiki.notes.text import Content

BLOCK = "<!-- kbtrack: matrix -->\n<!-- /kbtrack -->\n"
PIECES = [
    *["\n", "\n", "\n\n", "\r\n", "\r", " ", "    ", "\t", "\xa0", "\x0c", "\u2028", "\x85", "🙂"],
    *[
        "Words here.",
        "Title",
        "# ",
        "> ",
        "- ",
        "1. ",
        "===",
        "---",
        "---\n",
        "...",
        "| a |\n| - |\n",
    ],
    *["`", "```", "~~~", "\\", "`kb: a`", "[^n]", "[^n]: ", "[[a]]", "[[", "](", "[r]: a.md", "%%"],
    *[
        "<!--",
        "-->",
        "<div>",
        "<pre>",
        "<!-- kbtrack: matrix -->",
        "<!-- /kbtrack -->",
        BLOCK,
        f"\n{BLOCK}",
    ],
    *[
        "\n> <!-- kbtrack: matrix -->\n> <!-- /kbtrack -->\n",
        "a: b\n",
        "verified:",
        " [x, y]",
        "&x ",
        "? ",
    ],
]
OPENINGS = ["", "", "", "---\na: b\n---\n", "---\r\nverified: 1\r\n---", "---\n"]


def parse(text):
    return parse_note("notes/a.md", "a", Content(text))


def noise(rng, most):
    return "".join(rng.choices(PIECES, k=rng.randrange(most)))


def notes(seed):
    rng = random.Random(seed)
    for _ in range(int(os.environ.get("KBTRACK_FUZZ", 400))):
        yield (
            rng,
            parse(
                rng.choice(OPENINGS) + noise(rng, 14) + rng.choice(["", "\n---\n"]) + noise(rng, 5)
            ),
        )


def outside(note):
    cuts = [0, *(n for b in note.blocks for n in (b.inner_start, b.inner_end)), len(note.text)]
    return [note.text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)]


def meaning(note):
    return [s.prose.split() for s in note.sentences], [c.expression for c in note.claims]


def test_filling_blocks_changes_nothing_outside_them():
    filled = 0
    for rng, note in notes(1):
        if note.errors or not note.blocks:
            continue
        hostile = noise(rng, 8)
        body = to_markdown(
            [Paragraph([hostile, Code(hostile)]), Listing(hostile), Table(["h"], [[hostile]])]
        )
        content = note.content.edited(e for b in note.blocks for e in fill(note.content, b, body))
        after = parse(content.text)
        if not same_blocks(note, after):
            # update refuses these. Only raw HTML around a marker can cause it.
            assert re.search("<div>|<pre>|<!--(?! /?kbtrack)", note.text), note.text
            continue
        assert outside(after) == outside(note), note.text
        assert not after.errors and not any(fill(content, b, body) for b in after.blocks), note.text
        filled += 1
    assert filled > 20


def result(note, evidence):
    items = [Item("watched", 1, 0, 0, evidence, "review", evidence)] if evidence else []
    return NoteResult(note, Stamp("0.1.0", "exact"), items, [], Coverage())


def test_a_callout_comes_and_goes_without_a_trace():
    for rng, note in notes(2):
        if not takes_callout(note):
            continue
        evidence = f"x{noise(rng, 6)}"
        marked = parse(note.content.edited(callout_edits(result(note, evidence))).text)
        assert len(marked.blocks) == len(note.blocks) + 1, note.text
        assert (meaning(marked), marked.title) == (meaning(note), note.title), note.text
        assert marked.content.edited(callout_edits(result(marked, evidence))).text == marked.text
        assert marked.content.edited(callout_edits(result(marked, ""))).text == note.text


def test_a_stamp_leaves_the_text_and_the_other_properties():
    def others(note):
        return [(e.key, e.values) for e in note.properties.entries if e.key != "verified"]

    for _, note in notes(3):
        try:
            after = parse(stamped(note, "0.1.0", None).text)
        except InputError:
            continue
        assert after.text[after.body_start :] == note.text[note.body_start :], note.text
        assert after.stamp.version == "0.1.0"
        assert others(after)[:-1] == others(note), note.text


@pytest.mark.parametrize(
    "piece", ["[", "[[a", "`a``", "> ", "<!--", "[^", "](", "a ", "- ", "a::", "\n", "-", " "]
)
def test_long_runs_of_one_thing_are_read(piece):
    note = parse(f"Start {piece * 30_000}\n\n`kb: end`")
    assert note.claims[-1].expression == "end"
