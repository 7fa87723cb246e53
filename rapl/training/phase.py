"""One phase of RAPL: its sampler, losses and optimizer."""

import math
from enum import IntEnum

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.parallel import DistributedDataParallel

from ..constants import NO_CLASS
from ..models.cpu_tuning import trim_heap
from ..models.device import create_autocast, move_to_device, select_compute_dtype
from ..models.network import RaplNetwork
from ..settings import TrainingSettings
from .augmentation import sample_random_values
from .data import ViewLoader
from .distributed import all_gather_with_grad, get_rank, get_world_size
from .losses import cra_loss, pc_loss, pcl_loss, reg_loss
from .state import PseudoLabels, TrainingState

PROXY_LR_SCALE = 12  # under AdamW, relative to the learning rate of the pretrained weights


class PhaseKind(IntEnum):
    """The values seed the samplers."""

    PRETRAIN = 0
    DISCOVER = 1

    @property
    def progress_message(self) -> str:
        return "Learning the known classes" if self is PhaseKind.PRETRAIN else "Discovering new classes"


def count_steps(kind: PhaseKind, labels: Tensor, settings: TrainingSettings) -> int:
    if kind is PhaseKind.PRETRAIN:
        return settings.pretrain_epochs * math.ceil(int((labels != NO_CLASS).sum()) / settings.batch)
    return settings.discover_epochs * math.ceil(len(labels) / settings.batch)


