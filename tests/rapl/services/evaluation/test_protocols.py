import json

import pytest

import rapl
from rapl import cli
from rapl.progress import ignore_progress
from rapl.services.evaluation import protocols
from rapl.services.evaluation.dataset import load_dataset
from rapl.services.evaluation.results import score_clusters
from tests.support.files import MINIMAL_SETTINGS, write_leaves


@pytest.fixture
def ufg_dataset(photos):
    """Six synthetic cultivars, with three training leaves and one test leaf each."""
    write_leaves(photos, *(f"images/{n}.jpg" for n in range(24)))
    (photos / "anno").mkdir()
    for split, numbers in (("train", range(18)), ("test", range(18, 24))):
        (photos / f"anno/{split}.txt").write_text("".join(f"{n}.jpg {n % 6 + 8}\n" for n in numbers))
    return photos


def test_sweep_trains_on_first_half_of_ufg_classes(ufg_dataset, tmp_path, monkeypatch, capsys):
    requests, fit_model = [], protocols.fit_model

    def record_request(store, request, *callbacks, **options):
        labels = store.get_labels()
        requests.append(
            (
                len(request.training_set.leaves),
                {labels.name(id) for id in request.training_set.class_ids},
                request.settings,
            )
        )
        fit_model(store, request, *callbacks, **options)

    monkeypatch.setattr(protocols, "fit_model", record_request)
    overrides = [f"--set={name}={value}" for name, value in MINIMAL_SETTINGS.items()]
    cli.main(
        [
            "evaluate",
            str(ufg_dataset),
            "--seeds=1",
            "--no-cra",
            "--vcl",
            "--sweep=xi=0.1,1.0",
            f"--json={tmp_path}/out.json",
            *overrides,
        ]
    )
    assert [(leaves, names, s.xi, s.cra, s.pcl_proxies) for leaves, names, s in requests] == [
        (18, {"8", "9", "10"}, xi, 0, False) for xi in (0.1, 1.0)
    ]
    first, _ = json.loads((tmp_path / "out.json").read_text())
    assert set(first["summary"]["task-agnostic, test split"]) == {"All", "Old", "New", "NMI", "ARI"}
    assert first["summary"]["task-aware, unlabeled train split"]["All"][0] > 60
    assert "xi=1.0" in capsys.readouterr().out


def test_gcd_with_separate_test_set(tmp_path):
    for name, first in (("one", 0), ("other", 24)):
        write_leaves(tmp_path / name, *(f"{'ABCDEF'[n % 6]}/{n}.jpg" for n in range(24)), first_seed=first)
    (result,) = rapl.evaluate(tmp_path / "one", protocol="gcd", seeds=2, test_on=tmp_path / "other", untrained=True)
    assert len(result.seeds) == 2 and "Old" in result.summary()["GCD, unlabeled train split"]
    assert result.summary()["task-agnostic, test split"]["All"][0] > 60


def test_untrained_scores_equal_those_of_a_project(photos, project, tmp_path):
    paths = [f"{'ABCDEF'[index % 6]}/{index}.jpg" for index in range(24)]
    write_leaves(photos, *paths)
    options = {"test_path": None, "test_fraction": 0, "table_path": None, "split_column": None}
    with load_dataset(photos, **options, progress=ignore_progress) as dataset:
        split, labels = dataset.sample_split(0, mixed=True, long_tail=False), dataset.store.get_labels()
        given_files = labels.catalog.get_leaf_files(split.leaves[~split.is_hidden].tolist())
    (tmp_path / "given.csv").write_text(
        "file,label\n" + "".join(f"{file.path},{file.path[0]}\n" for file in given_files)
    )
    project.import_photos(photos, labels=tmp_path / "given.csv", folders=dict.fromkeys("ABCDEF"))
    hidden_leaves = split.leaves[split.is_hidden]
    clusters = project.discover().get_group_numbers(25)[hidden_leaves]
    expected = score_clusters(labels.class_of[hidden_leaves], clusters, split.known_class_ids)
    (result,) = rapl.evaluate(photos, seeds=1, test_share=0, untrained=True, mixed=True, unknown_count=True)
    metrics = result.seeds[0]["GCD, unlabeled train split"]
    assert {name: metrics[name] for name in expected} == pytest.approx(expected) and "Count error" in result.table()


def test_long_tail_with_training_and_test_split(ufg_dataset):
    (result,) = rapl.evaluate(
        ufg_dataset, preset="quick", variants={"": MINIMAL_SETTINGS}, seeds=2, long_tail=True, unknown_count=True
    )
    assert all(seed["task-agnostic, test split"]["All"] > 15 for seed in result.seeds)
