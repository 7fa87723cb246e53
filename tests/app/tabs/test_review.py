"""The review client in Chromium. tests/app/review/ covers the server's side without a browser."""

from playwright.sync_api import expect

import rapl


def get_class_names(project, leaf_ids):
    return {project.labels().name(project.labels().class_of[leaf_id]) for leaf_id in leaf_ids}


def find_group(project, leaf_id):
    return next(group for group in project.groups().groups if leaf_id in group.leaves)


def test_queued_keys_apply_to_successive_groups(app_page, served_project):
    groups = served_project.groups().groups
    proposed_names = [served_project.labels().name(group.class_id) for group in groups]
    app_page.press_keys(
        "Enter", "ArrowRight", "Enter", "ArrowRight", "ArrowRight", "ArrowLeft", "Enter", "Enter", "z", "z", "y"
    )
    decisions = served_project.labels().decision_state.decisions
    assert [sorted(decision.leaves) for decision in decisions] == [sorted(groups[index].leaves) for index in (0, 2, 4)]
    for index in (0, 2, 4):
        (name,) = get_class_names(served_project, groups[index].leaves)
        proposed_name = proposed_names[index]
        assert name == proposed_name or (not proposed_name and served_project.labels().find(name).provisional)
    confirmed_count = sum(len(decision.leaves) for decision in decisions)
    expect(app_page.page.locator("#progress-summary")).to_contain_text(f"{confirmed_count} confirmed")
    assert app_page.page.evaluate("document.documentElement.scrollHeight <= innerHeight")


def test_typed_name_triggers_no_shortcuts_and_matches_existing_class(app_page, served_project):
    first_ids = app_page.get_leaf_ids()
    app_page.submit_text("Zesty sauvignon / x?")
    second_ids = app_page.get_leaf_ids()
    expect(app_page.page.locator('#class-names option:text-is("Zesty sauvignon / x?")')).to_be_attached()
    app_page.submit_text("zesty SAUVIGNON / X?")
    assert get_class_names(served_project, first_ids + second_ids) == {"Zesty sauvignon / x?"}
    assert len(served_project.history()) == 2


def test_label_range_selection_and_undo(app_page, served_project):
    leaf_ids = app_page.open_new_class_group()
    app_page.click(app_page.get_tile(leaf_ids[1]))
    app_page.click(app_page.get_tile(leaf_ids[5]), modifiers=["Shift"])
    app_page.submit_text("Five")
    labels = served_project.labels()
    assert labels.members(labels.find("Five").id).tolist() == sorted(leaf_ids[1:6])
    assert app_page.get_leaf_ids() == [leaf_ids[0], *leaf_ids[6:]]
    app_page.press_keys("z")
    assert sorted(app_page.get_leaf_ids()) == sorted(leaf_ids)
    assert not served_project.labels().find("Five")


def test_toolbar_follows_view_and_selection(app_page):
    page = app_page.page
    captions = page.locator("[data-action]:visible > span")
    app_page.click(page.locator(".queue-item", has_text="Known 2"))
    expect(captions).to_have_text(
        ["Accept as Known 2", "Not this class", "Split", "Move", "Unsure", "Junk", "Note", "Zoom"]
    )
    for leaf_id in app_page.get_leaf_ids()[:2]:
        app_page.click(app_page.get_tile(leaf_id))
    expect(captions).to_have_text(
        ["Label 2 selected as Known 2", "Take out", "Split", "Move", "Unsure", "Junk", "Note", "Compare"]
    )
    app_page.click("#neighbors [data-command=open-class]")
    expect(captions).to_have_text(["Accept as Known 2", "Move", "Back to groups", "Unsure", "Junk", "Note", "Zoom"])
    expect(page.locator("[data-action]:visible:enabled")).to_have_count(0)
    app_page.press_keys("a")
    expect(page.locator("[data-action]:visible:enabled")).to_have_count(7)
    app_page.press_keys("Escape", "Escape")
    expect(page.locator("[data-panel=heading]")).to_contain_text("looks like Known 2")


