import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kbtrack.support.document import Code, Listing, Paragraph, Table, bullets, to_markdown, to_text
from tests.tiny import KERNELS

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    "|",
    "`",
    "\\",
    "*",
    "_",
    "<b>",
    "[[x]]",
    "[a](b)",
    "<!-- /kbtrack -->",
    "#",
    "&lt;",
    "a",
    " ",
    "~~",
    "\n",
    "1. ",
    "- ",
]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join).map(lambda text: f"{text}x")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(texts)
def test_text_stays_text_in_markdown(text):
    expected = " ".join(text.split())
    for block in (Paragraph(text), bullets([text]), Table(["h"], [[text]])):
        written = to_markdown([block])
        inline = [token for token in MARKDOWN.parse(written) if token.type == "inline"][-1]
        assert {child.type for child in inline.children} == {"text"}
        assert " ".join("".join(child.content for child in inline.children).split()) == expected
        assert "<!--" not in written


@pytest.mark.parametrize("text", ["a | b", "`` x `", "<!-- /kbtrack -->", "kb: 1 == 2", "```\nx"])
def test_code_is_no_marker_and_no_claim(text):
    written = to_markdown([Table(["h", "i"], [[Code(text), "end"]]), Listing(text)])
    tokens = MARKDOWN.parse(written)
    code, end = [token.children for token in tokens if token.type == "inline"][2:]
    assert ([child.type for child in code], end[0].content) == (["code_inline"], "end")
    assert not code[0].content.startswith("kb:")
    assert [token.type for token in tokens[-2:]] == ["table_close", "fence"]
    assert "<!--" not in written


def test_a_message_cannot_drive_the_terminal(kb, tree):
    source = tree((KERNELS, "wants a Blackwell", "\\x1b[2J\\x07gone"))
    out = kb("select", "nvfp4_w4a4", "--on", "sm80", "--at", source).out
    assert "\x1b" not in out
    assert "\\x1b[2J\\x07gone" in out


def test_a_wide_table_continues_below():
    text = to_text([Table(["row", "a" * 10, "b" * 10], [["1", "2", "3"]])], width=20)
    assert text.split("\n\n") == ["row  aaaaaaaaaa\n1    2", "row  bbbbbbbbbb\n1    3\n"]


def test_the_matrix_merges_equal_neighbours(kb, tree):
    args = ("--scheme", "nvfp4_w4a4", "--on", "sm*", "--format", "markdown")
    lines = kb("matrix", "--at", tree(), *args).out.splitlines()
    assert lines[0] == "| scheme | sm70 | sm75–sm90 | sm100–sm121 |"
    assert lines[2] == "| nvfp4_w4a4 | ⊘ needs 75 | Packed ◐ | Fast ◇ |"
    assert any(line.startswith("- ⊘ refused before selection") for line in lines)
