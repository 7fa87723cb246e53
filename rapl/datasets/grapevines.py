"""Download Dan Chitwood's photos of 60 grapevine cultivars and verify their checksums."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs
import pooch

from ..errors import RaplError
from ..progress import ProgressCallback

CREDIT = (
    "Photos and cultivar names: Dan Chitwood (2021), Plants People Planet 3(2), doi:10.1002/ppp3.10157, MIT licence."
)
BASE_URL = (
    "https://raw.githubusercontent.com/DanChitwood/grapevine_ampelometry/6c791cbc0fd1e108ec38e8c4864f7cec6827a132/"
)
CHECKSUMS_PATH = Path(__file__).with_name("grapevines.sha256")


def download_dataset(progress: ProgressCallback) -> tuple[Path, Path]:
    """Return the photo directory and the path of the label table. RAPL_GRAPEVINE_MIRROR overrides `BASE_URL`."""
    pooch.get_logger().setLevel("WARNING")
    base_url = os.environ.get("RAPL_GRAPEVINE_MIRROR", BASE_URL)
    downloader = pooch.create(platformdirs.user_cache_path("rapl-studio") / "grapevines", base_url.rstrip("/") + "/")
    downloader.load_registry(CHECKSUMS_PATH)
    table_name, *photo_names = sorted(downloader.registry_files, key=lambda name: not name.endswith(".txt"))
    try:
        table_path = Path(downloader.fetch(table_name))
        with ThreadPoolExecutor(4) as pool:
            for downloaded_count, photo_path in enumerate(pool.map(downloader.fetch, photo_names), 1):
                progress("Downloading photos", downloaded_count, len(photo_names))
                photo_directory = Path(photo_path).parent
    except ValueError as error:
        raise RaplError(f"A downloaded file does not match its checksum, so it was not used. {error}") from error
    except OSError as error:
        raise RaplError(
            f"The grapevine photos could not be downloaded ({type(error).__name__}). Check the network and try "
            "again, or open the synthetic demo, which needs no photos from anywhere."
        ) from error
    return photo_directory, table_path