def test_take_out_move_merge_and_split(app_page, served_project):
    other_ids = app_page.open_new_class_group(1)
    removed_id, moved_id, *remaining_ids = app_page.open_new_class_group()
    app_page.get_tile(removed_id).hover()
    app_page.click(app_page.get_tile(removed_id).get_by_label("Take out"))
    assert app_page.get_leaf_ids() == [moved_id, *remaining_ids]
    assert not set(remaining_ids) & set(find_group(served_project, removed_id).leaves)
    app_page.click(app_page.get_tile(moved_id))
    app_page.submit_text(str(find_group(served_project, other_ids[0]).number), shortcut="m")
    assert app_page.get_leaf_ids() == remaining_ids
    assert other_ids[0] in find_group(served_project, moved_id).leaves
    app_page.click(f'.queue-item[data-group-number="{find_group(served_project, other_ids[0]).number}"] input')
    app_page.press_keys("g")
    assert set(app_page.get_leaf_ids()) >= {*remaining_ids, *other_ids}
    app_page.press_keys("s")
    assert find_group(served_project, remaining_ids[0]).number != find_group(served_project, other_ids[0]).number
    assert [entry.kind for entry in served_project.history()] == ["take out", "join", "join", "split"]


def test_join_nearest_group(app_page, served_project):
    leaf_ids = app_page.open_new_class_group()
    join_button = app_page.get_button("Join it")
    target_ids = [int(leaf_id) for leaf_id in join_button.get_attribute("data-target-leaf-ids").split()]
    app_page.click(join_button)
    assert set(app_page.get_leaf_ids()) >= {*leaf_ids, *target_ids}
    assert [entry.kind for entry in served_project.history()] == ["join"]


def test_exclude(app_page, served_project):
    leaf_id = app_page.open_new_class_group()[0]
    app_page.click(app_page.get_tile(leaf_id))
    app_page.press_keys("e")
    assert served_project.labels().get_leaves_with_status(rapl.Status.EXCLUDED).tolist() == [leaf_id]


def test_mark_unsure(app_page, served_project):
    leaf_id = app_page.open_new_class_group()[0]
    app_page.click(app_page.get_tile(leaf_id))
    app_page.press_keys("u")
    assert served_project.labels().get_leaves_with_status(rapl.Status.UNSURE).tolist() == [leaf_id]


def test_note(app_page, served_project):
    leaf_id = app_page.open_new_class_group()[0]
    app_page.click(app_page.get_tile(leaf_id))
    app_page.submit_text("torn tip", shortcut="t")
    assert served_project.labels().decision_state.notes == {leaf_id: "torn tip"}
    assert app_page.get_leaf_ids(".tile.selected") == [leaf_id]


def test_unlabel(app_page, served_project):
    excluded_id, unsure_id, *_ = app_page.get_leaf_ids()
    served_project.review().exclude([excluded_id])
    served_project.review().mark_unsure([unsure_id])
    app_page.click(app_page.get_button("2 set aside"))
    app_page.press_keys("a", "b")
    assert served_project.labels().counts()["unlabeled"] == 72


def test_search(app_page, served_project):
    app_page.submit_text("00005", shortcut="/")
    assert app_page.get_leaf_ids() == [5, *range(50, 60)]
    app_page.submit_text("known 3", shortcut="/")
    assert set(served_project.true_classes[app_page.get_leaf_ids()]) == {3}


def test_dialog_shows_comparison_then_help(app_page):
    dialog = app_page.page.locator("#content-dialog")
    app_page.press_keys("a", "v")
    expect(dialog.locator(".zoom img")).to_have_count(2)
    app_page.click("#content-dialog .zoom img")
    expect(dialog.locator(".zoom.full-size img")).to_have_js_property("naturalWidth", 384)
    app_page.press_keys("Escape")
    app_page.press_keys("?")
    expect(dialog).to_contain_text("Skip to the next group")


