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
BYTES_PER_SECOND = 4 << 20
MAX_LABELS = 30
# Pyroscope adds OWN_LABELS to service_name and to the labels of the request and of each sample.
OWN_LABELS = {"__name__", "__delta__", "pyroscope_spy"}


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
    """The fields of one protobuf message, by field number."""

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

    def key(self) -> object:
        """Returns what Pyroscope deduplicates by: it silently keeps only a series' first profile in a millisecond."""
        return self.headers["X-Scope-OrgID"], self.labels, self.time_ns // 1_000_000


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
    labels = {name: value.strip() for name, _, value in (pair.partition("=") for pair in re.split("[,}]", found[2]))}
    _require(all(re.fullmatch(r"[\w.]+", label, re.ASCII) for label in labels), "name: invalid label name", 400)
    _require(all(len(value) <= 2048 for value in labels.values()), "a label is too long")
    return {"service_name": found[1]} | labels


def _read_profile(data: bytes, labels: dict[str, str], max_age: float) -> tuple[int, int]:
    """Checks a pprof profile as Pyroscope does, and returns its timestamp and its count of samples."""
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
        names = {*OWN_LABELS, *labels, *(strings[label.numbers[1]] for label in sample.messages(3))}
        _require(len(names) <= MAX_LABELS, "too many label names")
        # The real Pyroscope silently truncates a stack that is too deep, where this mock refuses it.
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
        self.rate_limit_status = 429  # Before version 2.2.0, Pyroscope answered 422 when over its rate limit.
        self.bytes_per_second = BYTES_PER_SECOND
        self.allowed_bytes, self.allowed_at = float(MAX_BURST_BYTES), time.monotonic()
        self.rate_limited = 0
        # `script` has the answers to the next requests: a status, a text and any Retry-After. Status 0 accepts the
        # profile but never answers, and status 200 handles it as usual.
        self.script: list[tuple[int, str, int | None]] = []

    def limit_rate(self, size: int) -> None:
        """Applies Pyroscope's rate limit, which is a token bucket of uncompressed bytes."""
        now = time.monotonic()
        self.allowed_bytes = min(self.allowed_bytes + (now - self.allowed_at) * self.bytes_per_second, MAX_BURST_BYTES)
        self.allowed_at = now
        if size > self.allowed_bytes:
            self.rate_limited += 1
            raise Refusal(self.rate_limit_status, "resource_exhausted: push rate limit exceeded")
        self.allowed_bytes -= size


class Handler(BaseHTTPRequestHandler):
    server: Pyroscope

    def ingest(self, body: bytes) -> None:
        target = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(target.query).items()}
        _require(target.path == "/ingest", "no such page", 404)
        _require(query["format"] == "pprof" and int(query["from"]) < int(query["until"]), "not pprof")
        labels, data = _read_name(query["name"]), gzip.decompress(body)
        self.server.limit_rate(len(data))
        profile = Accepted(labels, self.headers, body, *_read_profile(data, labels, self.server.max_age))
        if all(profile.key() != earlier.key() for earlier in self.server.accepted):
            self.server.accepted.append(profile)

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
