import re

from playwright.sync_api import expect

import rapl
from tests.support.files import MINIMAL_SETTINGS, read_csv

JOB_TIMEOUT_MS = 600_000


def start_training(app_page, **overrides):
    app_page.select_tab("Train")
    textbox = app_page.page.get_by_label("Changes to the preset")
    if not textbox.is_visible():
        app_page.get_button("Model settings").click()
    textbox.fill("\n".join(f"{name} = {value!r}" for name, value in (MINIMAL_SETTINGS | overrides).items()))
    app_page.get_button("Start training").click()


def test_import_train_review_retrain_and_export(open_page, server):
    app_page = open_page()
    page, banner = app_page.page, app_page.page.locator("[data-panel=banner]")
    app_page.get_button("Demo: synthetic").click()
    app_page.wait_for_groups()
    expect(banner).to_contain_text("synthetic")
    expect(page.locator("#map-caption")).to_contain_text("PCA")
    expect(banner.locator("progress")).to_have_count(0, timeout=JOB_TIMEOUT_MS)
    project = rapl.Project(server.home_directory / "Demo")

    app_page.select_tab("Train")
    expect(page.locator("#plan")).to_contain_text(re.compile(r"takes about .*3 classes are kept out", re.S))
    start_training(app_page, discover_epochs=45)
    progress_pattern = re.compile(r"Discovering new classes on the .* left", re.S)
    expect(page.locator("#job")).to_contain_text(progress_pattern, timeout=JOB_TIMEOUT_MS)
    page.reload()
    app_page.wait_for_groups()
    app_page.select_tab("Train")
    expect(page.locator("#last-run polyline")).to_have_count(4)
    app_page.get_button("Stop").click()
    expect(page.locator("#last-run")).to_contain_text("Run 1: stopped")
    expect(page.get_by_role("button", name="Start training")).to_be_hidden()
    expect(app_page.get_button("Discard it and start anew")).to_be_visible()
    app_page.get_button("Go on with the last run").click()

    # The run finishes during a review. The open group must not change, and the decision must apply to its leaves.
    app_page.select_tab("Review")
    displayed_ids = app_page.open_new_class_group()
    expect(banner).to_contain_text("Training")
    expect(banner).to_contain_text("Training has finished", timeout=JOB_TIMEOUT_MS)
    assert project.runs()[0].state == "done"
    assert app_page.get_leaf_ids() == displayed_ids
    app_page.submit_text("Gemma")
    app_page.press_keys("Enter", "z")
    assert sorted(project.labels().get_leaves_with_status(rapl.Status.CONFIRMED)) == sorted(displayed_ids)

    app_page.select_tab("History")
    if not project.model:
        app_page.get_button("Use this model").click()
    expect(page.locator(".columns .card", has_text="Run 1")).to_contain_text("in use")
    app_page.select_tab("Train")
    expect(page.locator("#last-run")).to_contain_text("Its model is in use")
    app_page.select_tab("Review")
    for kind in ("t-SNE", "UMAP"):
        page.select_option("#map-kind", kind)
        expect(page.locator("#map-caption")).to_have_text(kind, timeout=JOB_TIMEOUT_MS)
    app_page.press_keys("w")
    expect(page.locator("#content-dialog .heatmap")).to_be_visible(timeout=JOB_TIMEOUT_MS)
    app_page.press_keys("Escape")

    start_training(app_page)
    expect(page.locator("#last-run")).to_contain_text("Run 2: done", timeout=JOB_TIMEOUT_MS)
    first_run, second_run = project.runs()
    assert second_run.parent == 1
    assert set(second_run.classes.values()) - set(first_run.classes.values()) == {"Gemma"}

    app_page.select_tab("Export")
    rows = read_csv(app_page.download_file(app_page.get_button("Download", exact=True)))
    confirmed = {(int(row["leaf_id"]), row["label"]) for row in rows if row["status"] == "confirmed"}
    assert confirmed == {(leaf_id, "Gemma") for leaf_id in displayed_ids}
    assert len(rows) == 36 + len(displayed_ids)
    app_page.select_tab("Review")
    app_page.click(app_page.get_button("Show the answers"))
    expect(page.locator("#content-dialog")).to_contain_text(f"You confirmed {len(displayed_ids)} leaves")
