"""The command, and the pages as files."""

import json
import re
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest

from kbtrack.output.site.addresses import file_names, upstream
from kbtrack.output.site.build import build_site
from kbtrack.source.base import RevisionId
from tests import tiny
from tests.history.edits import LOOSE_FIRST
from tests.site import base as bases

GITHUB = "https://github.com/vllm-project/vllm/blob"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def test_every_link_leads_to_a_file_and_a_place_in_it(shared):
    pages = {path: Page(path) for path in (shared.root / "site").resolve().rglob("*.html")}
    assert len(pages) == 16
    for path, page in pages.items():
        for address in map(urlsplit, page.values("href") + page.values("src")):
            if not address.scheme:
                target = (path.parent / unquote(address.path)).resolve() if address.path else path
                assert target.is_file(), (path, address)
                if address.fragment and "=" not in address.fragment:
                    assert unquote(address.fragment) in pages[target].values("id"), (path, address)


def test_text_stays_text_and_nothing_loads_from_elsewhere(shared):
    for path in (shared.root / "site").rglob("*.html"):
        page = Page(path)
        assert any("default-src 'none'" in policy for policy in page.values("content"))
        assert not page.values("onerror")
        assert all("src" in attributes for tag, attributes in page.tags if tag == "script")
        assert not [source for source in page.values("src") if urlsplit(source).scheme]
        assert {urlsplit(address).scheme for address in page.values("href")} <= {"", "https"}
    assert bases.MARKUP in Page(shared.root / "site/kernels/EmulationNvFp4LinearKernel.html").text


def test_a_kernels_page(shared):
    page = Page(shared.root / "site/kernels/PackedNvFp4LinearKernel.html")
    for text in (
        "cuda and capability >= 80",
        "accepts A100 (sm80), A10 (sm86), L40S (sm89), H200 (sm90), B200 (sm100),",
        "refuses V100 (sm70), T4 (sm75), MI250X (gfx90a),",
        "NVFP4 W4A4 ◐ weight-only A100 (sm80), A10 (sm86), L40S (sm89), H200 (sm90)",
        "when not packed_runs_here()",
        "the card is too old",
        "on cuda, index 1",
        "Notes that mention it Turing cards broken line 6 A T4 gets the packed kernel.",
        "No longer wins: NVFP4 W4A4 on T4 (sm75).",
        "packed_runs_here",
    ):
        assert text in page.text
    assert page.values("class").count("fact") == 3
    assert re.search(r"platform\S* capability\S* layer\.tile", page.text)
    assert not [address for address in page.values("href") if "github" in address]
    assert "ungated" in Page(shared.root / "site/kernels/LooseNvFp4LinearKernel.html").text


def test_a_kernel_that_is_gone_keeps_its_page(tmp_path):
    renamed = [(path, "Loose", "Slack") for path in (tiny.KERNELS, tiny.SELECTORS)]
    base = bases.make(tmp_path, [], renamed, notes={})
    build_site(base.workspace, "site")
    text = Page(base.root / "site/kernels/LooseNvFp4LinearKernel.html").text
    assert "has no such kernel" in text
    assert "SlackNvFp4LinearKernel" in text.partition("Changes 0.1.0")[2]


@pytest.mark.parametrize(
    "revision, address",
    [
        (
            RevisionId("0.31.0", "release", "ff", commit="abc"),
            f"{GITHUB}/v0.31.0/vllm/a%20b.py#L3-L9",
        ),
        (RevisionId("abc", "commit", "abcd", commit="abcd"), f"{GITHUB}/abcd/vllm/a%20b.py#L3-L9"),
        (RevisionId("0.31.0+local.ff", "local", "ff", "0.31.0"), None),
    ],
)
def test_upstream_links(revision, address):
    assert upstream(revision, "vllm/a b.py", 3, 9) == address


def test_file_names_are_plain_and_distinct():
    names = ["Gates", "gates", "a b", "a#b", "../up", "größe/ü", "x" * 300]
    files = file_names(names, "notes", ".html")
    assert len({file.lower() for file in files.values()}) == len(names)
    assert all(re.fullmatch(r"notes(/[\w-]{1,70})+\.html", file) for file in files.values())
    assert files["größe/ü"] == "notes/größe/ü.html"


