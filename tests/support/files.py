"""Generated input files and shared test helpers."""

import csv
import functools
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from rapl.datasets.synthetic import draw_leaf, generate_cultivars

ROOT = Path(__file__).parents[2]
MINIMAL_SETTINGS = {
    "side": 32,
    "trained_blocks": 1,
    "pretrain_epochs": 1,
    "discover_epochs": 1,
    "batch": 16,
}


@functools.cache
def create_leaf_array(seed=0):
    return draw_leaf(generate_cultivars(6, seed=1)[seed % 6], np.random.default_rng(seed))


def create_leaf_image(seed=0):
    return Image.fromarray(create_leaf_array(seed))


def create_multi_leaf_image(count, seed=0):
    """Return a photo with `count` leaves in a row above a ruler."""
    photo = Image.new("RGB", (400 * count + 100, 560), (246, 244, 238))
    for index in range(count):
        photo.paste(create_leaf_image(seed + index), (50 + 400 * index, 50))
    photo.paste((30, 30, 30), (10, 520, photo.width - 10, 545))
    return photo


def write_leaves(directory, *names, first_seed=0):
    """Write a distinct leaf image to each relative path in `names`. `first_seed` is the seed of the first image."""
    for seed, name in enumerate(names, first_seed):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        create_leaf_image(seed).resize((128, 128)).save(directory / name, "JPEG")
    return directory


def get_labels_by_file(project):
    labels = project.labels()
    return {
        leaf_file.path: labels.name(labels.class_of[leaf_file.leaf_id]) for leaf_file in labels.catalog.get_leaf_files()
    }


def get_leaf_id(project, path):
    return next(leaf_file.leaf_id for leaf_file in project.labels().catalog.get_leaf_files() if leaf_file.path == path)


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def run_rapl(*arguments, **options):
    command = [sys.executable, "-m", "rapl", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)
