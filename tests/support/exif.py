"""Photos with EXIF metadata."""

from PIL import ExifTags, Image

from tests.support.files import create_leaf_image


def create_exif(timestamp=None, model=None, make=None):
    """Return serialized EXIF metadata. A None argument omits its tag."""
    exif = Image.Exif()
    exif.update({tag: text for tag, text in ((ExifTags.Base.Make, make), (ExifTags.Base.Model, model)) if text})
    if timestamp is not None:
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: timestamp}
    return exif.tobytes()


def write_exif_photo(path, seed, timestamp=None, model=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    create_leaf_image(seed).resize((128, 128)).save(path, exif=create_exif(timestamp, model))
