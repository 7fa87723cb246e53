"""The `rapl` command, with pretrained features cached by image content across projects.

An external scorer lays the same photos out as many projects. This gives the same groups as `rapl` several times
sooner, so it is for accuracy and never for timing. RAPL_BENCHMARK_CACHE names the cache directory.
"""

import hashlib
import os
import sys
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from rapl import atomic_write_path, cli


class CachingExtractor:
    batch_size = 16

    def __init__(self, spec, load_extractor):
        self._directory = Path(os.environ["RAPL_BENCHMARK_CACHE"], spec.cache_key)
        self._load_extractor = partial(load_extractor, spec)

    @cached_property
    def _extractor(self):
        return self._load_extractor()

    def get_feature_scales(self):
        return self._extractor.get_feature_scales()

    def extract_features(self, images):
        paths = [self._directory / f"{hashlib.sha1(image.tobytes()).hexdigest()}.npy" for image in images]
        if missing := [index for index, path in enumerate(paths) if not path.exists()]:
            for index, features in zip(missing, self._extractor.extract_features(images[missing]), strict=True):
                with atomic_write_path(paths[index]) as temporary_path:
                    np.save(temporary_path, features)
        return np.stack([np.load(path) for path in paths])


def install_feature_cache():
    from rapl.services.embedding import extraction

    load_extractor = extraction.load_extractor
    extraction.load_extractor = lambda spec: (
        load_extractor(spec) if spec.model else CachingExtractor(spec, load_extractor)
    )


if __name__ == "__main__":
    if sys.argv[1] in ("discover", "train", "evaluate"):
        install_feature_cache()
    cli.main()
