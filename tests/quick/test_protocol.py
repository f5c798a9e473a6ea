"""The service's socket, with a sampler that replays a capture."""

import json
import random
import socket
import threading

import pytest

from support import CAPTURE
from support.commands import run
from support.recording import validate
from support.service import replies


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("members", "kinds"),
    [
        ({"type": "status"}, {"status"}),
        ({"type": "export", "since_ms": 0}, {"extent", "gap", "process", "file", "location", "bucket"}),
        (
            {"type": "export", "after_bucket": 0, "after_ms": 0},
            {"page", "gap", "process", "file", "location", "bucket"},
        ),
    ],
)
def test_the_historys_replies_follow_the_schema(service, members, kinds):
    service.fill("heavy", ago=34)
    service.fill("split")
    service.start()
    request = {"version": 1, **members}
    validate(request, "protocol.schema.json", "request")
    received = replies(service.connect(json.dumps(request).encode() + b"\r\n"))
    for message in received:
        validate(message, "protocol.schema.json", "reply")
    assert {message["type"] for message in received} == kinds | {"end"}


@pytest.mark.sanitized
def test_bad_requests(service):
    service.start()
    for request, cause in {
        random.Random(1).randbytes(500) + b"\n": "not valid JSON",
        b"x" * 1_000_000: "over 4096 bytes",
        b"[" * 4000 + b"\n": "nesting",
        b"7\n": "expected an object",
        b'{"version": 4, "type": "status"}\n': "version 3",
        b'{"version": 2, "type": "heap", "client": 1, "pids": [1]}\n': "needs version 3",
        b'{"version": 1, "type": "delete"}\n': "must be one of",
        b'{"version": 1, "type": "export", "output": "a.json"}\n': '"output" is not one of',
        b'{"version": 1, "type": "export", "pids": [-1]}\n': "process ids",
        b'{"version": 1, "type": "record", "client": 1, "all": true, "frequency": 50000}\n': "from 1 to 2000",
    }.items():
        (reply,) = replies(service.connect(request))
        assert cause in reply["message"]
    assert service.status()["history"]["paused"] is None


def test_a_second_daemon_is_refused(service):
    service.start()
    second = [CAPTURE, "replay", "service_idle.capture", "daemon", "--socket", service.socket, "--state-dir", "other"]
    assert "already listening" in service.run(*second, status=1).stderr
    assert service.status()["history"]["paused"] is None


@pytest.mark.parametrize("words", [["status"], ["export"], ["--", "true"]])
def test_an_older_service_says_to_restart_it(tmp_path, words):
    """Both releases that spoke version 1 refuse any other, in these words."""
    refusal = {"type": "error", "message": "it speaks version 1 of the protocol", "hint": "restart the service"}

    def serve():
        with listener.accept()[0] as connection, connection.makefile("rw") as stream:
            print(
                json.dumps({"type": "end"} if json.loads(stream.readline())["version"] == 1 else refusal), file=stream
            )

    with socket.create_server(str(tmp_path / "old"), family=socket.AF_UNIX) as listener:
        threading.Thread(target=serve).start()
        words.insert(int(words[0] != "--"), "--socket=old")
        assert "hint: restart the service" in run(*words, status=1, cwd=tmp_path).stderr
