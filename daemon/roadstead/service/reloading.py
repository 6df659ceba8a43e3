"""Reads the configuration again when its files change, or when asked to."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import anyio

from roadstead.config import ConfigError
from roadstead.samples import Sample
from roadstead.service import logs
from roadstead.service.meters import single
from roadstead.settings import Settings

_POLL_SECONDS = 1


class Reloader:
    """`load` may raise ConfigError. Files are polled, since a ConfigMap's are replaced through two links."""

    def __init__(self, paths: Sequence[Path], load: Callable[[], Settings]) -> None:
        self._paths, self._load = paths, load
        self._read = self._versions()
        self.settings = load()
        # Each is told of new settings.
        self.followers: list[Callable[[Settings], None]] = []
        self._is_asked = asyncio.Event()
        self._is_valid = True
        self._outcomes = Counter(dict.fromkeys([("applied",), ("refused",)], 0))

    def ask(self) -> None:
        self._is_asked.set()

    async def run(self) -> None:
        seen = self._read
        while True:
            with anyio.move_on_after(_POLL_SECONDS):
                await self._is_asked.wait()
            # A file that is being written may be valid while half of it is missing, so it must rest first.
            earlier, seen = seen, self._versions()
            if self._is_asked.is_set() or self._read != seen == earlier:
                self._is_asked.clear()
                self._read = seen
                self._reload()

    def samples(self) -> Iterator[Sample]:
        yield single(
            "config_valid", "gauge", "0 while the configuration's files are refused.", self._is_valid
        )
        meaning = "Changes to the configuration."
        yield Sample("roadstead_config_reloads_total", "counter", meaning, ("outcome",), self._outcomes)

    def _reload(self) -> None:
        try:
            if pipes := [path for path in self._paths if path.exists() and not path.is_file()]:
                raise ConfigError(f"{pipes[0]}: is no file, so it cannot be read again")
            settings = self._load()
        except ConfigError as error:
            logs.error("the configuration is refused, and the old one stays", reason=str(error))
            self._is_valid = False
            self._outcomes["refused",] += 1
            return
        self._is_valid = True
        if settings != self.settings:
            logs.info("the configuration has changed")
            self.settings = settings
            self._outcomes["applied",] += 1
            for follow in self.followers:
                follow(settings)

    def _versions(self) -> dict[Path, tuple[int, ...]]:
        versions: dict[Path, tuple[int, ...]] = {}
        for path in filter(Path.is_file, self._paths):
            with suppress(OSError):
                found = path.stat()
                versions[path] = found.st_ino, found.st_size, found.st_ctime_ns
        return versions
