import base64

import numpy as np

from app.review import panels
from app.review.responses import MapColors, MapPoints
from app.review.view import ViewState
from app.state.heatmap_pool import HeatmapProcessPool
from app.state.project_session import ProjectSession


def decode_array(text, dtype="<i4"):
    return np.frombuffer(base64.b64decode(text), dtype)


def get_map_colors(client, color_by):
    return MapColors.model_validate(client.http.get("map-colors", params={"color_by": color_by}).json())


def test_actions_and_polls_schedule_background_tasks(client, monkeypatch):
    sessions = []
    monkeypatch.setattr(ProjectSession, "schedule_background_tasks", lambda session: sessions.append(session))
    client.send_action("label")
    client.poll_status()
    assert [session.project.folder for session in sessions] == [client.project.folder] * 2


def test_status_reports_decision_from_other_tab(client, stale_client):
    before = stale_client.poll_status()
    client.send_action("label", text="Alba")
    after = stale_client.poll_status()
    assert (before.is_view_outdated, after.is_view_outdated) == (False, True)
    assert after.class_names == ["Alba", *before.class_names]
    assert after.labels_version != before.labels_version
    assert after.features_version == before.features_version


def test_only_empty_view_opens_first_group(client):
    assert not client.poll_status().should_open_first_group
    client.view = ViewState()
    assert client.poll_status().should_open_first_group


def test_long_queue_is_windowed(client, monkeypatch):
    monkeypatch.setattr(panels, "QUEUE_WINDOW_SIZE", 6)
    monkeypatch.setattr(panels, "QUEUE_WINDOW_STEP", 2)
    queue = client.send_action("open-index", queue_index=5).status.panels.queue
    assert queue.count('class="queue-item"') == 6
    assert 'data-queue-index="1">2 earlier groups' in queue
    assert 'data-queue-index="8">4 later groups' in queue


def test_map_points_fall_back_to_pca(client):
    assert client.http.get("map-ready", params={"kind": "UMAP"}).json() is False
    points = MapPoints.model_validate(client.http.get("map-points", params={"kind": "UMAP"}).json())
    assert (points.kind, points.caption) == ("PCA", "PCA, while UMAP is being drawn")
    expected = client.project.map("PCA")
    assert decode_array(points.leaf_ids).tolist() == expected.leaves.tolist()
    assert np.array_equal(
        np.column_stack([decode_array(points.x, "<f4"), decode_array(points.y, "<f4")]), expected.points
    )


def test_map_colors_by_group(client):
    colors = get_map_colors(client, "group")
    codes = decode_array(colors.category_codes)
    assert {colors.category_names[code] for code in codes[client.view.leaf_ids]} == {
        f"Group {client.view.group_numbers[0]}"
    }
    assert codes[1] == 0
    assert colors.class_names[decode_array(colors.class_ids)[1]] == "Known 0"
    assert decode_array(colors.statuses).tolist() == client.project.labels().status.tolist()


def test_map_colors_by_class_include_proposals(client):
    leaf_ids, colors = client.open_group(proposed=True), get_map_colors(client, "class")
    assert {colors.category_names[code] for code in decode_array(colors.category_codes)[leaf_ids]} == {client.view.name}


def test_map_colors_by_column(client):
    colors = get_map_colors(client, "column:day")
    names = [colors.category_names[code] for code in decode_array(colors.category_codes)[1:4]]
    assert names == ["day 1", "day 2", "day 0"]


def test_leaf_detail_shows_label_columns_and_note(client):
    client.project.review().note([1], "torn tip")
    html = client.http.get("leaf-detail", params={"leaf_id": [1, 60]}).json()["html"]
    for expected in ("000001.jpg", "Known 0 given", "day: day 1", "Note: torn tip", "000060.jpg"):
        assert expected in html


def test_leaf_images_are_jpeg(client):
    for kind in ("thumbnail", "crop", "original"):
        assert client.http.get(f"leaf/1/{kind}").content.startswith(b"\xff\xd8"), kind


def test_heatmap_contrasts_own_class_with_another(client, monkeypatch):
    calls = []
    monkeypatch.setattr(HeatmapProcessPool, "render_heatmap", lambda *arguments: calls.append(arguments) or b"jpeg")
    html = client.http.get("heatmap/1").json()["html"]
    ((*_, leaf_id, positive_ids, negative_ids),) = calls
    assert (leaf_id, positive_ids) == (1, [1, 13, 25, 37])
    assert negative_ids
    assert all(negative_id % 12 != 1 for negative_id in negative_ids)
    assert "like Known 0" in html


def test_heatmap_needs_leaf_in_group_or_class(client):
    leaf_id = client.view.leaf_ids[0]
    client.send_action("exclude", [leaf_id])
    assert "nothing to explain" in client.http.get(f"heatmap/{leaf_id}").json()["error"]
    assert "no leaf 999" in client.http.get("heatmap/999").json()["error"]
