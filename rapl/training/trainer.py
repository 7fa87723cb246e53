"""The training loop over both phases, with checkpointing and resume."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..constants import NO_CLASS
from ..errors import JobCancelledError, RaplError
from ..models.checkpoints import load_checkpoint, save_checkpoint
from ..models.device import create_autocast
from ..models.network import RaplNetwork
from ..progress import ProgressCallback
from ..settings import TrainingSettings
from .data import ViewLoader
from .distributed import broadcast_object, is_primary
from .phase import PhaseKind, TrainingPhase, count_steps
from .state import PseudoLabels, TrainingState

CHECKPOINT_INTERVAL_SECONDS = 20.0

type LossCallback = Callable[[int, dict[str, float]], None]  # the run's step, and each loss's mean since the last call
type PseudoLabeler = Callable[[np.ndarray], PseudoLabels]  # takes the (leaves, d) unit embeddings


class Trainer:
    """`labels` are indices into `class_ids`, or NO_CLASS. A class id identifies a proxy from run to run."""

    state: TrainingState

    def __init__(
        self,
        network: RaplNetwork,
        loader: ViewLoader,
        labels: np.ndarray,
        class_ids: Sequence[int],
        settings: TrainingSettings,
        pseudo_labeler: PseudoLabeler,
    ) -> None:
        self._network, self._loader, self._settings, self._pseudo_labeler = network, loader, settings, pseudo_labeler
        self._labels, self._class_ids = torch.from_numpy(labels).long(), torch.tensor(class_ids, dtype=torch.long)
        self._device = next(network.parameters()).device
        self._optimizer_state: dict[str, Tensor] = {}
        self._step_counts = {kind: count_steps(kind, self._labels, settings) for kind in PhaseKind}

    def initialize(self, initial_model_path: Path | None = None) -> None:
        """Start from the pretrained encoder or from a saved model. A class that the model lacks gets a new proxy."""
        inherited_proxies: dict[int, Tensor] = {}
        if initial_model_path:
            model = load_checkpoint(initial_model_path)
            self._network.load_trained_state(model["network"])
            inherited_proxies = dict(zip(model["proxies"]["classes"].tolist(), model["proxies"]["known"], strict=True))
        generator = torch.Generator().manual_seed(self._settings.seed)
        proxies = torch.randn(len(self._class_ids), self._network.embedding_dim, generator=generator)
        if self._settings.get_recipe().initialize_from_data or initial_model_path:
            pooled_features, is_labeled = self._compute_pooled_features(), self._labels != NO_CLASS
            if not initial_model_path:
                self._initialize_head(pooled_features)
            embeddings = self._compute_embeddings(pooled_features)
            proxies = torch.zeros_like(proxies).index_add_(0, self._labels[is_labeled], embeddings[is_labeled])
        for index, class_id in enumerate(self._class_ids.tolist()):
            proxies[index] = inherited_proxies.get(class_id, proxies[index])
        self.state = TrainingState(broadcast_object(F.normalize(proxies)).to(self._device))

    def resume(self, checkpoint_path: Path) -> None:
        checkpoint = load_checkpoint(checkpoint_path)
        self._network.load_trained_state(checkpoint["network"])
        self.state = TrainingState.from_tensors(checkpoint["state"], self._device)
        self._optimizer_state = checkpoint.get("optimiser", {})

    def train(self, checkpoint_path: Path, progress: ProgressCallback, on_losses: LossCallback) -> None:
        """Run the remaining steps. If `progress` raises JobCancelledError, a checkpoint is written first.

        Raises:
            RaplError: if a loss is not finite. The last valid checkpoint is kept.
        """
        first_step = 0
        for kind, step_count in self._step_counts.items():
            if self.state.step < first_step + step_count:
                self._run_phase(self._create_phase(kind), first_step, checkpoint_path, progress, on_losses)
            first_step += step_count

    def save_model(self, path: Path) -> None:
        proxies = {"classes": self._class_ids, "known": F.normalize(self.state.known_proxies)}
        save_checkpoint(path, {"network": self._network.get_trained_state(), "proxies": proxies})

    def _create_phase(self, kind: PhaseKind) -> TrainingPhase:
        if kind is PhaseKind.DISCOVER and not self.state.pseudo_labels:
            pseudo_labels = None
            if is_primary():
                pseudo_labels = self._pseudo_labeler(self._compute_embeddings(self._compute_pooled_features()).numpy())
            self.state.pseudo_labels = broadcast_object(pseudo_labels).to(self._device)
        return TrainingPhase(kind, self._network, self._loader, self._labels, self.state, self._settings)

    def _run_phase(
        self,
        phase: TrainingPhase,
        first_step: int,
        checkpoint_path: Path,
        progress: ProgressCallback,
        on_losses: LossCallback,
    ) -> None:
        if self.state.step > first_step:
            self._restore_optimizer(phase.optimizer)
        self._optimizer_state = {}
        # Reading a loss synchronizes with a GPU.
        log_interval = 1 if self._device.type == "cpu" else min(10, max(1, phase.step_count // 50))
        pending_losses: list[dict[str, Tensor]] = []
        checkpoint_deadline = time.monotonic() + CHECKPOINT_INTERVAL_SECONDS
        for step_index in range(self.state.step - first_step, phase.step_count):
            pending_losses.append(phase.run_step(step_index))
            self.state.step += 1
            if len(pending_losses) < log_interval and step_index + 1 < phase.step_count:
                continue
            on_losses(self.state.step, self._average_losses(pending_losses))
            pending_losses.clear()
            try:
                progress(phase.kind.progress_message, self.state.step, sum(self._step_counts.values()))
            except JobCancelledError:
                self._save_checkpoint(phase.optimizer, checkpoint_path)
                raise
            if (start_time := time.monotonic()) > checkpoint_deadline:
                self._save_checkpoint(phase.optimizer, checkpoint_path)
                save_seconds = time.monotonic() - start_time
                checkpoint_deadline = time.monotonic() + max(CHECKPOINT_INTERVAL_SECONDS, 30 * save_seconds)

    def _average_losses(self, step_losses: list[dict[str, Tensor]]) -> dict[str, float]:
        means = {name: float(torch.stack([losses[name] for losses in step_losses]).mean()) for name in step_losses[0]}
        for name, value in means.items():
            if not math.isfinite(value):
                raise RaplError(
                    f"The {name} loss is {value} at step {self.state.step}. Reduce learning_rate "
                    f"(now {self._settings.learning_rate}). The model in use is unchanged."
                )
        return means

    def _save_checkpoint(self, optimizer: torch.optim.Optimizer, path: Path) -> None:
        weights = self._network.get_trained_state()
        if is_primary() and all(weight.isfinite().all() for weight in weights.values()):
            optimizer_state = {
                f"{parameter_index}.{name}": tensor
                for parameter_index, tensors in optimizer.state_dict()["state"].items()
                for name, tensor in tensors.items()
                if tensor is not None
            }
            save_checkpoint(path, {"network": weights, "state": self.state.to_tensors(), "optimiser": optimizer_state})

    def _restore_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        state: dict[int, dict[str, Tensor]] = {}
        for key, tensor in self._optimizer_state.items():
            parameter_index, name = key.split(".")
            state.setdefault(int(parameter_index), {})[name] = tensor
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})

    @torch.no_grad()
    def _compute_pooled_features(self) -> Tensor:
        """Return the (views, leaves, features) input of the head, without augmentation."""
        self._network.eval()
        batches = []
        for half_turns in range(self._settings.get_recipe().initialization_view_count):
            for inputs in self._loader.iter_fixed_views(half_turns):
                with create_autocast(self._device, enabled=self._settings.mixed_precision):
                    batches.append(self._network.encoder(inputs).mean(dim=(2, 3)).float())
        return torch.cat(batches).unflatten(0, (-1, len(self._loader)))

    @torch.no_grad()
    def _compute_embeddings(self, pooled_features: Tensor) -> Tensor:
        head = self._network.head
        views = [torch.cat([F.normalize(head(batch)) for batch in view.split(512)]) for view in pooled_features]
        return F.normalize(torch.stack(views).mean(dim=0)).cpu()

    @torch.no_grad()
    def _initialize_head(self, pooled_features: Tensor) -> None:
        """Fold standardization into the head's first layer: the mean feature would dominate the embeddings."""
        norm, linear, *_ = self._network.head
        assert isinstance(linear, nn.Linear)
        std, mean = torch.std_mean(norm(pooled_features).flatten(0, 1), dim=0)
        linear.weight /= std + 0.1 * std.mean() + 1e-6
        linear.bias.copy_(-linear.weight @ mean)
