"""What would become of new pods: whether they fit, where, and at whose cost."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from roadstead.engine import Engine
from roadstead.explain.answers import DryRun, Fate
from roadstead.explain.hindrances import hindrance_of
from roadstead.explain.pods import blank_explanation, explain_waiting
from roadstead.explain.rivals import Rivals
from roadstead.explain.trials import MAX_NEW_PODS, Subject, Trial, Trials
from roadstead.explain.turns import MAX_AHEAD, take_turn
from roadstead.model.defaults import DEFAULTING_KINDS, check_defaults
from roadstead.model.pod import Pod
from roadstead.placement.slots import PluginError
from roadstead.quota.kueue.owners import PRIORITY_CLASS
from roadstead.settings.job_kinds import job_kinds
from roadstead.settings.jobs import JobKind, kind_name
from roadstead.wire import InvalidFieldError, key_of
from roadstead.wire.kinds import group_of
from roadstead.workloads.kinds.declared import QUEUE_NAME
from roadstead.workloads.kinds.pod_group import GROUP_NAME
from roadstead.workloads.model import JOB
from roadstead.workloads.status import WorkloadRef
from roadstead_schemas import pods as schemas
from roadstead_schemas.gangs import PodGroup
from roadstead_schemas.meta import Object

_CONSULTED = (*DEFAULTING_KINDS, PodGroup)
_OWNERS = (JOB, "CustomJob", "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet")


def dry_run(
    engine: Engine, manifests: Sequence[Object], has_time: Callable[[], bool] = lambda: True
) -> DryRun:
    """Raises InvalidFieldError for an invalid manifest, for no pods and for too many."""
    listed = {key_of(each): each for each in manifests if isinstance(each, schemas.Pod)}
    if not 0 < len(listed) <= MAX_NEW_PODS:
        raise InvalidFieldError("", f"a dry run takes from 1 to {MAX_NEW_PODS:,} pods, not {len(listed):,}")
    trials, answer = Trials(engine, has_time), DryRun([], [])
    with engine.cluster.plan():
        for manifest in manifests:
            if isinstance(manifest, _CONSULTED):
                _store(engine, manifest)
            elif type(manifest).__name__ not in ("Pod", *_OWNERS):
                answer.ignored.append(f"{type(manifest).__name__} {key_of(manifest)}")
        kinds = job_kinds(engine.parts.settings.job_kinds)
        pods = [
            _parsed(trials, key, each) for key, each in _with_owners_queues(listed, manifests, kinds).items()
        ]
        fates = _Fates(trials, answer)
        for subject in _subjects(trials, pods):
            if answer.pods and not has_time():
                answer.complete = False
                break
            fates.add(subject)
    return answer


def _store(engine: Engine, manifest: Object) -> None:
    objects, kind, key = engine.cluster.objects, type(manifest), key_of(manifest)
    try:
        check_defaults(manifest)
    except InvalidFieldError as error:
        raise InvalidFieldError(f"{kind.__name__} {key}", str(error)) from None
    old = objects.get(kind, key)
    objects.put(key, manifest)
    engine.cluster.on_rollback(partial(objects.put, key, old) if old else partial(objects.drop, kind, key))


def _with_owners_queues(
    pods: dict[str, schemas.Pod], manifests: Iterable[Object], kinds: Mapping[str, JobKind]
) -> dict[str, schemas.Pod]:
    """Owners are not stored, so their pods name the queue instead, and those of a job form a group."""
    pods = dict(pods)
    for owner in manifests:
        kind, labels = getattr(owner, "job_kind", type(owner).__name__), owner.metadata.labels
        if type(owner).__name__ not in _OWNERS or QUEUE_NAME not in labels:
            continue
        name, prefix, row = owner.metadata.name, f"{owner.metadata.namespace or 'default'}/", kinds.get(kind)
        groups = {
            key: f"{name}-{pod.metadata.labels.get(row.group_label)}" if row and row.groups else name
            for key, pod in pods.items()
            if key.startswith(prefix) and _is_owned(pod, kind, name)
        }
        sizes = Counter(groups.values())
        inherited = {label: labels[label] for label in (QUEUE_NAME, PRIORITY_CLASS) if label in labels}
        for key, own in groups.items():
            old = pods[key].metadata
            group = {GROUP_NAME: own, "kueue.x-k8s.io/pod-group-total-count": str(sizes[own])} if row else {}
            metadata = replace(
                old, labels=inherited | old.labels, annotations=old.annotations | group, owner_references=()
            )
            pods[key] = replace(pods[key], metadata=metadata)
    return pods


def _is_owned(pod: schemas.Pod, kind: str, name: str) -> bool:
    return any(
        (kind_name(each.kind, group_of(each.api_version)), each.name) == (kind, name)
        or (
            (kind, each.kind) == ("Deployment", "ReplicaSet")
            and name in (each.name, each.name.rpartition("-")[0])
        )
        for each in pod.metadata.owner_references
    )


def _parsed(trials: Trials, key: str, manifest: schemas.Pod) -> Pod:
    """Always as one more pending pod, even if the manifest is a copy of one that runs."""
    fresh = replace(manifest, spec=replace(manifest.spec, node_name=""), status=schemas.PodStatus())
    try:
        return trials.parser.parse(f"{key} (new)" if key in trials.engine.pods else key, fresh)
    except InvalidFieldError as error:
        raise InvalidFieldError(f"Pod {key}", str(error)) from None


def _subjects(trials: Trials, pods: list[Pod]) -> list[Subject]:
    units: dict[str, tuple[WorkloadRef | None, list[Pod]]] = {}
    for pod in sorted(pods, key=lambda each: -each.priority):
        ref = trials.quota.ref_for(pod)
        units.setdefault(ref.key if ref else pod.key, (ref, []))[1].append(pod)
    subjects = [
        Subject(members, trials.quota.imagine(ref, members, newcomer=number) if ref else None, is_new=True)
        for number, (ref, members) in enumerate(units.values(), 1)
    ]
    return sorted(subjects, key=lambda each: -(each.workload or each.pods[0]).priority)


class _Fates:
    """What is placed stays so, until the dry run's plan ends."""

    def __init__(self, trials: Trials, answer: DryRun) -> None:
        self._trials, self._rivals, self._answer = trials, Rivals(trials), answer
        # On the work that waits already, for all the subjects together.
        self._attempts_left = MAX_AHEAD

    def add(self, subject: Subject) -> None:
        trials, answer = self._trials, self._answer
        with trials.cluster.plan() as plan:
            trial, why_not = self._in_its_turn(subject)
            if trial is not None:
                plan.commit()
        queue = (subject.workload.spec.queue or None) if subject.workload else None
        nodes = {pod.key: pod.node_name for pod in trial.placed} if trial else {}
        victims = trial.victims if trial else []
        for pod in subject.pods:
            message = "" if pod.key in nodes else why_not or "it is not among those that start first"
            answer.pods.append(Fate(pod.key, nodes.get(pod.key), queue, victims, message))
            victims = []
        if trial is None:
            if answer.explanation is None:
                answer.explanation = blank_explanation(trials.engine, subject.pods[0].key, subject.pods[0])
                explain_waiting(trials, self._rivals, answer.explanation, subject)
            self._rivals.leave_waiting(subject)

    def _in_its_turn(self, subject: Subject) -> tuple[Trial | None, str]:
        """The trial that places it, or else why it would wait."""
        trials = self._trials
        if subject.workload is not None and trials.quota.is_stale:
            return None, "the queues have changed; ask again after the next cycle"
        try:
            if not (alone := trials.attempt(subject)).placed:
                return None, alone.message
            turn = take_turn(self._rivals, subject, ahead=self._attempts_left, behind=0)
        except PluginError as error:
            return None, str(error)
        self._attempts_left = turn.attempts_left
        self._answer.certain &= turn.is_certain and not turn.preempting
        hindrance = hindrance_of(trials, turn, "")
        if turn.is_placed and (hindrance is None or hindrance.cause in ("contested", "untried", "relist")):
            return turn.trial, ""
        return None, hindrance.message if hindrance else (turn.trial or alone).message
