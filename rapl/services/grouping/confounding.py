"""Detect groups that align with a metadata column, and batches that are confounded with the known classes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...storage.labels import Labels
from .proposals import Proposals

MIN_ALIGNMENT_SCORE = 0.3
_MIN_Z_SCORE = 4.0
_MIN_UNIT_COUNT = 16  # of the units that share a group with another unit
_MIN_MINORITY_UNIT_COUNT = 5  # of the units outside the most frequent value
_MAX_COARSE_VALUE_COUNT = 5
_MIN_COARSE_LEAVES_PER_VALUE = 12
_MAX_LISTED_COLUMNS = 3


@dataclass(frozen=True)
class ColumnAlignment:
    """The probability that two leaves have the same value in `column`: within a group, and regardless of group."""

    column: str
    observed_agreement: float
    expected_agreement: float

    @property
    def score(self) -> float:
        """The chance-corrected agreement: 0 if the column is independent of the groups, 1 if each has one value."""
        return (self.observed_agreement - self.expected_agreement) / (1 - self.expected_agreement)


class ConfoundingWarning(NamedTuple):
    """Plain text for the user. It contains column names, so HTML must escape it."""

    summary: str
    advice: str
    suggests_batch_column: bool = False


@dataclass(frozen=True)
class ConfoundingReport:
    aligned_columns: list[ColumnAlignment]  # by descending score
    batch_column: str | None
    is_batch_column_ignored: bool  # it is set, but no class has labeled leaves in two batches

    def get_warnings(self) -> list[ConfoundingWarning]:
        """Return at most one warning about the aligned columns, and one about an ignored batch column."""
        warnings = [self._describe_alignment()] if self.aligned_columns else []
        if self.is_batch_column_ignored:
            warnings.append(
                ConfoundingWarning(
                    f"The batch column “{self.batch_column}” is not used yet.",
                    "No known class has labeled leaves in two batches, so a difference between batches cannot be "
                    "told from one between classes. Label leaves of the same class in two or more batches.",
                )
            )
        return warnings

    def _describe_alignment(self) -> ConfoundingWarning:
        strongest = self.aligned_columns[0]
        names = " and ".join(f"“{alignment.column}”" for alignment in self.aligned_columns[:_MAX_LISTED_COLUMNS])
        is_batch_column = strongest.column == self.batch_column
        remedy = (
            "It is already the batch column: label more leaves of the same classes in several batches."
            if is_batch_column
            else "If it tells how or when the photos were taken, make it the batch column. "
            "If it describes the plants themselves, this is to be expected."
        )
        return ConfoundingWarning(
            f"The groups line up with {names}, so they may not be cultivars.",
            f"Two leaves of one group have the same “{strongest.column}” {strongest.observed_agreement:.0%} of the "
            f"time; chance would give {strongest.expected_agreement:.0%}. {remedy}",
            suggests_batch_column=not is_batch_column,
        )


def detect_confounding(
    proposals: Proposals, labels: Labels, plant_column: str | None, batch_column: str | None
) -> ConfoundingReport:
    """Test every column but `plant_column` against the groups, and `batch_column` against the known classes."""
    catalog = labels.catalog
    grouped_ids = np.array([leaf_id for group in proposals.groups for leaf_id in group.leaves], int)
    group_ids = np.repeat(np.arange(len(proposals.groups)), [len(group.leaves) for group in proposals.groups])
    unit_ids = np.where(catalog.plant_ids > 0, -catalog.plant_ids, catalog.image_ids)[grouped_ids]
    alignments = []
    for column in catalog.columns if len(grouped_ids) else ():
        if column == plant_column:
            continue
        value_ids = catalog.get_value_ids(column)[grouped_ids]
        has_value = value_ids > 0
        is_acquisition_column = column == batch_column or column not in catalog.table_columns
        if not is_acquisition_column and _is_identifier_column(group_ids[has_value], value_ids[has_value]):
            continue
        alignment = measure_alignment(column, group_ids[has_value], value_ids[has_value], unit_ids[has_value])
        if alignment and alignment.score >= MIN_ALIGNMENT_SCORE:
            alignments.append(alignment)
    alignments.sort(key=lambda alignment: (-round(alignment.score, 2), alignment.column != batch_column))
    return ConfoundingReport(
        aligned_columns=alignments,
        batch_column=batch_column,
        is_batch_column_ignored=bool(batch_column) and not _has_class_in_two_batches(labels),
    )


def measure_alignment(
    column: str, group_ids: np.ndarray, value_ids: np.ndarray, unit_ids: np.ndarray
) -> ColumnAlignment | None:
    """Return the agreement of `value_ids` within groups; None unless it is significantly above chance.

    The score is the adjusted Wallace coefficient from groups to values, with two changes. Groups are weighted by their
    unit count instead of their pair count, so that one large group does not dominate. Pairs within a unit are
    excluded, because they share their group and their value with or without a batch effect.

    Args:
        column: the name to put in the result.
        group_ids: (n,) the group of each leaf.
        value_ids: (n,) the value of each leaf.
        unit_ids: (n,) the independent sampling unit of each leaf: its plant or, if that is unknown, its image.
    """
    if not len(group_ids):
        return None
    groups, values, units = (np.unique(ids, return_inverse=True)[1] for ids in (group_ids, value_ids, unit_ids))
    group_units, group_values = _encode_pairs(groups, units), _encode_pairs(groups, values)
    value_units = _encode_pairs(values, units)
    unit_counts = np.rint(np.bincount(groups, 1 / _count_peers(group_units)))
    value_unit_counts = np.rint(np.bincount(values, 1 / _count_peers(value_units)))
    is_comparable = unit_counts > 1
    if (
        unit_counts[is_comparable].sum() < _MIN_UNIT_COUNT
        or value_unit_counts.sum() - value_unit_counts.max() < _MIN_MINORITY_UNIT_COUNT
    ):
        return None
    pair_counts = np.bincount(groups, _count_peers(groups) - _count_peers(group_units))
    match_counts = np.bincount(groups, _count_peers(group_values) - _count_peers(_encode_pairs(group_values, units)))
    unit_counts = unit_counts[is_comparable]
    weights = unit_counts / unit_counts.sum()
    observed = weights @ (match_counts[is_comparable] / pair_counts[is_comparable])
    expected = (_count_peers(values) - _count_peers(value_units)).sum() / (len(units) - _count_peers(units)).sum()
    # Under independence, each pair of units in a group is approximately an uncorrelated Bernoulli(expected) trial.
    variance = expected * (1 - expected) * (weights**2 / (unit_counts * (unit_counts - 1) / 2)).sum()
    if observed - expected <= _MIN_Z_SCORE * np.sqrt(variance):
        return None
    return ColumnAlignment(column, float(observed), float(expected))


def _is_identifier_column(group_ids: np.ndarray, value_ids: np.ndarray) -> bool:
    """Return whether the column is about as fine as the groups, as a plant or accession id is.

    Correct groups align with such a column. One with few values and many leaves per value is not an identifier.
    """
    group_count, value_count = (np.count_nonzero(np.bincount(ids)) for ids in (group_ids, value_ids))
    is_coarse = value_count <= _MAX_COARSE_VALUE_COUNT and len(value_ids) >= _MIN_COARSE_LEAVES_PER_VALUE * value_count
    return bool(2 * value_count > group_count and not is_coarse)


def _has_class_in_two_batches(labels: Labels) -> bool:
    class_ids, batch_ids = labels.class_of[labels.leaves], labels.catalog.batch_ids[labels.leaves]
    is_included = (class_ids > 0) & (batch_ids > 0)
    class_ids, batch_ids = class_ids[is_included], batch_ids[is_included]
    return len(np.unique(_encode_pairs(class_ids, batch_ids))) > len(np.unique(class_ids))


def _encode_pairs(first_ids: np.ndarray, second_ids: np.ndarray) -> np.ndarray:
    """Return a dense id for each distinct pair of non-negative ids."""
    return np.unique(first_ids * (second_ids.max(initial=0) + 1) + second_ids, return_inverse=True)[1]


def _count_peers(ids: np.ndarray) -> np.ndarray:
    """Return, for each element, the number of elements with its id, itself included."""
    return np.bincount(ids)[ids]
