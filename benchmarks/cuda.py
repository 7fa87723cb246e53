"""The whole loop on the default device, with real weights and no network: accuracy, time and memory.

    python -m benchmarks.cuda DATASET --weights DIRECTORY [--presets full paper] [--splits 3]

DATASET has a directory per class. Half of the classes are known, half of their leaves are unlabeled too, and the
number of novel classes is given. Each split is imported and grouped. Each preset then trains in a background worker,
is stopped, resumed and validated; then photos are embedded by path, and the proposals are exported and scored.
"""

import argparse
import csv
import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import torch

import rapl
from rapl.clustering.metrics import compute_correct_mask
from rapl.progress import ignore_progress
from rapl.services.evaluation.dataset import load_dataset
from rapl.training.phase import PhaseKind

QUERY_PHOTO_COUNT = 8


class JobMonitor:
    """Polls a project's job, and records the peak memory of its worker and of the CUDA device."""

    def __init__(self, project):
        self._project = project
        self.peak_rss_gb = self.peak_cuda_gb = 0.0

    def wait_until(self, predicate):
        while (job := self._project.job()).running and not predicate(job):
            with suppress(psutil.NoSuchProcess):
                rss = max((child.memory_info().rss for child in psutil.Process().children()), default=0)
                self.peak_rss_gb = max(self.peak_rss_gb, rss / 1e9)
            if torch.cuda.is_available():
                free_bytes, total_bytes = torch.cuda.mem_get_info()
                self.peak_cuda_gb = max(self.peak_cuda_gb, (total_bytes - free_bytes) / 1e9)
            time.sleep(0.05)
        if job.state == "failed":
            raise RuntimeError(f"The {job.kind} job failed: {job.error}")
        return job

    def wait_until_finished(self):
        return self.wait_until(lambda job: False)


def score_export(project, true_labels, export_path):
    """Return the clustering accuracy, in per cent, of the exported groups of the files in `true_labels`."""
    project.export(export_path, proposals=True)
    with export_path.open(encoding="utf-8-sig", newline="") as file:
        groups = {row["file_name"]: row["group"] for row in csv.DictReader(file)}
    clusters = np.array([groups[path] for path in true_labels])
    return 100 * compute_correct_mask(np.array(list(true_labels.values())), clusters).mean()


def measure_photo_agreement(project):
    """Return the lowest cosine between a photo's vector, computed from its path, and that of its imported leaf."""
    pipeline, leaves = project.get_pipeline(), project.labels().leaves[:QUERY_PHOTO_COUNT]
    vectors = pipeline.transform([project.images.locate_photo(leaf)[1] for leaf in leaves])
    return float((vectors * pipeline.transform_leaves(leaves)).sum(axis=1).min())


def train_with_interruption(project, preset, settings, novel_count):
    monitor, start_time = JobMonitor(project), time.perf_counter()
    project.start("train", preset=preset, settings=settings, new_classes=novel_count, adopt=True)
    was_stopped = monitor.wait_until(lambda job: job.phase == PhaseKind.DISCOVER.progress_message).running
    if was_stopped:
        project.stop()
        if was_stopped := monitor.wait_until_finished().state == "stopped" and project.can_resume():
            project.start("train", resume=True, adopt=True)
            monitor.wait_until_finished()
    run = project.runs()[-1]
    if run.state != "done":
        raise RuntimeError(f"Run {run.id} has state {run.state!r}; expected 'done'.")
    return {
        "device": run.device,
        "seconds": time.perf_counter() - start_time,
        "stopped_and_resumed": was_stopped,
        "held_out_before": run.before and 100 * run.before.accuracy,
        "held_out_after": run.after and 100 * run.after.accuracy,
        "worker_rss_gb": monitor.peak_rss_gb,
        "cuda_device_gb": monitor.peak_cuda_gb,
    }


def run_split(dataset, seed, arguments, directory):
    split, labels = dataset.sample_split(seed, mixed=True, long_tail=False), dataset.store.get_labels()
    given_labels, true_labels = (
        {
            file.path: labels.name(labels.class_of[file.leaf_id])
            for file in labels.catalog.get_leaf_files(leaves.tolist())
        }
        for leaves in (split.leaves[~split.is_hidden], split.leaves[split.is_hidden])
    )
    with (directory / "given.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("file_name", "label"), *given_labels.items()])
    novel_count, export_path = len(dataset.class_ids) - len(split.known_class_ids), directory / "export.csv"
    unlabeled_directories = dict.fromkeys(path.rpartition("/")[0] for path in given_labels | true_labels)
    with rapl.Project(directory / "project", create=True) as project:
        start_time = time.perf_counter()
        project.import_photos(arguments.dataset, labels=directory / "given.csv", folders=unlabeled_directories)
        project.discover(new_classes=novel_count)
        result = {"step": "import and discover", "seconds": time.perf_counter() - start_time}
        yield result | {"accuracy": score_export(project, true_labels, export_path)}
        for preset in arguments.presets:
            project.model = None
            result = train_with_interruption(
                project, preset, rapl.parse_settings("\n".join(arguments.set)), novel_count
            )
            result |= {
                "accuracy": score_export(project, true_labels, export_path),
                "photo_cosine": measure_photo_agreement(project),
            }
            yield {"step": preset} | result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--weights", type=Path, help="a safetensors file, or a directory of them, which `paper` needs")
    parser.add_argument("--presets", nargs="*", default=["full", "paper"])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--set", metavar="NAME=VALUE", action="append", default=[], help="a change to every preset")
    parser.add_argument("--table", type=Path, help="as for rapl evaluate")
    parser.add_argument("--split-column", help="as for rapl evaluate")
    arguments = parser.parse_args()
    os.environ["HF_HUB_OFFLINE"] = "1"
    rapl.use_weights(arguments.weights)
    options = {"table_path": arguments.table, "split_column": arguments.split_column, "progress": ignore_progress}
    with load_dataset(arguments.dataset, test_path=None, test_fraction=0, **options) as dataset:
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.splits):
            with tempfile.TemporaryDirectory() as directory:
                for result in run_split(dataset, seed, arguments, Path(directory)):
                    rounded = {
                        key: round(value, 3) if isinstance(value, float) else value for key, value in result.items()
                    }
                    print(json.dumps({"dataset": arguments.dataset.name, "seed": seed} | rounded), flush=True)


if __name__ == "__main__":
    main()
