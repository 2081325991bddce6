"""Finding spans in parsed Markdown."""

from hypothesis import given, settings
from hypothesis import strategies as st

from kbtrack.output.site.markdown import Span, parse
from kbtrack.wiki.notes.parse import parse_note
from kbtrack.wiki.notes.text import Content

PIECES = [
    *"word|other. |*|**|_|~~|`|[|]|](a.md)|![|[[a]]|[^a]|\n[^a]: |&amp;|\\|<!--|-->|%%| ^b".split(
        "|"
    ),
    *("\n", "\r\n", "\r", "\n\n", "\n> ", "\n- ", "\n# ", "\t", " ", "|", "\n-|-\n", "\n===\n"),
]


def flat(tokens):
    """The tokens without the spans' own, and text by the character."""
    for token in tokens:
        if token.type == "inline":
            yield from flat(token.children)
        elif token.type == "text":
            yield from token.content.replace(" ", "")
        elif not token.type.startswith("span_"):
            yield token.type.replace("hardbreak", "softbreak"), token.content


@settings(deadline=None, derandomize=True, max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES), max_size=30).map("".join),
    st.lists(st.tuples(st.integers(0, 80), st.integers(0, 30)), max_size=4),
)
def test_spans_open_before_they_close_and_change_nothing_else(text, places):
    note = parse_note("notes/a.md", "a", Content(text))
    spans = [Span(start, start + length, n) for n, (start, length) in enumerate(places)]
    tokens = parse(note, spans, [])
    assert list(flat(tokens)) == list(flat(parse(note, [], [])))
    for token in tokens:
        for span in spans:
            own = [c.type for c in token.children or () if c.meta.get("subject") == span.subject]
            assert own in ([], ["span_start", "span_end"])
