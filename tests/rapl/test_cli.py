import subprocess
import sys

import pytest

import rapl
from rapl.cli import main
from tests.support.columns import set_column
from tests.support.exif import write_exif_photo
from tests.support.files import ROOT, read_csv, run_rapl, write_leaves


@pytest.fixture
def run_cli(capsys):
    def run_command(*arguments):
        main(list(map(str, arguments)))
        return capsys.readouterr().out

    return run_command


def test_review_commands(run_cli, synthetic_project, tmp_path):
    assert "6 like a known class and 6 new" in run_cli("discover", synthetic_project.folder)
    number, _, leaves = next(
        line for line in run_cli("groups", synthetic_project.folder).splitlines() if "(new)" in line
    ).split("\t")
    run_cli("accept", synthetic_project.folder, number, "--who", "Ada", "--basis", "records")
    run_cli("rename", synthetic_project.folder, "New class 1", "Syrah")
    run_cli("undo", synthetic_project.folder)
    run_cli("redo", synthetic_project.folder)
    run_cli("export", synthetic_project.folder, tmp_path / "out.csv")
    confirmed = {
        (row["leaf_id"], row["label"], row["confirmed_by"]) for row in read_csv(tmp_path / "out.csv") if row["basis"]
    }
    assert confirmed == {(leaf, "Syrah", "Ada") for leaf in leaves.split()}
    assert len(run_cli("history", synthetic_project.folder).splitlines()) == 4
    assert "8 confirmed  Syrah" in run_cli("status", synthetic_project.folder)


def test_preview_writes_nothing_and_folder_overrides_class(run_cli, photos, tmp_path):
    write_leaves(photos, "A/1.jpg", "misc/2.jpg")
    output = run_cli("import", tmp_path / "new", photos, "--preview", "--folder", "misc=")
    assert output.split() == ["1", "A", "1", "(unlabeled)"] and not (tmp_path / "new").exists()
    assert "1 unlabeled, 1 given" in run_cli("import", tmp_path / "new", photos, "--folder", "misc=")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["import", "new", "nowhere"], "no folder or zip"),
        (["discover", "new"], "no project"),
        (["import", "new", "."], "no photos"),
    ],
)
def test_errors_are_one_line(run_cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=message):
        run_cli(*arguments)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("module", "forbidden_modules"),
    [("rapl.cli", ["numpy", "torch"]), ("app.server", ["torch", "umap"]), ("rapl.cli.commands", ["gradio", "torch"])],
)
def test_lazy_imports(module, forbidden_modules):
    script = f"import sys, {module}; sys.exit(any(name in sys.modules for name in {forbidden_modules}))"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0


def test_batch_column_option(run_cli, photos, tmp_path):
    write_leaves(photos, "A/1.jpg", "A/2.jpg")
    (tmp_path / "table.csv").write_text("file_name,plant,batch\n1.jpg,P1,2023\n2.jpg,P2,2024\n")
    command = ["import", tmp_path / "new", photos]
    table_options = ["--labels", tmp_path / "table.csv", "--label-column", ""]
    assert "'batch', with 2 values" in run_cli(*command, *table_options, "--batch-column", "batch")
    with pytest.raises(SystemExit, match=r"'year'.*Choices: 'plant', 'batch'"):
        run_cli(*command, "--batch-column", "year")
    assert "'batch', with 2 values" in run_cli(*command)
    run_cli(*command, "--batch-column", "")
    with rapl.Project(tmp_path / "new") as project:
        assert project.batch_column is None


def test_import_lists_derived_columns(run_cli, photos, tmp_path):
    write_exif_photo(photos / "A/1.jpg", 1, model="Scanner")
    write_exif_photo(photos / "B/2.jpg", 2, model="Phone")
    assert "The photos differ in 'EXIF camera'." in run_cli("import", tmp_path / "new", photos)
    run_cli("import", tmp_path / "new", photos, "--batch-column", "EXIF camera")
    assert "“EXIF camera” is not used yet" in run_cli("status", tmp_path / "new")


@pytest.mark.parametrize("command", ["discover", "status"])
def test_confounding_warning_is_printed(run_cli, synthetic_project, command):
    synthetic_project.groups()
    output = run_cli(command, synthetic_project.folder)
    assert "The groups line up with “day”" in output and "--batch-column" in output
    set_column(synthetic_project, "day", [leaf_id // 12 % 2 for leaf_id in range(97)])
    assert "line up" not in run_cli(command, synthetic_project.folder)


def test_accept_refuses_a_group_that_has_changed_since_it_was_listed(synthetic_project):
    directory = synthetic_project.folder
    run_rapl("groups", directory)
    changed, unchanged, *_ = synthetic_project.groups().groups
    synthetic_project.review().join([changed.leaves[0], synthetic_project.groups().groups[-1].leaves[0]])
    assert "has changed since it was listed" in run_rapl("accept", directory, changed.number).stderr
    assert run_rapl("accept", directory, unchanged.number).returncode == 0
    assert sorted(synthetic_project.history()[-1].leaves) == sorted(unchanged.leaves)


def test_use_model_does_not_restate_the_class_count(synthetic_project):
    novel_groups = [group for group in synthetic_project.regroup(new_classes=6).groups if not group.class_id]
    for group in novel_groups[:4]:
        synthetic_project.review().label(group.leaves)
    assert run_rapl("use-model", synthetic_project.folder, 0).returncode == 0
    assert sum(not group.class_id for group in synthetic_project.groups().groups) == 2
