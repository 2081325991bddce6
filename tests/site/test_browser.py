"""The site in Chromium."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, urlencode

import pytest
from playwright.sync_api import expect

from kbtrack.drift.diff import diff_revisions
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


def test_a_comparison_counts_what_diff_does_and_can_show_only_that(visit, shared):
    outcomes = diff_revisions(shared.workspace, *shared.revisions).outcomes
    page = visit("index.html")
    page.get_by_label("Compare with").select_option(shared.revisions[0])
    expect(page.locator(".cell")).to_have_text(["○Emulation◐Packed"])
    expect(page.locator(".causes")).to_contain_text(outcomes[0].cause)
    expect(page.locator("#status")).to_contain_text("1 cell here differs")
    expect(page.locator("#status")).to_contain_text(f"{len(outcomes)} changed outcomes in all")
    page.get_by_label("Only changed cells").uncheck()
    expect(page.locator(".changed")).to_have_count(1)
    expect(cell(page, "sm80")).to_be_visible()
    page.get_by_role("link", name="Read what changed").click()
    expect(page.locator(".lead")).to_contain_text(f"{len(outcomes)} changed outcomes")


def test_an_upgrade_is_told_for_the_fleet_and_keeps_the_filter(visit):
    page = visit("changes.html", viewport=PHONE)
    devices = page.locator(".device:visible summary")
    expect(devices).to_have_text(
        [re.compile(r"T4 \(sm75\):\s+1 change"), re.compile("H200.*no change", re.S)]
    )
    expect(page.locator(".moves li").first).to_be_in_viewport()
    expect(page.locator(".moves li").first).to_contain_text("NVFP4 W4A4 linear")
    page.get_by_label("Find a GPU").fill("A30")
    page.locator(".card h2 a").click()
    expect(devices).to_have_text([re.compile("A30.*no change", re.S)])
    page.get_by_role("link", name="See them in the matrix").click()
    expect(page.locator("#matrix")).to_have_text("A30 (sm80): no change")
    page.get_by_role("button", name="Our fleet").click()
    expect(page.locator(".changed")).to_be_in_viewport()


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


def test_a_gpu_is_found_as_on_the_command_line(visit, shared):
    page = visit("index.html")
    names = """h100; A10; 4090; NVIDIA A100-SXM4-80GB; sm_120; 9.0; sm_90a; compute capability 8.9;
        8xH100; H100 80GB HBM3; AMD Instinct MI300X; NVIDIA RTX PRO 6000 Blackwell Server Edition;
        Intel(R) Arc(TM) B580; gfx942; Tesla T4; cpu_amx; Hopper; GB10 (sm_121)"""
    for name in map(str.strip, names.split(";")):
        result = page.evaluate(
            "n => { const r = findHardware(n); return [[...r.found.keys()], r.problems] }", name
        )
        assert result == [[shared.workspace.hardware(name).name], []], name
    box, status = page.get_by_label("Find a GPU"), page.locator("#status")
    for typed, hardware in {
        "RTX 5090 H100": ["sm90", "sm120"],
        "Ampere": ["sm80", "sm86"],
        "t4, MI300X and Intel": ["sm75", "gfx942", "xpu"],
        "H100 Z9000": ["sm90"],
    }.items():
        box.fill(typed)
        expect(rows(page)).to_have_text(hardware)
    page.reload()
    expect(status).to_contain_text("No hardware is called “Z9000”")
    box.fill("MI100")
    expect(status).to_contain_text("is gfx908, which the snapshots don't hold")
    box.fill("H100")
    box.press("Escape")
    expect(box).to_have_value("")
    expect(rows(page)).to_have_count(20)


def test_opening_cells_moves_nothing_and_is_one_step_of_history(visit):
    page = visit("index.html")
    before, length = cell(page, "sm90").bounding_box(), page.evaluate("history.length")
    cell(page, "sm90").dblclick()
    expect(page.locator("#panel-title")).to_have_text("NVFP4 W4A4 on H200, H100 (sm90)")
    assert cell(page, "sm90").bounding_box() == before
    cell(page, "sm80").click()
    page.keyboard.press("Escape")
    cell(page, "sm75").click()
    assert page.evaluate("history.length") == length + 1


def test_a_link_to_what_the_site_lacks_says_so(visit):
    page = visit(f"index.html#{urlencode({'rev': '9.9.9', 'gpu': MARKUP})}")
    expect(page.locator("#status")).to_contain_text("“9.9.9”, which this site doesn't have")
    expect(page.locator("#status")).to_contain_text("“onerror”")


def test_the_matrix_works_by_keyboard(visit):
    page = visit("index.html")
    page.locator("#software").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowRight", "Home", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#panel-title")).to_have_text("NVFP4 W4A4 on A100, A30, A800 (sm80)")
    expect(page.locator("#panel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#panel")).to_be_hidden()
    expect(cell(page, "sm80")).to_be_focused()


def test_the_timeline_gives_each_winner_and_the_cause(visit, shared):
    page = visit("timeline.html")
    expect(page.locator("#hardware")).to_have_value("sm75")
    expect(page.locator("#runs li")).to_contain_text(["PackedNvFp4", "PACKED_FLOOR"])
    page.locator("#runs .cell").first.click()
    expect(page.locator("#panel-about")).to_contain_text(shared.revisions[0])
    page.get_by_role("link", name="Open the timeline").click()
    page.locator("#hardware").select_option("sm80")
    expect(page.locator("#runs .when")).to_contain_text([" – ".join(shared.revisions)])


def test_the_timeline_keeps_its_labels_when_scrolled(visit):
    page = visit("timeline.html", viewport={"width": 220, "height": 740})
    page.locator(".scroll").evaluate("e => e.scrollLeft = e.scrollWidth")
    row = page.locator("#overview tr", has_text="sm80")
    header, label = row.locator("th").bounding_box(), row.locator(".mark").bounding_box()
    assert page.locator(".scroll").evaluate("e => e.scrollLeft") > 30
    assert 0 <= header["x"] < header["x"] + header["width"] <= label["x"]


def test_wikilinks_backlinks_and_typed_links_lead_somewhere(visit):
    page = visit("notes/formats/turing.html")
    expect(page.locator(".qualified")).to_have_text("Corrected by Overview unchanged")
    page.get_by_role("link", name="the overview").click()
    expect(page.locator(":target")).to_have_text("Fast path")
    expect(page.locator("#typed")).to_have_text("corrects Turing cards broken")
    page.locator("#backlinks").get_by_role("link", name="Turing cards").click()
    expect(page.locator("h1")).to_have_text("Turing cards")


def test_the_review_lands_on_the_sentence_with_its_evidence(visit, base):
    filler = "Words that say nothing at all. " * 150
    claim = '`kb: selects("nvfp4_w4a4", "sm75") == "PackedNvFp4LinearKernel"`'
    base.write_note("long.md", f"# Long\n\n{filler}A *T4* is fine.[^a] {filler}\n\n[^a]: {claim}\n")
    build_site(base.workspace, "site")
    page = visit("review.html", (base.root / "site").as_uri(), viewport=PHONE)
    card = page.locator(".card", has_text="Long")
    expect(card.locator("q em")).to_have_text("T4")
    expect(card).to_contain_text("kbtrack accept notes/long.md")
    card.locator(".place").press("Enter")
    expect(page.locator(":target")).to_be_in_viewport()
    expect(page.locator("mark.is-broken").first).to_be_in_viewport()
    evidence = page.locator(".evidence")
    expect(evidence).to_be_in_viewport(ratio=1)
    expect(evidence).to_contain_text("EmulationNvFp4LinearKernel")
    expect(evidence).to_contain_text("Next:")


def test_search(visit):
    page = visit("kernels/FastNvFp4LinearKernel.html")
    page.get_by_label("Search").fill("zebras NOTHING")
    page.keyboard.press("Enter")
    expect(page.locator("#results a")).to_have_text(["Overview"])
    page.locator("#query").fill("too old")
    expect(page.locator("#results a").first).to_have_text("PackedNvFp4LinearKernel")
    expect(page.locator("#results .status")).to_have_count(0)
    for query, kinds in {
        "packed, h100": "kernel",
        "packed t4": "change",
        "ungated": "finding",
    }.items():
        page.locator("#query").fill(query)
        expect(page.locator("#results .badge", has_text=kinds).first).to_be_visible()
    page.locator("#query").fill("turing cards")
    expect(page.locator("#results .status").first).to_have_text("broken")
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
