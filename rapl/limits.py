"""Input size limits. docs/inputs.md states the same values."""

MAX_PIXELS = 200_000_000
MAX_PHOTO_BYTES = 2 * 1024**3
MAX_FILES = 500_000
MAX_UNPACKED_BYTES = 100 * 1024**3
MAX_ZIP_RATIO = 200  # uncompressed size over compressed size of the whole archive; near 1 for photos
MAX_TABLE_BYTES = 200 * 1024**2
MAX_TABLE_ROWS = 500_000
MAX_TABLE_COLUMNS = 1000
