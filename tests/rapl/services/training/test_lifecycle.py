import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import rapl
from rapl.errors import JobCancelledError
from rapl.services.grouping import holdout
from rapl.services.training import lifecycle
from rapl.training.phase import PhaseKind, TrainingPhase
from tests.support.files import MINIMAL_SETTINGS, ROOT, create_leaf_image, write_leaves


def load_weights(project, run):
    return load_file(project.folder / f"models/run-{run}.safetensors")


def get_block_run_ids(project):
    return [spec.model and spec.model.run_id for spec in project._features.get_active_features().cached_blocks]


def test_warm_start_inherits_weights_and_adds_a_proxy(demo):
    first = demo.train(settings=MINIMAL_SETTINGS, adopt=True)
    assert set(first.curves) == {"CRA", "PC", "REG", "PCL"} and first.before and first.after
    assert get_block_run_ids(demo) == [None, 1]
    group = next(item for item in demo.groups().groups if not item.class_id)
    demo.review().label(group.leaves, "Fresh")
    second = demo.train(settings=MINIMAL_SETTINGS | {"learning_rate": 1e-9}, adopt=False)
    assert second.parent == 1 and demo.model == 1
    assert set(second.classes.values()) == {*first.classes.values(), "Fresh"}
    assert len(first.classes) == 3, "three of the six known classes are held out, both times"
    before, after = load_weights(demo, 1), load_weights(demo, 2)
    torch.testing.assert_close(after["proxies/known"][:3], before["proxies/known"], atol=1e-4, rtol=0)
    torch.testing.assert_close(after["network/head.1.weight"], before["network/head.1.weight"], atol=1e-4, rtol=0)
    assert len(after["proxies/known"]) == 4


def test_held_out_labels_do_not_leak(demo, demo_directory, tmp_path):
    """Shuffling them among their leaves changes no weight, and nothing in the trained block."""
    other = rapl.Project(shutil.copytree(demo_directory, tmp_path / "other"))
    held_out_ids = sorted(holdout.get_or_create_holdout(other._store))
    other._store.db.execute(
        "UPDATE claims SET class = CASE photo % 3 WHEN 0 THEN ?1 WHEN 1 THEN ?2 ELSE ?3 END "
        "WHERE class IN (?1, ?2, ?3)",
        *held_out_ids,
    )
    other.plant_column = None
    runs = [item.train(settings=MINIMAL_SETTINGS) for item in (demo, other)]
    assert runs[0].after.accuracy > runs[1].after.accuracy + 0.2
    torch.testing.assert_close(load_weights(demo, 1), load_weights(other, 1), atol=0, rtol=0)
    np.testing.assert_array_equal(
        *(item._features.read(item._features.get_specs(1)[-1]).block.view_scatter for item in (demo, other))
    )


@pytest.mark.parametrize(
    ("gain", "verdict"), [((-0.2, -0.3, -0.1), "a loss"), ((0.05, -0.01, 0.11), "within the noise")]
)
def test_model_without_a_significant_gain_is_not_activated(demo, monkeypatch, gain, verdict):
    score = rapl.AccuracyEstimate(0.5, 0, 1, 3)
    comparison = holdout.ModelComparison(score, score, rapl.AccuracyEstimate(*gain, 3))
    monkeypatch.setattr(lifecycle, "compare_models", lambda *arguments: comparison)
    run = demo.train(settings=MINIMAL_SETTINGS | {"pretrain_epochs": 0, "discover_epochs": 0})
    assert (run.adopted, demo.model) == (False, None) and verdict in run.message
    demo.model = 1
    assert not demo.needs_embedding() and demo.groups().groups


def test_model_with_a_significant_gain_is_activated_as_planned(demo, monkeypatch):
    comparison = holdout.ModelComparison(*[rapl.AccuracyEstimate(0.05, 0.01, 0.09, 3)] * 3)
    monkeypatch.setattr(lifecycle, "compare_models", lambda *arguments: comparison)
    settings = MINIMAL_SETTINGS | {"pretrain_epochs": 0, "discover_epochs": 0}
    plan, run = demo.plan_training(settings=settings), demo.train(settings=settings)
    assert (run.adopted, demo.model) == (True, 1) and "+5.0 (from +1.0 to +9.0), is a gain" in run.message
    assert (plan.preset, plan.leaf_count) == (run.preset, run.leaves)
    assert {*plan.held_out_names, *run.classes.values()} == {item.name for item in demo.labels().classes.values()}
    assert len(plan.held_out_names) == len(run.classes) == 3


