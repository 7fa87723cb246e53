import numpy as np
import pytest

from rapl.clustering.constrained import Constraints, cluster_with_constraints
from rapl.clustering.metrics import compute_correct_mask
from rapl.constants import NO_CLASS
from rapl.features import nuisance
from rapl.features.array_ops import l2_normalize
from rapl.features.cross_validation import select_nuisance_strength
from rapl.features.nuisance import Domains, NuisanceStrength, fit_domain_encoder, fit_nuisance_transform
from rapl.features.reduction import FeatureBlock
from tests.support.features import whiten_blocks

TRUE_CLASSES = np.repeat(np.arange(40), 8)
CLASSES = np.where(TRUE_CLASSES < 20, TRUE_CLASSES, NO_CLASS)
DOMAINS = np.arange(len(TRUE_CLASSES)) % 2
NO_BATCHES = np.zeros(len(TRUE_CLASSES), int)


def create_blocks(domains=DOMAINS, shift=1.05):
    """Each domain adds a common offset, and one of scale `shift` to each pair of similar classes."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(40, 200))[TRUE_CLASSES] + 0.6 * rng.normal(size=(len(TRUE_CLASSES), 200))
    vectors += shift * (
        rng.normal(size=(20, 2, 200))[TRUE_CLASSES // 4 * 2 + TRUE_CLASSES % 2, domains]
        + rng.normal(size=(2, 200))[domains]
    )
    return [FeatureBlock(vectors.astype(np.float32), np.eye(200, dtype=np.float32))]


def compensate_blocks(blocks, classes, batch_ids):
    strength = select_nuisance_strength(blocks, classes, batch_ids)
    encoder = fit_domain_encoder(blocks[0].vectors, classes, use_batches=strength.use_batches)
    vectors, domains = whiten_blocks(blocks, classes), encoder.transform(blocks[0].vectors, batch_ids)
    return fit_nuisance_transform(vectors, domains, strength).transform(vectors, domains), strength


def compute_novel_accuracy(vectors):
    is_novel = CLASSES == NO_CLASS
    clusters = cluster_with_constraints(vectors[is_novel], Constraints(CLASSES[is_novel]), novel_count=20)
    return compute_correct_mask(TRUE_CLASSES[is_novel], clusters).mean()


@pytest.mark.parametrize("batch_ids", [NO_BATCHES, DOMAINS], ids=["learned axes", "batches"])
@pytest.mark.parametrize("landmark_count", [1500, 250])
def test_compensation_improves_cross_domain_accuracy(monkeypatch, landmark_count, batch_ids):
    monkeypatch.setattr(nuisance, "MAX_LANDMARK_COUNT", landmark_count)
    blocks = create_blocks()
    vectors, strength = compensate_blocks(blocks, CLASSES, batch_ids)
    assert strength.use_batches == batch_ids.any()
    assert compute_novel_accuracy(vectors) > compute_novel_accuracy(whiten_blocks(blocks, CLASSES)) + 0.2


@pytest.mark.parametrize(
    "batch_ids",
    [
        pytest.param(TRUE_CLASSES, id="a batch per class"),
        pytest.param(TRUE_CLASSES // 2, id="a batch per two classes"),
        pytest.param(2 * TRUE_CLASSES + DOMAINS, id="two batches per class, shared with no other"),
        pytest.param(1 * (CLASSES == NO_CLASS), id="the unlabeled leaves in a batch of their own"),
        pytest.param(DOMAINS, id="batches without an effect"),
    ],
)
def test_confounded_or_irrelevant_batches_are_ignored(batch_ids):
    vectors, strength = compensate_blocks(create_blocks(shift=0), CLASSES, batch_ids)
    assert not strength.use_batches and compute_novel_accuracy(vectors) == 1


@pytest.mark.parametrize(
    "classes",
    [np.full(320, NO_CLASS), np.arange(320), np.where(TRUE_CLASSES < 2, TRUE_CLASSES, NO_CLASS)],
    ids=["no labels", "one leaf per class", "two classes"],
)
def test_strength_is_zero_without_evidence(classes):
    assert select_nuisance_strength(create_blocks(), classes, DOMAINS) == NuisanceStrength()


def test_a_few_samples_of_another_domain_do_not_change_the_rest():
    (block,) = create_blocks()
    outliers = (3 + np.random.default_rng(1).normal(size=(4, 200))).astype(np.float32)
    extended = FeatureBlock(np.concatenate([block.vectors, outliers]), block.view_scatter)
    before, _ = compensate_blocks([block], CLASSES, NO_BATCHES)
    after, _ = compensate_blocks([extended], np.append(CLASSES, [NO_CLASS] * 4), np.zeros(324, int))
    assert np.abs(after[:320] @ after[:320].T - before @ before.T).mean() < 0.01


def test_only_cross_domain_similarity_is_scaled():
    vectors, domains = l2_normalize(np.eye(3) + 0.2), Domains(np.zeros((3, 0)), np.array([0, 0, 1]))
    scaled = fit_nuisance_transform(vectors, domains, NuisanceStrength(0, 0.5)).transform(vectors, domains)
    assert scaled @ scaled[0] == pytest.approx(vectors @ vectors[0] * [1, 1, 1.5], abs=1e-4)
