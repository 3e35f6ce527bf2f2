"""The compiled part of the package. Every call that can block releases the GIL.

Names and paths are UTF-8, with other bytes as in `os.fsdecode`.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

class Dataset:
    """shardread::Dataset. Safe from any thread, and after a fork."""

    def __init__(
        self,
        location: str,
        *,
        cache_folder: str = "",
        cache_bytes: int = 0,
        timeout_seconds: float = 0,
        bearer_token: str = "",
        headers: Sequence[str] = (),
        ca_file: str = "",
        s3_endpoint: str = "",
        s3_region: str = "",
        s3_profile: str = "",
        log: Callable[[str], object] | None = None,
    ) -> None: ...
    @property
    def size(self) -> int: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def fields(self) -> list[str]: ...
    @property
    def fingerprint(self) -> str: ...
    def get(self, id: int, fields: Sequence[str] = ()) -> dict[str, bytes]:
        """The named fields of a sample, or all if none is named."""
    def fields_of(self, id: int) -> list[str]: ...
    def label_of(self, id: int) -> int: ...
    def source_path(self, id: int) -> str: ...
    def flush_log(self) -> None:
        """Passes the lines that other threads have logged to `log`. The calls above do that too."""

def decode_image(data: bytes) -> NDArray[np.uint8]:
    """Height, width and RGB, as Pillow's convert("RGB") gives them."""

def decode_mask(data: bytes) -> NDArray[np.uint8]:
    """Height and width, of palette indexes or grey levels."""
