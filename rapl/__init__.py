"""RAPL Studio: discover the cultivars in a partly labeled collection of leaf photos.

__init__.pyi lists the public names. Each is imported on first use, so that `rapl --help` answers at once.
"""

import os
from pathlib import Path

import lazy_loader

if Path("/sys/kernel/mm/transparent_hugepage").is_dir():
    # torch reads this once, at its first tensor. With small pages, a large training step mostly waits for page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
