"""Playwright helpers for testing the offline HTML pages in Chromium."""

import shutil
from contextlib import contextmanager

CHROMIUM_FLAGS = "--disable-gpu --disable-quic --no-first-run"
CHROMIUM_FLAGS += " --disable-background-networking --disable-component-update --disable-sync"


@contextmanager
def launch_browser():
    """Yield the system's Chromium."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS.split()
        )


@contextmanager
def open_browser_page(browser, path, width=1140):
    """Yield a page of `browser` that displays the file at `path`, `width` pixels wide.

    The page has its own storage. On exit, assert that no tab raised a script error or sent a
    network request.
    """
    with browser.new_context(viewport={"width": width, "height": 900}) as context:
        errors = []
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        context.on("weberror", lambda error: errors.append(error.error))
        context.on(
            "request",
            lambda request: (
                request.url.startswith(("file:", "data:", "blob:")) or errors.append(request.url)
            ),
        )
        page = context.new_page()
        load_page(page, path.resolve().as_uri())
        yield page
    assert not errors


def load_page(page, url):
    """Navigate `page` to `url`, or reload it, and wait until its script has rendered it."""
    page.goto("about:blank")
    page.goto(url)
    page.locator("[aria-busy]").wait_for(state="detached")


def save_download(page, selector, directory):
    """Click `selector` on `page`, save the download in `directory`, and return its path."""
    page.bring_to_front()
    with page.expect_download() as download:
        page.click(selector)
    path = directory / download.value.suggested_filename
    download.value.save_as(path)
    return path


def can_play(player):
    """Start the audio element `player`, and return whether it plays a clip longer than 0.2 s."""
    return player.evaluate(
        "async audio => (await audio.play(), audio.duration > 0.2 && !audio.paused)"
    )


def fits_viewport(page):
    """Return whether `page` has no horizontal overflow."""
    return page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
