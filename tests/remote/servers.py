"""nginx and MinIO on loopback, and a relay that puts faults between them and the tool."""

import atexit
import hashlib
import hmac
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlsplit

from loopback import Exchange, Request, Server, free_port

PASSWORD = "pass/w0rd"
S3_KEY_ID = "tenspect"
S3_SECRET = "only/For+MinIO"
S3_REGION = "eu-north-1"


def start(command: list[str], port: int, environment: dict[str, str]) -> None:
    process = subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL)
    atexit.register(process.wait)
    atexit.register(process.terminate)
    while process.poll() is None:
        try:
            socket.create_connection(("127.0.0.1", port)).close()
            return
        except ConnectionRefusedError:
            time.sleep(0.05)
    raise RuntimeError(f"{command[0]} did not start")


class Nginx:
    """Serves `root` in several ways, each at a URL of its own."""

    def __init__(self, root: Path, work: Path) -> None:
        work.mkdir()
        self.certificate = work / "certificate.pem"
        subprocess.run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
            " -subj /CN=tenspect -addext subjectAltName=IP:127.0.0.1"
            " -keyout key.pem -out certificate.pem".split(),
            cwd=work,
            check=True,
            capture_output=True,
        )
        (work / "users").write_text(f"user:{{PLAIN}}{PASSWORD}\n")
        self.sites: list[str] = []
        self.plain = self.site("autoindex on;")
        self.other_host = self.site("", host="127.0.0.2")
        self.without_index = self.site("")
        self.without_ranges = self.site("autoindex on; max_ranges 0;")
        self.with_password = self.site(f"auth_basic x; auth_basic_user_file {work}/users;")
        self.signed = self.site('if ($arg_sig != "s3cret") { return 403; }')
        self.tls = self.site("autoindex on;", scheme="https")
        self.tls_of_another_host = self.site("", scheme="https", host="127.0.0.2")
        self.tls_to_plain = self.site(f"return 302 {self.plain}$uri;", scheme="https")
        self.to_file = self.site(f"return 302 file://{root}$uri;")
        temporary = "".join(
            f"{kind}_temp_path {work}/{kind};"
            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (work / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {work}/pid; error_log {work}/errors; events {{}}"
            f"http {{ root {root}; access_log off; sendfile on; {temporary}"
            f"ssl_certificate {self.certificate}; ssl_certificate_key {work}/key.pem;"
            f"{' '.join(self.sites)} }}"
        )
        nginx = shutil.which("nginx") or "/usr/sbin/nginx"
        command = [nginx, "-c", f"{work}/nginx.conf", "-e", f"{work}/errors"]
        start(command, urlsplit(self.plain).port or 0, {})

    def site(self, rules: str, scheme: str = "http", host: str = "127.0.0.1") -> str:
        address = f"{host}:{free_port()}"
        self.sites.append(f"server {{ listen {address} {'ssl' * (scheme == 'https')}; {rules} }}")
        return f"{scheme}://{address}"


class Minio:
    """Holds the files under `root` in the bucket "models"."""

    def __init__(self, root: Path, work: Path) -> None:
        port = free_port()
        self.host = f"127.0.0.1:{port}"
        self.url = f"http://{self.host}"
        settings = {
            "MINIO_ROOT_USER": S3_KEY_ID,
            "MINIO_ROOT_PASSWORD": S3_SECRET,
            "MINIO_SITE_REGION": S3_REGION,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        command = ["minio", "server", "--quiet", "--certs-dir", f"{work}-certificates"]
        start([*command, "--address", self.host, str(work)], port, settings)
        deadline = time.monotonic() + 60
        while self.send("/models", b"") != 200 and time.monotonic() < deadline:
            time.sleep(0.1)
        for path in sorted(root.rglob("*")):
            if path.is_file():
                self.put(str(path.relative_to(root)), path.read_bytes())

    def put(self, key: str, content: bytes) -> None:
        if (status := self.send(f"/models/{quote(key)}", content)) != 200:
            raise RuntimeError(f"MinIO refused {key} with {status}")

    def send(self, path: str, body: bytes) -> int:
        """A PUT, under Signature Version 4."""
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": self.host, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
        names = ";".join(headers)
        lines = [f"{name}:{value}" for name, value in headers.items()]
        canonical = "\n".join(["PUT", path, "", *lines, "", names, "UNSIGNED-PAYLOAD"])
        scope = f"{now[:8]}/{S3_REGION}/s3/aws4_request"
        text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
        signature = f"AWS4{S3_SECRET}".encode()
        for part in (*scope.split("/"), text):
            signature = hmac.digest(signature, part.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={S3_KEY_ID}/{scope}, SignedHeaders={names},"
            f" Signature={signature.hex()}"
        )
        connection = HTTPConnection(self.host)
        connection.request("PUT", path, body, headers)
        status = connection.getresponse().status
        connection.close()
        return status


class Relay(Server):
    """Passes requests on to `upstream`, under their own Host so that signatures hold.

    `fault` takes a request's number, from 1, and gives "busy", "cut", "stall", "no ranges" or "".
    """

    def __init__(
        self, upstream: str, fault: Callable[[int], str] = lambda _: "", latency_seconds: float = 0
    ) -> None:
        super().__init__(latency_seconds=latency_seconds)
        self.upstream = urlsplit(upstream).netloc
        self.fault = fault
        self.body_sizes: list[int] = []

    def answer(self, request: Request, exchange: Exchange) -> None:
        fault = self.fault(1 + [id(each) for each in self.requests].index(id(request)))
        if fault == "busy":
            return exchange.reply(503, b"", {"retry-after": "0"})
        headers = dict(request.headers)
        if fault == "no ranges":
            headers.pop("range", None)
        connection = HTTPConnection(self.upstream)
        connection.request(request.method, request.path, headers=headers)
        response = connection.getresponse()
        body = response.read()
        connection.close()
        own = ("connection", "content-length", "transfer-encoding")
        passed = {name: value for name, value in response.getheaders() if name.lower() not in own}
        exchange.start(response.status, len(body), passed)
        sent = body[: len(body) // 2] if fault in ("cut", "stall") else body
        self.body_sizes.append(len(sent))
        exchange.wfile.write(sent)
        if fault == "stall":
            exchange.rfile.read(1)  # Until the client gives up.
        exchange.close_connection = len(sent) < len(body)
