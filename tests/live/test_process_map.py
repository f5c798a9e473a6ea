"""The kernel's map of followed processes has a fixed size, so it must lose those that have exited."""

import signal
import subprocess

from support import bpf_maps
from support.recording import sampling, wait_until


def followed(profiler):
    """Their number, as bpftool sees it in the profiler's own map."""
    return len(bpf_maps.bpftool("dump", "id", bpf_maps.find(profiler.pid, "processes")))


def test_processes_whose_records_were_lost_are_forgotten(tmp_path):
    # On one CPU, these overflow the side-band's buffer as well as the ring.
    script = "touch ready; read line; for i in $(seq 1200); do /bin/true; done; touch done; read line; true"
    words = ["--buffer-size", 4, "--", "taskset", "1", "sh", "-c", script]
    with sampling(tmp_path, *words, stdin=subprocess.PIPE) as profiler:
        wait_until((tmp_path / "ready").exists)
        profiler.send_signal(signal.SIGSTOP)
        print(file=profiler.stdin, flush=True)
        wait_until((tmp_path / "done").exists)
        assert followed(profiler) > 1200
        profiler.send_signal(signal.SIGCONT)
        wait_until(lambda: followed(profiler) == 1)
        profiler.stdin.close()
        assert profiler.wait() == 0
