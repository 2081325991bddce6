import os
import shutil

import pytest

from kbtrack.output.site.build import build_site
from tests.site import base as bases

# Chromium must not call its maker's servers while it is tested.
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def shared(tmp_path_factory, _scratch_cache):
    """The knowledge base with its site in `site/`, for tests that only read."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KBTRACK_CACHE_DIR", str(_scratch_cache))
        base = bases.make(tmp_path_factory.mktemp("site"), [], [bases.HIGHER_FLOOR])
        build_site(base.workspace, "site")
    return base


@pytest.fixture
def base(shared, tmp_path):
    """A copy to change, without a site."""
    root = shutil.copytree(shared.root, tmp_path / "base", ignore=shutil.ignore_patterns("site"))
    return bases.Base(root, shared.revisions)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("The site's browser tests need chromium on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


@pytest.fixture
def visit(browser, shared):
    """Opens a page of a site. Any error, dialog or request from outside it fails the test."""
    faults, contexts = [], []

    def open_page(address, top=None, **options):
        top = top or (shared.root / "site").as_uri()
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()

        def refuse(route):
            faults.append(f"request for {route.request.url}")
            route.abort()

        page.route(lambda url: not url.startswith(f"{top}/"), refuse)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(f"{top}/{address}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
