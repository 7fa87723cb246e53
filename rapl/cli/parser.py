"""The arguments of `rapl`. Subcommand NAME is handled by `commands.run_NAME`."""

import argparse
from pathlib import Path


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rapl", description="Discover the cultivars in partly labeled leaf photos.")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, description: str, *, has_project: bool = True) -> argparse.ArgumentParser:
        subparser = subcommands.add_parser(name, help=description, description=description)
        subparser.set_defaults(handler=f"run_{name.replace('-', '_')}")
        if has_project:
            subparser.add_argument("project_directory", metavar="PROJECT", type=Path)
        return subparser

    import_parser = add_command("import", "create a project from a folder or zip, or add to it")
    import_parser.add_argument("source", metavar="SOURCE", type=Path)
    import_parser.add_argument(
        "--labels", metavar="TABLE", type=Path, help="a CSV, TSV or XLSX table of files and classes"
    )
    import_parser.add_argument("--split-leaves", action="store_true", help="make a leaf of each leaf in a photo")
    import_parser.add_argument(
        "--encoding", default="utf-8", help="of the table and a zip's names, such as cp1252 or mac_roman"
    )
    import_parser.add_argument("--file-column", metavar="NAME", help="the table's column of files")
    import_parser.add_argument("--label-column", metavar="NAME", help="the table's column of classes")
    import_parser.add_argument("--plant-column", metavar="NAME", help="leaves with the same value there stay together")
    import_parser.add_argument(
        "--batch-column",
        metavar="NAME",
        help="photos with the same value there were taken under the same conditions: a column of the table, "
        "'EXIF date', 'EXIF year', 'EXIF camera' or 'source'; an empty name clears it",
    )
    import_parser.add_argument(
        "--class-level", metavar="N", type=int, help="which of nested folders is the class, from 1"
    )
    import_parser.add_argument(
        "--folder",
        dest="folders",
        metavar="FOLDER=CLASS",
        action="append",
        default=[],
        help="read one folder as CLASS; FOLDER= leaves it unlabeled",
    )
    import_parser.add_argument("--preview", action="store_true", help="show how the source reads, and import nothing")

    demo = add_command("demo", "create a project to try things on")
    demo.add_argument("--kind", choices=["synthetic", "grapevines"], default="synthetic")

    discover = add_command("discover", "group the unlabeled leaves with the model in use; no training")
    train = add_command("train", "train RAPL, then group")
    train.add_argument("--resume", action="store_true", help="go on with the last run")
    train.add_argument(
        "--adopt", action=argparse.BooleanOptionalAction, help="use the new model (default: if shown no worse)"
    )
    evaluate = add_command("evaluate", "score the method on a labeled data set", has_project=False)
    evaluate.add_argument("dataset", metavar="DATASET", type=Path, help="class folders, or the UFG layout")
    evaluate.add_argument("--protocol", choices=["ncd", "gcd"], default="ncd")
    evaluate.add_argument("--seeds", type=int, default=3, help="how many (default: 3)")
    evaluate.add_argument("--test-share", type=float, default=0.5, help="of each class folder, kept for testing")
    evaluate.add_argument(
        "--test-on", metavar="DATASET", type=Path, help="test on another data set with the same classes"
    )
    evaluate.add_argument("--mixed", action="store_true", help="half of each known class is unlabeled too")
    evaluate.add_argument("--unknown-count", action="store_true", help="estimate the number of new classes")
    evaluate.add_argument("--long-tail", action="store_true", help="keep 10 to 100%% of each new class")
    evaluate.add_argument("--table", metavar="TABLE", type=Path, help="a table of files with further columns")
    evaluate.add_argument("--split-column", metavar="NAME", help="split each class by whole values of this column")
    evaluate.add_argument("--no-cra", action="store_true", help="train without CRA")
    evaluate.add_argument("--no-reg", action="store_true", help="train without REG")
    evaluate.add_argument("--vcl", action="store_true", help="plain contrastive learning in place of PCL")
    evaluate.add_argument("--untrained", action="store_true", help="score the pretrained encoder, as discover uses it")
    evaluate.add_argument("--sweep", metavar="NAME=A,B", help="run once for each value of a setting")
    evaluate.add_argument("--json", dest="json_file", metavar="FILE", type=Path, help="write every figure there too")
    for subparser in (discover, train):
        subparser.add_argument("--new-classes", metavar="N", type=int, help="how many there are (default: estimated)")
        subparser.add_argument("--only-new", action="store_true", help="no unlabeled leaf belongs to a known class")
    for subparser in (train, evaluate):
        subparser.add_argument(
            "--preset", metavar="NAME", help="quick, full or paper (default: full on CUDA, else quick)"
        )
        subparser.add_argument("--settings", metavar="FILE", type=Path, help="changes to the preset, as TOML")
        subparser.add_argument(
            "--set", dest="overrides", metavar="NAME=VALUE", action="append", default=[], help="one change, as TOML"
        )
    for subparser in (discover, train, evaluate):
        subparser.add_argument("--weights", type=Path, help="a local safetensors file, or a folder of them")

    add_command("status", "show the classes, the runs and the job")
    add_command("groups", "list the groups and their leaves' ids")
    accept = add_command("accept", "give a group's leaves a class")
    accept.add_argument("group", metavar="GROUP", type=int)
    accept.add_argument("name", metavar="CLASS", nargs="?", help="default: the proposed class, or a provisional name")
    label = add_command("label", "give leaves a class")
    label.add_argument("name", metavar="CLASS")
    label.add_argument("leaves", metavar="LEAF_ID", type=int, nargs="+")
    rename = add_command("rename", "rename a class")
    rename.add_argument("name", metavar="CLASS")
    rename.add_argument("to", metavar="NEW_NAME")
    for subparser in (
        accept,
        label,
        rename,
        add_command("undo", "take back the last decision"),
        add_command("redo", "bring back what was undone"),
    ):
        subparser.add_argument("--who", help="default: the logged-in user")
        subparser.add_argument("--basis", choices=["eye", "records", "DNA"], default="eye")
    add_command("history", "list every decision")
    add_command("stop", "stop the running job")
    add_command("use-model", "go back to a run's model").add_argument(
        "run_id", metavar="RUN", type=int, help="0 for the pretrained encoder"
    )

    export = add_command("export", "write the labels")
    export.add_argument("out", metavar="OUT", type=Path)
    export.add_argument("--proposals", action="store_true", help="add every other leaf, with its group")
    export.add_argument("--format", help="table, genotype, darwin-core, embeddings, report, folders or imagefolder")
    add_command("pack", "zip the project with its photos").add_argument("out", metavar="OUT.zip", type=Path)
    add_command("restore", "replace a damaged project database with its last backup")
    relink = add_command("relink", "point a source at the new place of its folder")
    relink.add_argument("source", metavar="SOURCE_NAME")
    relink.add_argument("source_directory", metavar="FOLDER", type=Path)
    add_command("doctor", "report the device and the weights", has_project=False)
    return parser