def test_bulk_label_similar_leaves(app_page, served_project):
    app_page.click(app_page.page.locator(".queue-item", has_text="Known 2"))
    expect(app_page.page.locator("#neighbors .neighbor").first).to_contain_text("Known 2")
    app_page.press_keys("l")
    ranked_ids = app_page.get_leaf_ids()
    app_page.click(app_page.get_tile(ranked_ids[3]), modifiers=["Shift"])
    app_page.press_keys("Enter")
    assert get_class_names(served_project, ranked_ids[:4]) == {"Known 2"}
    assert set(served_project.true_classes[ranked_ids[:4]]) == {2}
    assert served_project.labels().counts()["confirmed"] == 4


def test_map_is_linked_to_grid_and_keeps_zoom(app_page, served_project):
    page, last_group = app_page.page, served_project.groups().groups[-1]
    expect(page.locator("#map-caption")).to_have_text("UMAP")  # the points move when it replaces PCA
    x, y = app_page.get_map_position(last_group.leaves[0])
    expect(page.locator("#map-highlights circle")).to_have_count(len(app_page.get_leaf_ids()))
    page.mouse.move(x, y)
    expect(page.locator("#map-tooltip")).to_contain_text(f"Group {last_group.number}")
    page.mouse.click(x, y)
    expect(page.locator("[data-panel=heading]")).to_contain_text(f"Group {last_group.number}:")
    app_page.press_keys("ArrowRight")
    page.mouse.wheel(0, -100)
    page.wait_for_timeout(500)
    zoomed_range = page.evaluate("plot.layout.xaxis.range")
    app_page.drag_lasso(*app_page.get_map_position(last_group.leaves[0]), 12)
    expect(app_page.get_tile(last_group.leaves[0])).to_have_class("tile selected")
    selected_ids = app_page.get_leaf_ids(".tile.selected")
    app_page.submit_text("Lassoed")
    assert sorted(served_project.history()[-1].leaves) == sorted(selected_ids)
    page.wait_for_function(
        "leafId => !plot.data.some(trace => trace.customdata?.includes(leafId))", arg=selected_ids[0]
    )
    assert page.evaluate("plot.layout.xaxis.range") == zoomed_range
    page.check("#map-centroids")
    expect(page.locator("#plot text", has_text="Lassoed")).to_be_attached()
    assert app_page.download_file(page.locator("[data-image-format=png]")).read_bytes().startswith(b"\x89PNG")
    assert b"<svg" in app_page.download_file(page.locator("[data-image-format=svg]")).read_bytes()


def test_color_and_filter_map_by_column(app_page):
    page = app_page.page
    expect(page.locator("#map-caption")).to_have_text("UMAP")
    page.select_option("#map-color-by", "column:day")
    expect(page.locator("#legend span")).to_have_text(["day 0", "day 1", "day 2"])
    page.select_option("#filter-column", "column:day")
    page.wait_for_function("plot.data.flatMap(trace => trace.customdata ?? []).length == 32")


def test_override_class_count(app_page):
    app_page.get_button("Options").click()
    app_page.page.fill("#new-classes", "9")
    app_page.press_keys("Tab")
    expect(app_page.page.locator(".queue-item", has_text="New")).to_have_count(9)


def test_history_shows_evidence_type_and_undoes(app_page):
    page = app_page.page
    app_page.get_button("Options").click()
    page.select_option("#evidence-type", "DNA")
    app_page.press_keys("Escape")
    app_page.click("#accept")
    app_page.select_tab("History")
    expect(page.locator("#decisions")).to_contain_text("DNA")
    page.locator("button[data-decision-id]", has_text="Undo").click()
    expect(page.locator("#decisions .undone")).to_have_count(1)


