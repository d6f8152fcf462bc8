"""`test_remote.py TOOL [TEST...]` runs the tool against nginx and MinIO, which are on PATH."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

import samples
from hub import COMMIT, TOKEN, Hub, sha256_of
from servers import PASSWORD, S3_KEY_ID, S3_REGION, S3_SECRET, Minio, Nginx, Relay

MIB = 1 << 20
TOOL = os.path.abspath(sys.argv.pop(1))
WORK = Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, WORK)
ROOT = WORK / "root"
DATA = Path(__file__).resolve().parents[2] / "data"
ODD_NAME = "a b+c%41&é=?#.npy"
# 120 MiB each.
MANY = {f"layers.{number}.weight": (128, 819) for number in range(300)}
ONE = {"weight": (6144, 5120)}
MANY_FILES = ("many.safetensors", "many.pt", "twice/pytorch_model.bin")
TINY = {name: (4, 64) for name in sorted(f"t{number}" for number in range(10_000))}
MEDIUM = {"weight": (1536, 1024)}


def setUpModule():
    global NGINX, MINIO, HUB
    shutil.copytree(DATA, ROOT / "data")
    (ROOT / "odd").mkdir()
    shutil.copy(DATA / "matrix.npy", ROOT / "odd" / ODD_NAME)
    (ROOT / "paged").mkdir()
    for number in range(1010):
        shutil.copy(DATA / "matrix.npy", ROOT / "paged" / f"{number}.npy")
    for name, shapes in (("many", MANY), ("one", ONE), ("tiny", TINY), ("medium", MEDIUM)):
        (ROOT / f"{name}.safetensors").write_bytes(samples.safetensors(shapes))
    samples.write_pt(ROOT / "many.pt", MANY)
    (ROOT / "twice").mkdir()
    (ROOT / "twice/config.json").write_text("{}")
    (ROOT / "twice/pytorch_model.bin").write_bytes(samples.legacy_pt(MANY))
    os.link(ROOT / "many.safetensors", ROOT / "twice/model.safetensors")
    NGINX = Nginx(ROOT, WORK / "nginx")
    MINIO = Minio(ROOT, WORK / "minio")
    HUB = Hub(ROOT, NGINX.other_host, page_size=20)


@dataclass
class Site:
    prefix: str
    environment: dict


def web(url):
    return Site(url, {})


def bucket(url):
    settings = {"AWS_ACCESS_KEY_ID": S3_KEY_ID, "AWS_SECRET_ACCESS_KEY": S3_SECRET}
    return Site("s3://models", settings | {"AWS_ENDPOINT_URL": url, "AWS_REGION": S3_REGION})


def hub(repository="org/public", server=None, **environment):
    return Site(f"hf://{repository}", {"HF_ENDPOINT": (server or HUB).url} | environment)


def relayed(**options):
    """nginx and MinIO, each with the relay before it."""
    for site, upstream in ((web, NGINX.plain), (bucket, MINIO.url)):
        relay = Relay(upstream, **options)
        yield site(relay.url), relay


LOCAL = Site(str(ROOT), {})


@dataclass
class Run:
    code: int
    # With "@" for the site, and without "transfer".
    report: dict
    transfer: dict | None
    # All that was printed, as it was.
    text: str
    written: dict
    peak_mib: float

    @property
    def result(self):
        return self.code, self.report, self.written


def run(site, *words, **environment):
    """Runs in an empty folder, with none of the user's settings. "@" in a word is the site."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder, tempfile.NamedTemporaryFile() as peak:
        done = subprocess.run(
            ["/usr/bin/time", "--quiet", "--format=%M", f"--output={peak.name}", TOOL, "--json"]
            + [word.replace("@", site.prefix) for word in words],
            cwd=folder,
            env={"HOME": str(WORK / "home")} | site.environment | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        written = {path.name: sha256_of(path) for path in Path(folder).iterdir()}
        peak_mib = int(peak.read()) / 1024
    report = json.loads(done.stdout.replace(site.prefix, "@"))
    transfer = report.pop("transfer", None)
    return Run(done.returncode, report, transfer, done.stdout + done.stderr, written, peak_mib)


@cache
def local(*words):
    return run(LOCAL, *words)


class Case(unittest.TestCase):
    maxDiff = 4000

    def same(self, site, *words, **environment):
        remote = run(site, *words, **environment)
        self.assertEqual(remote.result, local(*words).result, (site.prefix, words))
        return remote

    def passes(self, site, *words, **environment):
        remote = self.same(site, *words, **environment)
        self.assertEqual(remote.code, 0, remote.text)
        return remote

    def fails(self, message, site, *words, **environment):
        remote = run(site, *words, **environment)
        self.assertEqual(remote.code, 2, remote.text)
        self.assertIn(message, remote.text)
        self.assertEqual(remote.written, {})
        return remote


MODEL = "@/data/model.safetensors"
MEDIUM_STATS = ("inspect", "@/medium.safetensors", "--stats")
COMMANDS = [
    ("inspect", f"{MODEL}::h.0.attn.weight", "--values", "--slice", "2:5, ::7"),
    ("inspect", "@/data/sharded/model", "@/data/gguf/split/", "--stats"),
    ("inspect", "@/data/quantised", "--recursive", "--dequantize", "--stats"),
    ("reshape-plan", "@/medium.safetensors", "--ops", "T.reshape(-1)", "-o", "out.npy"),
    ("stack", "@/data/items.json", "-o", "out.safetensors"),
    ("stack", "@/data/matrix.npy", "@/data/matrix.npy", "--axis", "-1", "-o", "out.npy"),
    ("diff", "@/data/diff/reference.safetensors", "@/data/diff/broken.safetensors"),
    ("diff", "@/data/match/model.safetensors", "@/data/match/port.gguf", "--match"),
    ("diff", "@/data/sharded/model/", "@/data/sharded/model/"),
    ("check", "--finite", "@/data/inspect/faults.safetensors"),
    ("inspect", "@/medium.safetensors", "--per-axis", "1", "--top", "3", "--quantiles", "0.5"),
    ("check", "@/data/diff/reference.safetensors", "--spec", "@/data/diff/model.spec.json"),
    ("convert", "@/data/sharded/model", "--cast", "bf16", "-o", "out.safetensors"),
    ("convert", "@/data/pytorch/checkpoint.pt", "-o", "out.npz"),
]


class Results(Case):
    def sites(self):
        return web(NGINX.plain), bucket(MINIO.url), hub()

    def all_same(self, sites, commands):
        def attempt(job):
            try:
                self.same(job[0], *job[1])
            except AssertionError as failure:
                return str(failure)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            jobs = [(site, words) for site in sites for words in commands]
            if failures := [failure for failure in pool.map(attempt, jobs) if failure]:
                self.fail(f"{len(failures)} differ:\n" + "\n".join(failures[:5]))

    def test_every_command(self):
        tls = Site(NGINX.tls, {"SSL_CERT_FILE": str(NGINX.certificate)})
        self.all_same([*self.sites(), tls, web(NGINX.without_ranges)], COMMANDS)
        for words in COMMANDS:
            self.assertLess(local(*words).code, 2, local(*words).text)

    def test_every_fixture(self):
        # The folders that are deeper, and their files, are parts of one checkpoint.
        paths = [path for path in DATA.rglob("*") if len(path.relative_to(DATA).parts) <= 3]
        names = [path.relative_to(DATA) for path in paths if path.suffix not in (".py", ".pyc")]
        commands = [("inspect", f"@/data/{name}", "--stats") for name in sorted(names)]
        readable = [words for words in commands if local(*words).code == 0]
        self.assertGreater(len(readable), 100)
        self.all_same(self.sites(), readable)

    def test_a_list_of_files_stays_in_its_folder(self):
        site = web(NGINX.plain)
        for number, (lines, code) in enumerate(
            (
                ("data/matrix.npy\r\n\r\npaged/0.npy\r\n", 0),
                (f"{ROOT}/data/matrix.npy", 2),
                (f"{NGINX.other_host}/data/matrix.npy", 2),
            )
        ):
            (ROOT / f"{number}.list").write_text(lines)
            remote = run(site, "stack", "--files-from", f"@/{number}.list")
            self.assertEqual(remote.code, code, remote.text)
            self.assertTrue(code == 0 or "own folder" in remote.text, remote.text)

    def test_odd_names(self):
        for site in self.sites():
            name = quote(ODD_NAME) if site.prefix.startswith("http") else ODD_NAME
            for operand in ("@/odd", f"@/odd/{name}"):
                tensors = run(site, "inspect", operand).report["tensors"]
                self.assertEqual([tensor["name"] for tensor in tensors], [ODD_NAME[:-4]])

    def test_a_listing_of_several_pages(self):
        for site in self.sites():
            self.passes(site, "stack", "@/paged", "-o", "out.npy")

    def test_a_folder_that_is_not_listed_gives_its_model_but_no_pass(self):
        site = web(NGINX.without_index)
        for folder in ("@/data/sharded/model", "@/data/sharded/model/"):
            tensors = run(site, "inspect", folder).report["tensors"]
            self.assertEqual(tensors, local("inspect", folder).report["tensors"])
            self.fails("does not list", site, "check", "--finite", folder)
        self.passes(site, "check", "--finite", "@/data/sharded/model/model.safetensors.index.json")
        self.fails("does not list", site, "inspect", "@/paged/")

    def test_a_missing_file(self):
        for site in self.sites():
            self.fails("no such file", site, "inspect", "@/data/absent.npy")


class Costs(Case):
    def test_a_listing(self):
        for name in MANY_FILES:
            for site, relay in relayed():
                transfer = self.passes(site, "inspect", f"@/{name}").transfer
                counted = {"requests": len(relay.requests), "bytes": sum(relay.body_sizes)}
                self.assertEqual(transfer, counted)
            for site in (web(NGINX.plain), bucket(MINIO.url), hub()):
                transfer = self.passes(site, "inspect", f"@/{name}").transfer
                self.assertLessEqual(transfer["requests"], 6)
                self.assertLessEqual(transfer["bytes"], 2 * MIB)

    def test_one_tensor(self):
        for name in MANY_FILES:
            operand = f"@/{name}::layers.150.weight"
            for words in (("inspect", operand, "--stats"), ("convert", operand, "-o", "out.npy")):
                transfer = self.passes(web(NGINX.plain), *words).transfer
                self.assertLessEqual(transfer["bytes"], 128 * 819 * 4 + MIB / 2)
                self.assertLessEqual(transfer["requests"], 5)

    def test_one_tensor_of_a_folder_that_holds_its_model_twice(self):
        words = ("diff", "@/twice::layers.7.weight", f"{ROOT}/many.pt::layers.7.weight")
        remote = run(hub(), *words)
        self.assertEqual((remote.code, len(remote.report["tensors"])), (0, 1))
        self.assertLess(remote.transfer["bytes"], MIB)

    def test_a_folder_that_holds_its_model_twice(self):
        for words in (("check", "--finite", "@/twice"), ("diff", "@/twice", "@/many.pt")):
            transfer = self.passes(web(NGINX.plain), *words).transfer
            self.assertLess(transfer["requests"], 400)

    def test_a_slice(self):
        words = ("inspect", "@/one.safetensors", "--slice", "::1000, :4", "--values")
        self.assertLess(self.passes(web(NGINX.plain), *words).transfer["bytes"], MIB)

    def assert_fetched_once(self, remote, name, most_mib=128):
        size = (ROOT / name).stat().st_size
        self.assertLessEqual(remote.transfer["bytes"], size)
        self.assertLessEqual(remote.transfer["requests"], size / (2 * MIB) + 8)
        self.assertLess(remote.peak_mib, most_mib)

    def test_statistics_fetch_each_byte_once(self):
        for name in (*MANY_FILES, "one.safetensors", "tiny.safetensors"):
            for site in (web(NGINX.plain), bucket(MINIO.url)):
                self.assert_fetched_once(self.passes(site, "inspect", f"@/{name}", "--stats"), name)

    def test_passes_that_cross_or_repeat_fetch_each_byte_once(self):
        one = "one.safetensors"
        for words in (
            ("reshape-plan", f"@/{one}", "--ops", "T", "-o", "out.npy"),
            ("inspect", f"@/{one}", "--stats", "--histogram"),
            ("diff", f"@/{one}", f"{ROOT}/{one}"),
        ):
            remote = run(web(NGINX.plain), *words)
            self.assertEqual((remote.code, remote.written), (0, local(*words).written))
            self.assert_fetched_once(remote, one, most_mib=192)

    def test_requests_overlap(self):
        """The fourth request is answered only once ten more have come."""

        def hold(number):
            while number == 4 and len(relay.requests) < 14:
                time.sleep(0.01)
            return ""

        relay = Relay(NGINX.plain, hold)
        self.passes(web(relay.url), "inspect", "@/many.pt::layers.2??.*", "--stats")


class Faults(Case):
    def test_passing_faults_change_no_result(self):
        for fault in ("busy", "cut", "stall"):
            for site, relay in relayed(fault=lambda number: fault * (number in (1, 4))):
                self.passes(site, *MEDIUM_STATS, TENSPECT_TIMEOUT="1")
                self.assertGreater(len(relay.requests), 5)

    def test_every_command_outlasts_a_busy_server(self):
        for site, _ in relayed(fault=lambda number: "busy" * (number % 7 == 1)):
            for words in COMMANDS:
                self.same(site, *words)

    def test_a_terminal_shows_the_progress(self):
        relay = Relay(NGINX.plain, latency_seconds=1.5)
        terminal, its_end = os.openpty()
        words = [TOOL, "inspect", f"{relay.url}/medium.safetensors", "--stats"]
        subprocess.run(words, env={}, stdout=subprocess.DEVNULL, stderr=its_end, check=True)
        os.set_blocking(terminal, False)
        shown = os.read(terminal, 1 << 16).decode()
        os.close(terminal)
        os.close(its_end)
        self.assertIn("fetched 0 B in 1 request", shown)
        self.assertIn("% of 6.0 MiB", shown)

    def test_a_cut_answer_resumes(self):
        for site, relay in relayed(fault=lambda number: "cut" * (number == 3)):
            self.passes(site, *MEDIUM_STATS)
            self.assertEqual(sum(relay.body_sizes), (ROOT / "medium.safetensors").stat().st_size)

    def test_lasting_faults_end(self):
        for site, relay in relayed(fault=lambda _: "busy"):
            self.fails("HTTP 503", site, "convert", MODEL, "-o", "out.npz")
            self.assertEqual(len(relay.requests), 6)
        for site, relay in relayed(fault=lambda _: "stall"):
            self.fails("timed out", site, "check", "--finite", MODEL, TENSPECT_TIMEOUT="0.3")
            self.assertLessEqual(len(relay.requests), 3)

    def test_without_ranges_the_file_comes_once(self):
        for site, relay in relayed(fault=lambda _: "no ranges"):
            self.passes(site, *MEDIUM_STATS)
            self.assertEqual(len(relay.requests), 1)
        self.assertLess(
            self.passes(web(NGINX.without_ranges), "check", "--finite", "@/many.pt").peak_mib, 64
        )

    def test_a_file_that_changes(self):
        path = ROOT / "changing.safetensors"

        def publish(seed):
            content = samples.safetensors(MEDIUM, seed)
            MINIO.put(path.name, content)
            path.write_bytes(content)
            os.utime(path, (seed, seed))  # nginx makes its ETag of the time and the size.

        def change_once(number):
            with lock:
                if number > 1 and path.stat().st_mtime == 1:
                    publish(2)
            return ""

        lock = threading.Lock()
        operand = f"@/{path.name}"
        for words in (("check", "--finite", operand), ("convert", operand, "-o", "out.npz")):
            for site, _ in relayed(fault=change_once):
                publish(1)
                self.fails("changed while", site, *words)


class Secrets(Case):
    def test_certificates_are_verified(self):
        trusted = str(NGINX.certificate)
        self.fails("not trusted", web(NGINX.tls), "inspect", MODEL)
        for variable in ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"):
            self.passes(web(NGINX.tls), "inspect", MODEL, **{variable: trusted})
        another = web(NGINX.tls_of_another_host)
        self.fails("not trusted", another, "inspect", MODEL, SSL_CERT_FILE=trusted)
        self.fails("not https", web(NGINX.tls_to_plain), "inspect", MODEL, SSL_CERT_FILE=trusted)

    def test_a_redirect_leads_to_no_local_file(self):
        self.fails("not followed", web(NGINX.to_file), "inspect", MODEL)

    def test_a_proxy(self):
        proxy = Relay(NGINX.plain)
        self.passes(web(NGINX.other_host), "inspect", MODEL, http_proxy=proxy.url)
        self.passes(web(NGINX.other_host), "inspect", MODEL, http_proxy=proxy.url, no_proxy="*")
        self.assertEqual(len(proxy.requests), 1)

    def test_a_password_and_a_signed_query_are_used_and_never_shown(self):
        index = "@/data/sharded/model/model.safetensors.index.json"
        with_user = NGINX.with_password.replace("//", f"//user:{quote(PASSWORD, safe='')}@")
        for site, query in ((web(with_user), ""), (web(NGINX.signed), "?sig=s3cret")):
            for code, words in (
                (0, ("inspect", index + query, "--stats")),
                (0, ("diff", f"{MODEL}{query}::h.0.*", f"{MODEL}{query}::h.0.*")),
                (2, ("check", "--finite", f"@/absent.npy{query}")),
                (2, ("check", MODEL + query, f"--spec={MODEL}{query}")),
                (2, ("convert", MODEL + query, "-o", f"@/out.npz{query}")),
            ):
                remote = run(site, *words)
                self.assertEqual(remote.code, code, remote.text)
                self.assertNotRegex(remote.text, "w0rd|s3cret")
        self.fails("HTTP 401", web(NGINX.with_password), "inspect", MODEL)

    def test_the_token_stays_with_the_hub(self):
        downloads = Relay(NGINX.plain)
        server = Hub(ROOT, downloads.url)
        remote = self.passes(hub("org/private", server, HF_TOKEN=TOKEN), *MEDIUM_STATS)
        self.passes(web(downloads.url), "inspect", MODEL, HF_TOKEN=TOKEN, HF_ENDPOINT=server.url)
        self.assertEqual(len(server.requests), 1)
        self.assertFalse([each for each in downloads.requests if "authorization" in each.headers])
        self.assertNotRegex(remote.text, f"{TOKEN}|onlyForDownloads")

    def test_the_hubs_refusals(self):
        self.fails("accept its terms", hub("org/gated"), "inspect", "@/data/sharded/model")
        self.fails("HF_TOKEN", hub("org/private"), "inspect", "@")
        self.fails("no repository org/absent", hub("org/absent", HF_TOKEN=TOKEN), "inspect", MODEL)
        self.fails("no revision 'v9'", hub("org/public@v9"), "inspect", MODEL)
        self.passes(hub("org/gated@refs/pr/1", HF_TOKEN=TOKEN), "inspect", MODEL)

    def test_the_hubs_cache(self):
        model = ROOT / "data/model.safetensors"
        repository = WORK / "cache/models--org--public"
        for folder in ("blobs", "refs", f"snapshots/{COMMIT}/data"):
            (repository / folder).mkdir(parents=True)
        blob = shutil.copy(model, repository / "blobs" / sha256_of(model))
        (repository / "snapshots" / COMMIT / "data" / model.name).symlink_to(blob)
        (repository / "refs/main").write_text(COMMIT)
        site = hub(HF_HUB_CACHE=str(repository.parent))
        words = ("inspect", MODEL, "--stats")
        self.assertEqual(self.passes(site, *words).transfer, {"requests": 1, "bytes": 0})
        self.assertEqual(self.passes(site, *words, HF_HUB_OFFLINE="1").transfer["requests"], 0)

    def test_s3_credentials(self):
        site = bucket(MINIO.url)
        self.passes(site, "inspect", "@/data/sharded/model", AWS_REGION="us-west-2")
        self.passes(site, "inspect", MODEL, AWS_REGION="")
        wrong = self.fails(
            "SignatureDoesNotMatch", site, "check", "--finite", MODEL, AWS_SECRET_ACCESS_KEY="x9"
        )
        self.assertNotIn("x9", wrong.text)
        self.fails("no credentials", site, "inspect", MODEL, AWS_ACCESS_KEY_ID="")
        self.fails("no bucket", site, "inspect", "s3://absent/model.safetensors")
        config = WORK / "config"
        config.write_text(
            f"[profile lab]\nendpoint_url = {MINIO.url}\n"
            f"aws_access_key_id = {S3_KEY_ID}\naws_secret_access_key = {S3_SECRET}\n"
        )
        profile = Site(site.prefix, {"AWS_CONFIG_FILE": str(config), "AWS_PROFILE": "lab"})
        self.passes(profile, "inspect", MODEL)

    def test_local_work_loads_no_network_library(self):
        self.assertNotIn("libcurl", run(LOCAL, *MEDIUM_STATS, LD_DEBUG="files").text)
        self.assertIn("libcurl", run(web(NGINX.plain), *MEDIUM_STATS, LD_DEBUG="files").text)
        self.assertIsNone(local(*MEDIUM_STATS).transfer)


if __name__ == "__main__":
    unittest.main()
