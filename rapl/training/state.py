"""What a run holds besides the network and the optimizer."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ..errors import RaplError


@dataclass(frozen=True)
class PseudoLabels:
    """What clustering contributes to the discovery phase."""

    novel_proxies: Tensor  # (novel classes, d)
    positive_indices: Tensor  # (leaves, draws), the rows from which a leaf's positive is sampled uniformly
    # (leaves + known proxies + novel proxies, ensemble size). Two rows with the same non-negative value in any column
    # are not negatives in PCL. None gives the paper's PCL.
    ensemble_assignments: Tensor | None = None

    def to(self, device: torch.device) -> "PseudoLabels":
        """Move the proxies to `device`, normalized. The index tensors stay on the CPU, where batches are sampled."""
        return PseudoLabels(
            F.normalize(self.novel_proxies).to(device), self.positive_indices, self.ensemble_assignments
        )


@dataclass
class TrainingState:
    known_proxies: Tensor
    pseudo_labels: PseudoLabels | None = None  # None until the discovery phase starts
    step: int = 0  # counted over both phases

    def to_tensors(self) -> dict[str, Tensor]:
        """Serialize for a checkpoint. The keys are stored, and must not change."""
        tensors = {"known": self.known_proxies, "step": torch.tensor(self.step)}
        if labels := self.pseudo_labels:
            tensors |= {"new": labels.novel_proxies, "positives": labels.positive_indices}
            if labels.ensemble_assignments is not None:
                tensors["kin"] = labels.ensemble_assignments
        return tensors

    @staticmethod
    def from_tensors(tensors: Mapping[str, Tensor], device: torch.device) -> "TrainingState":
        if unexpected_keys := sorted(tensors.keys() - {"known", "step", "new", "positives", "kin"}):
            raise RaplError(f"The checkpoint's state has unexpected keys {unexpected_keys}. Start a new run.")
        state = TrainingState(tensors["known"].to(device), step=int(tensors["step"]))
        if "new" in tensors:
            state.pseudo_labels = PseudoLabels(tensors["new"].to(device), tensors["positives"], tensors.get("kin"))
        return state
