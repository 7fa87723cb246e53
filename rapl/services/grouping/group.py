"""One proposed group, and the probabilities of its leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple

CLEAR_PROBABILITY = 0.9
DOUBTFUL_PROBABILITY = 0.5
MIN_NAME_ODDS = 2.0  # of the proposed name against the next most probable; below it, the name is doubtful


class Candidate(NamedTuple):
    class_id: int  # 0 for a new class
    probability: float


@dataclass(frozen=True, eq=False)
class Group:
    """A cluster of unlabeled leaves, the most probable first. `class_id` is the proposed class, or 0 if new.

    A direct edit can leave a leaf without probabilities until the next regrouping.
    """

    number: int
    leaves: list[int]
    class_id: int = 0
    probabilities: dict[int, float] = field(default_factory=dict)  # by leaf id: that the proposal is correct
    candidate_class_ids: list[int | None] = field(default_factory=list)  # 0 is any new class; None is padding
    candidate_probabilities: dict[int, list[float]] = field(default_factory=dict)  # by leaf id and candidate
    nearest_class_ids: list[int] = field(default_factory=list)
    nearest_group_numbers: list[int] = field(default_factory=list)

    @cached_property
    def probability(self) -> float | None:
        """The expected fraction of correct leaves; None if a leaf has no probability."""
        probabilities = self._get_leaf_probabilities()
        return fmean(probabilities) if probabilities else None

    @property
    def ambiguous_leaf_ids(self) -> list[int]:
        return [leaf_id for leaf_id in self.leaves if self.probabilities.get(leaf_id, 1) < DOUBTFUL_PROBABILITY]

    @cached_property
    def confidence_level(self) -> Literal["low", "medium", "high"] | None:
        """The level of the least probable leaf; None where `probability` is."""
        if not (probabilities := self._get_leaf_probabilities()):
            return None
        lowest = min(probabilities)
        return "high" if lowest >= CLEAR_PROBABILITY else "low" if lowest < DOUBTFUL_PROBABILITY else "medium"

    @cached_property
    def is_name_doubtful(self) -> bool:
        """Whether another known class, or a new one, is nearly as probable as the proposed one."""
        probability_by_class = dict(self.get_candidates())
        proposed_probability = probability_by_class.pop(self.class_id, 0)
        return proposed_probability < MIN_NAME_ODDS * max(probability_by_class.values(), default=0)

    def get_candidates(self, leaves: Sequence[int] | None = None) -> list[Candidate]:
        """Return the nearest known classes and a new class, by descending mean probability over `leaves` or all."""
        rows = [row for leaf_id in leaves or self.leaves if (row := self.candidate_probabilities.get(leaf_id))]
        candidates = [
            Candidate(class_id, fmean(column))
            for class_id, column in zip(self.candidate_class_ids, zip(*rows, strict=True), strict=False)
            if class_id is not None
        ]
        return sorted(candidates, key=lambda candidate: -candidate.probability)

    def _get_leaf_probabilities(self) -> list[float]:
        probabilities = [self.probabilities[leaf_id] for leaf_id in self.leaves if leaf_id in self.probabilities]
        return probabilities if len(probabilities) == len(self.leaves) else []
