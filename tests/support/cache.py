"""Looks into the files of ocsampled's cache."""

import struct
from pathlib import Path


def keys(entry: Path) -> list[str]:
    """Returns the keys of an entry's records. A header has a checksum, the key's size and the value's."""
    data, place, found = entry.read_bytes(), 0, []
    while place < len(data):
        _, key_size, value_size = struct.unpack_from("IIQ", data, place)
        found.append(data[place + 16 : place + 16 + key_size].decode())
        place += 16 + (key_size + 7) // 8 * 8 + value_size
    return found


def unwind_tables(cache: Path) -> set[str]:
    """Returns the names of the entries that hold an unwind table."""
    return {entry.name for entry in cache.iterdir() if "binary" in keys(entry)}
