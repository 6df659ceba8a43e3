"""Writes that survive a power cut."""

import os
from pathlib import Path

flush = getattr(os, "fdatasync", os.fsync)


def create(path: Path, data: bytes) -> None:
    """The file appears whole or not at all."""
    unfinished = path.with_name(f"{path.name}.new")
    with open(unfinished, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
        file.flush()
        flush(file.fileno())
    unfinished.rename(path)
    flush_folder(path.parent)


def flush_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
