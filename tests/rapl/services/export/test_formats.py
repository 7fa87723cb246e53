import zipfile
from collections import Counter

import openpyxl
import pytest

import rapl
from tests.support.files import create_multi_leaf_image, get_labels_by_file, get_leaf_id, read_csv, write_leaves

SPECIAL_CHARACTER_NAMES = [
    "<img src=x onerror=alert(1)>",
    "=1+1",
    "a/b",
    "a_b",
    "..",
    "CON",
    "001",
    "Béclan",
    "unknown",
    "'=2",
    "-x",
]


@pytest.fixture
def special_character_project(project, photos):
    names = [f"{index}.jpg" for index in range(len(SPECIAL_CHARACTER_NAMES) - 1)] + ["=cmd.jpg"]
    project.import_photos(write_leaves(photos, *names, "unlabeled.jpg"))
    for name, label in zip(names, SPECIAL_CHARACTER_NAMES, strict=True):
        project.review("Ada", "DNA").label([get_leaf_id(project, name)], label)
    return project


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_table_export_round_trip(special_character_project, photos, tmp_path, name):
    special_character_project.export(tmp_path / name, proposals=True)
    reimported_project = rapl.Project(tmp_path / "reimported", create=True)
    reimported_project.import_photos(photos, labels=tmp_path / name)
    assert get_labels_by_file(reimported_project) == get_labels_by_file(special_character_project)


@pytest.mark.parametrize(("format_name", "name"), [("folders", "out"), ("folders", "out.zip"), ("imagefolder", "out")])
def test_image_export_round_trip(special_character_project, tmp_path, format_name, name):
    special_character_project.export(tmp_path / "output" / name, format=format_name, proposals=True)
    assert [path.name for path in (tmp_path / "output").iterdir()] == [name]
    reimported_project = rapl.Project(tmp_path / "reimported", create=True)
    reimported_project.import_photos(tmp_path / "output" / name)
    assert sorted(get_labels_by_file(reimported_project).values()) == sorted(["", *SPECIAL_CHARACTER_NAMES])


def test_class_names_are_escaped_in_csv_xlsx_and_html(special_character_project, tmp_path):
    for name in ("out.csv", "out.xlsx", "out.html"):
        special_character_project.export(tmp_path / name)
    rows = read_csv(tmp_path / "out.csv")
    assert list(rows[0])[:7] == ["file_name", "label", "status", "group", "leaf_id", "source", "box"]
    assert {(row["confirmed_by"], row["basis"], row["status"]) for row in rows} == {("Ada", "DNA", "confirmed")}
    assert not any(cell.startswith(("=", "-")) for row in rows for cell in row.values())
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B"][1:]
    assert {(cell.value, cell.data_type) for cell in cells} == {(name, "s") for name in SPECIAL_CHARACTER_NAMES}
    assert "<img src=x" not in (report := (tmp_path / "out.html").read_text("utf-8")) and "&lt;img src=x" in report


