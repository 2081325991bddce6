"""Notes as HTML."""

import re
from html import unescape

import pytest

from kbtrack.output.site.content import Content
from kbtrack.output.site.notes import note_page
from kbtrack.output.site.pictures import read_pictures
from kbtrack.wiki.notes import check_notes
from kbtrack.wiki.notes.markers import new_block
from tests import tiny

FALSE = '`kb: selects("nvfp4_w4a4", "sm75") == "PackedNvFp4LinearKernel"`'
TRUE = '`kb: selects("nvfp4_w4a4", "sm80") == "PackedNvFp4LinearKernel"`'


@pytest.fixture
def render(base):
    def run(text, name="mine.md"):
        base.write_note(name, text)
        workspace = base.workspace
        review, snapshot = check_notes(workspace), workspace.snapshot()
        result = next(result for result in review.notes if result.path == f"notes/{name}")
        content = Content(workspace.catalog, [snapshot], snapshot, review)
        return note_page(content, result, read_pictures(workspace, review))

    return run


def marked(page, status="broken"):
    """The marked text, without the claims themselves."""
    html = "".join(re.findall(f'<mark class="is-{status}">(.*?)</mark>', page.heading + page.body))
    return unescape(re.sub(r"<code>kb:.*?</code>|<[^>]+>", "", html)).strip()


