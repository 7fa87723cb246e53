from dataclasses import replace

import numpy as np
import pytest

import rapl
from rapl.services.grouping import holdout
from tests.support.synthetic_project import create_synthetic_blocks, create_synthetic_project


@pytest.fixture
def noisy_project(tmp_path):
    true_classes = create_synthetic_project(tmp_path, 640, 80, images=False, width=48, noise=1.4)
    with rapl.Project(tmp_path) as project:
        project.true_classes = true_classes
        yield project


def create_features(project, **block_options):
    features = project._features.get_active_features()
    ((spec, cached),) = features.cached_blocks.items()
    (block,) = create_synthetic_blocks(project.true_classes[1:], width=48, **block_options)
    return replace(features, cached_blocks={spec: replace(cached, block=block)})


def test_comparison_tells_a_gain_from_noise(noisy_project):
    store, before = noisy_project._store, noisy_project._features.get_active_features()
    assert len(holdout.get_or_create_holdout(store)) == 10
    assert holdout.compare_models(store, before, before).gain[:3] == (0, 0, 0)
    better = holdout.compare_models(store, before, create_features(noisy_project, noise=1.2))
    assert better.gain.low > 0 and better.gain.accuracy == pytest.approx(better.after.accuracy - better.before.accuracy)
    equals = [create_features(noisy_project, noise=1.4, seed=seed) for seed in range(1, 21)]
    pairs = zip(equals[::2], equals[1::2], strict=True)
    assert np.mean([holdout.compare_models(store, *pair).gain.low > 0 for pair in pairs]) <= 0.2


def test_dissolved_class_is_replaced_and_the_others_stay(noisy_project):
    dissolved_id, *kept_ids = holdout.get_or_create_holdout(noisy_project._store)
    noisy_project.review().dissolve_class(noisy_project.labels().name(dissolved_id))
    assert holdout.get_or_create_holdout(noisy_project._store) == set(kept_ids)  # a quarter of 39
    noisy_project.review().dissolve_class(noisy_project.labels().name(kept_ids[0]))
    replenished_ids = holdout.get_or_create_holdout(noisy_project._store)
    assert len(replenished_ids) == 9 and replenished_ids > set(kept_ids[1:])
