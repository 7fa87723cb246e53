"""One handler per subcommand of `rapl`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

import rapl

from ..api import Project
from ..errors import RaplError
from ..progress import ProgressCallback
from ..text import format_count
from .listing import require_as_listed, save_listing


def run_import(
    project_directory: Path, source: Path, folders: list[str], plant_column: str | None, batch_column: str | None,
    preview: bool, **options: Any,
) -> None:  # fmt: skip
    if not preview and rapl.find_packed_project(source.expanduser()) is not None:
        rapl.unpack_project(source.expanduser(), project_directory.expanduser().resolve())
        with Project(project_directory) as project:
            print(f"Opened the packed project {source.name}.")
            _print_counts(project)
        return
    options["folders"] = {name.strip("/"): label for name, _, label in (mapping.partition("=") for mapping in folders)}
    exists = (project_directory / rapl.PROJECT_FILE).exists()
    if preview or not exists:  # so that a bad source leaves no empty project behind
        import_preview = (
            Project(project_directory).preview(source, **options)
            if exists
            else rapl.preview_import(source, rapl.ImportOptions(**options))
        )
        if import_preview.question:
            raise RaplError(import_preview.question)
        if preview:
            for table_name in import_preview.tables:
                print(f"Label table: {table_name}")
            for name, photos in import_preview.count_photos_by_class().items():
                print(f"{photos:7,}  {name or '(unlabeled)'}")
            if not options["split_leaves"] and import_preview.has_multi_leaf_photos():
                print("Some photos hold several leaves. Add --split-leaves to make a leaf of each.")
            _print_notes(import_preview.skipped, import_preview.notes)
            return
    with Project(project_directory, create=True) as project:
        with _show_progress_bars() as progress:
            report = project.import_photos(source, progress=progress, **options)
        print(
            f"Read {format_count(report.photos, 'photo')} from {report.source}: "
            f"{format_count(report.new_leaves, 'leaf')} added."
        )
        _print_notes(report.skipped, report.notes)
        if plant_column is not None:
            project.plant_column = plant_column
        if batch_column is not None:
            project.batch_column = batch_column
        _print_counts(project)
        _print_batch_column(project)
        if not report.photos:
            raise RaplError("None of the photos could be read.")


def run_demo(project_directory: Path, kind: str) -> None:
    with Project(project_directory, create=True) as project:
        with _show_progress_bars() as progress:
            project.make_demo(kind, progress=progress)
        print(project.notice)
        _print_counts(project)


def run_discover(project_directory: Path, **options: Any) -> None:
    with Project(project_directory) as project:
        with _show_progress_bars() as progress:
            project.discover(progress=progress, **options)
        _print_group_summary(project)


def run_train(
    project_directory: Path, preset: str | None, settings: Path | None, overrides: list[str], **options: Any
) -> None:
    with Project(project_directory) as project:
        with _show_progress_bars() as progress:
            run = project.train(preset, settings=_parse_overrides(settings, overrides), progress=progress, **options)
        if run:
            print(f"Run {run.id} ({run.preset}, on {run.device}) is done. {run.message}")
            print("Its model is now in use." if run.adopted else "The earlier model stays in use.")
            _print_group_summary(project)


def run_evaluate(
    settings: Path | None, overrides: list[str], no_cra: bool, no_reg: bool, vcl: bool, sweep: str | None,
    json_file: Path | None, **options: Any,
) -> None:  # fmt: skip
    ablations = ["cra = 0"] * no_cra + ["reg = 0"] * no_reg + ["pcl_proxies = false"] * vcl
    name, _, values = (sweep or "").partition("=")
    variants = {f"{name}={value}" if sweep else "": [f"{name} = {value}"] * bool(sweep) for value in values.split(",")}
    overrides_by_title = {
        title: _parse_overrides(settings, overrides + ablations + extra) for title, extra in variants.items()
    }
    with _show_progress_bars() as progress:
        results = rapl.evaluate(variants=overrides_by_title, progress=progress, **options)
    for result in results:
        print(result.table())
    if json_file:
        json_file.write_text(json.dumps([result.as_dict() for result in results], indent=2), encoding="utf-8")


def run_status(project_directory: Path) -> None:
    with Project(project_directory) as project:
        _print_counts(project)
        _print_batch_column(project)
        labels = project.labels()
        for leaf_class in labels.classes.values():
            name = leaf_class.name + " (provisional)" * leaf_class.provisional
            print(f"{leaf_class.given:7,} given {leaf_class.confirmed:7,} confirmed  {name}")
        for run in project.runs():
            print(f"Run {run.id} ({run.preset}): {run.state}{', in use' * (run.id == project.model)}. {run.message}")
        for name in project.get_missing_sources():
            print(f"The folder of {name} is missing. Use rapl relink.")
        if (job := project.job()).running:
            print(f"Now: {job.phase}, {job.done:,} of {job.total:,}.")
        elif project.get_features_version():
            _print_accuracy(project)
            for leaf, other in project.suspects():
                print(f"Leaf {leaf} is given as {labels.name(labels.class_of[leaf])}, but looks like {other}.")
        _print_confounding_warnings(project)


def run_groups(project_directory: Path) -> None:
    with Project(project_directory) as project:
        groups = project.groups().groups
        save_listing(project, groups)
        for group in groups:
            print(
                group.number,
                project.labels().name(group.class_id) or "(new)",
                " ".join(map(str, group.leaves)),
                sep="\t",
            )


def run_accept(project_directory: Path, group: int, name: str | None, **reviewer_options: Any) -> None:
    """Use the cached group: reclustering first could assign other leaves to its number."""
    with Project(project_directory) as project:
        proposal = project.groups(wait=False).by_number.get(group)
        if proposal is None:
            raise RaplError(f"There is no group {group}. List them with rapl groups.")
        require_as_listed(project, proposal)
        name = name or project.labels().name(proposal.class_id) or None
        print(project.review(**reviewer_options).label(proposal.leaves, name, only_unlabeled=True).summary)


def run_label(project_directory: Path, name: str, leaves: list[int], **reviewer_options: Any) -> None:
    with Project(project_directory) as project:
        print(project.review(**reviewer_options).label(leaves, name).summary)


def run_rename(project_directory: Path, name: str, to: str, **reviewer_options: Any) -> None:
    with Project(project_directory) as project:
        print(project.review(**reviewer_options).rename_class(name, to).summary)


def run_undo(project_directory: Path, **reviewer_options: Any) -> None:
    with Project(project_directory) as project:
        print(project.review(**reviewer_options).undo().summary)


def run_redo(project_directory: Path, **reviewer_options: Any) -> None:
    with Project(project_directory) as project:
        print(project.review(**reviewer_options).redo().summary)


def run_history(project_directory: Path) -> None:
    with Project(project_directory) as project:
        for entry in project.history():
            print(entry.at, entry.who, entry.basis, entry.summary, sep="\t")


def run_stop(project_directory: Path) -> None:
    with Project(project_directory) as project:
        print("Asked the job to stop." if project.job().running else "No job is running.")
        project.stop()


def run_use_model(project_directory: Path, run_id: int) -> None:
    with Project(project_directory) as project:
        project.model = run_id or None
        options = project.discovery_options
    # `background` keeps the options as they were stated: restating a count would ignore the classes accepted since.
    run_discover(project_directory, new_classes=options.new_classes, only_new=options.only_new, background=True)


def run_export(project_directory: Path, out: Path, **options: Any) -> None:
    with Project(project_directory) as project:
        print(f"Wrote {out}, from {format_count(project.export(out, **options), 'row')}.")


def run_restore(project_directory: Path) -> None:
    moment = rapl.restore_project(project_directory).astimezone()
    print(f"Restored the backup of {moment:%Y-%m-%d %H:%M}. Anything later is not in it.")


def run_pack(project_directory: Path, out: Path) -> None:
    with Project(project_directory) as project:
        project.pack(out)
        print(f"Wrote {out}. Unzip it anywhere and open the folder.")


def run_relink(project_directory: Path, source: str, source_directory: Path) -> None:
    with Project(project_directory) as project:
        project.relink(source, source_directory)
        print(f"{source} is now read from {source_directory}.")


def run_doctor() -> None:
    from .diagnostics import get_diagnostics

    print("\n".join(get_diagnostics()))


def _parse_overrides(file: Path | None, lines: list[str]) -> dict[str, Any]:
    overrides = rapl.parse_settings(file) if file else {}
    for line in lines:
        overrides |= rapl.parse_settings(line)
    return overrides


def _print_notes(skipped: dict[str, str], notes: list[str]) -> None:
    for path, reason in skipped.items():
        print(f"Skipped {path}: {reason}")
    for note in notes:
        print(note)


def _print_counts(project: Project) -> None:
    labels = project.labels()
    counts = ", ".join(f"{count:,} {status}" for status, count in labels.counts().items() if count)
    print(
        f"The project has {format_count(len(labels.leaves), 'leaf')} ({counts}) "
        f"and {format_count(len(labels.classes), 'class')}."
    )


def _print_group_summary(project: Project) -> None:
    groups = project.groups().groups
    known_count = sum(bool(group.class_id) for group in groups)
    if groups:
        print(
            f"{format_count(len(groups), 'group')}: {known_count:,} like a known class and "
            f"{len(groups) - known_count:,} new."
        )
        _print_accuracy(project)
    else:
        print("There are no unlabeled leaves to group. Add photos under unlabeled/ and import again.")
    _print_confounding_warnings(project)


def _print_batch_column(project: Project) -> None:
    """Print the batch column or, if none is set, the derived columns that could be."""
    catalog = project.labels().catalog
    if project.batch_column:
        batch_count = int(catalog.batch_ids.max())
        print(f"The batch column is {project.batch_column!r}, with {format_count(batch_count, 'value')}.")
    elif derived_names := [name for name in catalog.columns if name not in catalog.table_columns]:
        print(
            f"The photos differ in {', '.join(map(repr, derived_names))}. If the light or the equipment differed too, "
            "give one of these to rapl import --batch-column."
        )


def _print_confounding_warnings(project: Project) -> None:
    for warning in project.detect_confounding().get_warnings():
        print(warning.summary, warning.advice + " Use rapl import --batch-column NAME." * warning.suggests_batch_column)


@contextmanager
def _show_progress_bars() -> Iterator[ProgressCallback]:
    """Yield a callback that shows one bar per phase."""
    bars: list[Any] = []

    def update_bar(phase: str, done: int, total: int) -> None:
        if not bars or bars[-1].desc != phase:
            if bars:
                bars[-1].close()
            bars.append(tqdm(desc=phase, total=total, initial=done, leave=False, disable=None))
            bars[-1].desc = phase
        bars[-1].update(done - bars[-1].n)

    try:
        yield update_bar
    finally:
        for bar in bars:
            bar.close()


def _print_accuracy(project: Project) -> None:
    if description := project.describe_accuracy():
        print(description)
