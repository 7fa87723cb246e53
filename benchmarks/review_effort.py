"""Count a reviewer's actions, and check the ranking of groups and label error detection.

    python -m benchmarks.review_effort DIRECTORY [SPLIT_COUNT]

Half of the classes are known, half of their photos are unlabeled too, and the number of classes is not given.
The reviewer knows every leaf, takes the groups in the app's order, never tries anything out, and ends with every
label right. Accepting, naming, splitting, and each leaf selected or taken out are one action each.
"""

import json
import re
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

import rapl
from benchmarks.baseline import extract_baseline_features
from rapl.storage.catalog import increment_revision


def count_review_actions(project, true_labels, *, feedback=True):
    """Returns the number of actions. Without `feedback`, the first groups are all that the reviewer gets."""
    if not feedback:
        return count_actions_without_feedback([group.leaves for group in project.groups().groups], true_labels)
    reviewer, action_count = project.review(), 0
    while groups := project.groups().groups:
        leaves, proposed = groups[0].leaves, project.labels().find(project.labels().name(groups[0].class_id))
        while True:
            (name, count), *others = Counter(true_labels[leaf] for leaf in leaves).most_common()
            if not others or others[0][1] < 3 or 3 * others[0][1] < count:
                break
            leaves, second = project.halve(leaves)  # two large classes in one group
            reviewer.split(leaves, second)
            action_count += 1
        kept = [leaf for leaf in leaves if true_labels[leaf] == name]
        if len(leaves) - count <= count:
            for outlier in set(leaves) - set(kept):
                leaves = [leaf for leaf in leaves if leaf != outlier]
                reviewer.take_out(
                    [outlier],
                    unlike=leaves
                    + (
                        project.labels().members(proposed.id)[:5].tolist() if proposed and proposed.name == name else []
                    ),
                )
                action_count += 1
        else:
            action_count += count  # selecting them is shorter
        reviewer.label(kept, name)
        action_count += 1
    labels = project.labels()
    assert all(labels.name(labels.class_of[leaf]) == true_labels[leaf] for leaf in labels.leaves)
    return action_count


def count_actions_without_feedback(groups, true_labels):
    """Each group's main class is named as above; its outliers are then selected and named class by class."""
    action_count, outliers = 0, Counter()
    for leaves in groups:
        (_, count), *others = Counter(true_labels[leaf] for leaf in leaves).most_common()
        action_count += 1 + min(len(leaves) - count, count)
        outliers.update(dict(others))
    return action_count + sum(count + 1 if count > 1 else 1 for count in outliers.values())


def compute_error_rate(groups, true_labels):
    error_count = sum(
        len(group.leaves) - max(Counter(true_labels[leaf] for leaf in group.leaves).values()) for group in groups
    )
    return 100 * error_count / sum(len(group.leaves) for group in groups)


def sample_labeled_leaves(files, true_labels, rng):
    """Leaves cut from one photo (grape60 names them alike) are labeled or unlabeled together."""
    labeled_leaves, names = [], sorted(set(true_labels.values()))
    for name in rng.permutation(names)[: len(names) // 2]:
        photos = {
            leaf: re.sub(r"^([KL]\d{4}[A-Z]).*", r"\1", Path(files[leaf]).stem)
            for leaf in true_labels
            if true_labels[leaf] == name
        }
        order = rng.permutation(sorted(set(photos.values())))
        labeled_leaves += [leaf for leaf, photo in photos.items() if photo in order[: (len(order) + 1) // 2]]
    return labeled_leaves


def copy_with_labels(source_project, directory, given):
    project = rapl.Project(
        shutil.copytree(source_project.folder, directory, ignore=shutil.ignore_patterns("thumb*", "crops*", "groups"))
    )
    store = project._store
    with store.db.transaction():
        store.db.execute("DELETE FROM claims")
        for leaf, name in given.items():
            sql = "INSERT INTO claims SELECT id, NULL, ?, 'table' FROM photos WHERE image = ?"
            image = store.db.fetch_value("SELECT image FROM leaves WHERE id = ?", leaf)
            store.db.fetch_all(sql, store.resolve_given_class(name, source_project.labels()), image)
        increment_revision(store.db)
    return project


def evaluate_split(source_project, temporary_directory, baseline, seed):
    labels, rng = source_project.labels(), np.random.default_rng(seed)
    files = {leaf_file.leaf_id: leaf_file.path for leaf_file in labels.catalog.get_leaf_files()}
    true_labels = {leaf: labels.name(labels.class_of[leaf]) for leaf in files}
    given = {leaf: true_labels[leaf] for leaf in sample_labeled_leaves(files, true_labels, rng)}
    project = copy_with_labels(source_project, temporary_directory / f"split {seed}", given)
    groups, hidden = project.groups().groups, [leaf for leaf in true_labels if leaf not in given]
    third = round(len(groups) / 3)
    clusters = KMeans(len({true_labels[leaf] for leaf in hidden}), n_init=10, random_state=0).fit_predict(
        [baseline[files[leaf]] for leaf in hidden]
    )
    metrics = {
        "errors, top third": compute_error_rate(groups[:third], true_labels),
        "errors, the rest": compute_error_rate(groups[third:], true_labels),
        "actions, baseline": count_actions_without_feedback(
            [np.array(hidden)[clusters == n] for n in set(clusters)], true_labels
        )
        / len(hidden),
        "actions, no feedback": count_review_actions(project, true_labels, feedback=False) / len(hidden),
        "actions": count_review_actions(project, true_labels) / len(hidden),
    }
    names = sorted(set(given.values()))
    given = {leaf: name for leaf, name in true_labels.items() if name in names}
    corrupted = rng.permutation(list(given))[: round(0.05 * len(given))].tolist()
    given |= {leaf: str(rng.choice([name for name in names if name != true_labels[leaf]])) for leaf in corrupted}
    flagged = {
        leaf
        for leaf, _ in copy_with_labels(source_project, temporary_directory / f"corrupted {seed}", given).suspects()
    }
    true_positive_count = len(flagged.intersection(corrupted))
    return metrics | {
        "error_count labels metrics": 100 * true_positive_count / len(corrupted),
        "flags that are right": 100 * true_positive_count / max(len(flagged), 1),
    }


def main(data, split_count=4):
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        rapl.Project(Path(temporary_directory, "all"), create=True) as source_project,
    ):
        source_project.import_photos(data)
        source_project.discover()
        files = sorted(data.glob("*/*"))
        baseline = {
            file.relative_to(data).as_posix(): row
            for file, row in zip(files, extract_baseline_features(files), strict=True)
        }
        results = [
            evaluate_split(source_project, Path(temporary_directory), baseline, seed) for seed in range(split_count)
        ]
    print(json.dumps({key: round(float(np.mean([result[key] for result in results])), 3) for key in results[0]}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
