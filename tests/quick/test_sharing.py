import gzip
import http.client
import json
import os
import re
import signal
import socket
import subprocess
from urllib.parse import unquote, urlsplit

import pytest

from support import OCSAMPLED, WORKLOADS, captures, fxprofile
from support import store as store_server
from support.commands import folded, rows, run
from support.recording import running

SITE = "https://profiler.firefox.com"


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    """As if its program were in a home directory."""
    recording = captures.replay("split", tmp_path_factory.mktemp("shared"))
    assert "Split.burn_50" in recording.profile.names
    personal = f"/home/someone/{socket.gethostname()}/someone-work"
    text = json.dumps(recording.profile.json).replace("/mnt", personal).replace("./split", f"{personal}/split")
    recording.path.write_text(text)
    return recording.path


def fetch(url, method="GET", body=None):
    parts = urlsplit(url)
    assert parts.hostname == "127.0.0.1"
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request(method, parts.path, body)
    reply = connection.getresponse()
    return reply.status, reply.headers["Access-Control-Allow-Origin"], reply.read()


def addresses(link):
    return map(unquote, re.fullmatch(rf"{SITE}/from-url/([^/]+)/\?symbolServer=([^/]+)", link.strip()).groups())


def test_open_serves_the_profile_and_its_sources_only(tmp_path, profile):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running(OCSAMPLED, "open", profile, "--source-dir", WORKLOADS, env={}, **pipes) as server:
        url, base = addresses(server.stdout.readline())
        assert f"ssh -L {urlsplit(url).port}:" in server.stderr.readline()
        status, origin, body = fetch(url)
        assert (status, origin) == (200, SITE)
        (tmp_path / "served").write_bytes(body)
        assert fxprofile.Profile(tmp_path / "served").weights() == fxprofile.Profile(profile).weights()
        assert fetch(url, "OPTIONS")[:2] == (204, SITE)
        assert fetch(url.replace(urlsplit(base).path, ""))[:2] == (404, None)

        def source(name):
            return json.loads(fetch(base + "/source/v1", "POST", json.dumps({"file": name}))[2])

        assert source("split.ml") == {"source": (WORKLOADS / "split.ml").read_text()}
        for name in ("deep.ml", str(WORKLOADS / "split.ml"), "../workloads/deep.ml", 7):
            assert list(source(name)) == ["error"]
        server.send_signal(signal.SIGINT)
        assert server.wait() == 0


@pytest.fixture
def store():
    with store_server.serving() as server:
        yield server


@pytest.fixture
def upload(tmp_path, store):
    def call(*words, env=(), endpoint=store.url, **options):
        proxies = {name: "" for name in os.environ if name.lower().endswith("_proxy")}
        env = {**proxies, "XDG_STATE_HOME": str(tmp_path), **dict(env)}
        return run("upload", "--endpoint", endpoint, *words, env=env, **options)

    return call


def test_upload_and_delete(tmp_path, profile, store, upload):
    result = upload(profile, input="y\n")
    assert re.search("public.*~/HOST/USER-work/split.*Upload it", result.stderr, re.S)
    ((token, body),) = store.profiles.items()
    assert result.stdout == f"{SITE}/public/{token}\n"
    assert not re.search(r"someone|hunter2|/home/", gzip.decompress(body).decode())
    (tmp_path / "sent").write_bytes(body)
    assert rows(tmp_path / "sent") == rows(profile)
    (receipt,) = (tmp_path / "ocsampled/uploads").iterdir()
    assert receipt.stat().st_mode & 0o077 == 0

    upload(profile, "--yes", "--keep-paths", "--keep-arguments")
    upload("--delete", result.stdout.strip())
    (body,) = store.profiles.values()
    assert re.search("/home/someone/.*hunter2", gzip.decompress(body).decode())
    upload("--delete", profile)
    assert store.profiles == {}
    assert "no record of an upload" in upload("--delete", status=1).stderr


def test_output_is_scrubbed_as_command_lines_are(tmp_path, store, upload):
    path = captures.replay("shell", tmp_path).path
    for options, text in [([], '"~/log"'), (["--keep-arguments"], '"~/log hunter2"')]:
        upload(path, "--yes", *options)
        assert text in gzip.decompress(store.profiles.popitem()[1]).decode()


@pytest.mark.parametrize(("name", "by"), [("shell", "marker"), ("split", "run")])
def test_a_root_from_output_or_a_command_line_is_scrubbed(tmp_path, store, upload, name, by):
    run("convert", captures.replay(name, tmp_path).path, "--by", by, "-o", tmp_path / "roots.json")
    assert any("hunter2" in row for row in rows(tmp_path / "roots.json"))
    upload(tmp_path / "roots.json", "--yes")
    assert b"hunter2" not in gzip.decompress(store.profiles.popitem()[1])


def test_what_counts_as_a_home(tmp_path, store, upload):
    names = {"load /home/carol/x.ml": "load ~/x.ml", "/c/Users/Some One/y": "/c/Users/USER/y", "./root_x": "./root_x"}
    upload(folded(tmp_path / "in", dict.fromkeys(names, 1)), "--yes")
    (tmp_path / "sent").write_bytes(*store.profiles.values())
    assert set(rows(tmp_path / "sent")) == set(names.values())


@pytest.mark.parametrize("answer", ["", "\n", "no\n"])
def test_nothing_is_sent_without_consent(profile, store, upload, answer):
    assert "nothing was uploaded" in upload(profile, input=answer, status=1).stderr
    assert store.targets == []


@pytest.mark.parametrize(
    ("status", "cause"),
    [(400, "rejected"), (406, "version"), (413, "too large"), (500, "server failed"), (200, "not a token")],
)
def test_the_servers_errors(profile, store, upload, status, cause):
    store.forced = (status, "<html>\033[2J")
    result = upload(profile, "--yes", status=1)
    assert re.search(f"error: .*{cause}.*\nhint: ", result.stderr)
    assert "\033" not in result.stderr and result.stdout == ""


def test_a_failed_delete_keeps_the_key(profile, store, upload):
    upload(profile, "--yes")
    for status, cause in [(401, "stored key"), (500, "server failed")]:
        store.forced = (status, "no")
        assert cause in upload("--delete", status=1).stderr
    store.forced = None
    store.profiles.clear()
    assert "already gone" in upload("--delete").stderr


def test_a_proxy_a_silent_server_and_none(profile, store, upload):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        upload(profile, "--yes", endpoint=endpoint, env={"http_proxy": store.url})
        assert store.targets == [endpoint + "/compressed-store"]
        assert "timed out" in upload(profile, "--yes", "--timeout", "1", endpoint=endpoint, status=1).stderr
        silent.shutdown(socket.SHUT_RDWR)
        assert "cannot reach" in upload(profile, "--yes", endpoint=endpoint, status=1).stderr
