"""A self-contained HTML report: a contact sheet per class, the 2-D projection, the method and its citation."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np

from ..palette import PALETTE
from ..preprocessing.image_io import encode_jpeg, read_photo
from .export_records import ExportRecord

MAX_IMAGES_PER_SECTION = 48


@dataclass(frozen=True)
class ReportMetadata:
    title: str
    date: str
    model_description: str
    projection_kind: str  # empty if the report has no projection


@dataclass(frozen=True)
class _ReportSection:
    """One class or one proposed group."""

    name: str
    is_proposal: bool
    records: list[ExportRecord]
    color: str
    points: list[np.ndarray]  # in SVG coordinates


def write_report(
    path: Path,
    records: Sequence[ExportRecord],
    *,
    metadata: ReportMetadata,
    get_thumbnail_path: Callable[[int], Path],
    points: Mapping[int, np.ndarray],
) -> None:
    """Write the report to `path`. `points` maps a leaf id to its (x, y) coordinates in the projection."""
    records_by_section: dict[tuple[bool, str], dict[int, ExportRecord]] = {}
    for record in records:
        if record.has_human_label or record.group:
            name = record.label if record.has_human_label else f"Group {record.group} {record.label}".strip()
            records_by_section.setdefault((not record.has_human_label, name), {}).setdefault(record.leaf_id, record)
    xy = np.array(list(points.values())).reshape(-1, 2)
    origin, extent = (xy.min(axis=0), np.ptp(xy, axis=0) + 1e-9) if len(xy) else (0, 1)

    def encode_thumbnail(leaf_id: int) -> str:
        return base64.b64encode(encode_jpeg(read_photo(get_thumbnail_path(leaf_id), 128)[0], 70)).decode()

    sections = [
        _ReportSection(
            name=name,
            is_proposal=is_proposal,
            records=list(record_by_leaf.values()),
            color=PALETTE[index % len(PALETTE)],
            points=[
                (20 + (points[leaf_id] - origin) / extent * (860, 560)).round(1)
                for leaf_id in record_by_leaf
                if leaf_id in points
            ],
        )
        for index, ((is_proposal, name), record_by_leaf) in enumerate(sorted(records_by_section.items()))
    ]
    template_text = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    template = jinja2.Template(template_text, autoescape=True, undefined=jinja2.StrictUndefined)
    template.stream(
        metadata=metadata, sections=sections, encode_thumbnail=encode_thumbnail, max_images=MAX_IMAGES_PER_SECTION
    ).dump(str(path), encoding="utf-8")
