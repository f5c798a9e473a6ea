"""Renders flame graphs, in Chromium and with rsvg-convert."""

import contextlib
import os
import shutil
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from . import Missing


@contextlib.contextmanager
def chromium() -> Iterator[Any]:
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not program or not driver:
        raise Missing("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "disable-sync", "window-size=1200,900", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.arguments.append(f"--{flag}")
    with webdriver.Chrome(service=Service(driver), options=options) as browser:
        yield browser


def boxes(browser: Any) -> dict[str, tuple[Any, float]]:
    """Returns each box's element and its share of the window's width, by name."""
    script = """return [...document.querySelectorAll('#boxes g')].map(g =>
        [g.firstChild.textContent, g.children[1], g.children[1].getBoundingClientRect().width / innerWidth])"""
    return {title.rpartition(" (")[0]: (element, width) for title, element, width in browser.execute_script(script)}


def texts(path: Path) -> list[str]:
    """Returns what a viewer with no scripts shows: the title, the caption, the legend and the labels."""
    return [element.text or "" for element in ElementTree.parse(path).findall(".//{*}text")]


def assert_fits(path: Path, browser: Any) -> None:
    """Asserts that a picture is whole and under 1,500 pixels tall, in both renderers."""
    width, height = struct.unpack(">II", subprocess.check_output(["rsvg-convert", path])[16:24])
    assert width == 1200 and 100 < height < 1500
    browser.get(path.as_uri())
    assert 100 < browser.execute_script("return document.documentElement.getBoundingClientRect().height") < 1500
    assert boxes(browser)["all"][1] > 0.98 and "cut off" not in texts(path)[1]
