"""Runs the app in a subprocess and drives it in Chromium, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]


class RunningApp(NamedTuple):
    url: str
    home_directory: Path
    process: subprocess.Popen


@contextmanager
def run_app(home_directory, *arguments, env=(), command=(sys.executable, ROOT / "launch.py")):
    """Yield a RunningApp that listens on a free loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*command, "--no-browser", "--host", "127.0.0.1", "--port", str(port), "--home", home_directory]
    with subprocess.Popen(
        [*command, *arguments], stdout=subprocess.PIPE, text=True, env=os.environ | dict(env), cwd=home_directory
    ) as process:
        try:
            if not any("is running" in line for line in process.stdout):
                raise RuntimeError(f"The app exited with code {process.wait()} before it printed its URL.")
            yield RunningApp(f"http://127.0.0.1:{port}/", home_directory, process)
        finally:
            process.terminate()


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or shutil.which("chromium-browser")
        flags = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=executable, args=flags)


class AppPage:
    """A page object for one browser tab. `errors` collects uncaught exceptions and alerts."""

    def __init__(self, browser_context, url):
        self.page = browser_context.new_page()
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("dialog", lambda dialog: (self.errors.append(dialog.message), dialog.dismiss()))
        self.page.set_viewport_size({"width": 1366, "height": 768})
        self.page.goto(url)

    def wait_until_idle(self):
        """Wait until the review client's action queue is empty."""
        self.page.wait_for_selector("#review:not([data-busy])", state="attached")

    def wait_for_groups(self, timeout=120):
        self.page.wait_for_selector(".tile", timeout=1000 * timeout)
        self.wait_until_idle()

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.wait_until_idle()

    def submit_text(self, text, shortcut="n"):
        """Type into the input that `shortcut` focuses, by default the class name, and press Enter."""
        self.page.keyboard.press(shortcut)
        self.page.keyboard.type(text)
        self.press_keys("Enter")

    def click(self, target, **options):
        """`target` is a locator or a CSS selector."""
        (self.page.locator(target).first if isinstance(target, str) else target).click(**options)
        self.wait_until_idle()

    def get_button(self, name, *, exact=False):
        return self.page.get_by_role("button", name=name, exact=exact).first

    def select_tab(self, title):
        self.page.get_by_role("tab", name=title).click()

    def get_tile(self, leaf_id):
        return self.page.locator(f'.tile[data-leaf-id="{leaf_id}"]')

    def get_leaf_ids(self, selector=".tile"):
        return self.page.eval_on_selector_all(selector, "tiles => tiles.map(tile => Number(tile.dataset.leafId))")

    def open_new_class_group(self, index=0):
        """Open one of the groups that have no proposed class, and return its leaf ids."""
        self.click(self.page.locator(".queue-item", has_text="New").nth(index))
        return self.get_leaf_ids()

    def download_file(self, trigger):
        with self.page.expect_download() as download:
            trigger.click()
        return Path(download.value.path())

    def get_map_position(self, leaf_id):
        """Return the viewport coordinates of the leaf's point."""
        self.page.wait_for_function("document.getElementById('map-caption').textContent")
        return self.page.evaluate(
            """leafId => {
                const plot = document.getElementById('plot'), box = plot.getBoundingClientRect();
                const trace = plot.data.find(trace => trace.customdata?.includes(leafId));
                const index = trace.customdata.indexOf(leafId);
                const {xaxis, yaxis} = plot._fullLayout;
                return [box.x + xaxis.l2p(trace.x[index]), box.y + yaxis.l2p(trace.y[index])];
            }""",
            leaf_id,
        )

    def drag_lasso(self, x, y, half_width):
        """Drag a square around (x, y)."""
        self.page.mouse.move(x - half_width, y - half_width)
        self.page.mouse.down()
        for dx, dy in ((1, -1), (1, 1), (-1, 1), (-1, -0.9)):
            self.page.mouse.move(x + dx * half_width, y + dy * half_width, steps=4)
        self.page.mouse.up()
