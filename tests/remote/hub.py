"""An imitation of the Hugging Face Hub, for the tests and the benchmark."""

import hashlib
import json
import re
from functools import cache
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

from loopback import Exchange, Request, Server

COMMIT = "c0" * 20
TOKEN = "hf_onlyForTheHub"


@cache
def sha256_of(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Downloads(Server):
    """The files under `root`, by ranges, on another host than the Hub's."""

    def __init__(self, root: Path, latency_seconds: float) -> None:
        super().__init__("127.0.0.2", latency_seconds)
        self.root = root

    def answer(self, request: Request, exchange: Exchange) -> None:
        path = self.root / unquote(urlsplit(request.path).path[1:])
        size = path.stat().st_size
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        count = min(last + 1, size) - first
        exchange.start(206, count, {"content-range": f"bytes {first}-{first + count - 1}/{size}"})
        with open(path, "rb") as file:
            exchange.connection.sendfile(file, first, count)


class Hub(Server):
    """Each of the repositories org/public, org/private and org/gated holds the folder `root`.

    A download is redirected to the same path under the URL `downloads`.
    """

    def __init__(
        self, root: Path, downloads: str, latency_seconds: float = 0, page_size: int = 1000
    ) -> None:
        super().__init__(latency_seconds=latency_seconds)
        self.root = root
        self.downloads = downloads
        self.page_size = page_size

    def answer(self, request: Request, exchange: Exchange) -> None:
        url = urlsplit(request.path)
        parts = re.fullmatch(r"(?:/api/models)?/(\w+/\w+)/(tree|resolve)/([^/]+)/?(.*)", url.path)
        if not parts:
            return exchange.reply(404)
        repository, verb, revision, name = map(unquote, parts.groups())
        has_token = request.headers.get("authorization") == f"Bearer {TOKEN}"
        path = self.root / name

        def refuse(status: int, code: str) -> None:
            exchange.reply(status, b"{}", {"x-error-code": code})

        if repository == "org/gated" and verb == "resolve" and not has_token:
            refuse(401, "GatedRepo")
        elif repository not in ("org/public", "org/gated", *["org/private"] * has_token):
            refuse(404 if has_token else 401, "RepoNotFound")
        elif revision not in ("main", "refs/pr/1", COMMIT):
            refuse(404, "RevisionNotFound")
        elif not (path.is_dir() if verb == "tree" else path.is_file()):
            refuse(404, "EntryNotFound")
        elif verb == "tree":
            self.list(path, url.path, int(parse_qs(url.query).get("cursor", ["0"])[0]), exchange)
        else:
            headers = {
                "location": f"{self.downloads}/{quote(name)}?Signature=onlyForDownloads",
                "x-linked-etag": f'"{sha256_of(path)}"',
                "x-linked-size": str(path.stat().st_size),
                "x-repo-commit": COMMIT,
            }
            exchange.reply(302, b"", headers)

    def list(self, folder: Path, url_path: str, first: int, exchange: Exchange) -> None:
        paths = sorted(folder.iterdir())
        end = first + self.page_size
        page = [self.described(path) for path in paths[first:end]]
        link = {"link": f'<{self.url}{url_path}?cursor={end}>; rel="next"'}
        exchange.reply(200, json.dumps(page).encode(), link if end < len(paths) else {})

    def described(self, path: Path) -> dict[str, object]:
        name = str(path.relative_to(self.root))
        if path.is_dir():
            return {"type": "directory", "size": 0, "path": name}
        size = path.stat().st_size
        lfs = {"oid": sha256_of(path), "size": size}
        return {"type": "file", "size": size, "lfs": lfs, "path": name}
