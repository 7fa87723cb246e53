"""Each loss against a slow, literal version of its equation."""

import math

import pytest
import torch
from torch.nn import functional as F

from rapl.constants import NO_CLASS
from rapl.training.losses import cra_loss, pc_loss, pcl_loss, reg_loss


def create_unit_vectors(count, seed):
    return F.normalize(torch.randn(count, 8, generator=torch.Generator().manual_seed(seed), dtype=torch.float64))


def compute_cross_entropy(target_logit, candidates):
    return -math.log(math.exp(target_logit) / sum(map(math.exp, candidates)))


def compute_mean(values):
    return sum(values) / len(values)


@pytest.mark.parametrize(
    ("map_size", "regions"),
    [
        (2, [0, 0, 1, 1, 2, 2, 3, 3]),
        (2, [0, 1, 2, 2, 3, 3]),
        (3, [0, 3, 6]),
        (14, [n for n in range(196) for _ in range(10 if n < 108 else 11)]),
    ],
)
def test_cra(map_size, regions):
    maps = torch.randn(2, len(regions), map_size, map_size, generator=torch.Generator().manual_seed(0))
    channels = [
        (channel, region) for image in maps.flatten(2).tolist() for channel, region in zip(image, regions, strict=True)
    ]
    assert cra_loss(maps).item() == pytest.approx(
        compute_mean([compute_cross_entropy(z[region], z) for z, region in channels]), rel=1e-5
    )


@pytest.mark.parametrize(
    ("class_count", "xi", "negative_count", "temperature"),
    [(99, 0.05, 4, 1), (20, 0.05, 1, 1), (2, 0.05, 1, 1), (6, 1, 5, 0.1)],
)
def test_pc(class_count, xi, negative_count, temperature):
    vectors, proxies, labels = (
        create_unit_vectors(5, 0),
        create_unit_vectors(class_count, 1),
        [0, 1, NO_CLASS, 1, class_count - 1],
    )
    losses = []
    for vector, label in zip(vectors, labels, strict=True):
        if label != NO_CLASS:
            scores = [float(vector @ proxy) / temperature for proxy in proxies]
            target_score = scores.pop(label)
            losses.append(compute_cross_entropy(target_score, [target_score, *sorted(scores)[-negative_count:]]))
    assert pc_loss(vectors, torch.tensor(labels), proxies, xi=xi, temperature=temperature).item() == pytest.approx(
        compute_mean(losses)
    )


def test_pc_counts_zero_similarity():
    assert pc_loss(torch.eye(3)[2:], torch.tensor([0]), torch.eye(3)[:2], xi=0.05).item() == pytest.approx(math.log(2))


@pytest.mark.parametrize("class_count", [0, 1, 3])
def test_pc_is_zero_without_labels(class_count):
    assert (
        pc_loss(
            create_unit_vectors(2, 0), torch.full([2], NO_CLASS), create_unit_vectors(class_count, 1), xi=0.5
        ).item()
        == 0
    )


def test_reg():
    proxies = create_unit_vectors(5, 0)
    losses = [
        compute_cross_entropy(float(proxy @ proxy), [float(proxy @ other) for other in proxies]) for proxy in proxies
    ]
    assert reg_loss(proxies).item() == pytest.approx(compute_mean(losses))


@pytest.mark.parametrize("count", [0, 4])
def test_pcl(count):
    first, second, proxies = create_unit_vectors(3, 0), create_unit_vectors(3, 1), create_unit_vectors(count, 2)
    candidates, positives = [*first, *second, *proxies], [*second, *first, *proxies]
    losses = []
    for i, (vector, positive) in enumerate(zip(candidates, positives, strict=True)):
        others = [other for j, other in enumerate(candidates) if j != i] + ([positive] if i >= 6 else [])
        losses.append(
            compute_cross_entropy(float(vector @ positive) / 0.1, [float(vector @ other) / 0.1 for other in others])
        )
    assert pcl_loss(first, second, proxies).item() == pytest.approx(compute_mean(losses))


def test_pcl_ignores_masked_negatives_symmetrically_but_not_positives():
    first, second, proxies = create_unit_vectors(3, 0), create_unit_vectors(3, 1), create_unit_vectors(2, 2)
    ignored_negative_mask = torch.zeros(6, 8, dtype=torch.bool)
    ignored_negative_mask[0, [1, 3, 7]] = True  # another view, its own positive, and a proxy
    candidates, positives, ignored_pairs = [*first, *second, *proxies], [3, 4, 5, 0, 1, 2, 6, 7], [{0, 1}, {0, 7}]
    losses = []
    for i, positive in enumerate(positives):
        others = [j for j in range(8) if j == positive or (j != i and {i, j} not in ignored_pairs)]
        similarity = [float(candidates[i] @ other) / 0.1 for other in candidates]
        losses.append(compute_cross_entropy(similarity[positive], [similarity[j] for j in others]))
    assert pcl_loss(first, second, proxies, ignored_negative_mask=ignored_negative_mask).item() == pytest.approx(
        compute_mean(losses)
    )
