"""The four losses of RAPL: Liu et al., "Novel Class Discovery for Ultra-Fine-Grained Visual Categorization", CVPR 2024.

Vectors and proxies are of unit length. No loss reads a value back from the device.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ..constants import NO_CLASS


def cra_loss(maps: Tensor) -> Tensor:
    """Channel-wise region alignment (eq. 1-2): each group of channels should peak at a position of its own.

    Args:
        maps: (batch, D, H, W). Where H*W does not divide D, the later groups have one channel more. With fewer
            channels than positions, the channels are spread evenly over the positions.
    """
    batch, channels, height, width = maps.shape
    positions = height * width
    channel = torch.arange(channels, device=maps.device)
    size, larger_group_count = divmod(channels, positions)
    if size:
        smaller_group_channels = (positions - larger_group_count) * size
        region = torch.where(
            channel < smaller_group_channels, channel // size, (channel + positions - larger_group_count) // (size + 1)
        )
    else:
        region = channel * positions // channels
    return F.cross_entropy(maps.flatten(2).float().flatten(0, 1), region.repeat(batch))


def pc_loss(vectors: Tensor, labels: Tensor, proxies: Tensor, *, xi: float, temperature: float = 1.0) -> Tensor:
    """Proxy-guided classification (eq. 3-7): the true class against the most similar wrong ones.

    Args:
        vectors: (batch, d).
        labels: (batch,) rows of `proxies`. NO_CLASS ones are left out of the mean; if all are, the loss is 0.
        proxies: (C, d), of the known classes.
        xi: ceil(xi * C) proxies are kept, the true one among them, but never fewer than two.
    """
    if len(proxies) < 2:
        return vectors.sum() * 0
    kept_count = min(len(proxies), max(2, math.ceil(xi * len(proxies))))
    is_labeled = labels != NO_CLASS
    similarity = vectors @ proxies.T / temperature
    targets = labels.clamp(min=0)[:, None]
    hard_negatives = similarity.scatter(1, targets, -math.inf).topk(kept_count - 1, dim=1).values
    per_sample_loss = -torch.cat([similarity.gather(1, targets), hard_negatives], dim=1).log_softmax(dim=1)[:, 0]
    return (per_sample_loss * is_labeled).sum() / is_labeled.sum().clamp(min=1)


def reg_loss(proxies: Tensor, *, temperature: float = 1.0) -> Tensor:
    """Proxy regularization (eq. 8-9): each of the (C, d) proxies should be similar only to itself."""
    if not len(proxies):
        return proxies.sum()
    return F.cross_entropy(proxies @ proxies.T / temperature, torch.arange(len(proxies), device=proxies.device))


def pcl_loss(
    first: Tensor,
    second: Tensor,
    proxies: Tensor,
    *,
    temperature: float = 0.1,
    ignored_negative_mask: Tensor | None = None,
) -> Tensor:
    """Proxy-guided contrastive learning (eq. 10), as a mean over views and proxies.

    Args:
        first, second: (batch, d), row by row each other's positive.
        proxies: (P, d), known and new. Each is its own positive, so it stands in its own denominator, as any
            positive does. With none, this is plain contrastive learning (VCL).
        ignored_negative_mask: (2 * batch, 2 * batch + P), true for the pairs that are not negatives.
    """
    view_count = 2 * len(first)
    embeddings = torch.cat([first, second, proxies])
    index = torch.arange(len(embeddings), device=embeddings.device)
    is_view = index < view_count
    positive, is_masked = torch.where(is_view, (index + len(first)) % view_count, index), torch.diag(is_view)
    if ignored_negative_mask is not None:
        ignored_negative_mask = F.pad(ignored_negative_mask, (0, 0, 0, len(proxies)))
        is_masked |= (ignored_negative_mask | ignored_negative_mask.T) & (index != positive[:, None])
    return F.cross_entropy((embeddings @ embeddings.T / temperature).masked_fill(is_masked, -math.inf), positive)