@pytest.mark.parametrize(
    "text, expected",
    [
        ("First one. Second one.[^a] Third one.", "Second one."),
        ("Same words. Same words.[^a] Same words.", "Same words."),
        ("First *one. Second* _one_ &amp; `more`.[^a] Third.", "Second one & more."),
        ("First one. Second\nwrapped one.[^a]\nThird one.", "Second wrapped one."),
        ("> - First one. Second\n>   wrapped one.[^a] Third.", "Second wrapped one."),
        (
            "First one. See [the text](overview.md) and [[overview]].[^a]",
            "See the text and overview.",
        ),
        ("# A title[^a]\n\nFirst one.", "A title"),
        ("a | b\n-|-\nx | y\nleft \\| | right[^a]", "left |right"),
        ("😀 First one. ![a. B](x.png) Fine. Second one.[^a]", "Second one."),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_just_the_backed_sentence_is_marked(render, text, expected, newline):
    page = render(f"---\nkey: 1\n---\n{text}\n\n[^a]: {FALSE}\n".replace("\n", newline))
    assert marked(page) == expected
    assert page.body.count('class="evidence is-broken"') == 1
    assert page.unplaced == []


def test_marks_leave_the_markdown_as_it_is(render):
    page = render(f"One. _Two_ and **three.** {TRUE} *Four*.")
    bare = re.sub(r'</?(mark|span)[^>]*>|<a class="flag.*?</a>', "", page.body)
    assert "One. <em>Two</em> and <strong>three.</strong> <code>kb:" in bare


def test_evidence_follows_its_sentence(render):
    page = render(f"Wrong.[^a] Right.[^b]\n\nThe next one.\n\n[^a]: {FALSE}\n[^b]: {TRUE}\n")
    order = [
        "Wrong.",
        "#fn-1",
        "evidence is-broken",
        "EmulationNvFp4",
        "Right.",
        "1 check holds",
        "The next one.",
    ]
    rest = str(page.body)
    for text in order:
        assert text in rest
        rest = rest.partition(text)[2]
    assert marked(page, "holds") == "Right."


def test_a_watched_sentence_is_marked_only_when_it_needs_review(render, base):
    text = "FastNvFp4LinearKernel is quick. PackedNvFp4LinearKernel is the fallback."
    page = render(f'---\nverified: "{base.revisions[0]}"\n---\n{text}')
    assert marked(page, "review") == "PackedNvFp4LinearKernel is the fallback."
    assert marked(page, "holds") == ""


def test_a_link_to_a_broken_dependency_is_marked(render):
    page = render("One thing.\n\ndepends-on:: [[turing]]\n")
    assert marked(page, "review") == "turing"
    assert "mine → formats/turing" in page.body


def test_a_generated_block_is_shown_but_not_the_callout(render):
    page = render(
        f"One.\n\n{new_block('review', '> Again')}\n\n{new_block('order nvfp4', 'Made')}\n"
    )
    assert page.text == "One. Made"


def test_a_note_that_cannot_be_read_says_why(render):
    [(_, item)] = render(b"caf\xe9 au lait").unplaced
    assert "save it as UTF-8" in item.evidence


@pytest.mark.parametrize(
    "text, html",
    [
        ("[[overview]]", '<a href="../notes/overview.html">overview</a>'),
        ("[[formats/turing]]", '<a href="../notes/formats/turing.html">Turing cards</a>'),
        ("[[turing|T]]", '<a href="../notes/formats/turing.html">T</a>'),
        ("[[overview#Fast path]]", 'overview.html#h-fastpath">overview › Fast path</a>'),
        ("[o](overview.md#fast-path)", 'overview.html#h-fastpath">o</a>'),
        ("[o][r]\n\n[r]: overview.md", 'overview.html">o</a>'),
        ("See [[#^b1]]. ^b1", '#block-b1">^b1</a>. <span id="block-b1">'),
        ("[[nowhere]]", 'title="Dead or ambiguous link">nowhere</span>'),
        ("`[[overview]]`", "<code>[[overview]]</code>"),
        ("[w](https://example.invalid/?a=1&b)", 'href="https://example.invalid/?a=1&amp;b"'),
        ("![far](https://example.invalid/a.png)", 'a.png" rel="noreferrer">far</a>'),
        ("[f](ftp://example.invalid)", 'are not published">f</span>'),
        ("[j](JaVaScRiPt:alert(1))", "[j](JaVaScRiPt:alert(1))"),
        ("<b onclick=x>bold</b>", "&lt;b onclick=x&gt;bold&lt;/b&gt;"),
        ("```html\n<b>\n```", "<pre><code>&lt;b&gt;\n</code></pre>"),
        ("a | b\n-:|-\n1 | 2", '<td class="right">1</td>'),
        ("choose_*_kernel or init_*_kernel", "<p>choose_*_kernel or init_*_kernel</p>"),
        ("VLLM_* and *_CUDA, 2*3*4, *so*", "<p>VLLM_* and *_CUDA, 2*3*4, <em>so</em></p>"),
        ("- [x] done\n- [ ] not", '<li><input type="checkbox" disabled checked> done</li>'),
        ("At https://example.invalid/a_b.", 'noreferrer">https://example.invalid/a_b</a>.'),
        ("See setup.py.", "<p>See setup.py.</p>"),
        ('!!! note "Mind"\n    *This*.', "<p><em>This</em>.</p>"),
        ("> [!tip] Mind", '<span class="callout">tip</span> Mind'),
    ],
)
def test_links_and_markup(render, text, html):
    assert html in render(f"# Title\n\n{text}\n").body


def test_comments_and_properties_are_not_published(render):
    text = "One <!-- hush --> two %%hush%%.\n\n<!-- hush\n\nhush -->\n%%\nhush\n\nhush\n%%\nThree."
    page = render(f"---\nsecret: hush\n---\n{text}")
    assert page.text == "One two . Three."
    assert "hush" not in page.heading + page.body


def test_a_plain_first_line_is_the_title(render):
    page = render("Why the fallback wins\n\n    It comes first.\n".encode("utf-16"), "plain.txt")
    assert (page.heading.striptags(), page.body) == (
        "Why the fallback wins",
        "<p>It comes first.</p>\n",
    )


def test_only_pictures_inside_the_knowledge_base_are_copied(render, base, tmp_path):
    base.write_note("near.png", b"near")
    base.write_note("drawn.svg", b"<svg/>")
    (tmp_path / "far.png").write_bytes(b"far")
    (base.root / "notes/linked.png").symlink_to(tmp_path / "far.png")
    page = render(
        "![[near.png]] ![a](near.png) ![[linked.png]] ![b](../../far.png) ![[drawn.svg]]."
    )
    assert page.body.count('<img src="../pictures/') == page.body.count("<img") == 2
    pictures = read_pictures(base.workspace, check_notes(base.workspace))
    assert [picture.data for picture in pictures.values()] == [b"near"]


def test_a_row_of_a_table_gets_one_sign(render):
    page = render(f"a | b\n-|-\nleft | right[^a]\n\n[^a]: {TRUE}\n")
    cells = re.findall("<td>(.*?)</td>", page.body)
    assert [cell.count('class="flag is-holds"') for cell in cells] == [0, 1]


def test_evidence_for_a_citation_waits_for_the_end_of_its_sentence(render, base):
    text = f"See `{tiny.HELPERS}:6` for the floor. The next one."
    body = str(render(f'---\nverified: "{base.revisions[0]}"\n---\n# Title\n\n{text}').body)
    assert body.index("for the floor.") < body.index('class="evidence') < body.index("The next")
