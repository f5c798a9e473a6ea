"""Runs Debian's arm64 compilers under qemu-user, and its arm64 kernels in an emulated machine."""

import functools
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import BUILD, TOOLS, debian, installing, vm
from .compilers import Compiler

PROGRAMS = [BUILD / "arm64/ocsampled", BUILD / "arm64/stepper"]
LIBRARIES = "usr/lib/aarch64-linux-gnu"
# Debian 13 (trixie) adds coverage of pointer authentication, and of a kernel with 16 KiB pages.
RELEASES = {"4.13": "bookworm", "5.3": "trixie"}
KERNELS = {"bookworm": "cloud-arm64", "trixie": "arm64-16k"}
PACKAGES: dict[str, list[str]] = {"bookworm": [], "trixie": ["libstdlib-ocaml", "libstdlib-ocaml-dev", "libzstd1"]}
# pauth-impdef selects QEMU's own algorithm for pointer authentication, which is much faster than the architecture's.
MACHINE = "qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on,sve=off,sme=off -m 2048 -serial file:console"
RESULTS = "-chardev file,id=out,path=out.tgz -device pci-serial,chardev=out"


@functools.cache
@installing()
def tree(release: str) -> Path:
    root = TOOLS / f"arm64-{release}"
    if not (root / "lib").is_symlink():
        packages = ["ocaml", "ocaml-base", "libc6", "libc6-dev", "libc6-dbg", "busybox-static", *PACKAGES[release]]
        debian.unpack(release, packages, root, "arm64")
        for name in ("bin", "lib"):
            if (root / name).exists():
                shutil.copytree(root / name, root / "usr" / name, symlinks=True, dirs_exist_ok=True)
                shutil.rmtree(root / name)
            (root / name).symlink_to(f"usr/{name}")
    return root


def standard_library(version: str) -> Path:
    return next(tree(RELEASES[version]).glob("usr/lib/**/stdlib.cmxa")).parent


def compiler(version: str) -> Compiler:
    """Returns an arm64 ocamlopt that runs under qemu-user, and calls the cross assembler and linker."""
    root = tree(RELEASES[version])
    script = root / "ocamlopt"
    loader = f"{root}/{LIBRARIES}/ld-linux-aarch64.so.1 --library-path {root}/{LIBRARIES}"
    script.write_text(
        f'#!/bin/sh\nOCAMLLIB={standard_library(version)} exec qemu-aarch64 {loader} {root}/usr/bin/ocamlopt.opt "$@"\n'
    )
    script.chmod(0o755)
    return Compiler(script, ("-ccopt", f"--sysroot={root} -B{root}/{LIBRARIES} -L{root}/{LIBRARIES}"))


def run(directory: Path, version: str, script: str, files: Sequence[Path]) -> Path:
    """Like vm.run, on the arm64 Debian release that has OCaml `version`. The guest has ocamlopt.opt in /bin."""
    release = RELEASES[version]
    root = vm.make_root(directory, script, "ttyS0")
    (root / LIBRARIES).mkdir(parents=True)
    (root / "lib").symlink_to("usr/lib")
    listing = subprocess.check_output(["qemu-aarch64", "/lib/ld-linux-aarch64.so.1", "--list", PROGRAMS[0]], text=True)
    for library in re.findall(r"=> (/\S+) \(", listing):
        shutil.copy(library, root / LIBRARIES)
    # The guest's C library must be as new as that of the machine on which ocsampled was built.
    system = tree(release if debian.own_release() == "bookworm" else debian.own_release())
    for name in ("libc.so.6", "libm.so.6", "ld-linux-aarch64.so.1"):
        shutil.copy(system / LIBRARIES / name, root / LIBRARIES)
        vm.add_symbols(system / LIBRARIES / name, system, root, "aarch64-linux-gnu-objcopy")
    (root / "lib/ld-linux-aarch64.so.1").symlink_to("aarch64-linux-gnu/ld-linux-aarch64.so.1")
    for file in [*PROGRAMS, *files, system / "bin/busybox", tree(release) / "bin/ocamlopt.opt"]:
        shutil.copy(file, root / "bin")
    (root / "ocaml").mkdir()
    for file in standard_library(version).glob("*.cm[ix]"):
        shutil.copy(file, root / "ocaml")
    with installing():
        kernel = debian.kernel(release, "arm64", KERNELS[release])
    return vm.boot(directory, f"{MACHINE} {RESULTS} -initrd {vm.pack(root)}", kernel, "console=ttyAMA0", 3000)
