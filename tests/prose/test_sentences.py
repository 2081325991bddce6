from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbtrack.wiki.prose import split_sentences
from kbtrack.wiki.prose.text import without_markup

FILLER = "and so it goes on " * 5
MARKUP = st.text("aB_ .;'\"“`*()[]^\\\n\u00a0~=", max_size=80)


@pytest.mark.parametrize(
    "sentences",
    [
        ["One.", "Two?", "Three!"],
        ["See e.g. Packed vs. Fast in 0.31.0.", "has_x() is next."],
        ["It says 'No. Not here. Never' twice.", "Fine."],
        ["It says “Too old.”", "Then it stops."],
        ["The 'too old.' warning is logged."],
        ["Run `a. B` first (really. Do it).", "Done."],
        ["Backed.[^a][^b]", "Not backed."],
        ["The kernel's gate and the users' cards.", "Next."],
        ["Short; so it stays whole."],
        [f"First {FILLER};", f"second {FILLER} 'a; b' (c; d)."],
        ["An open ( bracket.", "And an open ' quote.", "The end."],
    ],
)
def test_splits(sentences):
    text = " ".join(sentences)
    assert [text[start:end] for start, end in split_sentences(text)] == sentences


@given(MARKUP)
def test_no_word_is_lost_or_read_twice(text):
    spans = split_sentences(text)
    assert all(a[1] <= b[0] for a, b in pairwise(spans))
    assert "".join("".join(text[a:b] for a, b in spans).split()) == "".join(text.split())


@given(MARKUP)
def test_offsets_survive_the_removal_of_markup(text):
    assert len(without_markup(text)[0]) == len(text)
