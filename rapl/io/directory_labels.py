"""Infer class names from the directory structure of a source."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from pathvalidate import sanitize_filename

from ..text import get_name_key, normalize_name
from .sources import is_ignored_file

UNLABELED_NAMES = {"unlabeled", "unlabelled", "unknown", "unidentified"}
_LABELED_NAMES = {"labeled", "labelled"}
_NON_CLASS_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation", "images", "photos", "data"}
_RESERVED_NAMES = UNLABELED_NAMES | _LABELED_NAMES | _NON_CLASS_NAMES
_PLANT_PATTERN = re.compile(r"(plant|vine|tree|rep|replicate|leaf)[\W_]*(\d+|\b[a-z])", re.I)
_DATE_PATTERN = re.compile(r"(19|20)\d\d([-_. ]?\d\d){0,2}")


@dataclass
class DirectoryLabels:
    """`classes` maps each directory that contains photos to its class name, or to None if they are unlabeled."""

    classes: dict[str, str | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    question: str = ""  # not empty if the class level is ambiguous


def get_parent_directory(relative_path: str) -> str:
    return relative_path.rpartition("/")[0]


def sanitize_name(name: str) -> str:
    """Return a portable file or directory name that an import neither ignores nor treats as a reserved name."""
    sanitized = sanitize_filename(name, replacement_text="_", max_len=120).lstrip(".~ ") or "_"
    return f"{sanitized}_" if is_ignored_file(sanitized) or get_name_key(sanitized) in _RESERVED_NAMES else sanitized


def infer_directory_labels(
    directories: set[str], *, is_zip: bool = False, class_level: int | None = None
) -> DirectoryLabels:
    """Infer the class of each directory. `class_level` is the 1-based depth of the class among nested names."""
    result = DirectoryLabels()
    parts_by_directory = {directory: directory.split("/") if directory else [] for directory in sorted(directories)}
    paths = list(parts_by_directory.values())
    prefix_length = _get_common_prefix_length(paths, is_zip=is_zip, has_class_level=class_level is not None)
    if prefix_length:
        prefix = "/".join(paths[0][:prefix_length])
        result.notes.append(f"The folder {prefix} wraps everything, so it is not read as a class.")
    candidates_by_directory: dict[str, list[str]] = {}
    children_by_parent = defaultdict(set)
    for directory, parts in parts_by_directory.items():
        keys = [get_name_key(part) for part in parts[prefix_length:]]
        labeled_depth = next((index + 1 for index, key in enumerate(keys) if key in _LABELED_NAMES), 0)
        names = [
            normalize_name(part)
            for part in parts[prefix_length + labeled_depth :]
            if get_name_key(part) not in _NON_CLASS_NAMES
        ]
        candidates_by_directory[directory] = [] if UNLABELED_NAMES.intersection(keys) else names
        if len(candidates_by_directory[directory]) > 1 and not labeled_depth:
            children_by_parent[names[0]].add(names[1])
    level = class_level or _infer_class_level(children_by_parent)
    if level is None:
        parent = next(iter(children_by_parent))
        child = min(children_by_parent[parent])
        result.question = (
            f"The folders are nested, as in {parent}/{child}, and either level could be the class. "
            f"Choose class level 1 for {parent} or 2 for {child} (--class-level)."
        )
    for directory, names in candidates_by_directory.items():
        result.classes[directory] = names[min(level or 1, len(names)) - 1] or None if names else None
    return result


def _get_common_prefix_length(paths: list[list[str]], *, is_zip: bool, has_class_level: bool) -> int:
    """Return the number of leading components that all `paths` share and that are not class names."""
    length = 0
    while all(len(parts) > length for parts in paths) and len({parts[length] for parts in paths}) == 1:
        if get_name_key(paths[0][length]) in UNLABELED_NAMES | _LABELED_NAMES:
            break
        if all(len(parts) == length + 2 and _PLANT_PATTERN.fullmatch(parts[-1]) for parts in paths):
            break  # one class, with a directory for each plant
        has_subdirectories = any(len(parts) > length + 1 for parts in paths)
        if not ((is_zip and length == 0) or (has_subdirectories and not has_class_level)):
            break
        length += 1
    return length


def _infer_class_level(children_by_parent: dict[str, set[str]]) -> int | None:
    """Return 1 for `<class>/<plant 3>`, 2 for `<2024>/<class>`, and None if the names are ambiguous."""
    if not children_by_parent:
        return 1
    children = [name for names in children_by_parent.values() for name in names]
    if all(_DATE_PATTERN.fullmatch(parent) for parent in children_by_parent):
        return 2 if not any(name.isdigit() for name in children) else None
    children_are_numbered = all(re.search(r"\d|^(plant|vine|tree)\b", name, re.I) for name in children)
    parents_are_numbered = all(re.search(r"\d", parent) for parent in children_by_parent)
    children_are_plants = all(re.match(r"plant|vine|tree|rep|leaf", name, re.I) for name in children)
    # A name such as "PI 588" under several parents may be an accession at several sites. "3" or a date cannot.
    named_children = [name for name in children if re.search(r"[^\W\d_]", name) and not _DATE_PATTERN.fullmatch(name)]
    are_repeated = len(set(named_children)) < len(named_children)
    return 1 if children_are_plants or (children_are_numbered and not (parents_are_numbered or are_repeated)) else None
