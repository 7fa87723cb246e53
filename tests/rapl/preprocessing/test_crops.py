import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from rapl.preprocessing.crops import extract_leaf_crops
from tests.support.files import create_leaf_array, create_leaf_image, create_multi_leaf_image

GREEN = (50, 120, 40)


@pytest.fixture
def extract_crops(tmp_path):
    def extract(image, split=False):
        image.save(tmp_path / "photo.png")
        return extract_leaf_crops(tmp_path / "photo.png", split=split).crops

    return extract


def get_foreground_mask(normalized_image):
    return normalized_image.min(axis=2) < 170


def test_small_leaf_fills_crop_without_ruler_or_color_card(extract_crops):
    photo = Image.new("RGB", (2000, 1500), (246, 244, 238))
    photo.paste(create_leaf_image(), (700, 400))
    photo.paste((20, 20, 20), (50, 1400, 1950, 1460))
    for index, color in enumerate(["red", "green", "yellow", "blue"]):
        photo.paste(color, (1880, 200 + 200 * index, 1980, 400 + 200 * index))
    (crop,) = extract_crops(photo, split=True)
    expected_mask, actual_mask = (
        get_foreground_mask(extract_crops(create_leaf_image())[0].normalized_image),
        get_foreground_mask(crop.normalized_image),
    )
    assert (expected_mask & actual_mask).sum() / (expected_mask | actual_mask).sum() > 0.8


def test_aspect_ratio_is_preserved(extract_crops):
    photo = Image.new("RGB", (1200, 400), "white")
    ImageDraw.Draw(photo).ellipse((50, 150, 1150, 250), fill=GREEN)
    _, _, width, height = cv2.boundingRect(
        get_foreground_mask(extract_crops(photo)[0].normalized_image).astype(np.uint8)
    )
    assert height / width == pytest.approx(11, rel=0.1) and 330 < height < 384


def test_crop_is_invariant_to_rotation_and_illumination(extract_crops):
    expected = extract_crops(create_leaf_image())[0].normalized_image.astype(int)
    rotated = np.asarray(create_leaf_image().rotate(130, Image.BICUBIC, expand=True, fillcolor=(246, 244, 238)))
    actual = extract_crops(Image.fromarray((rotated * np.array([0.7, 0.6, 0.5])).astype(np.uint8)))[0].normalized_image
    assert np.abs(expected - actual).mean() < 10


def test_segments_leaf_on_black_background(extract_crops):
    on_black = np.where(create_leaf_array().min(axis=2, keepdims=True) > 190, 8, create_leaf_array()).astype(np.uint8)
    assert get_foreground_mask(extract_crops(Image.fromarray(on_black))[0].normalized_image).mean() == pytest.approx(
        get_foreground_mask(extract_crops(create_leaf_image())[0].normalized_image).mean(), abs=0.05
    )


def test_falls_back_to_full_image_without_leaf(extract_crops):
    (crop,) = extract_crops(Image.fromarray(np.random.default_rng(0).integers(0, 255, (90, 120, 3), np.uint8)))
    assert (crop.flag, crop.box) == ("whole", (0, 0, 1, 1))


@pytest.mark.parametrize("leaf_count", [1, 2, 4])
def test_split_extracts_every_leaf(extract_crops, leaf_count):
    assert [crop.flag for crop in extract_crops(create_multi_leaf_image(leaf_count), split=True)] == [""] * leaf_count


def test_touching_leaves_are_flagged(extract_crops):
    photo = Image.new("RGB", (900, 600), "white")
    for left in (100, 445):
        ImageDraw.Draw(photo).ellipse((left, 130, left + 350, 470), fill=GREEN)
    assert [crop.flag for crop in extract_crops(photo, split=True)] == ["touching"]


def test_compound_leaf_is_one_crop(extract_crops):
    photo = Image.new("RGB", (1200, 800), "white")
    draw = ImageDraw.Draw(photo)
    draw.line((150, 400, 1040, 400), fill=GREEN, width=5)
    for x in range(300, 1000, 170):
        draw.ellipse((x, 170, x + 100, 396), fill=GREEN)
        draw.ellipse((x, 404, x + 100, 630), fill=GREEN)
    assert [crop.flag for crop in extract_crops(photo, split=True)] == [""]


@pytest.mark.parametrize("degrees", range(10, 360, 50))
def test_round_leaf_without_petiole_is_oriented_by_veins(extract_crops, degrees):
    photo = Image.new("RGB", (600, 600), "white")
    draw = ImageDraw.Draw(photo)
    draw.ellipse((100, 100, 500, 500), fill=GREEN)
    for end in [(130, 230), (160, 410), (300, 480), (440, 410), (470, 230)]:
        draw.line((300, 170, *end), fill=(120, 170, 90), width=5)
    draw.ellipse((290, 160, 310, 180), fill=(200, 0, 0))  # marks the base
    normalized_image = extract_crops(photo.rotate(degrees, Image.BICUBIC, fillcolor="white"))[0].normalized_image
    rows, columns = np.nonzero((normalized_image[..., 0] > 150) & (normalized_image[..., 1] < 60))
    assert rows.mean() < 100 and abs(columns.mean() - 192) < 20


@pytest.mark.parametrize("degrees", range(10, 360, 50))
def test_lobed_leaf_without_veins_is_oriented_by_its_basal_sinus(extract_crops, degrees):
    angles = np.linspace(-np.pi, np.pi, 360)  # 0 is the tip
    radii = np.interp(
        abs(np.degrees(angles)), [0, 28, 52, 80, 105, 130, 160, 180], [260, 165, 235, 150, 185, 150, 150, 15]
    )
    photo = Image.new("RGB", (600, 600), "white")
    draw = ImageDraw.Draw(photo)
    draw.polygon(list(zip(300 + radii * np.sin(angles), 260 + radii * np.cos(angles), strict=True)), fill=GREEN)
    draw.ellipse((290, 265, 310, 285), fill=(200, 0, 0))  # marks the base
    normalized_image = extract_crops(photo.rotate(degrees, Image.BICUBIC, fillcolor="white"))[0].normalized_image
    rows, columns = np.nonzero((normalized_image[..., 0] > 150) & (normalized_image[..., 1] < 60))
    assert rows.mean() < 175 and abs(columns.mean() - 192) < 12


def test_segments_leaf_on_blue_background_next_to_gray_region(extract_crops):
    photo = Image.new("RGB", (600, 600), (230, 230, 230))
    photo.paste((110, 145, 215), (0, 0, 600, 450))
    ImageDraw.Draw(photo).line((170, 280, 390, 130), fill=(35, 50, 75), width=6)
    assert extract_crops(photo)[0].box == pytest.approx((0.27, 0.2, 0.67, 0.48), abs=0.03)


def test_small_leaf_outranks_ruler_near_border(extract_crops):
    photo = Image.new("RGB", (256, 256), (205, 210, 205))
    draw = ImageDraw.Draw(photo)
    draw.line((20, 226, 140, 232), fill=(44, 40, 26), width=5)
    draw.line((130, 100, 134, 110), fill=(110, 120, 80), width=2)
    assert extract_crops(photo)[0].box == pytest.approx((0.5, 0.38, 0.54, 0.44), abs=0.03)
