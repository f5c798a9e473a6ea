"""Runs a shell script on Debian's own kernel, in QEMU with software emulation."""

import re
import shutil
import subprocess
import tarfile
from collections.abc import Sequence
from pathlib import Path

from . import OCSAMPLED, debian, installing

RUN_SCRIPT = """cd /out
sh -ex /script >log 2>&1
echo $? >status
stty -F /dev/ttyS1 raw -echo
tar cz . | cat >/dev/ttyS1
stty -F /dev/ttyS1 raw  # Waits until all is sent.
"""
INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
{RUN_SCRIPT}poweroff -f
"""


def _install(file: Path, root: Path) -> None:
    shutil.copy(file, root / "bin")
    libraries = subprocess.run(["ldd", file], capture_output=True, text=True, check=False).stdout
    for library in re.findall(r"(/\S+) \(", libraries):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])


def run(directory: Path, script: str, files: Sequence[Path]) -> Path:
    """`files` and ocsampled are in /bin. Returns a copy of the directory that the script ran in, on Linux 6.1."""
    root = directory / "root"
    for name in ("bin", "proc", "sys", "dev", "out", "tmp"):
        (root / name).mkdir(parents=True)
    for file in [Path("/bin/busybox"), OCSAMPLED, *files]:
        _install(file, root)
    # It names the function at the root of a thread's stack.
    notes = subprocess.check_output(["readelf", "-n", next(root.glob("**/libc.so.6"))], text=True)
    build_id = notes.partition("Build ID: ")[2].split()[0]
    debug_file = f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    (root / debug_file[1:]).parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--strip-debug", debug_file, root / debug_file[1:]], check=True)
    (root / "script").write_text(script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    subprocess.run("find . | cpio -o -H newc --quiet >../initrd", shell=True, cwd=root, check=True)

    return _boot(directory, "bookworm", ["-initrd", "initrd"], "")


def _boot(directory: Path, release: str, devices: Sequence[str], parameters: str) -> Path:
    machine = "-accel tcg -nic none -m 1024 -smp 2 -display none -no-reboot -serial file:console -serial file:out.tgz"
    with installing():
        kernel = debian.kernel(release)
    boot = ["-kernel", str(kernel), "-append", f"console=ttyS0 quiet panic=-1 no_timer_check {parameters}"]
    subprocess.run(["qemu-system-x86_64", *machine.split(), *boot, *devices], cwd=directory, timeout=600, check=True)
    assert (directory / "out.tgz").stat().st_size, (directory / "console").read_text()
    results = directory / "results"
    with tarfile.open(directory / "out.tgz") as archive:
        archive.extractall(results)
    assert (results / "status").read_text() == "0\n", (results / "log").read_text()
    return results


def run_with_systemd(directory: Path, script: str, packages: Sequence[str], files: Sequence[Path]) -> Path:
    """The same on a minimal tree of this release of Debian, with its kernel and `packages`. `files` are in /opt."""
    root = directory / "root"
    debian.bootstrap(debian.own_release(), ["systemd", *packages], root)
    for name in ("out", "opt"):
        (root / name).mkdir(exist_ok=True)
    for file in files:
        shutil.copy(file, root / "opt")
    (root / "script").write_text(script)
    (root / "finish").write_text(RUN_SCRIPT + "systemctl poweroff -ff\n")
    (root / "etc/systemd/system/test.service").write_text(
        "[Service]\nExecStart=/bin/sh /finish\nStandardOutput=kmsg+console\n"
    )
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, directory / "disk", "1G"], check=True)
    shutil.rmtree(root)
    # The one kind of disk that this kernel needs no module for.
    disk = ["-drive", "file=disk,format=raw,if=none,id=d,cache=unsafe", "-device", "nvme,drive=d,serial=1"]
    return _boot(
        directory,
        debian.own_release(),
        disk,
        "root=/dev/nvme0n1 rootwait rw init=/lib/systemd/systemd systemd.unit=test.service",
    )
