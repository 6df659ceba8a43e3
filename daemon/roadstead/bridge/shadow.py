"""Judges another scheduler's bindings, with an engine that is told everything and decides nothing.

The engine is here rather than in a daemon, so that a binding is judged in the watch's own order, on the
state just before it, and so that no decision exists which a live bridge could carry out.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal

import anyio
from msgspec import Struct
from msgspec.structs import replace

from roadstead.bridge.api import Api
from roadstead.bridge.mirror import Mirror
from roadstead.engine import Engine
from roadstead.engine.versions import version_number
from roadstead.model.pod import Pod
from roadstead.placement.plugins.devices.ledger import DeviceLedger
from roadstead.placement.slots import PluginError
from roadstead.samples import Sample
from roadstead.service import logs
from roadstead.settings import Settings
from roadstead.wire import Input, InvalidFieldError, key_of
from roadstead_schemas import pods as schemas
from roadstead_schemas.devices import ResourceClaim
from roadstead_schemas.events import Added, Deleted, Modified, Relist, Synced

# Each kind has a watch of its own. Changes wait this long for earlier ones that are still on their way.
_SETTLING_SECONDS = 0.25
_MAX_WAITING_BATCHES = 10_000

Verdict = Literal["equal-best", "lower-scored", "infeasible"]


class Judgement(Struct, frozen=True, omit_defaults=True):
    """`best` is the node that Roadstead would have chosen. `scores` has both nodes' scores by plugin."""

    cluster: str
    pod: str
    scheduler: str
    node: str
    verdict: Verdict
    best: str | None
    scores: dict[str, dict[str, int]]
    reason: str = ""


class Judge:
    def __init__(self, settings: Settings, cluster: str) -> None:
        self.settings = settings
        self._engine = Engine(settings)
        self.job_kinds = settings.job_kinds
        self._cluster = cluster
        self._is_relisting = False
        # The claims that a pod has joined when they were allocated already, which left no choice of devices.
        self._joined: set[str] = set()
        self._started = time.monotonic()

    def observe(self, event: Input) -> Judgement | None:
        """Applies the event, having first judged it if it is a binding."""
        judgement = None
        self._engine.advance(int((time.monotonic() - self._started) * 1000), int(time.time() * 1000))
        if isinstance(event, Relist | Synced):
            self._is_relisting = isinstance(event, Relist)
        elif isinstance(event, Added | Modified) and isinstance(manifest := event.object, schemas.Pod):
            judgement = self._judge_if_newly_bound(manifest)
            if manifest.status.nominated_node_name:
                # The engine would hold room for it.
                status = replace(manifest.status, nominated_node_name="")
                event = replace(event, object=replace(manifest, status=status))
        elif isinstance(event, Added | Modified | Deleted) and isinstance(event.object, ResourceClaim):
            self._note_claim(event.object, is_gone=isinstance(event, Deleted))
        try:
            self._engine.apply(event)
        except InvalidFieldError as error:
            logs.warning("an object cannot be read", reason=str(error))
        for warning in self._engine.take_warnings():
            logs.warning(warning)
        return judgement

    def _note_claim(self, claim: ResourceClaim, *, is_gone: bool) -> None:
        old = DeviceLedger.of(self._engine.cluster).as_announced(key := key_of(claim))
        if is_gone or old is None or old.allocation is None or old.allocation != claim.status.allocation:
            self._joined.discard(key)
        elif any(each not in old.manifest.status.reserved_for for each in claim.status.reserved_for):
            self._joined.add(key)

    def _judge_if_newly_bound(self, manifest: schemas.Pod) -> Judgement | None:
        pod = self._engine.pods.get(key_of(manifest))
        # A list does not say what the cluster was like when a pod was bound.
        if self._is_relisting or not manifest.spec.node_name:
            return None
        if pod is None or pod.node_name or pod.uid != manifest.metadata.uid:
            return None
        try:
            with self._engine.cluster.plan():
                # The other scheduler allocated the pod's claims just before, as a part of its choice.
                devices = DeviceLedger.of(self._engine.cluster)
                idle = (claim for _, claim in devices.idle_claims([pod]))
                devices.release_on_paper(one for one in idle if one.consumers and one.key not in self._joined)
                return self._judge(pod, manifest.spec.node_name)
        except PluginError as error:
            logs.warning("a binding cannot be judged", pod=pod.key, reason=str(error))
            return None

    def _judge(self, pod: Pod, name: str) -> Judgement:
        placer, nodes = self._engine.view.placer_for(pod), self._engine.cluster.nodes
        scores = placer.scores(pod) if nodes else {}
        leading = [slot.name for slot in placer.scorers if slot.front]

        def rank(node: str) -> tuple[int, ...]:
            return *(scores[node].get(plugin, 0) for plugin in leading), sum(scores[node].values())

        # Scores are in order of name, which is also how ties go.
        best = max(scores, key=rank, default=None)
        verdict: Verdict = "infeasible"
        reason = ""
        if name in scores:
            verdict = "equal-best" if best is None or rank(name) == rank(best) else "lower-scored"
        else:
            refusal = placer.refusal(pod, nodes[name]) if name in nodes else None
            reason = refusal.reason if refusal else "the node does not exist"
        shown = {node: scores[node] for node in (name, best) if node is not None and node in scores}
        return Judgement(self._cluster, pod.key, pod.spec.scheduler_name, name, verdict, best, shown, reason)


