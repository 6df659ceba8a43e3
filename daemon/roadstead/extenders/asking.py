"""Asks a pod's extenders: the filters one after another, then the scorers all at once."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Self

import aiohttp
from yarl import URL

from roadstead.engine import Answer, Question
from roadstead.extenders.protocol import ExtenderError, read_refusals, read_scores, request_body
from roadstead.settings import ExtenderSettings
from roadstead_schemas.nodes import Node
from roadstead_schemas.pods import Pod

# For each extender, so that a slow one keeps no other waiting. A timeout starts with the call's turn.
_CALLS_AT_ONCE = 32
_LARGEST_REPLY_BYTES = 128 * 2**20

Warn = Callable[[str], None]


class Extenders:
    """One pool of connections. `warn` hears of the failures that do not fail an attempt."""

    def __init__(self, warn: Warn = lambda _: None) -> None:
        self._warn = warn
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_CALLS_AT_ONCE)
        )

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            headers={"Content-Type": "application/json"},
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def ask(self, question: Question) -> Answer:
        """A failure is the answer's `error`. Cancelling leaves nothing behind."""
        pod, nodes = question.manifest, question.nodes
        refusals: dict[str, str] = {}
        for extender in question.extenders:
            if not extender.filter_verb or not nodes:
                continue
            try:
                reply = await self._call(extender, extender.filter_verb, pod, nodes)
                refusals |= read_refusals(reply, nodes, f"node(s) were refused by {_title(extender)}")
            except ExtenderError as error:
                if not extender.ignorable:
                    return Answer(question.cycle, question.pod, error=f"{_title(extender)} failed: {error}")
                self._warn(f"{_title(extender)} failed, and is ignorable: {error}")
            nodes = tuple(node for node in nodes if node.metadata.name not in refusals)
        scorers = [each for each in question.extenders if each.prioritize_verb and len(nodes) > 1]
        total = Counter[str]()
        for scores in await asyncio.gather(*(self._scores(each, pod, nodes) for each in scorers)):
            total.update(scores)
        return Answer(question.cycle, question.pod, refusals, dict(total))

    async def _scores(self, extender: ExtenderSettings, pod: Pod, nodes: Sequence[Node]) -> dict[str, int]:
        """As in kube-scheduler, a failure only loses this extender's say."""
        try:
            scores = read_scores(await self._call(extender, extender.prioritize_verb, pod, nodes))
        except ExtenderError as error:
            self._warn(f"{_title(extender)} failed, so its scores are left out: {error}")
            return {}
        return {
            name: extender.weight * scores[name] for node in nodes if (name := node.metadata.name) in scores
        }

    async def _call(self, extender: ExtenderSettings, verb: str, pod: Pod, nodes: Sequence[Node]) -> bytes:
        url = f"{extender.url_prefix.rstrip('/')}/{verb}"
        try:
            async with self._turns[extender.url_prefix], asyncio.timeout(extender.timeout_seconds):
                return await self._post(url, request_body(extender, pod, nodes))
        except TimeoutError:
            raise ExtenderError(f"{verb} gave no reply within {extender.timeout_seconds:g} s") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise ExtenderError(f"{verb}: {str(error) or type(error).__name__}") from None

    async def _post(self, url: str, body: bytes) -> bytes:
        async with self._session.post(url, data=body, allow_redirects=False) as response:
            if response.status != 200:
                raise ValueError(f"the reply has HTTP status {response.status}")
            reply = bytearray()
            async for chunk in response.content.iter_any():
                reply += chunk
                if len(reply) > _LARGEST_REPLY_BYTES:
                    raise ValueError(f"the reply is larger than {_LARGEST_REPLY_BYTES >> 20} MiB")
            return bytes(reply)


def ask_all(questions: Sequence[Question], warn: Warn = lambda _: None) -> list[Answer]:
    """For a caller with no event loop. The answers are in the order of the questions."""

    async def ask() -> list[Answer]:
        async with Extenders(warn) as extenders:
            return await asyncio.gather(*map(extenders.ask, questions))

    return asyncio.run(ask())


def _title(extender: ExtenderSettings) -> str:
    return f"extender {URL(extender.url_prefix).with_user(None)}"
