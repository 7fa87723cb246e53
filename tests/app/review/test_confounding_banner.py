import base64

import numpy as np

import rapl
from app.review.map_data import build_map_colors
from app.state.project_session import ProjectSession
from tests.support.columns import set_column
from tests.support.exif import write_exif_photo


def test_warning_is_escaped_and_computed_once_per_grouping(client, monkeypatch):
    set_column(client.project, "<b>scanner", client.project.true_classes % 2)
    calls, detect_confounding = [], rapl.Project.detect_confounding
    monkeypatch.setattr(
        rapl.Project, "detect_confounding", lambda project: calls.append(project) or detect_confounding(project)
    )
    monkeypatch.setattr(ProjectSession, "schedule_background_tasks", ProjectSession._regroup_until_current)
    banners = [client.poll_status().panels.banner for _ in range(3)]
    assert all("“&lt;b&gt;scanner”" in banner and "<b>scanner" not in banner for banner in banners)
    assert len(calls) == 1 and "is not used yet" not in banners[-1]
    client.project.batch_column = "<b>scanner"
    assert "“&lt;b&gt;scanner” is not used yet" in client.poll_status().panels.banner
    assert len(calls) == 2


def test_map_is_colored_by_derived_column(project, photos):
    for seed, model in enumerate(["Scanner", "Phone", None]):
        write_exif_photo(photos / f"{seed}.jpg", seed, model=model)
    project.import_photos(photos)
    colors = build_map_colors(project, "column:EXIF camera")
    assert colors.category_names == {1: "Phone", 2: "Scanner"}
    assert np.frombuffer(base64.b64decode(colors.category_codes), "<i4").tolist() == [0, 2, 1, 0]