class TrainingPhase:
    """Pre-training learns the known proxies. Discovery freezes them and learns the novel ones.

    A batch depends only on the seed and the step index, so a resumed run repeats an uninterrupted one.
    """

    def __init__(
        self,
        kind: PhaseKind,
        network: RaplNetwork,
        loader: ViewLoader,
        labels: Tensor,
        state: TrainingState,
        settings: TrainingSettings,
    ) -> None:
        self.kind, self.step_count = kind, count_steps(kind, labels, settings)
        self._loader, self._labels, self._settings = loader, labels, settings
        self._known_proxies, self._device = state.known_proxies, state.known_proxies.device
        self._pseudo_labels = state.pseudo_labels if kind is PhaseKind.DISCOVER else None
        if kind is PhaseKind.DISCOVER and not self._pseudo_labels:
            raise ValueError("The discovery phase requires state.pseudo_labels; got None.")
        self._sample_indices = torch.arange(len(labels))[(labels != NO_CLASS) | (kind is PhaseKind.DISCOVER)]
        self._local_batch_size = math.ceil(min(settings.batch, len(self._sample_indices)) / get_world_size())
        self._batch_size = self._local_batch_size * get_world_size()
        self._known_proxies.requires_grad_(kind is PhaseKind.PRETRAIN)
        proxies = self._pseudo_labels.novel_proxies.requires_grad_() if self._pseudo_labels else self._known_proxies
        self.optimizer = _create_optimizer(network, proxies, settings)
        is_float16 = settings.mixed_precision and select_compute_dtype(self._device) == torch.float16
        self._scaler = torch.GradScaler("cuda", enabled=is_float16)
        self._network: nn.Module = DistributedDataParallel(network) if get_world_size() > 1 else network
        self._forward = torch.compile(self._network) if settings.compile else self._network

    def run_step(self, step_index: int) -> dict[str, Tensor]:
        """Take one optimizer step. The returned losses stay on the device."""
        self.optimizer.zero_grad()
        losses = self.compute_gradients(step_index)
        for group in self.optimizer.param_groups:
            group["lr"] = compute_learning_rate(step_index / self.step_count, self._settings) * group["lr_scale"]
        self._scaler.step(self.optimizer)
        self._scaler.update()
        if self._device.type == "cpu":
            trim_heap()
        return losses

    def compute_gradients(self, step_index: int) -> dict[str, Tensor]:
        rows, random_values = self.sample_batch(step_index)
        local_slice = slice(get_rank() * self._local_batch_size, (get_rank() + 1) * self._local_batch_size)
        inputs = self._loader.sample_views(rows[:, local_slice].flatten(), random_values[:, local_slice].flatten(0, 1))
        self._network.train()
        with create_autocast(self._device, enabled=self._settings.mixed_precision):
            feature_maps, embeddings = self._forward(inputs)
        anchors, positives = map(all_gather_with_grad, embeddings.chunk(2))
        weighted_losses = self._compute_losses(feature_maps, anchors, positives, rows.flatten())
        self._scaler.scale(torch.stack([weight * loss for weight, loss in weighted_losses.values()]).sum()).backward()
        return {name: loss.detach() for name, (weight, loss) in weighted_losses.items() if weight}

    def sample_batch(self, step_index: int) -> tuple[Tensor, Tensor]:
        """Return the (2, batch) rows of anchors and positives, and their random values. The last batch wraps around."""
        sample_count, batch_size = len(self._sample_indices), self._batch_size
        epoch, batch_index = divmod(step_index, math.ceil(sample_count / batch_size))
        generator = self._create_generator(1, step_index)
        if self._settings.gcd and self.kind is PhaseKind.DISCOVER:
            is_labeled = self._labels != NO_CLASS
            weights = 1 / torch.where(is_labeled, is_labeled.sum(), (~is_labeled).sum())
            rows = torch.multinomial(weights, batch_size, generator=generator, replacement=batch_size > len(weights))
        else:
            order = self._sample_indices[torch.randperm(sample_count, generator=self._create_generator(0, epoch))]
            rows = order[(batch_index * batch_size + torch.arange(batch_size)) % sample_count]
        positive_rows = rows
        if self._pseudo_labels:
            candidates = self._pseudo_labels.positive_indices
            positive_rows = candidates[rows, torch.randint(candidates.shape[1], rows.shape, generator=generator)]
        return torch.stack([rows, positive_rows]), sample_random_values(2 * batch_size, generator).unflatten(0, (2, -1))

    def _compute_losses(
        self, feature_maps: Tensor, anchors: Tensor, positives: Tensor, rows: Tensor
    ) -> dict[str, tuple[float, Tensor]]:
        """Return each loss of the phase with its weight."""
        settings, known_proxies = self._settings, F.normalize(self._known_proxies)
        labels, embeddings = move_to_device(self._labels[rows], self._device), torch.cat([anchors, positives])
        pc = pc_loss(embeddings, labels, known_proxies, xi=settings.xi, temperature=settings.proxy_temperature)
        losses = {"CRA": (settings.cra, cra_loss(feature_maps))}
        if not self._pseudo_labels:
            reg = reg_loss(known_proxies, temperature=settings.proxy_temperature)
            return losses | {"PC": (settings.pretrain_pc, pc), "REG": (settings.reg, reg)}
        proxies = torch.cat([known_proxies, F.normalize(self._pseudo_labels.novel_proxies)])
        proxies = proxies if settings.pcl_proxies else proxies[:0]
        mask = self._build_ignored_negative_mask(self._pseudo_labels, rows, len(proxies))
        pcl = pcl_loss(anchors, positives, proxies, temperature=settings.pcl_temperature, ignored_negative_mask=mask)
        return losses | {"PC": (settings.discover_pc, pc), "PCL": (settings.pcl, pcl)}

    def _build_ignored_negative_mask(
        self, pseudo_labels: PseudoLabels, rows: Tensor, proxy_count: int
    ) -> Tensor | None:
        if (assignments := pseudo_labels.ensemble_assignments) is None:
            return None
        view_assignments = assignments[rows, None]
        other_assignments = assignments[torch.cat([rows, len(self._labels) + torch.arange(proxy_count)])]
        is_coassociated = ((view_assignments == other_assignments) & (view_assignments >= 0)).any(dim=2)
        return move_to_device(is_coassociated, self._device)

    def _create_generator(self, *key: int) -> torch.Generator:
        seed = np.random.SeedSequence([self._settings.seed, int(self.kind), *key]).generate_state(1)[0]
        return torch.Generator().manual_seed(int(seed))


def compute_learning_rate(phase_fraction: float, settings: TrainingSettings) -> float:
    """Return the rate of a linear warm-up from 1% of the peak, followed by cosine decay back to 1%."""
    if phase_fraction < settings.warm_up:
        scale = phase_fraction / settings.warm_up
    else:
        scale = (1 + math.cos(math.pi * (phase_fraction - settings.warm_up) / (1 - settings.warm_up))) / 2
    return settings.learning_rate * (0.01 + 0.99 * scale)


def _create_optimizer(network: RaplNetwork, proxies: Tensor, settings: TrainingSettings) -> torch.optim.Optimizer:
    parameter_groups = [
        {"params": [parameter for parameter in network.parameters() if parameter.requires_grad], "lr_scale": 1},
        {"params": [proxies], "lr_scale": PROXY_LR_SCALE if settings.optimiser == "adamw" else 1},
    ]
    learning_rate, weight_decay = settings.learning_rate, settings.weight_decay
    if settings.optimiser == "sgd":
        return torch.optim.SGD(parameter_groups, learning_rate, momentum=0.9, weight_decay=weight_decay, fused=True)
    return torch.optim.AdamW(parameter_groups, learning_rate, weight_decay=weight_decay, fused=True)