class ShadowBridge:
    def __init__(self, api: Api, judge: Judge, report: Callable[[Judgement], None]) -> None:
        self._judge = judge
        self._report = report
        self._arrivals, self._arrived = anyio.create_memory_object_stream[list[Input]](_MAX_WAITING_BATCHES)
        self._held: list[Input] = []
        self._is_relisting = False
        self._verdicts: Counter[tuple[str, str]] = Counter()
        self.mirror = Mirror(api, self._arrivals.send, job_kinds=judge.job_kinds)

    async def run(self, stop: anyio.Event) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.mirror.run)
            while not stop.is_set():
                await self._judge_settled()
                await anyio.sleep(_SETTLING_SECONDS)
            tasks.cancel_scope.cancel()
        totals: Counter[str] = Counter()
        for (_, verdict), count in self._verdicts.items():
            totals[verdict] += count
        logs.info("judged", **totals)

    def serves(self, settings: Settings) -> bool:
        return settings == self._judge.settings

    def unready_reason(self) -> str | None:
        return self.mirror.unready_reason()

    def samples(self) -> Iterator[Sample]:
        meaning, labels = "Other schedulers' bindings, by verdict.", ("scheduler", "verdict")
        yield Sample("roadstead_shadow_bindings_total", "counter", meaning, labels, self._verdicts)

    async def _judge_settled(self) -> None:
        """Changes go in order of resource version, which is the order in which they were stored."""
        settled = max(map(_version_of, self._held), default=0)
        ready: list[Input] = []
        for _ in range(self._arrived.statistics().current_buffer_used):
            for event in self._arrived.receive_nowait():
                if isinstance(event, Relist):
                    ready += sorted(self._held, key=_version_of)
                    self._held, self._is_relisting, settled = [], True, 0
                (ready if self._is_relisting else self._held).append(event)
                self._is_relisting &= not isinstance(event, Synced)
        ready += sorted((event for event in self._held if _version_of(event) <= settled), key=_version_of)
        self._held = [event for event in self._held if _version_of(event) > settled]
        for event in ready:
            if judgement := self._judge.observe(event):
                self._verdicts[judgement.scheduler, judgement.verdict] += 1
                self._report(judgement)
                await anyio.lowlevel.checkpoint()


def _version_of(event: Input) -> int:
    manifest = getattr(getattr(event, "remains", event), "object", None)
    return (version_number(manifest.metadata) or 0) if manifest else 0
