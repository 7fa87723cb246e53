import numpy as np
import pytest

import rapl


def resolve_defaults(leaf_count, leaf_size=1000, preset="quick", is_slow_device=False, **overrides):
    settings = rapl.make_settings(preset, overrides)
    return settings.with_dataset_defaults(np.full(leaf_count, leaf_size), is_slow_device=is_slow_device)


def test_side_depends_on_leaf_count_leaf_size_and_device_unless_set():
    assert [resolve_defaults(count).side for count in (100, 1000, 2000)] == [224, 224, 160]
    assert [resolve_defaults(100, size).side for size in (10, 124, 200, 330)] == [96, 96, 128, 224]
    assert [resolve_defaults(100, size, is_slow_device=True).side for size in (124, 330)] == [96, 160]
    assert resolve_defaults(2000, 124, is_slow_device=True, side=224).side == 224
    assert [resolve_defaults(2000, 124, preset).side for preset in ("full", "paper")] == [384, 448]


def test_blend_depends_on_leaf_count_unless_set():
    assert [resolve_defaults(count).blend for count in (4, 425, 2000)] == [0.1, 0.25, 1]
    assert resolve_defaults(4, blend=1).blend == 1
    assert resolve_defaults(4, preset="paper") == rapl.make_settings("paper")


@pytest.mark.parametrize(
    ("preset", "side", "expected"),
    [("quick", 64, (64, 96)), ("quick", 160, (160, 224)), ("quick", 448, (448, 448)), ("paper", 448, (512, 512)),
     ("paper", 100, (114, 114))],
)  # fmt: skip
def test_stored_and_inference_image_sizes(preset, side, expected):
    settings = rapl.make_settings(preset, {"side": side})
    assert (settings.stored_image_size, settings.inference_image_size) == expected


@pytest.mark.parametrize(
    ("preset", "overrides", "message"),
    [("fast", {}, "'fast'"), ("quick", {"batch": 1}, "batch = 1"), ("quick", {"bach": 4}, "bach")],
)
def test_invalid_settings_are_named(preset, overrides, message):
    with pytest.raises(rapl.RaplError, match=message):
        rapl.make_settings(preset, overrides)