def test_a_second_run_writes_only_what_changed(kb, base):
    assert "2 snapshots, 4 kernels and 3 notes" in kb("-C", base.root, "site", "out").out
    assert kb("-C", base.root, "site", "out", "--format", "json").json["written"] == []
    (base.root / "notes/overview.md").unlink()
    result = kb("-C", base.root, "site", "out", "--format", "json")
    assert (result.status, result.json["removed"]) == (0, ["notes/overview.html"])


def test_a_snapshot_from_another_analyser_is_rebuilt_but_not_rewritten(base):
    path = base.workspace.store.path(base.revisions[0])
    stale = path.read_text().replace(base.workspace.snapshot().analyser, "0" * 16)
    path.write_text(stale)
    build_site(base.workspace, "site")
    assert "Packed → ○ Emulation" in Page(base.root / "site/changes.html").text
    assert path.read_text() == stale


def test_what_is_missing_is_named(kb, base, tmp_path):
    assert "not in a knowledge base" in kb("site", "out").err
    assert "is not a folder" in kb("-C", base.root, "site", "kbtrack.toml").err
    (tmp_path / "kbtrack.toml").touch()
    result = kb("site", "out")
    assert (result.status, "has no snapshot" in result.err) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.real
def test_two_releases(kb, tmp_path):
    (tmp_path / "kbtrack.toml").touch()
    for release in ("0.31.0", "0.32.0"):
        assert kb("snapshot", release).status == 0
    assert kb("site", "out").status == 0
    page = Page(tmp_path / "out/kernels/MarlinNvFp4LinearKernel.html")
    assert "No longer wins: NVFP4 W4A4 on H100 (sm90)." in page.text
    marlin = f"{GITHUB}/v0.32.0/{tiny.LINEAR}nvfp4/marlin.py#L"
    assert any(address.startswith(marlin) for address in page.values("href"))
    assert "prioritize_humming now reorders" in (tmp_path / "out/data/matrix.js").read_text()

    front = Page(tmp_path / "out/index.html")
    loaded = {"index.html", *front.values("src"), *(a for a in front.values("href") if ".css" in a)}
    # Six times the weight with two snapshots is more than the weight with a dozen.
    assert 6 * sum((tmp_path / "out" / name).stat().st_size for name in loaded) < 1_000_000


def test_a_cell_says_that_its_kernel_is_ungated(tmp_path):
    def cells(name, *edits):
        base = bases.make(tmp_path / name, edits, notes={})
        build_site(base.workspace, base.root / "site")
        return next((base.root / "site/data/cells").iterdir()).read_text(encoding="utf-8")

    assert "It has no hardware gate" in cells("first", *LOOSE_FIRST)
    assert "It has no hardware gate" not in cells("unlisted", LOOSE_FIRST[0])


def test_citations_records_and_deployments_reach_the_pages(base):
    stamp = f'---\nverified: "{base.revisions[0]}"\n---\n'
    cited = f"`{tiny.HELPERS}:6` has the floor. See `{tiny.KERNELS}:39-43`."
    base.write_note("cites.md", f"{stamp}# Cites\n\n{cited}\n")
    claim = "`kb: selects('nvfp4_w4a4', 'sm75') == 'PackedNvFp4LinearKernel'`"
    (base.root / "fact.json").write_text(json.dumps({"name": "Old", "symptom": f"Fine. {claim}"}))
    (base.root / "kbtrack.toml").write_text(
        'records = ["*.json"]\n[[deployment]]\nname = "chat"\non = "T4"\nfile = "gone.sh"\n'
    )
    build_site(base.workspace, "site")
    site = base.root / "site"
    assert "Citations 1 changed, 1 same" in Page(site / "notes/cites.html").text
    assert "+PACKED_FLOOR = 80" in Page(site / "review.html").text
    assert "fact.json:1 (symptom)" in Page(site / "review.html").text
    assert "Cites review line 6 See" in Page(site / "kernels/PackedNvFp4LinearKernel.html").text
    assert "chat on T4: could not be read" in Page(site / "changes.html").text


def test_the_matrix_link_leads_to_the_software_in_which_something_changed(tmp_path):
    lenient = tiny.KERNELS, "envs.VLLM_USE_FAST and has_flashinfer()", "envs.VLLM_USE_FAST"
    base = bases.make(tmp_path, [], [lenient], notes={})
    build_site(base.workspace, "site")
    [page] = map(Page, (base.root / "site/changes").iterdir())
    [address] = [address for address in page.values("href") if "only=changed" in address]
    assert "software=bare" in address
    assert "H200 (sm90): no change" in page.text
    assert "B200 (sm100): no change (1 with other software)" in page.text
