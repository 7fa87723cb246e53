import shutil

from playwright.sync_api import expect

import rapl
from tests.support.files import create_multi_leaf_image, get_labels_by_file, write_leaves
from tests.support.polling import wait_until
from tests.support.synthetic_project import create_synthetic_project


def import_project(app_page, project_directory):
    """Click Import, stop the embedding job that follows, and return the new project."""
    app_page.get_button("Import", exact=True).click()
    expect(app_page.page.locator("#import-report")).to_contain_text("added")
    project = rapl.Project(project_directory)
    wait_until(project.job, timeout=5)
    project.stop()
    return project


def test_browse_preview_and_override_directory_class(open_page, server, tmp_path):
    photos = write_leaves(tmp_path / "browsed", "Alba/1.jpg", "misc/2.jpg", "Unlabelled/3.jpg")
    (photos / "Alba/empty.jpg").touch()
    create_multi_leaf_image(2).save(photos / "sheet.jpg")
    app_page = open_page()
    page = app_page.page
    page.get_by_label("Folder or zip").fill(str(tmp_path))
    app_page.get_button("Browse").click()
    app_page.get_button("browsed").click()
    expect(app_page.get_button("Unlabelled")).to_be_visible()
    expect(page.locator("#preview")).to_contain_text("3 in 2 classes, and 2 unlabeled")
    expect(page.locator("#preview")).to_contain_text("several leaves")
    assert not (server.home_directory / "browsed").exists()
    page.get_by_label("Cut each photo").check()
    app_page.get_button("Label table, and how").click()
    page.locator('#directory-table [data-row="3"][data-col="1"]').last.dblclick()
    page.locator("#directory-table :is(input, textarea):focus").fill("Bruna")
    page.keyboard.press("Enter")
    expect(page.locator("#directory-table")).to_contain_text("Bruna")
    page.get_by_label("Label column").press("Enter")  # a new preview must keep the edit
    expect(page.locator("#preview")).to_contain_text("Bruna")
    project = import_project(app_page, server.home_directory / "browsed")
    expect(page.get_by_text("Alba/empty.jpg")).to_be_visible()
    assert get_labels_by_file(project) == {
        "Alba/1.jpg": "Alba",
        "misc/2.jpg": "Bruna",
        "Unlabelled/3.jpg": "",
        "sheet.jpg": "",
    }
    assert len(project.labels().leaves) == 5
    second_page = open_page().page
    second_page.locator("button.project", has_text="browsed").click()
    expect(second_page.locator("[data-panel=progress]")).to_contain_text("browsed")


def test_upload_directory_with_non_utf8_label_table(open_page, server, tmp_path):
    photos = write_leaves(tmp_path / "uploaded", "labeled/Müller/1.jpg", "unlabeled/2.jpg", "unlabeled/3.jpg")
    (tmp_path / "key.txt").write_bytes("variety\timage\rBéclan\t2".encode("mac_roman"))
    app_page = open_page()
    page = app_page.page
    page.set_input_files("[data-kind=directory]", photos)
    expect(page.locator("#preview")).to_contain_text("Müller")
    page.set_input_files("[data-kind=table]", tmp_path / "key.txt")
    expect(page.locator("#preview")).to_contain_text("not in the encoding")
    app_page.get_button("Label table, and how").click()
    page.get_by_label("Encoding").click()
    page.get_by_role("option", name="mac_roman").click()
    expect(page.locator("#preview")).to_contain_text("Béclan")
    project = import_project(app_page, server.home_directory / "uploaded")
    assert get_labels_by_file(project) == {
        "labeled/Müller/1.jpg": "Müller",
        "unlabeled/2.jpg": "Béclan",
        "unlabeled/3.jpg": "",
    }
    assert project.images.locate_photo(1)[1].is_relative_to(project.folder)


def test_upload_zip(open_page, server, tmp_path):
    write_leaves(tmp_path / "in", "wrap/A/1.jpg", "wrap/B/2.jpg")
    app_page = open_page()
    app_page.page.set_input_files("[data-kind=zip]", shutil.make_archive(tmp_path / "zipped", "zip", tmp_path / "in"))
    expect(app_page.page.locator("#preview")).to_contain_text("2 in 2 classes")
    project = import_project(app_page, server.home_directory / "zipped")
    assert get_labels_by_file(project) == {"wrap/A/1.jpg": "A", "wrap/B/2.jpg": "B"}


def test_damaged_project_is_offered_its_backup(open_page, server):
    directory = server.home_directory / "Damaged vines"
    create_synthetic_project(directory, 24, 4, width=24, noise=0.7)
    with rapl.Project(directory) as project:
        project.review().label([24], "Saved")
    (directory / rapl.PROJECT_FILE).write_bytes(b"garbled" * 1000)
    (server.home_directory / ".recent.json").write_text("garbled")
    app_page = open_page()
    app_page.select_tab("Photos")
    app_page.get_button("Damaged vines").click()
    app_page.get_button("Go back to the backup of").click()
    expect(app_page.page.locator("[data-panel=progress]")).to_contain_text("1 confirmed")


def test_table_is_not_applied_to_the_next_source(open_page, server, tmp_path):
    (tmp_path / "key.csv").write_text("file,cultivar\n1.jpg,Merlot")
    app_page = open_page()
    app_page.select_tab("Photos")
    app_page.get_button("Label table, and how").click()
    table_field, source_field = (app_page.page.get_by_label(label) for label in ("Label table (CSV", "Folder or zip"))
    table_field.fill(str(tmp_path / "key.csv"))
    source_field.fill(str(write_leaves(tmp_path / "first-season", "1.jpg", "2.jpg")))
    source_field.press("Enter")
    expect(app_page.page.locator("#tables")).to_contain_text("key.csv")
    import_project(app_page, server.home_directory / "first-season").close()
    app_page.select_tab("Photos")
    expect(table_field).to_have_value("")


def test_uploaded_packed_project_opens(open_page, project, photos, tmp_path):
    project.import_photos(write_leaves(photos, "Merlot/a.jpg", "b.jpg"))
    project.review().label(project.labels().get_leaves_with_status(rapl.Status.UNLABELED), "Syrah")
    project.pack(tmp_path / "Shared vines.zip")
    app_page = open_page()
    app_page.select_tab("Photos")
    app_page.page.set_input_files("[data-kind=zip]", tmp_path / "Shared vines.zip")
    expect(app_page.page.locator("#preview")).to_contain_text("This is a project")
    app_page.get_button("Import", exact=True).click()
    expect(app_page.page.locator("[data-panel=progress]")).to_contain_text("1 confirmed")
