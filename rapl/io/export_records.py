"""Export records, and their serialization as table rows and as Darwin Core rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..text import get_name_key

EXPORT_COLUMNS = (
    *("file_name", "label", "status", "group", "leaf_id", "source", "box"),
    *("confirmed_by", "confirmed_at", "basis", "provisional", "note"),
)
# The last columns, only in an export with proposals
PROPOSAL_COLUMNS = ("probability", "runner_up", "runner_up_probability", "new_class_probability")
RESERVED_COLUMNS = (*EXPORT_COLUMNS, *PROPOSAL_COLUMNS)
_QUOTED_EPITHET_PATTERN = re.compile(r"(?:(.*\S) )?['\u2018](.+)['\u2019]")
HUMAN_LABEL_STATUSES = ("given", "confirmed")


@dataclass(frozen=True)
class ExportRecord:
    """One leaf under one file name.

    `columns` holds the metadata columns of the imported label table. The other field names are `EXPORT_COLUMNS`.
    """

    file_name: str
    label: str
    status: str
    group: str
    leaf_id: int
    source: str
    box: str
    confirmed_by: str = ""
    confirmed_at: str = ""
    basis: str = ""
    provisional: str = ""
    note: str = ""
    is_taxon: bool = False  # the label was read from a column of species or taxa
    proposal_cells: tuple[str, ...] = ()  # under PROPOSAL_COLUMNS; empty in an export without proposals
    columns: dict[str, str] = field(default_factory=dict)

    @property
    def has_human_label(self) -> bool:
        return self.status in HUMAN_LABEL_STATUSES


def iter_table_rows(records: Sequence[ExportRecord]) -> Iterator[list[str]]:
    """Yield the header, then one row per record."""
    metadata_columns = list(dict.fromkeys(column for record in records for column in record.columns))
    yield [
        *EXPORT_COLUMNS,
        *(f"{column} (table)" if get_name_key(column) in RESERVED_COLUMNS else column for column in metadata_columns),
        *(PROPOSAL_COLUMNS if any(record.proposal_cells for record in records) else ()),
    ]
    for record in records:
        yield [
            *(str(getattr(record, name)) for name in EXPORT_COLUMNS),
            *(record.columns.get(column, "") for column in metadata_columns),
            *record.proposal_cells,
        ]


def iter_darwin_core_rows(records: Sequence[ExportRecord]) -> Iterator[list[str]]:
    """Yield the header, then one row per record. `cultivarEpithet` is empty for proposals and provisional names."""
    yield [
        *("occurrenceID", "associatedMedia", "verbatimIdentification", "cultivarEpithet", "identifiedBy"),
        *("dateIdentified", "identificationVerificationStatus", "identificationRemarks", "scientificName"),
    ]
    for record in records:
        verification_status = {
            "given": f"supplied under another name, merged by {record.basis}" if record.basis else "as supplied",
            "confirmed": f"confirmed by {record.basis}" + (", provisional name" if record.provisional == "yes" else ""),
            "proposed": "unverified machine proposal",
        }.get(record.status, record.status)
        label = record.label if record.has_human_label else ""
        scientific_name, epithet = (
            ("", "") if record.provisional == "yes" else _split_taxon_name(label, record.is_taxon)
        )
        proposal_remark = (
            f"Proposed as {record.label or f'group {record.group}'}" if record.status == "proposed" else ""
        )
        yield [
            *(f"{record.source}/{record.file_name}#{record.leaf_id}", record.file_name, label),
            *(
                epithet,
                record.confirmed_by,
                record.confirmed_at,
                verification_status,
            ),
            "; ".join(filter(None, [proposal_remark, record.note, record.box and f"Box {record.box}"])),
            scientific_name,
        ]


def _split_taxon_name(label: str, is_taxon: bool) -> tuple[str, str]:
    """Return the scientific name and the cultivar epithet. Either may be empty."""
    if match := _QUOTED_EPITHET_PATTERN.fullmatch(label):
        return label if match[1] else "", match[2]
    return (label, "") if is_taxon else ("", label)
