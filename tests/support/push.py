"""Runs `ocsampled push` beside a service, and counts the samples that it should send and those that arrived."""

from collections import Counter

from .pyroscope import Pyroscope
from .recording import Word
from .service import Service


def command(service: Service, url: str, *words: Word, user: int = 0) -> list[Word]:
    env = ["env", f"XDG_STATE_HOME={service.directory}/state{user}", "no_proxy=*"]
    return [*env, service.ocsampled, "push", "--socket", service.socket, "--to", url, *words]


def push(service: Service, url: str, *words: Word, user: int = 0, status: int = 0) -> str:
    return service.run(*command(service, url, *words, user=user), user=user, status=status).stderr


def exported(service: Service) -> Counter[str]:
    """Returns the number of samples of each program in an export of the service's history."""
    counts: Counter[str] = Counter()
    for thread in service.export().json["threads"]:
        counts[thread["processName"]] += sum(thread["samples"]["weight"])
    return counts


def received(server: Pyroscope) -> Counter[str]:
    counts: Counter[str] = Counter()
    for profile in server.accepted:
        counts[profile.labels["program"]] += profile.samples
    return counts
