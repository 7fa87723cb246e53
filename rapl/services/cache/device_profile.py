"""What a worker has measured about its device, for processes that do not import torch."""

from contextlib import suppress

from pydantic import BaseModel, ValidationError

from ...filesystem import atomic_write_path
from ...storage.store import ProjectStore

MIN_EXTRACTION_MEGAPIXELS, MIN_TRAINING_MEGAPIXELS = 3, 30
_FILE_NAME = "device.json"


class DeviceProfile(BaseModel):
    type: str  # "cpu", "cuda" or "mps"
    is_slow: bool  # a CPU without bfloat16
    seconds_per_megapixel: float | None  # of a forward pass; None until it has been measured


def load_device_profile(store: ProjectStore) -> DeviceProfile | None:
    with suppress(OSError, ValidationError):
        return DeviceProfile.model_validate_json((store.cache_directory / _FILE_NAME).read_bytes())
    return None


def save_device_profile(store: ProjectStore, seconds: float, megapixels: float, *, is_training: bool = True) -> None:
    """Record the selected device and the duration of a job on it. Imports torch.

    A short job is dominated by start-up, and feature extraction on a GPU by decoding, so neither gives a speed.
    """
    from ...models.device import is_cpu_without_bfloat16, select_device

    device, previous = select_device(), load_device_profile(store)
    speed = previous.seconds_per_megapixel if previous and previous.type == device.type else None
    if megapixels >= (MIN_TRAINING_MEGAPIXELS if is_training else MIN_EXTRACTION_MEGAPIXELS) and (
        is_training or device.type == "cpu"
    ):
        speed = seconds / megapixels
    profile = DeviceProfile(type=device.type, is_slow=is_cpu_without_bfloat16(device), seconds_per_megapixel=speed)
    with atomic_write_path(store.cache_directory / _FILE_NAME) as temporary_path:
        temporary_path.write_text(profile.model_dump_json(), encoding="utf-8")