def test_resume_in_each_phase_is_exact(demo):
    settings = MINIMAL_SETTINGS | {"pretrain_epochs": 2}
    demo.train(settings=settings, adopt=False)

    def create_stop_callback(stop_phase):
        def progress(phase, done, total):
            if phase == stop_phase and done % 3 == 0:
                raise JobCancelledError

        return progress

    with pytest.raises(JobCancelledError):
        demo.train(settings=settings, progress=create_stop_callback(PhaseKind.PRETRAIN.progress_message))
    with pytest.raises(rapl.RaplError, match="no encoder"):  # a typo must not discard the checkpoint
        demo.train(settings=settings | {"encoder": "convnext_tinny"})
    demo.review().label(demo.groups().groups[0].leaves, "Decided meanwhile")
    with pytest.raises(JobCancelledError):
        demo.train(resume=True, progress=create_stop_callback(PhaseKind.DISCOVER.progress_message))
    assert demo.runs()[-1].state == demo.job().state == "stopped" and demo.can_resume()
    assert demo.train(resume=True).id == 2
    torch.testing.assert_close(load_weights(demo, 2), load_weights(demo, 1), atol=0, rtol=0)
    assert not (demo.folder / "cache/checkpoints").exists()


def test_non_finite_loss_fails_the_run(demo):
    with pytest.raises(rapl.RaplError, match=r"loss is (nan|inf) at step .* learning_rate"):
        demo.train(settings=MINIMAL_SETTINGS | {"learning_rate": 1e30})
    assert demo.runs()[-1].state == "failed" and demo.model is None


def test_out_of_memory_retries_with_smaller_batch(demo, monkeypatch):
    run_step = TrainingPhase.run_step

    def run_step_with_memory_limit(self, step_index):
        if self._settings.batch > 8:
            raise torch.OutOfMemoryError
        return run_step(self, step_index)

    monkeypatch.setattr(TrainingPhase, "run_step", run_step_with_memory_limit)
    run = demo.train(settings=MINIMAL_SETTINGS)
    assert (run.state, run.settings["low_memory"], run.settings["batch"]) == ("done", True, 8)
    assert "Memory ran out" in run.message


@pytest.mark.parametrize("labeled", [[], ["A/a.jpg"]])
def test_last_batch_of_one(project, photos, labeled):
    project.import_photos(write_leaves(photos, *labeled, *(f"{n}.jpg" for n in range(5 - len(labeled)))))
    run = project.train(settings=MINIMAL_SETTINGS | {"batch": 4, "head": [32, 16]})
    assert "too few known classes" in run.message and project.model is None, "an unvalidated model is not activated"
    project.model = 1
    assert np.isfinite(project.map("PCA").points).all()


@pytest.mark.parametrize(
    ("leaf_size", "is_slow_device", "side"), [(600, False, 224), (600, True, 160), (150, False, 96)]
)
def test_side_depends_on_leaf_size_not_photo_size(project, photos, leaf_size, is_slow_device, side, monkeypatch):
    monkeypatch.setattr(lifecycle, "is_cpu_without_bfloat16", lambda device: is_slow_device)
    for seed in range(4):
        leaf = create_leaf_image(seed).resize((leaf_size, leaf_size))
        photo = Image.new("RGB", (800, 620), leaf.getpixel((0, 0)))
        photo.paste(leaf, (10, 10))
        photo.save(photos / f"{seed}.jpg")
    project.import_photos(photos)
    assert project.train("quick", settings={"pretrain_epochs": 0, "discover_epochs": 0}).settings["side"] == side


def test_paper_recipe_clusters_its_head(demo):
    settings = {
        "encoder": "resnet18.a1_in1k",
        "side": 64,
        "head": [64, 64, 32],
        "pretrain_epochs": 1,
        "discover_epochs": 1,
    }
    run = demo.train("paper", settings=settings, new_classes=4)
    assert run.adopted, "it holds no classes out"
    assert len(run.classes) == 6 and get_block_run_ids(demo) == [1]
    assert sum(not group.class_id for group in demo.groups().groups) == 4
    assert demo.estimate() is None and not any(group.probabilities for group in demo.groups().groups)


def test_two_process_run(demo):
    overrides = [f"--set={name}={value}" for name, value in MINIMAL_SETTINGS.items()]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    result = subprocess.run(
        [*launcher, "-m", "rapl", "train", demo.folder, *overrides], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert [run.state for run in demo.runs()] == ["done"] and result.stdout.count("is done") == 1
