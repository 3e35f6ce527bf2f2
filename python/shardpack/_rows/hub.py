"""A dataset on the Hugging Face Hub, at the commit that its revision names when the pack starts."""

from __future__ import annotations

import hashlib
import os
import posixpath
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import huggingface_hub
from huggingface_hub import errors

from .messages import Messages, Refusal
from .splits import matching
from .stores import Entry, Store, is_hidden

T = TypeVar("T")

_URL = re.compile(
    r"hf://datasets/([^/@]+(?:/[^/@]+)?)(?:@(refs/convert/[^/]+|refs/pr/\d+|[^/]+))?(?:/(.*?))?/*"
)
# Each block is a request, and the Hub allows only so many.
_BLOCK_BYTES, _BLOCKS_KEPT = 16 << 20, 8
# The Hub counts requests in windows of five minutes.
_PATIENCE_SECONDS = 360


class HubStore(Store):
    def __init__(self, url: str, messages: Messages) -> None:
        if not (parts := _URL.fullmatch(url)):
            raise Refusal(
                f"{url} is not like hf://datasets/OWNER/NAME, with an optional @REVISION and /PATH",
                is_usage=True,
            )
        self._url, self._messages = url, messages
        self._repository, revision, self.within = parts[1], unquote(parts[2] or "main"), parts[3] or ""
        api = huggingface_hub.HfApi()
        with self._explaining_hub():
            self._commit = self._patiently(
                lambda: api.dataset_info(self._repository, revision=revision, expand=["sha"])
            ).sha
            tree = self._patiently(
                lambda: list(
                    api.list_repo_tree(
                        self._repository, recursive=True, revision=self._commit, repo_type="dataset"
                    )
                )
            )
        self.files = {
            file.path: Entry(file.size, file.blob_id)
            for file in tree
            if isinstance(file, huggingface_hub.hf_api.RepoFile) and not is_hidden(file.path)
        }
        self.named = matching([self.within, f"{self.within}/**"], self.files) if self.within else []
        if self.within and not self.named:
            raise Refusal(f"{url} names no file of that dataset; check the path after its name")
        messages.note(f"reading hf://datasets/{self._repository}@{self._commit}")
        self._system = huggingface_hub.HfFileSystem()

    def locate(self, path: str) -> str:
        return f"hf://datasets/{self._repository}/{path}"

    def open(self, path: str, *, in_full: bool) -> Any:
        caching = (
            {"cache_type": "background", "cache_options": {"maxblocks": _BLOCKS_KEPT}}
            if in_full
            else {"cache_type": "none"}
        )
        url = f"datasets/{self._repository}@{quote(str(self._commit))}/{path}"
        return self._patiently(
            lambda: self._system.open(url, block_size=_BLOCK_BYTES, size=self.files[path].size, **caching)
        )

    def read_linked(self, link: str, table: str) -> bytes:
        # A stranger's rows must not make us read this machine's files, or ask other servers.
        within = re.sub(rf"^hf://datasets/{re.escape(self._repository)}(@[^/]+)?/", "", link)
        for path in map(posixpath.normpath, (posixpath.join(posixpath.dirname(table), within), within)):
            if path in self.files:
                with self._explaining_hub(), self.open(path, in_full=False) as file:
                    return bytes(file.read())
        raise FileNotFoundError(link)

    def download(self, places: dict[str, str]) -> str:
        """Returns a folder that has just these files, by their places in it, as links into the cache."""
        size = sum(self.files[path].size for path in places.values())
        self._messages.note(
            f"{self._url} is packed as files, so its {size / 1e6:,.1f} MB are downloaded first"
        )
        wanted = [re.sub(r"[*?[]", r"[\g<0>]", path) for path in places.values()]
        with self._explaining_hub():
            snapshot = self._patiently(
                lambda: huggingface_hub.snapshot_download(
                    self._repository,
                    repo_type="dataset",
                    revision=self._commit,
                    allow_patterns=wanted if len(wanted) < len(self.files) else None,
                )
            )
        # The snapshot also holds whatever else was ever downloaded of that commit.
        choice = hashlib.sha256(repr((snapshot, sorted(places.items()))).encode()).hexdigest()[:16]
        folder = huggingface_hub.cached_assets_path("shardpack", self._repository, choice)
        for place, path in places.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                (folder / place).symlink_to(os.path.abspath(os.path.join(str(snapshot), path)))
        return str(folder)

    @contextmanager
    def explaining(self, path: str) -> Iterator[None]:
        with super().explaining(path), self._explaining_hub():
            yield

    @contextmanager
    def _explaining_hub(self) -> Iterator[None]:
        login = "log in with 'hf auth login', or set HF_TOKEN"
        try:
            yield
        except errors.GatedRepoError as error:
            raise Refusal(
                f"{self._url} is gated; accept its conditions on its page of the Hub, and {login}"
            ) from error
        except errors.RevisionNotFoundError as error:
            raise Refusal(f"{self._url} has no such revision; check what follows the @") from error
        except errors.RepositoryNotFoundError as error:
            raise Refusal(f"{self._url} does not exist, or is private; check its name, or {login}") from error
        except Exception as error:
            # Which HTTP library raises depends on the version of huggingface_hub.
            if not type(error).__module__.startswith(("huggingface_hub", "http")):
                raise
            cause = " ".join(re.sub(r"\?\S+", "", str(error)).split())
            raise Refusal(
                f"cannot read {self._url} ({cause}); check the network and HF_ENDPOINT, and try again"
            ) from error

    def _patiently(self, call: Callable[[], T]) -> T:
        """huggingface_hub outlasts a limit on requests in only some of its calls."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return call()
            except errors.HfHubHTTPError as error:
                if error.response.status_code != 429 or time.monotonic() > deadline:
                    raise
                asked = re.search(r"\bt=(\d+)", error.response.headers.get("ratelimit", ""))
                seconds = min(max(int(asked[1]), 1) if asked else 5, _PATIENCE_SECONDS)
                self._messages.note(f"the Hub limits the rate of requests, so this waits {seconds} s")
                time.sleep(seconds + 0.1)
