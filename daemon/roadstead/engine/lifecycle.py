"""Follows each pod from pending through bound to gone, and keeps the queue and the cluster in step."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from roadstead.cluster.claims import ClaimKind
from roadstead.cluster.context import Context
from roadstead.cluster.devices import lowest_free
from roadstead.engine.bindings import Bindings
from roadstead.model.gpus import DEVICES_ANNOTATION, device_count
from roadstead.model.objects import Objects
from roadstead.model.parser import PodParser
from roadstead.model.pod import Pod
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.controller import Quota
from roadstead.wire import InvalidFieldError
from roadstead.workloads.kinds.pod_group import group_priority
from roadstead_schemas import pods as schemas


class PodLifecycle:
    def __init__(
        self,
        context: Context,
        queue: SchedulingQueue,
        bindings: Bindings,
        quota: Quota,
        is_ours: Callable[[Pod], bool],
    ) -> None:
        self._pods, self._cluster = context.pods, context.cluster
        self._queue, self._bindings, self._quota = queue, bindings, quota
        self._is_ours = is_ours
        self._parser = PodParser(context.cluster.objects)
        quota.read_again = lambda pod: self.put(pod.key, pod.manifest, fill_defaults=False)
        self.watchers: list[Callable[[Pod | None, Pod | None], None]] = []

    def put(self, key: str, manifest: schemas.Pod, *, fill_defaults: bool = True) -> None:
        """Nothing has changed if this raises InvalidFieldError."""
        old = self._pods.get(key)
        if old is not None:
            manifest = _with_what_never_changes(manifest, old)
        pod = self._parser.parse(key, manifest, fill_defaults=fill_defaults)
        if (ranked := _with_group_priority(pod, self._cluster.objects)) is not None:
            pod = self._parser.parse(key, ranked, fill_defaults=False)
        pod = self._put_bound(pod) if pod.node_name else self._put_pending(pod)
        self._pods[key] = pod
        if not self._quota.put(pod) and not pod.node_name:
            if self._is_ours(pod):
                self._queue.put(pod)
            else:
                self._queue.remove(key)
        for watcher in self.watchers:
            watcher(old, pod)

    def remove(self, key: str, phase: str = "") -> None:
        pod = self._pods.pop(key, None)
        if pod is None:
            return
        self._queue.remove(key)
        self._bindings.forget(key)
        if key in self._cluster.claims:
            self._cluster.release(key)
        elif pod.node_name:
            self._cluster.remove(key)
        self._quota.remove(pod, phase)
        last = replace(pod, status=replace(pod.status, phase=phase)) if phase else pod
        for watcher in self.watchers:
            watcher(last, None)

    def void_binds(self) -> None:
        """Give every pod whose Bind is not confirmed another attempt."""
        for key in list(self._bindings.unconfirmed):
            self._bindings.undo(key, failed=False)

    def refill_defaults(self) -> Iterator[str]:
        """A class or range has changed. Yields a warning for each pod that it would have spoilt."""
        self._parser.forget_defaults()
        pods, placed = self._pods.items(), self._cluster.placed
        for key in sorted([key for key, pod in pods if key not in placed or pod.shape.lacks_priority]):
            try:
                self.put(key, self._pods[key].manifest)
            except InvalidFieldError as error:
                yield f"pod {key} keeps its earlier defaults: {error}"

    def _put_bound(self, pod: Pod) -> Pod:
        if (pod.gpu_share or pod.shape.gpus) and not pod.devices:
            # Written into the manifest too, so that a snapshot keeps them.
            devices = self._devices_of(pod)
            annotations = pod.metadata.annotations | {DEVICES_ANNOTATION: ",".join(map(str, devices))}
            pod = replace(pod.given(devices=devices), metadata=replace(pod.metadata, annotations=annotations))
        self._queue.remove(pod.key)
        self._bindings.forget(pod.key)
        self._cluster.settle(pod)
        return pod

    def _put_pending(self, pod: Pod) -> Pod:
        claim = self._cluster.claims.get(pod.key)
        is_binding = claim is not None and claim.kind is ClaimKind.BINDING
        if is_binding and pod.terminating:
            self._bindings.undo(pod.key, failed=False)
        elif claim is not None and not is_binding and (pod.terminating or pod.spec.scheduling_gates):
            self._cluster.release(pod.key)
        elif claim is not None:
            renewed = pod.on(claim.pod.node_name, claim.pod.allocations)
            self._cluster.claim(replace(claim, pod=renewed))
        return pod

    def _devices_of(self, pod: Pod) -> tuple[int, ...]:
        """For a bound pod that does not name them: those it had or was given, else the lowest free."""
        earlier = self._cluster.placed.get(pod.key)
        if earlier is not None and _gpu_request(earlier) == _gpu_request(pod):
            return earlier.devices
        node = self._cluster.find(pod.node_name)
        return lowest_free(pod, node.devices, node.device_mib) if node else lowest_free(pod, {})


def _with_group_priority(pod: Pod, objects: Objects) -> schemas.Pod | None:
    """Its manifest, if its PodGroup ranks it otherwise than it does itself."""
    if (given := group_priority(pod, objects)) is None:
        return None
    priority = pod.spec.priority if given.priority is None else given.priority
    policy = given.preemption_policy or pod.spec.preemption_policy
    if (priority, policy) == (pod.spec.priority, pod.spec.preemption_policy):
        return None
    manifest = pod.manifest
    return replace(manifest, spec=replace(manifest.spec, priority=priority, preemption_policy=policy))


def _gpu_request(pod: Pod) -> tuple[str, int, int, int]:
    return pod.node_name, pod.gpu_share, pod.gpu_memory_mib, device_count(pod)


def _with_what_never_changes(manifest: schemas.Pod, old: Pod) -> schemas.Pod:
    """An update never unbinds a pod, nor takes away its uid or the priority that it was given."""
    spec = manifest.spec
    if old.node_name and not spec.node_name:
        manifest = replace(manifest, spec=replace(spec, node_name=old.node_name))
    if old.uid and not manifest.metadata.uid:
        manifest = replace(manifest, metadata=replace(manifest.metadata, uid=old.uid))
    given = old.shape.spec
    if (
        spec.priority is None
        and given.priority is not None
        and spec.priority_class_name == given.priority_class_name
    ):
        policy = spec.preemption_policy or given.preemption_policy
        manifest = replace(
            manifest, spec=replace(manifest.spec, priority=given.priority, preemption_policy=policy)
        )
    return manifest
