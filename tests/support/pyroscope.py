"""A loopback server that makes the checks of Pyroscope's /ingest handler, with its default limits."""

import contextlib
import gzip
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

MAX_STACKS = 16_000
MAX_DEPTH = 1000
MAX_BURST_BYTES = 2 << 20
MAX_LABELS = 30 - 4


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        shift += 7
        at += 1
        if data[at - 1] < 128:
            return value, at


def varints(data: bytes) -> list[int]:
    values, at = [], 0
    while at < len(data):
        value, at = _varint(data, at)
        values.append(value)
    return values


class Fields:
    """Those of one protobuf message, by their numbers."""

    def __init__(self, data: bytes) -> None:
        self.numbers: dict[int, int] = defaultdict(int)
        self.strings: dict[int, list[bytes]] = defaultdict(list)
        at = 0
        while at < len(data):
            key, at = _varint(data, at)
            value, at = _varint(data, at)
            if key & 7 == 2:
                self.strings[key >> 3].append(data[at : at + value])
                at += value
            else:
                self.numbers[key >> 3] = value

    def messages(self, number: int) -> list["Fields"]:
        return [Fields(data) for data in self.strings[number]]


@dataclass
class Accepted:
    labels: dict[str, str]
    headers: Message
    body: bytes
    time_ns: int
    samples: int


class Refusal(Exception):
    def __init__(self, status: int, text: str) -> None:
        self.status, self.text = status, text


def _require(condition: object, text: str, status: int = 422) -> None:
    if not condition:
        raise Refusal(status, f"invalid_argument: {text}")


def _read_name(name: str) -> dict[str, str]:
    found = re.fullmatch(r"([\w./-]+)\{(.*)\}", name, re.ASCII)
    _require(found, "name: invalid service name", 400)
    assert found
    labels = dict(pair.partition("=")[::2] for pair in re.split("[,}]", found[2]))
    _require(all(re.fullmatch(r"[\w.]+", label, re.ASCII) for label in labels), "name: invalid label name", 400)
    _require(len(labels) <= MAX_LABELS and all(len(value) <= 2048 for value in labels.values()), "labels over a limit")
    return {"service_name": found[1]} | labels


def _read_profile(body: bytes, max_age: float) -> tuple[int, int]:
    """Returns its time and its count of samples."""
    data = gzip.decompress(body)
    if len(data) > MAX_BURST_BYTES:
        raise Refusal(429, "resource_exhausted: push rate limit exceeded")
    profile = Fields(data)
    strings = [text.decode() for text in profile.strings[6]]
    types = [strings[kind.numbers[1]] for kind in profile.messages(1)]
    _require(strings[0] == "" and "cpu" in types and not any("-" in name for name in types), "malformed profile")
    _require(-600 < time.time() - profile.numbers[9] / 1e9 < max_age, "outside of ingestion window")
    _require(len(profile.strings[2]) <= MAX_STACKS, "too many stacktrace samples")
    _require(all(each.numbers[1] for field in (4, 5) for each in profile.messages(field)), "an id is 0")
    count = 0
    for sample in profile.messages(2):
        values = varints(sample.strings[2][0])
        _require(len(values) == len(types), "sample value length mismatch")
        # The real server cuts such a stack without a word.
        _require(len(varints(sample.strings[1][0])) <= MAX_DEPTH, "a stack is too deep")
        count += values[types.index("samples")]
    return profile.numbers[9], count


class Pyroscope(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.accepted: list[Accepted] = []
        self.request_times: list[float] = []
        self.max_age = 3600.0
        # The next requests get these: a status, a text, and any Retry-After. With 0, a profile is accepted and
        # there is no answer, and with 200, it is handled as usual.
        self.script: list[tuple[int, str, int | None]] = []


class Handler(BaseHTTPRequestHandler):
    server: Pyroscope

    def ingest(self, body: bytes) -> None:
        target = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(target.query).items()}
        _require(target.path == "/ingest", "no such page", 404)
        _require(query["format"] == "pprof" and int(query["from"]) < int(query["until"]), "not pprof")
        labels = _read_name(query["name"])
        self.server.accepted.append(Accepted(labels, self.headers, body, *_read_profile(body, self.server.max_age)))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.request_times.append(time.monotonic())
        status, text, retry_after = self.server.script.pop(0) if self.server.script else (200, "", None)
        try:
            if status in (0, 200):
                self.ingest(body)
        except Refusal as refusal:
            status, text = refusal.status, refusal.text
        if status == 0:
            self.rfile.read(1)
            return
        self.send_response(status)
        if retry_after:
            self.send_header("Retry-After", str(retry_after))
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def serving(server: Pyroscope) -> Iterator[Pyroscope]:
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
