import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from rapl import RaplError
from rapl.preprocessing.image_io import read_exif_metadata, read_photo
from tests.support.exif import create_exif
from tests.support.files import create_leaf_array, create_leaf_image


def compute_mean_error(path, expected_image):
    return np.abs(read_photo(path)[0].astype(int) - np.asarray(expected_image.convert("RGB"))).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
def test_exif_orientation_is_applied(tmp_path, suffix):
    upright, exif = create_leaf_image().crop((0, 0, 300, 384)), Image.Exif()
    exif[0x0112] = 6
    save_options = {} if suffix == "tiff" else {"quality": 95}
    upright.rotate(90, expand=True).save(tmp_path / f"a.{suffix}", exif=exif, **save_options)
    assert compute_mean_error(tmp_path / f"a.{suffix}", upright) < 3
    assert read_photo(tmp_path / f"a.{suffix}", 100)[1] == (300, 384)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_16_bit_image_is_converted_to_8_bit(tmp_path, suffix, mode):
    expected_image = create_leaf_image().convert(mode)
    image_16_bit = np.asarray(expected_image).astype(np.uint16) * 257
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), image_16_bit if mode == "L" else image_16_bit[..., ::-1])
    assert compute_mean_error(tmp_path / f"a.{suffix}", expected_image) < 1


@pytest.mark.parametrize(
    ("mode", "name"),
    [("CMYK", "a.jpg"), ("P", "a.png"), ("L", "a.png"), ("1", "a.png"), ("RGB", "a.webp"), ("RGB", "a.bmp"),
     ("RGB", "a.JPG"), ("RGB", "a.tiff"), ("RGB", "a.heic")],
)  # fmt: skip
def test_modes_and_formats_decode_to_rgb(tmp_path, mode, name):
    image = create_leaf_image().convert(mode)
    image.save(tmp_path / name)
    assert compute_mean_error(tmp_path / name, image) < 4


def test_transparent_pixels_are_composited_on_white(tmp_path):
    for name, transparent_color in (("red.png", (255, 0, 0, 0)), ("blue.png", (0, 0, 255, 0))):
        image = Image.new("RGBA", (900, 900), transparent_color)
        image.paste(create_leaf_image(), (201, 201))
        image.save(tmp_path / name)
    red, blue = (read_photo(tmp_path / name, 200)[0] for name in ("red.png", "blue.png"))
    assert (red == blue).all() and (red[0, 0] == 255).all()


def test_large_scan_is_downscaled(tmp_path):
    Image.fromarray(create_leaf_array()).convert("L").resize((9921, 14031), 0).save(
        tmp_path / "scan.tif", compression="packbits"
    )
    image, size = read_photo(tmp_path / "scan.tif", 500)
    assert size == (9921, 14031) and 500 <= max(image.shape) < 1000


def test_pixel_limit_is_checked_before_decoding(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 15000, 21000, 8, 2, 0, 0, 0)
    png_prefix = b"\x89PNG\r\n\x1a\n" + struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    (tmp_path / "huge.png").write_bytes(png_prefix + b"\0\0\0\0IDAT")
    with pytest.raises(RaplError, match=r"15000 x 21000 .* 200 megapixels"):
        read_photo(tmp_path / "huge.png")


@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation_matches_pillow(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    create_leaf_image().resize((24, 16)).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as image:
        assert compute_mean_error(tmp_path / "a.png", ImageOps.exif_transpose(image)) == 0


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp", "heic"])
def test_exif_metadata_is_read(tmp_path, suffix):
    exif = create_exif("2024:06:30 23:59:59", "Perfection V600", "EPSON")
    create_leaf_image().resize((64, 64)).save(tmp_path / f"a.{suffix}", exif=exif)
    assert read_exif_metadata(tmp_path / f"a.{suffix}") == ("2024-06-30", "EPSON Perfection V600")


@pytest.mark.parametrize(
    ("exif", "expected"),
    [
        (create_exif("0000:00:00 00:00:00", "   "), ("", "")),
        (create_exif("    :  :     :  :  ", "\0\0\0"), ("", "")),
        (create_exif("1970:01:01 00:00:00", "\x01\x02"), ("", "")),
        (create_exif("2024:13:45 00:00:00", "X100\0\x07junk"), ("", "X100")),
        (create_exif(b"\xff\xfe\x00", b"\x80\x81\x00\xff"), ("", "")),
        (create_exif("2024-06-30T10:00", "NIKON D90", "NIKON CORPORATION"), ("2024-06-30", "NIKON D90")),
        (create_exif(make="Canon"), ("", "Canon")),
        (b"Exif\0\0not a TIFF header", ("", "")),
        (b"Exif\0\0II*\0\xff\xff\xff\x7f", ("", "")),
        (b"Exif\0\0II", ("", "")),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_malformed_exif_fields_are_missing(tmp_path, exif, expected, suffix):
    Image.new("RGB", (8, 8)).save(tmp_path / f"a.{suffix}", exif=exif)
    assert read_exif_metadata(tmp_path / f"a.{suffix}") == expected
    assert read_photo(tmp_path / f"a.{suffix}")[1] == (8, 8)


def test_exif_metadata_is_read_without_decoding(tmp_path, monkeypatch):
    create_leaf_image().save(tmp_path / "a.png")
    monkeypatch.setattr("PIL.PngImagePlugin.PngImageFile.load", lambda image: pytest.fail("The image was decoded."))
    assert read_exif_metadata(tmp_path / "a.png") == ("", "")


@pytest.mark.parametrize(
    ("dtype", "max_value"), [(np.uint16, 4095), (np.int32, 255), (np.int32, 65535), (np.float32, 1)]
)
def test_gray_tiff_is_scaled_by_its_bit_depth(tmp_path, dtype, max_value):
    Image.fromarray((np.array([[0, 0.5, 1]]) * max_value).astype(dtype)).save(tmp_path / "gray.tif")
    assert read_photo(tmp_path / "gray.tif")[0][0, :, 0] == pytest.approx([0, 127, 255], abs=1)


def test_nan_background_is_white(tmp_path):
    Image.fromarray(np.array([[np.nan, 0.5, 1]], np.float32)).save(tmp_path / "masked.tif")
    assert read_photo(tmp_path / "masked.tif")[0][0, :, 0].tolist() == [255, 127, 255]
