"""The dry run of an import: the photos of a source, and the labels that they would get."""

import codecs
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import RaplError
from ..filesystem import PROJECT_FILE, is_name_variant
from ..preprocessing.crops import count_leaves
from ..text import format_count, get_name_key, normalize_name
from .directory_labels import get_parent_directory, infer_directory_labels, sanitize_name
from .label_tables import ColumnOverrides, LabelRow, read_label_table, read_ufg_annotations
from .path_matching import FilePathMatcher
from .sources import DirectorySource, ZipSource, open_source

_PHOTO_PATTERN = re.compile(r"\.(jpe?g|jpe|jfif|png|tiff?|webp|bmp|gif|hei[cf]|hif|avif)$", re.I)
_TABLE_PATTERN = re.compile(r"\.(csv|tsv|xlsx)$", re.I)
# Windows writes the names in a zip in the OEM code page, and text files in the ANSI one.
_OEM_ENCODINGS, _ANSI_ENCODING = ("cp850", "cp437"), "cp1252"
_METADATA_TABLE_PATTERN = re.compile(r"(.*/)?metadata\.(csv|jsonl)")
_UFG_ANNOTATIONS_PATTERN = re.compile(r"(.*/)?anno/(train|val|test)\.txt")


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """Options for reading a source. `folders` overrides the class of individual directories; None is unlabeled."""

    labels: Path | str | None = None
    split_leaves: bool = False
    encoding: str = "utf-8"
    file_column: str | None = None
    label_column: str | None = None
    class_level: int | None = None
    folders: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class EarlierImport:
    """What a project knows about a source that it has imported before."""

    source_name: str
    folders: Mapping[str, str | None]


