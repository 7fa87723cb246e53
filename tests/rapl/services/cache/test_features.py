from dataclasses import replace

import pytest
from PIL import Image, ImageDraw

import rapl
from rapl.services.cache import images
from rapl.services.cache.extractor_spec import HIGH_RESOLUTION_SPEC, LOW_RESOLUTION_SPEC, TrainedModel
from tests.support.files import write_leaves


def get_pretrained_spec(project):
    return project._features.get_specs(None)[0]


@pytest.mark.parametrize(
    "change",
    [
        {"encoder": "resnet18"},
        {"image_size": 160},
        {"views": ((0, False),)},
        {"pooling": "head"},
        {"use_raw_image": True},
        {"model": TrainedModel(1, None, None)},
        {"version": 0},
        {"crop_version": 0},
    ],
)
def test_every_field_of_a_spec_changes_the_cache_key(synthetic_project, change):
    assert synthetic_project._features.read(get_pretrained_spec(synthetic_project))
    assert synthetic_project._features.read(replace(get_pretrained_spec(synthetic_project), **change)) is None


@pytest.mark.parametrize("byte_count", [0, 3, 1000])
def test_truncated_file_is_a_cache_miss(synthetic_project, byte_count):
    path = synthetic_project._features.get_path(get_pretrained_spec(synthetic_project))
    path.write_bytes(path.read_bytes()[:byte_count])
    assert synthetic_project.needs_embedding()


def test_new_crop_version_recomputes_crops(project, photos, monkeypatch):
    project.import_photos(write_leaves(photos, "1.jpg"))
    getters = project.images.get_crop_path, project.images.get_thumbnail_path
    expected = [get_path(1).read_bytes() for get_path in getters]
    for get_path in getters:
        get_path(1).write_bytes(b"stale")
    monkeypatch.setattr(images, "CROP_VERSION", images.CROP_VERSION + 1)
    assert [get_path(1).read_bytes() for get_path in getters] == expected


def test_preliminary_features_stand_in_and_are_then_deleted(project, photos):
    project.import_photos(write_leaves(photos, "1.jpg", "2.jpg", "3.jpg"))
    preliminary_flags = []

    def record_flag(phase, done, total):
        if phase == "Looking at the leaves" and not done:
            proposals = project.groups(wait=False)
            preliminary_flags.append(proposals.is_preliminary and bool(proposals.groups) and project.needs_embedding())

    assert not project.discover(background=True, progress=record_flag).is_preliminary and preliminary_flags == [True]
    assert list((project.folder / "cache/features").iterdir()) == [
        project._features.get_path(get_pretrained_spec(project))
    ]


def test_resolution_follows_median_leaf_size(project, photos):
    def import_leaves(side, *names):
        for name in names:
            photo = Image.new("RGB", (side + 40, side + 40), "white")
            ImageDraw.Draw(photo).ellipse((20, 40, 20 + side, side), (40, 110 + 9 * int(name), 30))
            photo.save(photos / f"{name}.png")
        project.import_photos(photos)
        assert project.needs_embedding()
        assert sum(len(group.leaves) for group in project.discover().groups) == len(project.labels().leaves)
        return get_pretrained_spec(project)

    photos.mkdir(exist_ok=True)
    assert import_leaves(150, "1", "2") == LOW_RESOLUTION_SPEC
    assert import_leaves(600, "3") == LOW_RESOLUTION_SPEC
    assert import_leaves(600, "4", "5") == HIGH_RESOLUTION_SPEC


def test_crop_of_earlier_version_stands_in_while_the_photo_is_missing(project, photos, tmp_path, monkeypatch):
    project.import_photos(write_leaves(photos, "1.jpg"))
    earlier_path = project.images.get_crop_path(1)
    monkeypatch.setattr(images, "CROP_VERSION", images.CROP_VERSION + 1)
    photos.rename(tmp_path / "unplugged")
    assert project.images.get_crop_path(1) == earlier_path and project.discover().groups
    (tmp_path / "unplugged").rename(photos)
    assert project.images.get_crop_path(1) != earlier_path


@pytest.mark.parametrize("content", [b"", b"\xff\xd8garbled", b"[1]", b"{}"])
def test_damaged_cache_is_rebuilt(project, photos, content):
    project.import_photos(write_leaves(photos, "A/1.jpg", "2.jpg", "3.jpg", "4.jpg"))
    expected_groups = [sorted(group.leaves) for group in project.discover().groups]
    expected_thumbnail, expected_points = project.images.get_thumbnail_path(1).read_bytes(), project.map("PCA").points
    for path in project.folder.glob("cache/**/*.*"):
        path.write_bytes(content)
    with rapl.Project(project.folder) as reopened:
        assert not reopened.job().running and not reopened.groups().groups and not reopened.get_cached_map("PCA")
        assert reopened.plan_training().seconds is None
        assert [sorted(group.leaves) for group in reopened.discover().groups] == expected_groups
        assert reopened.images.get_thumbnail_path(1).read_bytes() == expected_thumbnail
        assert reopened.map("PCA").points == pytest.approx(expected_points, abs=1e-4)
