"""Set up the trainer on every rank, and retry when memory runs out."""

import gc
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from ...errors import RaplError
from ...models.device import is_out_of_memory, select_device
from ...models.network import RaplNetwork
from ...progress import ProgressCallback, ignore_progress
from ...settings import TrainingSettings
from ...storage.store import ProjectStore
from ...training import distributed
from ...training.data import ViewLoader, create_memmap
from ...training.trainer import LossCallback, Trainer
from ..cache.images import LeafImageCache
from .pseudo_labels import compute_pseudo_labels
from .training_set import TrainingSet

TEMPORARY_DIRECTORY_PREFIX = "scratch"
MIN_BATCH_SIZE = 2

type RetryCallback = Callable[[TrainingSettings, str], None]  # the reduced settings, and a message for the user


@dataclass(frozen=True)
class FitRequest:
    training_set: TrainingSet
    settings: TrainingSettings
    initial_model_path: Path | None
    checkpoint_path: Path
    model_path: Path


def fit_model(
    store: ProjectStore,
    request: FitRequest,
    progress: ProgressCallback,
    on_losses: LossCallback,
    on_retry: RetryCallback,
) -> None:
    """Train and save the model. Out of memory, retry with `low_memory`, then with halved batches."""
    distributed.broadcast_object(request)
    while True:
        settings = request.settings
        try:
            return _train_on_rank(store, request, progress, on_losses)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if distributed.get_world_size() > 1 or (settings.low_memory and settings.batch // 2 < MIN_BATCH_SIZE):
                raise RaplError(
                    f"Training ran out of memory. Set low_memory = true, or reduce batch (now {settings.batch}) "
                    f"or side (now {settings.side})."
                ) from error
        gc.collect()
        torch.cuda.empty_cache()
        if settings.low_memory:
            request.checkpoint_path.unlink(missing_ok=True)  # its step count refers to the larger batch size
            settings = settings.model_copy(update={"batch": settings.batch // 2})
            on_retry(settings, f"Memory ran out, so the run began again with batches of {settings.batch}.")
        else:
            settings = settings.model_copy(update={"low_memory": True})
            on_retry(settings, "Memory ran out, so the run went on in the slower low-memory mode.")
        request = replace(request, settings=settings)


@contextmanager
def run_distributed(store: ProjectStore) -> Iterator[bool]:
    """Yield True on rank 0. Any other rank serves one `fit_model` call of rank 0, and then yields False."""
    with distributed.init_process_group(select_device()):
        if not distributed.is_primary():
            _train_on_rank(store, distributed.broadcast_object(None), ignore_progress, lambda step, losses: None)
        yield distributed.is_primary()


def _train_on_rank(
    store: ProjectStore, request: FitRequest, progress: ProgressCallback, on_losses: LossCallback
) -> None:
    training_set, settings, device = request.training_set, request.settings, select_device()
    network, image_size = RaplNetwork(settings).move_to(device), settings.stored_image_size
    parent = request.checkpoint_path.parent if distributed.is_primary() else None
    with tempfile.TemporaryDirectory(
        prefix=TEMPORARY_DIRECTORY_PREFIX, dir=parent, ignore_cleanup_errors=True
    ) as directory:
        images = create_memmap(Path(directory, "images"), (len(training_set.leaves), image_size, image_size, 3))
        done_count, use_raw_image = 0, settings.get_recipe().use_raw_image
        for batch in LeafImageCache(store).iter_batches(
            training_set.leaves, image_size, 64, use_raw_image=use_raw_image
        ):
            progress("Reading the leaves", done_count, len(images))
            images[done_count : done_count + len(batch)] = batch
            done_count += len(batch)
        loader, pseudo_labeler = (
            ViewLoader(images, settings, device),
            partial(compute_pseudo_labels, training_set, settings),
        )
        trainer = Trainer(
            network, loader, training_set.labels, training_set.class_ids.tolist(), settings, pseudo_labeler
        )
        if request.checkpoint_path.exists():
            trainer.resume(request.checkpoint_path)
        else:
            trainer.initialize(request.initial_model_path)
        trainer.train(request.checkpoint_path, progress, on_losses)
        if distributed.is_primary():
            trainer.save_model(request.model_path)
