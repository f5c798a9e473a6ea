"""Helpers with which the service's tests query an exported profile, and edit the history's database."""

import contextlib
import sqlite3

from . import fxprofile, workloads
from .service import Service


def weight(profile: fxprofile.Profile, function: str) -> int:
    return round(workloads.share(profile, function) * profile.weights().total())


def seconds(profile: fxprofile.Profile) -> float:
    return float(profile.weights().total() * profile.json["meta"]["interval"] / 1000)


def programs(profile: fxprofile.Profile) -> set[str]:
    return {thread["processName"] for thread in profile.json["threads"] if thread["markers"]["length"]}


def edit(service: Service, sql: str) -> None:
    with contextlib.closing(sqlite3.connect(service.database)) as database:
        database.executescript(sql)