@dataclass
class ImportPreview:
    """The plan that an import executes. All paths are relative to `source`."""

    source: DirectorySource
    photos: list[str]
    folders: dict[str, str | None] = field(default_factory=dict)  # class name by directory
    rows: dict[str, list[LabelRow]] = field(default_factory=dict)  # label table rows by photo
    tables: list[str] = field(default_factory=list)  # the names of the label tables in use
    skipped: dict[str, str] = field(default_factory=dict)  # reason by file
    notes: list[str] = field(default_factory=list)
    question: str = ""  # an ambiguity that the user must resolve before the import

    def get_given_labels(self, photo: str) -> list[str]:
        """Return every class name that the directory or the label table assigns to `photo`."""
        labels = [self.folders[get_parent_directory(photo)], *(row.label for row in self.rows.get(photo, []))]
        return [label for label in labels if label]

    def count_photos_by_class(self) -> Counter[str | None]:
        """Return the photo count of each class. The key None counts photos with no label or with conflicting labels."""
        name_by_key: dict[str, str] = {}
        photo_counts: Counter[str | None] = Counter()
        for photo in self.photos:
            names = {name_by_key.setdefault(get_name_key(label), label) for label in self.get_given_labels(photo)}
            photo_counts[names.pop() if len(names) == 1 else None] += 1
        return photo_counts

    def has_multi_leaf_photos(self) -> bool:
        """Return whether more than an eighth of a sample of up to 12 photos contain multiple leaves."""
        sample = self.photos[:: max(1, len(self.photos) // 12)][:12]
        multi_leaf_count = 0
        for photo in sample:
            try:
                with self.source.open(photo) as file:
                    multi_leaf_count += count_leaves(file) > 1
            except RaplError:
                continue  # the import reports unreadable photos
        return multi_leaf_count > len(sample) // 8


def open_import_source(path: Path | str, options: ImportOptions) -> DirectorySource:
    try:
        encoding = codecs.lookup(options.encoding).name
    except LookupError as error:
        raise RaplError(f"There is no encoding called {options.encoding!r}.") from error
    zip_encoding = _OEM_ENCODINGS[0] if encoding == _ANSI_ENCODING else encoding
    return open_source(Path(path).expanduser().resolve(), encoding=zip_encoding)


def preview_import(path: Path | str, options: ImportOptions | None = None) -> ImportPreview:
    """Read the file list and the label tables of a directory or zip. No photo is decoded and nothing is written."""
    options = options or ImportOptions()
    return preview_source(open_import_source(path, options), options)


def preview_source(
    source: DirectorySource, options: ImportOptions, earlier: EarlierImport | None = None
) -> ImportPreview:
    """Like `preview_import`, for the result of `open_import_source`."""
    if options.class_level is not None and options.class_level < 1:
        raise RaplError(f"The class level counts from 1; got {options.class_level}.")
    if isinstance(source, ZipSource) and codecs.lookup(options.encoding).name in _OEM_ENCODINGS:
        options = replace(options, encoding=_ANSI_ENCODING)
    preview = ImportPreview(source, [name for name in source.file_names if _PHOTO_PATTERN.search(name)])
    if not preview.photos:
        raise RaplError(f"{source.path} holds no photos (JPEG, PNG, TIFF, HEIC, WebP or BMP).")
    if any(name.rpartition("/")[2] == PROJECT_FILE for name in source.file_names):
        raise RaplError(f"{source.path.name} is a packed project, not a set of photos. It opens only as a new project.")
    _assign_table_rows(preview, options, earlier)
    preview.skipped = source.skipped | {
        name: "a table is read only if it is given as the label table (--labels)"
        if _TABLE_PATTERN.search(name)
        else "its name does not end like a photo's"
        for name in sorted(set(source.file_names).difference(preview.photos, preview.tables))
    }
    _assign_directory_labels(preview, options, earlier.folders if earlier else {})
    stem_by_photo = {photo: get_name_key(photo).rpartition(".")[0] for photo in preview.photos}
    stem_counts = Counter(stem_by_photo.values())
    if twins := [photo for photo, stem in stem_by_photo.items() if stem_counts[stem] > 1]:
        preview.notes.append(
            f"{format_count(len(twins), 'photo')} differ from another only in their file type, such as {twins[0]} and "
            f"{twins[1]}. If each picture came twice, keep one type: otherwise it counts as two leaves."
        )
    spellings_by_key = defaultdict(set)
    for photo in preview.photos:
        for label in preview.get_given_labels(photo):
            spellings_by_key[get_name_key(label)].add(label)
    preview.notes += [
        f"{' and '.join(map(repr, sorted(spellings)))} are read as one class."
        for spellings in spellings_by_key.values()
        if len(spellings) > 1
    ]
    return preview


def _assign_table_rows(preview: ImportPreview, options: ImportOptions, earlier: EarlierImport | None) -> None:
    """Fill `preview.rows` and `preview.tables`."""
    source = preview.source
    overrides = ColumnOverrides(options.file_column, options.label_column)
    tables: dict[str, tuple[str, list[LabelRow]]] = {}  # by name: the prefix of the table's file paths, and its rows
    if options.labels:
        table_path = Path(options.labels).expanduser()
        if not table_path.is_file():
            raise RaplError(f"There is no label table at {table_path}.")
        with table_path.open("rb") as table_file:
            rows = read_label_table(table_file, table_path.name, encoding=options.encoding, overrides=overrides)
        tables[table_path.name] = "", _select_source_rows(rows, source.name, earlier, table_path.name)
    for name in () if options.labels else source.file_names:
        if match := _METADATA_TABLE_PATTERN.fullmatch(name):
            with source.open(name) as file:
                rows = read_label_table(
                    file, name, encoding=options.encoding, overrides=overrides, requires_labels=False
                )
            tables[name] = match[1] or "", rows
        elif match := _UFG_ANNOTATIONS_PATTERN.fullmatch(name):
            with source.open(name) as file:
                tables[name] = f"{match[1] or ''}images/", read_ufg_annotations(file, name)
    matcher = FilePathMatcher(preview.photos if tables else [], source.name)
    for name, (path_prefix, rows) in tables.items():
        for row, photos in zip(rows, matcher.match_cells([row.file for row in rows], path_prefix), strict=True):
            if len(photos) == 1:
                preview.rows.setdefault(photos[0], []).append(row)
                preview.notes += [f"Line {row.line} of {name} {row.warning}."] if row.warning else []
            else:
                reason = f"fits several photos ({', '.join(photos[:3])})" if photos else "fits no photo"
                preview.notes.append(f"Line {row.line} of {name} was not used: {row.file!r} {reason}.")
    preview.tables = list(tables)


def _select_source_rows(
    rows: list[LabelRow], source_name: str, earlier: EarlierImport | None, table_name: str
) -> list[LabelRow]:
    """Return the rows of this source, if `rows` are an export, which can cover several sources."""
    exported_names = {row.source for row in rows}
    names = {name for name in exported_names if is_name_variant(name, source_name)}
    if earlier and earlier.source_name in exported_names:
        names = {earlier.source_name}
    if len(names) > 1:
        raise RaplError(
            f"{table_name} has rows of the sources {' and '.join(sorted(names))}, and this folder could be either. "
            "Delete the other source's rows from a copy of the table."
        )
    return [row for row in rows if row.source in names] if names else rows


def _assign_directory_labels(
    preview: ImportPreview, options: ImportOptions, saved_folders: Mapping[str, str | None]
) -> None:
    """Fill `preview.folders`, and set `preview.question` if the class level is ambiguous."""
    directories = set(map(get_parent_directory, preview.photos))
    is_zip = isinstance(preview.source, ZipSource)
    inferred = infer_directory_labels(directories, is_zip=is_zip, class_level=options.class_level)
    preview.folders = inferred.classes
    preview.notes += inferred.notes
    table_labels = {(get_parent_directory(photo), row.label) for photo, rows in preview.rows.items() for row in rows}
    for directory, label in table_labels:
        if label and sanitize_name(label) in (directory, re.sub(r" \(\d+\)$", "", directory)):
            preview.folders[directory] = label  # an export sanitized the class name to name the directory
    if _should_ignore_directory_labels(preview):
        saved_folders = {key: name for key, name in saved_folders.items() if name != preview.folders.get(key)}
        column = next((row.label_column for rows in preview.rows.values() for row in rows if row.names_taxon), None)
        if column and not (options.label_column or directories <= {*saved_folders, *options.folders}):
            preview.question = (
                f"Either the folders or the table's column {column!r} could be the class. Name that column, or give "
                "an empty name to keep the folders (--label-column)."
            )
        preview.folders = dict.fromkeys(directories)
        preview.notes.append("No folder is named like a class of the table, so only the table gives labels.")
    elif not directories <= {*saved_folders, *options.folders}:
        preview.question = inferred.question
    preview.folders |= {
        directory: normalize_name(name or "") or None
        for directory, name in {**saved_folders, **options.folders}.items()
        if directory in directories
    }


def _should_ignore_directory_labels(preview: ImportPreview) -> bool:
    """Return whether the table gives the classes while the directories encode another attribute, such as the date."""
    labeled_photos = [photo for photo in preview.photos if preview.folders[get_parent_directory(photo)]]
    table_keys = {get_name_key(row.label) for rows in preview.rows.values() for row in rows if row.label}
    common_keys = table_keys.intersection(get_name_key(name) for name in preview.folders.values() if name)
    has_labeled_marker = any(re.search(r"(^|/)labell?ed/", directory, re.I) for directory in preview.folders)
    class_directories = set(map(get_parent_directory, labeled_photos))
    directories_in_table = {
        get_parent_directory(photo) for photo in labeled_photos if any(row.label for row in preview.rows.get(photo, []))
    }
    return not common_keys and not has_labeled_marker and 2 * len(directories_in_table) > len(class_directories)
