"""What a profile lacks is said once in the summary, and again by report."""

import pytest

from support.commands import run
from support.service import ALICE

CASES = [
    ("kill -KILL $$", 137, "was killed by SIGKILL"),
    ("sleep 60 >&- 2>&- & sleep 60 >&- 2>&- &", 0, "2 descendants outlived the recording"),
    ("sleep 0.1 & sh -c 'kill -KILL $$'; wait; exit 137", 137, None),
]


@pytest.mark.parametrize("through_service", [False, True])
def test_how_the_command_ended(service, through_service):
    if through_service:
        service.start()
    options, user = (["--socket", service.socket], ALICE) if through_service else ([], 0)
    for script, status, caveat in CASES:
        path = service.directory / "profile.json"
        words = [service.ocsampled, *options, "-o", path, "--", "sh", "-c", script]
        for text in (service.run(*words, user=user, status=status).stderr, run("report", path).stderr):
            warnings = [line for line in text.splitlines() if "was killed" in line or "outlived" in line]
            assert [caveat in line for line in warnings] == ([True] if caveat else []), text
