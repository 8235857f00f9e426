import os
import shutil

import pytest

import jaxera
from jaxera.claims import Activations, Depth, Embeddings, Generalisation

FLAGS = "gpu quic background-networking component-update sync"


@pytest.fixture(scope="session")
def claims_folder(tmp_path_factory):
    """The four claims, really trained, with small settings that are none of the defaults."""
    folder = tmp_path_factory.mktemp("claims")
    jaxera.verify(
        Activations(hidden=(3, 4), points=61, steps=50, offset=0.5),
        Depth(hidden=3, layers=3, points=61, steps=50),
        Embeddings(dims=(1,), main_dim=3, sentences=50, steps=50, learning_rate=0.05),
        Generalisation(points=(10, 45), hidden=8, depth=1, steps=50),
        seeds=6,
        out=folder,
        progress=False,
    )
    return folder


@pytest.fixture(scope="session")
def study(claims_folder):
    return jaxera.load(claims_folder)


@pytest.fixture(scope="session")
def browser():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        sync_playwright = None
    chromium = shutil.which("chromium")
    if not (chromium and sync_playwright):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium and Playwright")
    with sync_playwright() as playwright:
        flags = [f"--disable-{flag}" for flag in FLAGS.split()]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test if that logs anything or requests anything."""
    context, problems = browser.new_context(reduced_motion="reduce"), []
    context.set_default_timeout(0)

    def open_report(folder, width=1100, fragment=""):
        page, address = context.new_page(), (folder / "report.html").as_uri()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda r: r.url.startswith((address, "data:")) or problems.append(r.url))
        page.goto(address + fragment)
        return page

    yield open_report
    context.close()
    assert not problems
