"""Training run records, the paths of their files, and the active run."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, field_validator

from ..errors import RaplError
from .database import get_timestamp
from .store import ProjectStore


class AccuracyEstimate(NamedTuple):
    """An accuracy, its 90% interval, and the number of known classes that it rests on."""

    accuracy: float
    low: float
    high: float
    classes: int

    def __str__(self) -> str:
        return f"about {self.accuracy:.0%} ({self.low:.0%} to {self.high:.0%})"


class Run(BaseModel):
    """One training run. The field names are the keys of the JSON in the `runs.details` column."""

    id: int
    preset: str
    settings: dict[str, Any]
    device: str
    started: str
    who: str = ""
    ended: str | None = None
    state: Literal["running", "done", "stopped", "failed"] = "running"
    parent: int | None = None  # the id of the run whose model initialized this one
    classes: dict[int, str] = {}  # the names of the training classes, by id
    leaves: int = 0
    curves: dict[str, list[tuple[int, float]]] = {}  # (step, value) pairs, by loss name
    before: AccuracyEstimate | None = None
    after: AccuracyEstimate | None = None
    gain: AccuracyEstimate | None = None  # `after` minus `before`, paired by class
    adopted: bool = False  # when the run ended
    message: str = ""

    @field_validator("message")
    @classmethod
    def _remove_adoption_sentence(cls, message: str) -> str:
        """Release 0.5.0 stored which model was in use, which can change afterwards."""
        return message.removesuffix(" Its model is now in use.").removesuffix(" The earlier model stays in use.")


class ModelChange(NamedTuple):
    run_id: int | None  # None for the pretrained encoder
    who: str
    at: str


def get_runs(store: ProjectStore) -> list[Run]:
    return [
        Run.model_validate_json(details) for (details,) in store.db.fetch_all("SELECT details FROM runs ORDER BY id")
    ]


def get_run(store: ProjectStore, run_id: int) -> Run:
    details = store.db.fetch_value("SELECT details FROM runs WHERE id = ?", run_id)
    if details is None:
        raise RaplError(f"There is no run {run_id}.")
    return Run.model_validate_json(details)


def get_next_run_id(store: ProjectStore) -> int:
    return 1 + int(store.db.fetch_value("SELECT max(id) FROM runs") or 0)


def save_run(store: ProjectStore, run: Run) -> None:
    store.db.execute("INSERT OR REPLACE INTO runs VALUES (?, ?)", run.id, run.model_dump_json())


def get_active_run_id(store: ProjectStore) -> int | None:
    """Return the id of the run whose model is used for grouping, or None for the pretrained encoder."""
    run_id = store.db.get_setting("model")
    return int(run_id) if run_id else None


def set_active_run(store: ProjectStore, run_id: int | None, who: str) -> None:
    if run_id and not (get_run(store, run_id).state == "done" and get_model_path(store, run_id).is_file()):
        raise RaplError(f"Run {run_id} has no finished model.")
    with store.db.transaction():
        if (run_id or None) != get_active_run_id(store):
            store.db.set_setting("model", run_id)
            store.db.set_setting("model_changes", [*get_model_changes(store), (run_id, who, get_timestamp())])


def get_model_changes(store: ProjectStore) -> list[ModelChange]:
    return [ModelChange(*values) for values in store.db.get_setting("model_changes", [])]


def get_model_path(store: ProjectStore, run_id: int) -> Path:
    return store.directory / "models" / f"run-{run_id}.safetensors"


def get_checkpoint_path(store: ProjectStore, run_id: int) -> Path:
    return store.cache_directory / "checkpoints" / f"run-{run_id}.safetensors"


def get_training_set_path(store: ProjectStore, run_id: int) -> Path:
    return get_checkpoint_path(store, run_id).with_suffix(".npz")


def get_resumable_run(store: ProjectStore) -> Run | None:
    """Return the last run if it is unfinished and its training set is still cached."""
    last_run_id = get_next_run_id(store) - 1
    run = get_run(store, last_run_id) if last_run_id and get_training_set_path(store, last_run_id).exists() else None
    return run if run and run.state != "done" else None
