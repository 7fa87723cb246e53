import inspect
import json
import re
import shlex

import pytest

import rapl
from rapl.cli.parser import build_parser
from tests.support.files import ROOT, get_labels_by_file, read_csv, write_leaves

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def get_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def test_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_leaves(tmp_path / "photos", *(f"{'Merlot' if n % 6 == 0 else 'unlabeled'}/{n}.jpg" for n in range(12)))
    exec("\n".join(get_code_blocks(ROOT / "docs/commands-and-api.md", "python")), {})
    assert "Syrah" in {row["label"] for row in read_csv("labels.csv")}
    assert (
        "Syrah" in get_labels_by_file(rapl.Project("vines")).values()
        and rapl.Project("vines").runs()[0].state == "done"
    )


def test_documented_commands_parse():
    lines = [
        line
        for page in PAGES
        for block in get_code_blocks(page, "sh")
        for line in block.splitlines()
        if line.startswith("rapl ")
    ]
    assert len(lines) > 10
    for line in lines:
        build_parser().parse_args(shlex.split(line, comments=True)[1:])


def test_relative_links_resolve():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page, target)


def test_settings_table_matches_the_presets():
    page = (ROOT / "docs/commands-and-api.md").read_text(encoding="utf-8")
    presets = [rapl.make_settings(name).model_dump() for name in rapl.PRESETS]
    for name, field in rapl.TrainingSettings.model_fields.items():
        values = [json.dumps(settings[name]) for settings in presets]
        cells = [values[0], *("" if value == values[0] else value for value in values[1:])]
        assert f"| `{name}` | {' | '.join(cells)} | {field.description} |" in page


@pytest.mark.parametrize("class_name", ["Project", "Reviewer", "Labels", "FeaturePipeline"])
def test_documented_signatures_match(class_name):
    page = (ROOT / "docs/commands-and-api.md").read_text(encoding="utf-8")
    section = page.partition(f"### `{class_name}`")[2].partition("###")[0]
    methods = re.findall(r"^\| `(\w+)\((.*?)\)` \|", section, re.M)
    assert methods
    for name, arguments in methods:
        documented = [argument.partition("=")[0].lstrip("*") for argument in arguments.split(", ")]
        assert ["self", *filter(None, documented)] == list(
            inspect.signature(getattr(getattr(rapl, class_name), name)).parameters
        )
