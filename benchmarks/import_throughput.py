"""Import throughput for many small files, then for 12-megapixel JPEGs with Pillow as the baseline.

python -m benchmarks.import_throughput [FILE_COUNT ...]
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import rapl
from benchmarks.memory import get_peak_memory_gb
from rapl.datasets.synthetic import draw_leaf, generate_cultivars


def write_photos(directory, file_count, image_size):
    """Write copies of four synthetic photos with Gaussian noise. Trailing bytes give each file a unique digest."""
    directory.mkdir()
    rng, encoded_images = np.random.default_rng(0), []
    for cultivar in generate_cultivars(4, seed=0):
        photo = Image.new("RGB", image_size, (246, 244, 238))
        photo.paste(
            Image.fromarray(draw_leaf(cultivar, rng)).resize((image_size[1], image_size[1])),
            ((image_size[0] - image_size[1]) // 2, 0),
        )
        encoded_images.append(
            rapl.encode_jpeg((photo + rng.normal(0, 2, (*image_size[::-1], 1))).clip(0, 255).astype(np.uint8))
        )
    for index in range(file_count):
        (directory / f"{index}.jpg").write_bytes(encoded_images[index % 4] + str(index).encode())
    return directory


def measure_seconds(operation):
    start_time = time.perf_counter()
    operation()
    return time.perf_counter() - start_time


def main(file_counts):
    with tempfile.TemporaryDirectory() as temporary_directory:
        for file_count in file_counts:
            photos = write_photos(Path(temporary_directory, f"{file_count} photos"), file_count, (256, 192))
            project = rapl.Project(Path(temporary_directory, str(file_count)), create=True)
            import_seconds, reimport_seconds = (
                measure_seconds(partial(project.import_photos, photos)) for _ in range(2)
            )
            print(
                f"{file_count} files: import {import_seconds:.1f} s, reimport {reimport_seconds:.1f} s, "
                f"peak {get_peak_memory_gb():.2f} GB",
                flush=True,
            )
        photos = write_photos(Path(temporary_directory, "large"), 100, (4000, 3000))
        files = list(photos.iterdir())
        project = rapl.Project(Path(temporary_directory, "project"), create=True)
        for description, operation in {
            "open().thumbnail()": lambda: [Image.open(file).thumbnail((320, 320)) for file in files],
            "open().convert().thumbnail()": lambda: [
                Image.open(file).convert("RGB").thumbnail((320, 320)) for file in files
            ],
            "import": lambda: project.import_photos(photos),
        }.items():
            print(f"12 megapixels, {description}: {len(files) / measure_seconds(operation):.1f} photos/s")


if __name__ == "__main__":
    main([int(file_count) for file_count in sys.argv[1:]] or [2000, 20000])
