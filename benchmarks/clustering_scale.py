"""Time grouping, regrouping, projections and exports on synthetic features.

    python -m benchmarks.clustering_scale 50000
    python -m benchmarks.clustering_scale 50000 --case accept --leaves-per-class 8
    python -m benchmarks.clustering_scale 20000 --case take-out --leaves-per-class 10000

`accept` times the regrouping after each of several accepted groups. `take-out` first takes half of the leaves out of
the largest group, and ends by clustering from scratch. `all` adds the other operations to `accept`.
By default the leaves are from two domains, which is the slower case.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import rapl
from benchmarks.memory import get_peak_memory_gb
from rapl.clustering.metrics import compute_correct_mask
from tests.support.synthetic_project import create_synthetic_project


def time_operation(title, operation):
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    result = operation()
    wall_time, cpu_time = time.perf_counter() - start_time, time.process_time() - start_cpu_time
    print(f"{title}: {wall_time:.2f} s, CPU {cpu_time:.2f} s, peak so far {get_peak_memory_gb():.2f} GB", flush=True)
    return result


def print_accuracy(proposals, true_classes):
    numbers = proposals.get_group_numbers(len(true_classes))
    accuracy = compute_correct_mask(true_classes[numbers > 0], numbers[numbers > 0]).mean()
    print(f"{len(proposals.groups)} groups, accuracy {accuracy:.1%}")


def accept_group(project, group):
    project.review().label(group.leaves, project.labels().name(group.class_id) or None)


def time_accepts(project, decision_count):
    for _ in range(decision_count):
        time_operation("accept", partial(accept_group, project, project.groups().groups[0]))
        time_operation("regrouping after it", project.groups)


def time_take_out(project, decision_count):
    leaves = max((group.leaves for group in project.groups().groups), key=len)
    kept, removed = leaves[: len(leaves) // 2], leaves[len(leaves) // 2 :]
    project.review().take_out(removed, unlike=kept)
    time_operation(f"regrouping after taking {len(removed)} of {len(leaves)} leaves out", project.groups)
    for leaf in kept[:decision_count]:
        project.review().exclude([leaf])
        time_operation("regrouping after a later decision", project.groups)
    time_operation("grouping from scratch", project.regroup)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("leaf_count", type=int)
    parser.add_argument("--case", choices=["all", "accept", "take-out"], default="all")
    parser.add_argument("--leaves-per-class", type=int, default=50)
    parser.add_argument("--decision-count", type=int, default=3)
    parser.add_argument("--block-width", type=int, default=384, help="dimensions of each feature block")
    parser.add_argument("--single-domain", action="store_true")
    parser.add_argument("--plants", action="store_true", help="must-link the leaves in plants of two")
    return parser.parse_args()


def main(arguments):
    with tempfile.TemporaryDirectory() as directory:
        project_directory = Path(directory, "project")
        true_classes = create_synthetic_project(
            project_directory,
            arguments.leaf_count,
            arguments.leaf_count // arguments.leaves_per_class,
            images=False,
            two_domains=not arguments.single_domain,
            width=arguments.block_width,
        )
        with rapl.Project(project_directory) as project:
            if arguments.plants:
                project.plant_column = "plant"
            print_accuracy(time_operation("grouping, count estimated", project.groups), true_classes)
            time_decisions = time_take_out if arguments.case == "take-out" else time_accepts
            time_decisions(project, arguments.decision_count)
            print_accuracy(project.groups(), true_classes)
            if arguments.case == "all":
                time_operation("label error detection", project.suspects)
                output_path = Path(directory, "out.csv")
                time_operation("export with proposals", partial(project.export, output_path, proposals=True))
                for kind in ("PCA", "t-SNE", "UMAP"):
                    time_operation(kind, partial(project.map, kind))


if __name__ == "__main__":
    main(parse_arguments())
