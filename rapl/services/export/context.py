"""The data that export formats read: one snapshot of the labels, with its images and projections."""

import shutil
from functools import cached_property
from pathlib import Path

from ...io.export_records import PROPOSAL_COLUMNS, ExportRecord
from ...preprocessing.boxes import to_pixel_box
from ...preprocessing.image_io import encode_jpeg, read_photo
from ...storage.leaf_status import Status
from ...storage.store import ProjectStore
from ...text import get_name_key
from ..cache.images import LeafImageCache
from ..grouping import projections
from ..grouping.group import Group
from ..grouping.service import GroupingService


class ExportContext:
    def __init__(self, store: ProjectStore, grouping: GroupingService, *, include_proposals: bool) -> None:
        self.store = store
        self.grouping = grouping
        self.image_cache = LeafImageCache(store)
        if include_proposals:
            grouping.compute_proposals()
        self._groups = grouping.get_cached_proposals().groups if include_proposals else None
        self.labels = store.get_labels()

    @cached_property
    def records(self) -> list[ExportRecord]:
        """One record per leaf and file. Leaves without a class are included only with `include_proposals`."""
        labels, catalog, state = self.labels, self.labels.catalog, self.labels.decision_state
        decision_by_id = {decision.id: decision for decision in state.decisions}
        naming_decision_ids = labels.get_naming_decision_ids().tolist()
        group_by_leaf = {leaf_id: group for group in self._groups or [] for leaf_id in group.leaves}
        records, taxon_keys = [], set(self.store.db.get_setting("taxa", []))
        for leaf_file in catalog.get_leaf_files():
            leaf_id = leaf_file.leaf_id
            status, leaf_class = Status(labels.status[leaf_id]), labels.classes.get(labels.class_of[leaf_id])
            if not leaf_class and self._groups is None:
                continue
            group = group_by_leaf.get(leaf_id) if status == Status.UNLABELED else None
            decision = decision_by_id.get(naming_decision_ids[leaf_id])
            leaf_class = labels.classes.get(group.class_id) if group else leaf_class
            records.append(
                ExportRecord(
                    file_name=leaf_file.path,
                    label=leaf_class.name if leaf_class else "",
                    status="proposed" if group else status.serialized_name,
                    group=str(group.number) if group else "",
                    leaf_id=leaf_id,
                    source=catalog.sources[leaf_file.source_id].name,
                    box=" ".join(map(str, to_pixel_box(leaf_file.box, leaf_file.image_size)))
                    if leaf_file.is_split
                    else "",
                    confirmed_by=decision.who if decision else "",
                    confirmed_at=decision.at if decision else "",
                    basis=decision.basis if decision else "",
                    provisional=("yes" if leaf_class.provisional else "no") if leaf_class else "",
                    note=state.notes.get(leaf_id, ""),
                    is_taxon=bool(taxon_keys and leaf_class and get_name_key(leaf_class.name) in taxon_keys),
                    proposal_cells=() if self._groups is None else self._format_proposal_cells(group, leaf_id),
                    columns=leaf_file.get_columns(),
                )
            )
        return records

    def write_image(self, record: ExportRecord, output_path: Path) -> None:
        """Copy the record's photo. A crop, or a photo whose suffix differs from `output_path`'s, is encoded as JPEG."""
        photo_path = self.image_cache.locate_photo(record.leaf_id)[1]
        if record.box:
            output_path.write_bytes(self.image_cache.encode_original(record.leaf_id))
        elif output_path.suffix.lower() == Path(record.file_name).suffix.lower():
            shutil.copyfile(photo_path, output_path)
        else:
            output_path.write_bytes(encode_jpeg(read_photo(photo_path)[0], 95))

    def get_projections(self) -> list[projections.Projection]:
        """Return the PCA projection, then the t-SNE and UMAP projections if they are cached."""
        clustering_context = self.grouping.get_context()
        version = clustering_context.features.version
        cached = (projections.get_cached_projection(self.store, kind, version) for kind in ("t-SNE", "UMAP"))
        return [projections.compute_projection(self.store, "PCA", clustering_context), *filter(None, cached)]

    def _format_proposal_cells(self, group: Group | None, leaf_id: int) -> tuple[str, ...]:
        """The runner-up is the most probable known class other than the proposed one."""
        if not group or leaf_id not in group.probabilities:
            return ("",) * len(PROPOSAL_COLUMNS)
        candidates = dict(group.get_candidates([leaf_id]))
        runner_up_id = next((class_id for class_id in candidates if class_id not in (0, group.class_id)), None)
        runner_up = (self.labels.name(runner_up_id), candidates[runner_up_id]) if runner_up_id else ("", "")
        return tuple(map(str, (group.probabilities[leaf_id], *runner_up, candidates[0])))
