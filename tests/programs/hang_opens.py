"""Makes a file behave as one on a hung mount does, through fanotify, until standard input closes.

The first process to open the file may do so, so that it can be run. Every other open blocks.
"""

import ctypes
import os
import select
import struct
import sys

FAN_CLASS_CONTENT, FAN_MARK_ADD, FAN_OPEN_PERM, FAN_ALLOW, AT_FDCWD = 4, 1, 0x10000, 1, -100
EVENT = struct.Struct("IBBHQii")

libc = ctypes.CDLL(None, use_errno=True)
group = libc.fanotify_init(FAN_CLASS_CONTENT, os.O_RDONLY)
if libc.fanotify_mark(group, FAN_MARK_ADD, ctypes.c_uint64(FAN_OPEN_PERM), AT_FDCWD, os.fsencode(sys.argv[1])) != 0:
    raise OSError(ctypes.get_errno(), "fanotify")
print("ready", flush=True)
runner = None
while sys.stdin not in select.select([group, sys.stdin], [], [])[0]:
    *_, descriptor, pid = EVENT.unpack(os.read(group, EVENT.size))
    runner = runner or pid
    if pid == runner:
        os.write(group, struct.pack("iI", descriptor, FAN_ALLOW))
    else:
        print("blocked", flush=True)