def test_stale_tab_cannot_overwrite_decision(app_page, open_page, served_project):
    stale_page = open_page(served_project)
    leaf_ids = app_page.get_leaf_ids()
    app_page.submit_text("First")
    expect(stale_page.page.locator("#outdated")).to_be_visible()
    assert stale_page.get_leaf_ids() == leaf_ids
    stale_page.submit_text("Second")
    expect(stale_page.page.locator("#status-message")).to_contain_text("decided elsewhere")
    for key in "eub":
        stale_page.press_keys(key)
    assert get_class_names(served_project, leaf_ids) == {"First"}
    assert len(served_project.history()) == 1


def test_double_click_decides_only_the_open_group(app_page, served_project):
    leaf_ids = app_page.get_leaf_ids()
    app_page.page.locator("#accept").dblclick()
    app_page.wait_until_idle()
    assert [sorted(decision.leaves) for decision in served_project.history()] == [sorted(leaf_ids)]


def test_candidates_are_chosen_by_key_or_by_one_click_of_two(app_page, served_project):
    buttons = app_page.page.locator("#candidates button")
    leaf_ids, runner_up = app_page.get_leaf_ids(), buttons.nth(1).get_attribute("data-text")
    app_page.press_keys("2")
    labels = served_project.labels()
    leaf_class = labels.classes[labels.class_of[leaf_ids[0]]]
    assert leaf_class.name == runner_up if runner_up else leaf_class.provisional
    leaf_ids = app_page.get_leaf_ids()
    app_page.click(buttons.filter(has_text="A new class"), click_count=2)
    assert len(served_project.history()) == 2 and sorted(served_project.history()[-1].leaves) == sorted(leaf_ids)
    assert served_project.labels().classes[served_project.labels().class_of[leaf_ids[0]]].provisional


def test_typed_name_survives_a_selection_and_never_reaches_another_group(app_page, served_project):
    page, leaf_ids = app_page.page, app_page.open_new_class_group()
    page.fill("#class-name", "Typed")
    app_page.click(app_page.get_tile(leaf_ids[0]))
    app_page.press_keys("Enter")
    assert served_project.labels().members(served_project.labels().find("Typed").id).tolist() == leaf_ids[:1]
    page.fill("#class-name", "Abandoned")
    app_page.click(app_page.get_button("Skip"))
    expect(page.locator("#class-name")).to_have_value("")


def test_enter_on_another_tab_does_not_label(app_page, served_project):
    app_page.page.keyboard.press("Tab")
    app_page.page.get_by_role("tab", name="Export").focus()
    app_page.page.keyboard.press("Enter")
    expect(app_page.get_button("Download", exact=True)).to_be_visible()
    assert not served_project.history()


def test_reopened_note_is_kept(app_page, served_project):
    app_page.submit_text("Torn tip", "t")
    app_page.press_keys("t")
    expect(app_page.page.locator("#prompt-dialog input")).to_have_value("Torn tip")
    app_page.press_keys("Enter")
    assert len(served_project.history()) == 1


def test_evidence_type_survives_a_reload(app_page, served_project):
    app_page.get_button("Options").click()
    app_page.page.select_option("#evidence-type", "DNA")
    app_page.page.reload()
    app_page.wait_for_groups()
    app_page.press_keys("Enter")
    assert served_project.history()[-1].basis == "DNA"


def test_conflict_is_explained_and_the_view_is_redrawn(app_page, served_project):
    leaf_ids = app_page.get_leaf_ids()
    served_project.review("Other").mark_unsure(leaf_ids[:1])
    app_page.press_keys("Enter")
    expect(app_page.get_tile(leaf_ids[0])).to_have_count(0)
    expect(app_page.page.locator("#status-message")).to_contain_text("by Other: Marked 1 leaf as unsure")
    app_page.press_keys("z")  # the page object dismisses the question
    assert len(served_project.history()) == 1 and "by Other" in app_page.errors.pop()
