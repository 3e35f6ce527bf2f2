"""A loopback file server behind a model of a network: a delay for each request, and one shared link."""

import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

CHUNK = 256 << 10


class SlowServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder: Path, delay_s: float, bytes_per_s: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.delay_s, self.bytes_per_s = folder, delay_s, bytes_per_s
        self.sent = 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._link = threading.Lock()
        self._link_free_at = 0.0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def cross_link(self, size: int) -> None:
        with self._link:
            start = max(self._link_free_at, time.monotonic())
            self._link_free_at = start + size / self.bytes_per_s
            self.sent += size
        time.sleep(max(0.0, start - time.monotonic()))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: SlowServer

    def do_GET(self) -> None:
        time.sleep(self.server.delay_s)
        path = self.server.folder / Path(self.path).name
        if not path.is_file():
            self.send_error(404)
            return
        size = path.stat().st_size
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        start, end = (int(wanted[1]), min(size, int(wanted[2]) + 1)) if wanted else (0, size)
        self.send_response(206 if wanted else 200)
        if wanted:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
        self.send_header("Content-Length", str(end - start))
        self.end_headers()
        with path.open("rb") as file:
            for offset in range(start, end, CHUNK):
                self.server.cross_link(min(CHUNK, end - offset))
                self.connection.sendfile(file, offset, min(CHUNK, end - offset))

    def log_message(self, *_: Any) -> None:
        pass
