"""Locate pretrained weights: a local file, the Hugging Face cache or the hub. There is no random fallback."""

import os
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..constants import DEFAULT_ENCODER
from ..errors import RaplError
from ..progress import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    from timm.models import PretrainedCfg

WEIGHTS_FILE_NAME = "model.safetensors"


def use_weights(path: Path | None) -> None:
    """Set RAPL_WEIGHTS, which worker processes inherit."""
    if path:
        os.environ["RAPL_WEIGHTS"] = str(path.expanduser().resolve())


def get_pretrained_config(encoder: str) -> "PretrainedCfg":
    import timm

    with suppress(RuntimeError):  # an unknown tag
        if timm.is_model(encoder) and (config := timm.get_pretrained_cfg(encoder, allow_unregistered=False)):
            return config
    raise RaplError(f"timm has no encoder called {encoder!r}.")


def get_hub_id(encoder: str) -> str:
    if hub_id := get_pretrained_config(encoder).hf_hub_id:
        return hub_id
    raise RaplError(f"timm has no weights for {encoder!r} on the Hugging Face hub. Give them with --weights.")


def find_local_weights(encoder: str) -> Path | None:
    """Return the path of the encoder's weights, or None if they have to be downloaded.

    RAPL_WEIGHTS names a safetensors file for the default encoder, or a directory of `<encoder>.safetensors` files.
    """
    from huggingface_hub import try_to_load_from_cache

    if configured_path := os.environ.get("RAPL_WEIGHTS"):
        path = Path(configured_path).expanduser()
        if not path.exists():
            raise RaplError(f"There are no weights at {path} (RAPL_WEIGHTS or --weights).")
        if path.is_file() and encoder == DEFAULT_ENCODER:
            return path
        if (path / f"{encoder}.safetensors").is_file():
            return path / f"{encoder}.safetensors"
    cached_path = try_to_load_from_cache(get_hub_id(encoder), WEIGHTS_FILE_NAME)
    return Path(cached_path) if isinstance(cached_path, str) else None


def fetch_weights(encoder: str, progress: ProgressCallback = ignore_progress) -> Path:
    """Return the path of the weights. `progress` is polled during a download, and may raise to abandon it."""
    config = get_pretrained_config(encoder)
    encoder = ".".join(filter(None, [config.architecture, config.tag]))
    if path := find_local_weights(encoder):
        return path
    hub_id, download = get_hub_id(encoder), Future[str]()
    threading.Thread(target=_download_weights, args=[hub_id, download], daemon=True).start()
    while wait([download], timeout=0.2).not_done:
        progress("Downloading the model", 0, 1)
    try:
        return Path(download.result())
    except Exception as error:
        raise RaplError(
            f"The pretrained weights of {encoder} could not be downloaded ({type(error).__name__}). Connect to the "
            f"internet once and try again. Or fetch model.safetensors from https://huggingface.co/{hub_id} on "
            f"another computer, save it in a folder as {encoder}.safetensors, and start with --weights FOLDER."
        ) from error


def _download_weights(hub_id: str, download: Future[str]) -> None:
    """Runs in a daemon thread: an executor's thread would delay the exit of a stopped process."""
    from huggingface_hub import hf_hub_download

    try:
        download.set_result(hf_hub_download(hub_id, WEIGHTS_FILE_NAME))
    except Exception as error:
        download.set_exception(error)