def test_datasets_library_loads_imagefolder(special_character_project, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    import datasets

    special_character_project.export(tmp_path / "out", format="imagefolder")
    dataset = datasets.load_dataset("imagefolder", data_dir=tmp_path / "out", cache_dir=tmp_path / "cache")["train"]
    assert sorted(dataset["label"]) == sorted(SPECIAL_CHARACTER_NAMES) and dataset[0]["image"].size == (128, 128)


def test_per_leaf_labels_round_trip_by_box(project, photos, tmp_path):
    create_multi_leaf_image(3).save(photos / "sheet.jpg")
    project.import_photos(photos, split_leaves=True)
    project.review().label([1], "A")
    project.review().label([3], "B")
    project.export(tmp_path / "out.csv")
    reimported_project = rapl.Project(tmp_path / "reimported", create=True)
    reimported_project.import_photos(photos, labels=tmp_path / "out.csv", split_leaves=True)
    labels = reimported_project.labels()
    assert [labels.name(class_id) for class_id in labels.class_of[1:]] == ["A", "", "B"]


def test_proposals_are_opt_in_and_never_imported_as_labels(synthetic_project, tmp_path):
    first, second, *_ = synthetic_project.groups().groups
    synthetic_project.review().mark_unsure(first.leaves[:1])
    synthetic_project.review().exclude(second.leaves[:1])
    synthetic_project.export(tmp_path / "labels.csv")
    synthetic_project.export(tmp_path / "all.csv", proposals=True)
    assert {row["status"] for row in read_csv(tmp_path / "labels.csv")} == {"given"}
    rows = read_csv(tmp_path / "all.csv")
    assert Counter(row["status"] for row in rows) == {"given": 24, "proposed": 70, "unsure": 1, "excluded": 1}
    for row in rows:
        true_class = synthetic_project.true_classes[int(row["leaf_id"])]
        assert bool(row["group"]) == (row["status"] == "proposed") and row["day"]
        assert row["label"] == (
            f"Known {true_class}" if true_class < 6 and row["status"] in ("given", "proposed") else ""
        )
    preview = rapl.preview_import(
        synthetic_project.folder / "uploads/made-up", rapl.ImportOptions(labels=tmp_path / "all.csv")
    )
    assert preview.count_photos_by_class()[None] == 72


def test_darwin_core_genotype_and_embeddings_exports(synthetic_project, tmp_path):
    group = next(group for group in synthetic_project.groups().groups if not group.class_id)
    synthetic_project.review().label(group.leaves)
    for format_name in ("darwin-core", "genotype", "embeddings"):
        synthetic_project.export(tmp_path / f"{format_name}.csv", format=format_name)
    names = {(row["verbatimIdentification"], row["cultivarEpithet"]) for row in read_csv(tmp_path / "darwin-core.csv")}
    assert names == {("New class 1", ""), *((f"Known {index}", f"Known {index}") for index in range(6))}
    genotype_rows = read_csv(tmp_path / "genotype.csv")
    assert [row["why"] for row in genotype_rows] == ["most typical"] * 2 + ["most doubtful"] * 2
    assert len({int(row["leaf_id"]) for row in genotype_rows} & set(group.leaves)) == 4
    row = read_csv(tmp_path / "embeddings.csv")[0]
    assert sum(float(row[f"e{index}"]) ** 2 for index in range(96)) == pytest.approx(1, abs=1e-3) and float(
        row["PCA_x"]
    )


def test_export_rejects_output_path_inside_source(special_character_project, photos):
    original_bytes = (photos / "0.jpg").read_bytes()
    for output_path, format_name in (
        (photos / "0.jpg", None),
        (photos / "0.jpg", "folders"),
        (photos, "folders"),
        (photos / "new", "folders"),
    ):
        with pytest.raises(rapl.RaplError):
            special_character_project.export(output_path, format=format_name)
    assert (photos / "0.jpg").read_bytes() == original_bytes and not (photos / "new").exists()


def test_packed_project_is_self_contained(special_character_project, photos, tmp_path):
    special_character_project.pack(tmp_path / "packed.zip")
    photos.rename(tmp_path / "moved")
    zipfile.ZipFile(tmp_path / "packed.zip").extractall(tmp_path / "unpacked")
    unpacked_project = rapl.Project(tmp_path / "unpacked/project")
    assert (
        get_labels_by_file(unpacked_project) == get_labels_by_file(special_character_project)
        and unpacked_project.history() == special_character_project.history()
    )
    assert unpacked_project.images.encode_original(1) and not unpacked_project.get_missing_sources()


def test_probabilities_are_last_columns_and_only_of_proposals(synthetic_project, tmp_path):
    synthetic_project.export(tmp_path / "labels.csv")
    assert "probability" not in read_csv(tmp_path / "labels.csv")[0]
    synthetic_project.export(tmp_path / "proposals.csv", proposals=True)
    rows = read_csv(tmp_path / "proposals.csv")
    assert list(rows[0])[-4:] == ["probability", "runner_up", "runner_up_probability", "new_class_probability"]
    for row in (row for row in rows if row["status"] == "proposed"):
        assert row["runner_up"].startswith("Known") and row["runner_up"] != row["label"]
        assert float(row["runner_up_probability"]) < float(row["probability"])
        assert (float(row["new_class_probability"]) > 0.5) == (not row["label"])
    assert {int(row["leaf_id"]): float(row["probability"]) for row in rows if row["probability"]} == {
        leaf_id: group.probabilities[leaf_id] for group in synthetic_project.groups().groups for leaf_id in group.leaves
    }


def test_file_inside_a_source_is_never_overwritten(project, photos):
    write_leaves(photos, "1.jpg")
    (photos / "metadata.csv").write_text("file_name,label\n1.jpg,Merlot\n")
    project.import_photos(photos)
    with pytest.raises(rapl.RaplError, match="only ever read"):
        project.export(photos / "metadata.csv")
    assert (photos / "metadata.csv").read_text() == "file_name,label\n1.jpg,Merlot\n"


@pytest.mark.parametrize("format_name", ["table", "genotype", "darwin-core", "embeddings"])
def test_row_count_is_that_of_the_file(synthetic_project, tmp_path, format_name):
    synthetic_project.review().label(range(60, 70))
    row_count = synthetic_project.export(tmp_path / "out.csv", format=format_name)
    assert row_count == len(read_csv(tmp_path / "out.csv")) == (4 if format_name == "genotype" else 34)


def test_darwin_core_separates_species_from_cultivars(project, photos, tmp_path):
    write_leaves(photos, "a.jpg", "b.jpg", "c.jpg")
    (tmp_path / "key.csv").write_text("file,species\na.jpg,Quercus robur\nb.jpg,Solanum tuberosum 'King Edward'")
    project.import_photos(photos, labels=tmp_path / "key.csv")
    project.review().label(project.labels().get_leaves_with_status(rapl.Status.UNLABELED), "Malvasia bianca")
    project.export(tmp_path / "out.csv", format="darwin-core")
    assert [(row["scientificName"], row["cultivarEpithet"]) for row in read_csv(tmp_path / "out.csv")] == [
        ("Quercus robur", ""),
        ("Solanum tuberosum 'King Edward'", "King Edward"),
        ("", "Malvasia bianca"),
    ]


def test_merged_name_is_attributed_to_the_merge(synthetic_project, tmp_path):
    synthetic_project.review("Laboratory", "DNA").label([96], "Known 0")
    synthetic_project.review("Laboratory", "DNA").label([95], "Known 1")
    synthetic_project.review("Curator", "eye").merge_classes("Known 0", "Known 1")
    synthetic_project.export(tmp_path / "out.csv", format="darwin-core")
    rows = {row["associatedMedia"]: row for row in read_csv(tmp_path / "out.csv")}
    assert [
        (rows[f"{leaf_id:06d}.jpg"]["identifiedBy"], rows[f"{leaf_id:06d}.jpg"]["identificationVerificationStatus"])
        for leaf_id in (1, 2, 95, 96)
    ] == [
        ("Curator", "supplied under another name, merged by eye"),
        ("", "as supplied"),
        ("Laboratory", "confirmed by DNA"),
        ("Curator", "confirmed by eye"),
    ]
