"""Decode photos to upright 8-bit sRGB arrays and read their EXIF metadata; encode and downscale those arrays."""

import io
import re
import struct
import threading
from contextlib import nullcontext, suppress
from datetime import date
from pathlib import Path
from typing import IO, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from pillow_heif import register_heif_opener

from .. import limits
from ..errors import RaplError
from ..text import normalize_name

register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # read_photo enforces limits.MAX_PIXELS with its own error message

SUPPORTED_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "HEIF", "AVIF")
_LARGE_IMAGE_LOCK = threading.Lock()  # bounds peak memory: only one thread decodes a large image at a time
_EXIF_ERRORS = (OSError, SyntaxError, ValueError, EOFError, TypeError, KeyError, OverflowError, struct.error)
_EXIF_DATE_PATTERN = re.compile(r"(\d{4})[:/-](\d\d)[:/-](\d\d)")
_MIN_EXIF_YEAR = 1981  # excludes the epochs 1904, 1970 and 1980, which an unset clock reports
_MAX_EXIF_TEXT_LENGTH = 80
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ExifMetadata(NamedTuple):
    """A missing or malformed field is an empty string."""

    date: str = ""  # YYYY-MM-DD
    camera: str = ""  # make and model


def read_photo(file: Path | IO[bytes], min_size: int | None = None) -> tuple[np.ndarray, tuple[int, int]]:
    """Return the RGB image and its upright (width, height) at full resolution.

    With `min_size`, the image is reduced by an integer factor that keeps its longer side at `min_size` or more.

    Raises:
        RaplError: if `file` is not an image, is corrupt or exceeds `limits.MAX_PIXELS`.
    """
    try:
        with Image.open(file, formats=SUPPORTED_FORMATS) as image:
            width, height = image.size
            if width * height > limits.MAX_PIXELS:
                max_megapixels = limits.MAX_PIXELS // 10**6
                raise RaplError(f"{width} x {height} pixels is over the limit of {max_megapixels} megapixels")
            if min_size:
                longer_side = max(width, height)
                image.draft(None, (max(1, width * min_size // longer_side), max(1, height * min_size // longer_side)))
            with _LARGE_IMAGE_LOCK if image.width * image.height > 30_000_000 else nullcontext():
                rgb = np.asarray(_decode_image(image, min_size))
    except UnidentifiedImageError as error:
        raise RaplError("not an image, whatever its name says") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise RaplError(getattr(error, "strerror", None) or f"damaged or cut short ({error})") from error
    is_transposed = (rgb.shape[1] > rgb.shape[0]) != (width > height)
    return rgb, (height, width) if is_transposed else (width, height)


def read_exif_metadata(file: Path) -> ExifMetadata:
    """Return the capture date and the camera from the header of `file`, without decoding its pixels."""
    tags: dict[int, object] = {}
    with suppress(*_EXIF_ERRORS), Image.open(file, formats=SUPPORTED_FORMATS) as image:
        exif = Image.Image.getexif(image)  # the PNG override decodes the image to search for a trailing EXIF chunk
        tags.update(exif)
        tags.update(exif.get_ifd(ExifTags.IFD.Exif))
    date_tags = ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized, ExifTags.Base.DateTime
    capture_date = next(filter(None, (_parse_exif_date(tags.get(tag)) for tag in date_tags)), "")
    make, model = (_parse_exif_text(tags.get(tag)) for tag in (ExifTags.Base.Make, ExifTags.Base.Model))
    model_includes_make = model.casefold().startswith(make.casefold().partition(" ")[0])
    return ExifMetadata(capture_date, model if model_includes_make else f"{make} {model}".strip())


def encode_jpeg(image: np.ndarray, quality: int = 92) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "JPEG", quality=quality, subsampling=0)
    return buffer.getvalue()


def downscale_image(image: np.ndarray, max_size: int) -> np.ndarray:
    """Return `image` with its longer side at most `max_size`, preserving the aspect ratio."""
    height, width = image.shape[:2]
    scale = max_size / max(height, width)
    if scale >= 1:
        return image
    output_size = (max(1, round(width * scale)), max(1, round(height * scale)))
    return cv2.resize(image, output_size, interpolation=cv2.INTER_AREA)


def _parse_exif_text(value: object) -> str:
    """Return the text before the NUL terminator; an empty string if `value` is not printable text."""
    text = value.partition("\0")[0].strip() if isinstance(value, str) else ""
    return normalize_name(text)[:_MAX_EXIF_TEXT_LENGTH] if text.isprintable() else ""


def _parse_exif_date(value: object) -> str:
    """Return the date of an EXIF timestamp as YYYY-MM-DD; an empty string if it is invalid."""
    if match := _EXIF_DATE_PATTERN.match(_parse_exif_text(value)):
        with suppress(ValueError):
            parsed = date(*map(int, match.groups()))
            return parsed.isoformat() if parsed.year >= _MIN_EXIF_YEAR else ""
    return ""


def _decode_image(image: Image.Image, min_size: int | None) -> Image.Image:
    image.load()
    transpose_method = None
    with suppress(*_EXIF_ERRORS):  # malformed EXIF metadata is ignored
        transpose_method = _TRANSPOSE_BY_ORIENTATION.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    icc_profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _convert_to_8_bit(image)
    elif image.has_transparency_data and image.mode != "RGBA":
        image = image.convert("RGBA")
    elif image.mode not in ("RGB", "RGBA", "L", "CMYK"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    if min_size and max(image.size) >= 2 * min_size:
        image = image.reduce(max(image.size) // min_size)
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if icc_profile and image.mode != "L":
        with suppress(ImageCms.PyCMSError):  # an invalid ICC profile is ignored
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(icc_profile), srgb, outputMode="RGB") or image
    image = image.convert("RGB")
    return image if transpose_method is None else image.transpose(transpose_method)


def _convert_to_8_bit(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    if image.mode == "F":
        scaled = values * (255 / max(1.0, float(np.max(values, initial=0, where=np.isfinite(values)))))
        gray = np.nan_to_num(scaled, nan=255).clip(0, 255).astype(np.uint8)  # NaN marks a masked background
    else:  # a sensor's 12 bits, or 8 or 16, may be stored in a wider type without scaling
        bit_count = next(count for count in (8, 12, 16, 31) if int(values.max()) < 1 << count)
        gray = (values.clip(0) >> (bit_count - 8)).astype(np.uint8)
    is_white_zero = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
    return Image.fromarray(255 - gray if is_white_zero else gray)
