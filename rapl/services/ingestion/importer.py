"""Import a source into a project. A repeated import decodes only changed files, and never changes a decision."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

from ... import limits
from ...errors import RaplError
from ...io.preview import ImportOptions, ImportPreview
from ...preprocessing.boxes import Box, match_box, rotate_box
from ...preprocessing.crops import detect_rotation, extract_leaf_crops
from ...preprocessing.image_io import ExifMetadata, encode_jpeg, read_exif_metadata
from ...progress import ProgressCallback
from ...storage.catalog import increment_revision
from ...storage.catalog_writer import CatalogWriter
from ...storage.labels import Labels
from ...storage.leaf_status import Status
from ...storage.sources import get_source_name
from ...storage.store import ProjectStore
from ...text import format_count, get_name_key
from ..cache.images import DECODER_THREAD_COUNT, LeafImageCache
from . import source_registry
from .given_labels import GivenLabelWriter
from .planning import plan_import

_PHOTOS_PER_TRANSACTION = 128


@dataclass
class ImportReport:
    """The result of an import. `photos`, `decoded` and `new_leaves` are counts."""

    source: str
    photos: int = 0
    decoded: int = 0
    new_leaves: int = 0
    skipped: dict[str, str] = field(default_factory=dict)  # reason by file
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _EncodedCrop:
    box: Box
    flag: str
    thumbnail_jpeg: bytes
    normalized_jpeg: bytes


@dataclass
class _FileScan:
    """A new or modified file, or one without an EXIF record.

    `image_size`, `image_signature` and `crops` are set only if it was decoded.
    """

    path: str
    is_unchanged: bool = False  # only `exif` is set
    exif: ExifMetadata | None = None  # None if the file is unreadable
    byte_count: int = -1
    mtime_ns: int = 0
    digest: str = ""
    error_message: str | None = None
    image_size: tuple[int, int] = (0, 0)
    image_signature: bytes = b""
    crops: list[_EncodedCrop] = field(default_factory=list)


def import_source(
    store: ProjectStore, path: Path, options: ImportOptions, *, copy: bool, progress: ProgressCallback
) -> ImportReport:
    """Import the directory or zip at `path`. A zip is copied into the project, and with `copy` so is a directory."""
    preview, options, source_id, should_copy = plan_import(store, path, options, copy=copy)
    if preview.question:
        raise RaplError(preview.question)
    source, notes = preview.source, list(preview.notes)
    root = source.copy_to_uploads(store.directory / "uploads") if should_copy else source.path
    if (
        source_id
        and not should_copy
        and (record := store.get_labels().catalog.sources.get(source_id))
        and record.root != root
    ):
        notes.insert(0, f"The source {record.name} has moved here, and the project now points at this place.")
    source_id = source_registry.register_source(store, source_id, source.name, root, options, preview.folders)
    report = ImportReport(get_source_name(store.db, source_id), notes=notes)
    writer, old_labels = CatalogWriter(store.db, source_id), store.get_labels()
    _Importer(store, writer, root, preview, old_labels, report, split=options.split_leaves).run(progress)
    if taxa := {get_name_key(row.label or "") for rows in preview.rows.values() for row in rows if row.names_taxon}:
        store.db.set_setting("taxa", sorted(taxa.union(store.db.get_setting("taxa", []))))
    report.skipped = preview.skipped | writer.get_photo_errors() | preview.source.skipped
    report.photos = len(set(preview.photos) - set(report.skipped))
    new_labels = store.get_labels()
    report.new_leaves = len(set(new_labels.leaves.tolist()) - set(old_labels.leaves.tolist()))
    report.notes += _collect_warnings(new_labels, source_id)
    if report.new_leaves:
        # The stored discovery options, such as the class count, applied to the previous set of leaves.
        store.db.set_setting("goal", None)
    return report


class _Importer:
    def __init__(
        self,
        store: ProjectStore,
        writer: CatalogWriter,
        root: Path,
        preview: ImportPreview,
        old_labels: Labels,
        report: ImportReport,
        *,
        split: bool,
    ) -> None:
        self._db = store.db
        self._writer = writer
        self._label_writer = GivenLabelWriter(store, writer, preview, old_labels)
        self._image_cache = LeafImageCache(store)
        self._root = root
        self._paths = preview.photos
        self._path_set = set(preview.photos)
        self._paths_without_exif = writer.get_paths_without_exif()
        self._old_labels = old_labels
        self._report = report
        self._split = split
        self._replaced_paths: set[str] = set()  # of the files that now show another picture

    def run(self, progress: ProgressCallback) -> None:
        """Store the photos with one transaction per batch, while a thread pool scans the next batch."""
        photo_count = len(self._paths)
        with ThreadPoolExecutor(DECODER_THREAD_COUNT) as pool:
            batches = list(batched(self._paths, _PHOTOS_PER_TRANSACTION))
            pending_scans = pool.map(self._scan_file, batches[0])
            for index, batch in enumerate(batches):
                progress("Reading photos", index * _PHOTOS_PER_TRANSACTION, photo_count)
                scans = [scan for scan in pending_scans if scan]
                pending_scans = pool.map(self._scan_file, batches[index + 1] if index + 1 < len(batches) else [])
                with self._db.transaction():
                    for scan in scans:
                        if not scan.is_unchanged:
                            self._store_photo(scan)
                        self._store_exif(scan)
                    for path in batch:
                        self._report.notes += self._label_writer.write_labels(
                            path, is_replaced=path in self._replaced_paths
                        )
                    increment_revision(self._db)
        progress("Reading photos", photo_count, photo_count)
        if missing_paths := [path for path in self._writer.get_decoded_paths() if path not in self._path_set]:
            self._report.notes.append(
                f"No longer in the folder: {format_count(len(missing_paths), 'photo')}, such as {missing_paths[0]}. "
                "Their labels stay."
            )

    def _scan_file(self, path: str) -> _FileScan | None:
        """Hash the file, and decode it if its digest is new. Return None if the stored data is current."""
        scan, absolute_path = _FileScan(path), self._root / path
        try:
            stat = absolute_path.stat()
            if self._writer.is_photo_current(path, stat.st_size, stat.st_mtime_ns, split=self._split):
                if path in self._paths_without_exif:
                    return _FileScan(path, is_unchanged=True, exif=read_exif_metadata(absolute_path))
                return None
            if 0 < stat.st_size <= limits.MAX_PHOTO_BYTES:
                with absolute_path.open("rb") as file:
                    scan.digest = hashlib.file_digest(file, "sha256").hexdigest()
            scan.byte_count, scan.mtime_ns = stat.st_size, stat.st_mtime_ns
            if not scan.digest:
                max_gigabytes = limits.MAX_PHOTO_BYTES >> 30
                raise RaplError(f"over the limit of {max_gigabytes} GB" if scan.byte_count else "empty file")
            if not self._writer.is_image_segmented(scan.digest, split=self._split):
                photo = extract_leaf_crops(absolute_path, split=self._split)
                scan.image_size, scan.image_signature = photo.size, photo.image_signature
                scan.crops = [
                    _EncodedCrop(
                        crop.box, crop.flag, encode_jpeg(crop.thumbnail, 85), encode_jpeg(crop.normalized_image, 95)
                    )
                    for crop in photo.crops
                ]
            scan.exif = read_exif_metadata(absolute_path)
        except (RaplError, OSError) as error:
            scan.error_message = getattr(error, "strerror", None) or str(error)
        return scan

    def _store_photo(self, scan: _FileScan) -> None:
        writer = self._writer
        old_photo = writer.find_photo(scan.path)
        old_image_id = old_photo.image_id if old_photo else None
        # A photo that has become unreadable keeps its image, and therefore its leaves.
        image_id = old_image_id if scan.error_message else self._store_image(scan, old_image_id)
        if old_image_id and image_id != old_image_id:
            self._replaced_paths.add(scan.path)
            self._report_replaced_image(scan.path, old_image_id)
        if image_id and old_photo is None:
            duplicate_photos = writer.get_photo_paths(image_id)
            moved_ids = [photo_id for photo_id, path in duplicate_photos.items() if path not in self._path_set]
            if moved_ids:
                writer.set_photo_path(moved_ids[0], scan.path)
        writer.upsert_photo(scan.path, scan.byte_count, scan.mtime_ns, image_id, scan.error_message)

    def _store_exif(self, scan: _FileScan) -> None:
        if scan.exif is not None and (photo := self._writer.find_photo(scan.path)) and photo.image_id:
            self._writer.update_image_exif(photo.image_id, scan.exif._asdict())

    def _store_image(self, scan: _FileScan, old_image_id: int | None) -> int | None:
        """Store the image and its new leaves, and return its id. A re-encoded or rotated image keeps `old_image_id`."""
        writer = self._writer
        image_id = writer.find_image_id(scan.digest)
        if not scan.crops:
            return image_id
        self._report.decoded += 1
        rotation_count = None
        if old_image_id and image_id in (None, old_image_id):
            rotation_count = detect_rotation(writer.get_image_signature(old_image_id), scan.image_signature)
            image_id = image_id if rotation_count is None else old_image_id
        elif image_id and detect_rotation(writer.get_image_signature(image_id), scan.image_signature):
            return image_id  # a rotated copy; the boxes stay those of the file that the image was stored from
        image_id = writer.upsert_image(image_id, scan.digest, scan.image_size, scan.image_signature, split=self._split)
        boxes = {
            leaf_id: rotate_box(box, rotation_count or 0) for leaf_id, box in writer.get_leaf_boxes(image_id).items()
        }
        for leaf_id, box in boxes.items():
            writer.set_leaf_box(leaf_id, box)
        for crop in scan.crops if self._split or not boxes else []:
            if match_box(boxes, crop.box) is None:
                leaf_id = writer.insert_leaf(image_id, crop.box, crop.flag)
                self._image_cache.save(leaf_id, crop.thumbnail_jpeg, crop.normalized_jpeg)
        return image_id

    def _report_replaced_image(self, path: str, old_image_id: int) -> None:
        labels = self._old_labels
        for leaf_id in self._writer.get_leaf_boxes(old_image_id):
            if leaf_id < len(labels.status) and labels.status[leaf_id] == Status.CONFIRMED:
                self._report.notes.append(
                    f"{path} now shows another picture, which is a new leaf. The label "
                    f"{labels.name(labels.class_of[leaf_id])} stays with the earlier picture, "
                    "and applies again when that is imported."
                )


def _collect_warnings(labels: Labels, source_id: int) -> list[str]:
    """Return notes on the touching leaves, conflicting labels and duplicate files of a source."""
    paths_by_leaf: dict[int, list[str]] = {}
    notes = []
    leaf_files = labels.catalog.get_leaf_files()
    source_leaf_ids = {leaf_file.leaf_id for leaf_file in leaf_files if leaf_file.source_id == source_id}
    for leaf_file in leaf_files:
        if leaf_file.leaf_id in source_leaf_ids:
            paths_by_leaf.setdefault(leaf_file.leaf_id, []).append(leaf_file.path)
            if leaf_file.flag == "touching" and leaf_file.is_split:
                notes.append(f"{leaf_file.path} seems to hold leaves that touch, and they were kept as one.")
    notes += [
        f"Conflict: {' = '.join(paths_by_leaf[leaf_id])} is given as {' and as '.join(class_names)}. "
        "It stays unlabeled for now."
        for leaf_id, class_names in labels.conflicts.items()
        if leaf_id in source_leaf_ids
    ]
    if duplicates := [paths for paths in paths_by_leaf.values() if len(paths) > 1]:
        example = " = ".join(duplicates[0][:3])
        notes.append(
            f"{format_count(len(duplicates), 'leaf')} came more than once, such as {example}. Each counts as one leaf."
        )
    return notes
