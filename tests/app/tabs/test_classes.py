from playwright.sync_api import expect

from tests.support.columns import set_column
from tests.support.polling import wait_until

MARKUP_NAME = '<img src=x onerror=alert(1)> {{7*7}} ${alert(2)} "`'


def get_class_name(project, leaf_id):
    return project.labels().name(project.labels().class_of[leaf_id])


def edit_class(app_page, project, class_name, button_name, input_text=""):
    row, entry_count = app_page.page.locator(".class-row", has_text=class_name), len(project.history())
    row.locator("input").fill(input_text)
    row.get_by_role("button", name=button_name).click()
    wait_until(lambda: len(project.history()) > entry_count, timeout=20)


def test_resolve_suspected_label_error(app_page, served_project):
    served_project._store.db.execute("UPDATE claims SET class = 2 WHERE photo = 1")
    served_project.plant_column = None  # increments the catalog revision
    app_page.select_tab("Classes")
    app_page.page.locator(".label-issue").get_by_role("button", name="It is Known 0").click()
    expect(app_page.page.locator(".label-issue")).to_have_count(0)
    assert get_class_name(served_project, 1) == "Known 0"


def test_merge_and_dissolve_classes(app_page, served_project):
    app_page.select_tab("Classes")
    edit_class(app_page, served_project, "Known 1", "Merge into", "Known 2")
    expect(app_page.page.locator(".class-row")).to_have_count(5)
    edit_class(app_page, served_project, "Known 3", "Dissolve")
    assert [get_class_name(served_project, leaf_id) for leaf_id in (1, 2, 4)] == ["Known 0", "Known 2", ""]


def test_renamed_class_is_escaped_in_every_tab(app_page, served_project):
    page, leaf_ids = app_page.page, app_page.open_new_class_group()
    app_page.press_keys("Enter")
    app_page.select_tab("Classes")
    edit_class(app_page, served_project, "New class 1", "Rename", MARKUP_NAME)
    expect(page.locator(".class-row b", has_text="onerror")).to_have_text(MARKUP_NAME)
    assert get_class_name(served_project, leaf_ids[0]) == MARKUP_NAME
    page.locator(".class-row", has_text="onerror").get_by_role("button", name="Open").click()
    expect(page.locator("[data-panel=heading] h2")).to_have_text(MARKUP_NAME)
    expect(page.locator("#accept span")).to_have_text(f"Accept as {MARKUP_NAME}")
    page.check("#map-centroids")
    expect(page.locator("#plot text", has_text="onerror")).to_have_text(MARKUP_NAME)
    app_page.select_tab("History")
    expect(page.locator("#decisions")).to_contain_text(MARKUP_NAME)


def test_choose_batch_column_from_the_banner(open_page, served_project):
    set_column(served_project, MARKUP_NAME, served_project.true_classes % 2)
    app_page, stale_page = open_page(served_project), open_page(served_project)
    dropdown, stale_dropdown = (tab.page.get_by_label("Column that names the batch") for tab in (app_page, stale_page))
    stale_page.select_tab("Classes")
    expect(stale_dropdown).to_have_value("(none)")
    expect(app_page.page.locator(".confounding")).to_contain_text(MARKUP_NAME)
    app_page.get_button("Choose the batch column").click()
    for _ in range(2):
        dropdown.click()
        app_page.page.get_by_role("option", name="onerror").click()
        wait_until(lambda: served_project.batch_column == MARKUP_NAME, timeout=20)

    stale_dropdown.click()  # focus and blur without a selection must not write the stale value
    stale_page.page.get_by_label("Find a class").click()
    expect(stale_dropdown).to_have_value(MARKUP_NAME)
    app_page.page.reload()
    app_page.wait_for_groups()
    assert served_project.batch_column == MARKUP_NAME
    expect(app_page.page.locator(".confounding").last).to_contain_text("is not used yet")
    app_page.select_tab("Classes")
    expect(dropdown).to_have_value(MARKUP_NAME)

    stale_dropdown.click()
    stale_page.page.get_by_role("option", name="(none)").click()
    wait_until(lambda: served_project.batch_column is None, timeout=20)


def test_names_typed_in_several_rows_stay_with_their_classes(app_page, served_project):
    new_names = {"Known 0": "Zinfandel", "Known 1": "Yapincak", "Known 2": "Xarello"}
    class_ids = [served_project.labels().find(name).id for name in new_names]
    app_page.select_tab("Classes")
    rows = app_page.page.locator(".class-row")
    for name, new_name in new_names.items():
        rows.filter(has_text=name).locator("input").fill(new_name)
    for name, new_name in new_names.items():
        rows.filter(has_text=name).get_by_role("button", name="Rename").click()
        expect(rows.filter(has_text=new_name)).to_have_count(1)
    assert list(map(served_project.labels().name, class_ids)) == list(new_names.values())
    assert {row.input_value() for row in rows.locator("input").all()} == {""}
