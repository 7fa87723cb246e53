import numpy as np
import pytest

from rapl.preprocessing.boxes import compute_iou, crop_to_box, match_box, rotate_box, to_normalized_box, to_pixel_box


@pytest.mark.parametrize("rotation_count", range(4))
def test_rotated_box_covers_the_same_pixels(rotation_count):
    image, box = np.arange(200).reshape(10, 20), (0.1, 0.2, 0.5, 0.9)
    actual = crop_to_box(np.rot90(image, rotation_count), rotate_box(box, rotation_count))
    assert np.array_equal(actual, np.rot90(crop_to_box(image, box), rotation_count))


def test_pixel_box_round_trip():
    assert to_pixel_box(to_normalized_box((3, 5, 70, 41), (97, 53)), (97, 53)) == (3, 5, 70, 41)


def test_match_box_requires_iou_above_one_half():
    boxes = {1: (0, 0, 0.5, 1), 2: (0.5, 0, 1, 1)}
    assert compute_iou(boxes[1], (0, 0, 1, 1)) == 0.5
    assert match_box(boxes, (0, 0, 1, 1)) is None
    assert match_box(boxes, (0.4, 0, 1, 1)) == 2
    assert match_box({}, (0, 0, 1, 1)) is None
