"""Latency of the Review tab in Chromium on synthetic features, when idle and while the demo project trains.

python -m benchmarks.review_latency LEAF_COUNT
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rapl
from app.state.project_session import compute_project_key
from tests.support.browser import AppPage, launch_chromium, run_app
from tests.support.synthetic_project import create_synthetic_project

# Records the milliseconds from each keydown to the first frame that shows the next group.
RECORD_KEY_LATENCIES_JS = """() => {
    window.latencies = [];
    let keyDownTime;
    window.addEventListener('keydown', event => keyDownTime = event.timeStamp, true);
    const recordLatency = () => latencies.push(performance.now() - keyDownTime);
    new MutationObserver(() => requestAnimationFrame(() => setTimeout(recordLatency)))
        .observe(document.getElementById('grid'), {childList: true});
}"""
# Returns the seconds from a click on the project until its groups, and until its map, are painted.
TIME_OPEN_PROJECT_JS = """async projectKey => {
    const startTime = performance.now();
    const waitForPaint = () => new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
    const waitUntil = async predicate => {
        while (!predicate()) await waitForPaint();
        await waitForPaint();
        return (performance.now() - startTime) / 1000;
    };
    document.querySelector(`button[data-project-key="${projectKey}"]`).click();
    return [await waitUntil(() => document.querySelector('.tile')?.offsetParent),
            await waitUntil(() => document.getElementById('map-caption').textContent)];
}"""


def measure_key_latency(app_page, condition):
    rng = np.random.default_rng(0)
    app_page.page.evaluate("latencies.length = 0")
    for index in range(60):
        app_page.page.keyboard.press("Enter" if index % 4 == 0 else "ArrowRight")
        time.sleep(rng.uniform(0.3, 0.7) if index % 10 else 3)
    median, p95 = np.percentile(app_page.page.evaluate("latencies"), [50, 95])
    print(f"key to next group, {condition}: median {median:.0f} ms, 95th percentile {p95:.0f} ms", flush=True)


def main(leaf_count):
    with tempfile.TemporaryDirectory() as temporary_directory, launch_chromium() as browser:
        home_directory = Path(temporary_directory).resolve()
        create_synthetic_project(home_directory / "project", leaf_count, max(100, leaf_count // 50))
        project = rapl.Project(home_directory / "project")
        project.groups()
        for kind in ("PCA", "UMAP"):
            project.map(kind)
        start_time = time.perf_counter()
        with run_app(home_directory) as app:
            app_page = AppPage(browser.new_context(), app.url)
            app_page.page.wait_for_selector("button.project")
            print(f"start to first page: {time.perf_counter() - start_time:.2f} s")
            groups_seconds, map_seconds = app_page.page.evaluate(
                TIME_OPEN_PROJECT_JS, compute_project_key(project.folder)
            )
            print(f"from the click on the project: groups {groups_seconds:.2f} s, map {map_seconds:.2f} s", flush=True)
            app_page.page.evaluate(RECORD_KEY_LATENCIES_JS)
            measure_key_latency(app_page, "idle")
            demo = rapl.Project(home_directory / "demo", create=True)
            demo.make_demo()
            demo.start("train", settings={"discover_epochs": 1000})
            while "known" not in demo.job().phase and "Discovering" not in demo.job().phase:
                time.sleep(0.5)
            measure_key_latency(app_page, "while a run trains")
            demo.stop()
            while demo.job().running:
                time.sleep(0.2)


if __name__ == "__main__":
    main(int(sys.argv[1]))
