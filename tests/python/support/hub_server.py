"""A Hugging Face Hub on 127.0.0.1, with as much of its API as huggingface_hub needs to read datasets."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

from servers import HOST

TOKEN = "hf_only_for_tests"
PAGE_ENTRIES = 3


def serve(answer):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_HEAD = do_POST = do_GET

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer((HOST, 0), Handler)
    server.url = f"http://{HOST}:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server


def in_range(request, data, headers):
    if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("range", ""))):
        return 200, headers, data
    first, end = int(wanted[1]), min(int(wanted[2] or len(data)) + 1, len(data))
    return 206, {**headers, "Content-Range": f"bytes {first}-{end - 1}/{len(data)}"}, data[first:end]


def failure(status, code):
    return status, {"X-Error-Code": code}, json.dumps({"error": code}).encode()


class Hub:
    """Holds the dataset `team/pets`. As on the real one, large files come from a second server."""

    def __init__(self):
        self.commits, self.revisions = {}, {}
        self.is_gated = False
        self.limited = ""  # Each URL that matches this pattern gets a 429 the first time.
        self.refused = set()
        self.tokens_at_store = []
        self._hub, self._store = serve(self._answer), serve(self._answer_for_store)
        self.url = self._hub.url

    def close(self):
        for server in (self._hub, self._store):
            server.shutdown()
            server.server_close()

    def push(self, folder, revision="main"):
        commit = hashlib.sha1(f"{len(self.commits)}".encode()).hexdigest()
        files = (path for path in sorted(folder.rglob("*")) if path.is_file())
        self.commits[commit] = {str(path.relative_to(folder)): path.read_bytes() for path in files}
        self.revisions[revision] = self.revisions[commit] = commit
        return commit

    def _answer_for_store(self, request):
        self.tokens_at_store.append(request.headers.get("authorization"))
        commit, _, path = unquote(urlsplit(request.path).path)[1:].partition("/")
        return in_range(request, self.commits[commit][path], {})

    def _answer(self, request):
        url = urlsplit(request.path)
        if self.limited and re.search(self.limited, request.path) and request.path not in self.refused:
            self.refused.add(request.path)
            return 429, {"RateLimit": '"api";r=0;t=1' if len(self.refused) == 1 else '"api";r=0;t=0'}, b"{}"
        parts = re.fullmatch(
            r"/(?:api/|api/resolve-cache/)?datasets/([^/]+/[^/]+)(?:/([\w-]+)/([^/]+)/?(.*))?", url.path
        )
        if not parts or parts[1] != "team/pets":
            return failure(401, "RepoNotFound")
        action, commit, path = (
            parts[2],
            self.revisions.get(unquote(parts[3] or "main")),
            unquote(parts[4] or ""),
        )
        if commit is None:
            return failure(404, "RevisionNotFound")
        files = self.commits[commit]
        if action in (None, "revision"):
            siblings = [{"rfilename": name} for name in files]
            return 200, {}, json.dumps({"id": "team/pets", "sha": commit, "siblings": siblings}).encode()
        if action in ("tree", "paths-info"):
            return self._list(request, url, files, path)
        if self.is_gated and request.headers.get("authorization") != f"Bearer {TOKEN}":
            return failure(401, "GatedRepo")
        if path not in files:
            return failure(404, "EntryNotFound")
        data = files[path]
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha1(data).hexdigest()}"'}
        if "resolve-cache" in url.path:
            return in_range(request, data, headers)
        if path.endswith((".md", ".json", ".csv")):
            return (
                307,
                {
                    **headers,
                    "Location": f"/api/resolve-cache/datasets/team/pets/resolve/{commit}/{quote(path)}",
                },
                b"",
            )
        headers |= {"X-Linked-Etag": f'"{hashlib.sha256(data).hexdigest()}"', "X-Linked-Size": len(data)}
        return 302, {**headers, "Location": f"{self._store.url}/{commit}/{quote(path)}?signature=secret"}, b""

    def _list(self, request, url, files, folder):
        query = parse_qs(url.query)
        entries = {
            name: {"type": "file", "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for name, data in files.items()
        }
        for name in files:
            while name := name.rpartition("/")[0]:
                entries[name] = {"type": "directory", "oid": "0" * 40}
        if request.command == "POST":
            names = [name for name in parse_qs(request.body)["paths"] if name in entries]
        elif query.get("recursive", [""])[0].lower() == "true":
            names = [name for name in sorted(entries) if not folder or name.startswith(folder + "/")]
        else:
            names = [name for name in sorted(entries) if name.rpartition("/")[0] == folder]
        first = int(query.get("cursor", [0])[0])
        following = (
            f"{self.url}{url.path}?recursive={query.get('recursive', [''])[0]}&cursor={first + PAGE_ENTRIES}"
        )
        headers = {"Link": f'<{following}>; rel="next"'} if first + PAGE_ENTRIES < len(names) else {}
        page = [{"path": name, **entries[name]} for name in names[first : first + PAGE_ENTRIES]]
        return 200, headers, json.dumps(page).encode()
