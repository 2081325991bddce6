"""The site in Chromium."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, urlencode

import pytest
from playwright.sync_api import expect

from kbtrack.output.site.build import build_site
from tests.site.base import MARKUP

PHONE = {"width": 360, "height": 740}


def cell(page, hardware, scheme="nvfp4_w4a4"):
    return page.locator(f'.cell[data-scheme="{scheme}"][data-hardware="{hardware}"]')


def rows(page):
    return page.locator("#matrix th .name")


def test_cells_have_a_sign_as_well_as_a_colour(visit):
    page = visit("index.html")
    shown = {name: cell(page, name).text_content() for name in ("sm100", "sm80", "sm75", "xpu")}
    assert shown == {
        "sm100": "◇Fast",
        "sm80": "◐Packed",
        "sm75": "○Emulation",
        "xpu": "✗refused",
    }


def test_a_click_shows_candidates_floors_and_assumptions(visit):
    page = visit("index.html")
    cell(page, "sm80").click()
    panel = page.locator("#panel")
    expect(panel.locator(".candidates li")).to_contain_text(
        [f"wants a Blackwell {MARKUP}", "PackedNvFp4LinearKernel selected", "not reached"]
    )
    expect(panel).to_contain_text("floor 75")
    cell(page, "sm100").click()
    expect(panel.locator(".assumptions")).to_contain_text("flashinfer")
    panel.locator(".verdict a").click()
    expect(page.locator("h1")).to_have_text("FastNvFp4LinearKernel")


def test_a_cell_that_no_loader_admits_leads_with_that(visit):
    page = visit("index.html#scheme=nvfp4_w4a4&hardware=sm70")
    expect(cell(page, "sm70")).to_have_text("⊘needs 75")
    expect(page.locator("#panel-body")).to_have_text(re.compile(r"^\s*Refused before selection"))


def test_revision_and_software_switch_and_live_in_the_url(visit, shared):
    page = visit("index.html")
    page.get_by_label("Revision").select_option(shared.revisions[0])
    expect(cell(page, "sm75")).to_contain_text("Packed")
    page.locator("#software").select_option("bare")
    cell(page, "sm100").click()
    page.reload()
    expect(page.locator("#panel .verdict")).to_contain_text("PackedNvFp4LinearKernel is selected")
    expect(page.locator("#rev")).to_have_value(shared.revisions[0])
    page.go_back()
    expect(page.locator("#panel")).to_be_hidden()
    page.go_back()
    expect(cell(page, "sm100")).to_contain_text("Fast")


def test_comparing_shows_just_the_changed_cells(visit, shared):
    page = visit("index.html")
    page.get_by_label("Compare with").select_option(shared.revisions[0])
    expect(page.locator(".changed")).to_have_text(["○Emulation◐Packed"])
    expect(page.locator("#status")).to_contain_text("1 cell differs")
    page.get_by_role("link", name="Read what changed").click()
    expect(page.locator("main")).to_contain_text("Packed → Emulation")


def test_snapshots_of_two_analysers_are_not_compared(visit, base, monkeypatch, tmp_path):
    old = base.workspace.store.path(base.revisions[0])
    old.write_text(old.read_text().replace(base.workspace.snapshot().analyser, "0" * 16))
    monkeypatch.setenv("KBTRACK_CACHE_DIR", str(tmp_path / "no sources"))
    for note in (base.root / "notes").rglob("*.md"):
        note.unlink()
    build_site(base.workspace, "site")
    state = urlencode({"compare": base.revisions[0], "scheme": "nvfp4_w4a4", "hardware": "sm75"})
    page = visit(f"index.html#{state}", (base.root / "site").as_uri())
    expect(page.locator("#status")).to_contain_text("different analysers")
    expect(page.locator(".changed")).to_have_count(0)
    expect(page.locator("#panel")).to_contain_text("Cause: not known")


def test_a_gpu_is_found_by_its_everyday_name(visit):
    page = visit("index.html")
    for typed, found in {
        "h100": ["sm90"],
        "A10": ["sm86"],
        "4090": ["sm89"],
        "NVIDIA A100-SXM4-80GB": ["sm80"],
        "Ampere": ["sm80", "sm86"],
        "t4, MI300X": ["sm75", "gfx942"],
        "sm_120": ["sm120"],
    }.items():
        page.get_by_label("Find a GPU").fill(typed)
        expect(rows(page)).to_have_text(found)
    page.reload()
    expect(rows(page)).to_have_text(["sm120"])
    page.get_by_label("Find a GPU").fill("MI100")
    expect(page.locator("#status")).to_contain_text("is gfx908, which the snapshots don't hold")


def test_a_link_to_what_the_site_lacks_says_so(visit):
    page = visit(f"index.html#{urlencode({'rev': '9.9.9', 'gpu': MARKUP})}")
    expect(page.locator("#status")).to_contain_text("“9.9.9”, which this site doesn't have")
    expect(page.locator("#status")).to_contain_text(MARKUP)


def test_the_matrix_works_by_keyboard(visit):
    page = visit("index.html")
    page.get_by_label("Find a GPU").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowRight", "Home", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#panel-title")).to_have_text("NVFP4 W4A4 on sm80")
    expect(page.locator("#panel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#panel")).to_be_hidden()
    expect(cell(page, "sm80")).to_be_focused()


def test_the_timeline_gives_each_winner_and_the_cause(visit, shared):
    page = visit("timeline.html")
    expect(page.locator("#hardware")).to_have_value("sm75")
    expect(page.locator("#runs li")).to_contain_text(["PackedNvFp4", "PACKED_FLOOR changed"])
    page.locator("#runs .cell").first.click()
    expect(page.locator("#panel-about")).to_contain_text(shared.revisions[0])
    page.get_by_role("link", name="Open the timeline").click()
    page.locator("#hardware").select_option("sm80")
    expect(page.locator("#runs .when")).to_contain_text([" – ".join(shared.revisions)])


def test_wikilinks_backlinks_and_typed_links_lead_somewhere(visit):
    page = visit("notes/formats/turing.html")
    expect(page.locator(".notice")).to_have_text("Corrected by Overview")
    page.get_by_role("link", name="the overview").click()
    expect(page.locator(":target")).to_have_text("Fast path")
    expect(page.locator("#typed")).to_have_text("corrects Turing cards")
    page.locator("#backlinks").get_by_role("link", name="Turing cards").click()
    expect(page.locator("h1")).to_have_text("Turing cards")


def test_the_review_leads_to_the_evidence_in_the_note(visit):
    page = visit("review.html")
    expect(page.locator(".card h2")).to_have_text(["Turing cards broken"])
    page.locator(".evidence.is-broken .place").click()
    expect(page.locator(":target")).to_contain_text("EmulationNvFp4LinearKernel")
    expect(page.locator("mark.is-broken").first).to_contain_text("A T4 gets the packed kernel.")


def test_search(visit):
    page = visit("kernels/FastNvFp4LinearKernel.html")
    page.get_by_label("Search").fill("zebras NOTHING")
    page.keyboard.press("Enter")
    expect(page.locator("#results a")).to_have_text(["Overview"])
    page.locator("#query").fill("too old")
    expect(page.locator("#results a")).to_have_text(["PackedNvFp4LinearKernel"])
    page.locator("#query").fill("onerror=alert(")
    page.reload()
    expect(page.locator("#results a")).to_have_text([f"Odd {MARKUP}", "FastNvFp4LinearKernel"])
    page.locator("#results a").first.click()
    expect(page.locator("h1")).to_have_text(f"Odd {MARKUP}")


@pytest.mark.parametrize(
    "colours, page_colour", [("light", "255, 255, 255"), ("dark", "18, 21, 27")]
)
def test_every_page_fits_a_phone(visit, shared, colours, page_colour):
    site = shared.root / "site"
    page = visit("index.html#scheme=nvfp4_w4a4&hardware=sm80", viewport=PHONE, color_scheme=colours)
    expect(page.locator("#panel .verdict")).to_be_in_viewport()
    expect(cell(page, "sm80")).to_be_in_viewport()
    for path in site.rglob("*.html"):
        page.goto(f"{site.as_uri()}/{quote(path.relative_to(site).as_posix())}")
        assert page.locator("html").evaluate("e => e.scrollWidth") == PHONE["width"], path
        expect(page.locator("body")).to_have_css("background-color", f"rgb({page_colour})")


def test_it_works_below_a_path_of_a_web_server(visit, shared):
    handler = partial(SimpleHTTPRequestHandler, directory=shared.root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page = visit("", f"http://127.0.0.1:{server.server_port}/site")
            cell(page, "sm80").click()
            page.locator("#panel .verdict a").click()
            page.locator("#mentions").get_by_role("link", name="Turing cards").click()
            expect(page.locator("h1")).to_have_text("Turing cards")
            page.close()  # Or its icon may be asked of a server that is gone.
        finally:
            server.shutdown()
