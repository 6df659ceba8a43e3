"""Turns a job of any kind in the table into a CustomJob, which holds only what scheduling reads."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from roadstead.settings.job_kinds import BATCH_JOB, job_kinds
from roadstead.settings.jobs import Conditions, JobKind, PodSetRule, kind_name
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.wire.kinds import group_of
from roadstead.wire.paths import at, converted, typed
from roadstead.wire.spark import spark_template
from roadstead_schemas.batch import CustomJob, CustomJobSpec, Job, JobPodSet
from roadstead_schemas.meta import ObjectMeta
from roadstead_schemas.pods import PodTemplate

Document = dict[str, Any]
# The keys and indexes that lead to a part of a document.
Place = tuple[str | int, ...]

MIN_PARALLELISM = "kueue.x-k8s.io/job-min-parallelism"
# On a job that a bridge has suspended: the `epoch/seq` of the decision.
SUSPENDED_BY = "roadstead/suspended-by"

_MAX_POD_SETS = 64
_MAX_PODS = 100_000
_INDEXES = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10}))?")


class _Item(NamedTuple):
    """The part of a job that describes one pod set."""

    rule: PodSetRule
    name: str
    place: Place
    value: Any

    @property
    def has_template(self) -> bool:
        return at(self.value, self.rule.template) is not None


class JobKinds:
    """`unnamed_scheduler` is the one that an API server gives a pod whose template names none."""

    def __init__(self, added: Iterable[JobKind] = (), unnamed_scheduler: str = "") -> None:
        self.by_name = job_kinds(added)
        self._unnamed_scheduler = unnamed_scheduler

    def find(self, kind: str, api_version: str) -> JobKind | None:
        """None for Kubernetes's own Job, which has a schema and is decoded as any other object."""
        found = self.by_name.get(kind_name(kind, group_of(api_version)))
        is_its_group = found is not None and (not api_version or group_of(api_version) == found.group)
        return found if is_its_group and found is not BATCH_JOB else None

    def read(self, kind: JobKind, document: Document) -> CustomJob:
        """Raises InvalidFieldError, with a path in the document."""
        metadata = converted(document.get("metadata"), ObjectMeta, "metadata")
        if not metadata.name:
            raise InvalidFieldError("metadata.name", "is missing")
        sets: dict[str, JobPodSet] = {}
        for item in _items(kind, document):
            try:
                pod_set = self._pod_set(kind, document, item)
            except InvalidFieldError as error:
                raise (error.under(_spelled(item.place)) if item.place else error) from None
            if pod_set.name in sets:
                cause = f"{quoted(item.name)} names two pod sets"
                raise InvalidFieldError(_spelled(item.place) or "spec", cause)
            if len(sets) == _MAX_POD_SETS:
                raise InvalidFieldError("spec", f"makes over {_MAX_POD_SETS} pod sets")
            sets[pod_set.name] = pod_set
        if (size := sum(each.count for each in sets.values())) > _MAX_PODS:
            raise InvalidFieldError("spec", f"makes {size:,} pods; the limit is {_MAX_PODS:,}")
        can_suspend = kind.suspend and _holds(kind.suspend_if, document)
        spec = CustomJobSpec(
            pod_sets=tuple(sets.values()),
            suspend=bool(typed(document, kind.suspend, bool)) if can_suspend else None,
            managed_by=_foreign_manager(kind, typed(document, kind.managed_by, str) or ""),
            groups=count_at(document, kind.groups) if kind.groups else None,
        )
        found = at(document, kind.end)
        conditions = found if isinstance(found, list) else [{"type": found, "status": True}]
        states = [at(each, "type") for each in conditions if at(each, "status") in ("True", True)]
        return CustomJob(metadata=metadata, job_kind=kind.name, spec=spec, outcome=_outcome(kind, states))

    def _pod_set(self, kind: JobKind, document: Document, item: _Item) -> JobPodSet:
        rule, value = item.rule, item.value
        template = converted(_template(kind, document, item), PodTemplate, rule.template or "spec")
        if not template.spec.scheduler_name:
            template = replace(template, spec=replace(template.spec, scheduler_name=self._unnamed_scheduler))
        replicas = count_at(value, rule.count, 0 if rule.min_count else 1)
        replicas = min(replicas, count_at(value, rule.max_count, replicas))
        replicas = max(replicas + rule.count_offset, count_at(value, rule.min_count, 0))
        at_once = in_all = count_at(value, rule.pods_per_replica)
        if rule.job:
            at_once = count_at(value, f"{rule.job}.parallelism")
            in_all = count_at(value, f"{rule.job}.completions", at_once)
        done = at(document, rule.succeeded.replace("{name}", item.name))
        done = min(max(done, 0), replicas) if type(done) is int else 0
        # Kubeflow's replica types are capitalised everywhere but in labels.
        labelled = item.name.lower() if item.place[-1:] == (item.name,) else item.name
        return JobPodSet(
            name=item.name.lower(),
            template=_with_labels(template, rule, labelled, str(at(document, "metadata.name"))),
            count=replicas * min(at_once, in_all),
            completions=replicas * in_all,
            ended=done * in_all,
            pod_index_label=rule.pod_index_label,
            sub_group_index_label=rule.sub_group_index_label,
            sub_group_count=replicas if rule.sub_group_index_label else 0,
        )


DEFAULT_JOB_KINDS = JobKinds()


def as_custom(job: Job | CustomJob) -> CustomJob:
    """So that the engine has one form for every kind."""
    if isinstance(job, CustomJob):
        return job
    kind, spec, status, metadata = BATCH_JOB, job.spec, job.status, job.metadata
    least = metadata.annotations.get(MIN_PARALLELISM, "")
    pod_set = JobPodSet(
        template=_with_labels(spec.template, kind.pod_sets[0], "", metadata.name),
        count=spec.parallelism,
        min_count=int(least) if _INDEXES.fullmatch(least) and least.isdecimal() else None,
        completions=spec.completions,
        ended=status.succeeded + count_indexes(status.failed_indexes),
        pod_index_label=kind.pod_sets[0].pod_index_label,
    )
    manager = _foreign_manager(kind, spec.managed_by)
    return CustomJob(
        metadata=metadata,
        job_kind=kind.name,
        spec=CustomJobSpec(pod_sets=(pod_set,), suspend=spec.suspend, managed_by=manager),
        outcome=_outcome(kind, [each.type for each in status.conditions if each.status == "True"]),
    )


def count_indexes(text: str) -> int:
    """In a list such as `0,2-4`."""
    return sum(int(last or first) - int(first) + 1 for first, last in _INDEXES.findall(text))


def templates_in(kind: JobKind, document: Document) -> dict[str, Document]:
    """By pod set, the pod templates that the document itself holds. They are not copies."""
    items = (item for item in _items(kind, document) if item.has_template)
    return {item.name.lower(): at(item.value, item.rule.template) for item in items}


def count_at(document: Any, path: str, default: int = 1) -> int:
    count = typed(document, path, int)
    if count is not None and not 0 <= count < 2**31:
        raise InvalidFieldError(path, f"{count} is not a count")
    return default if count is None else count


def _items(kind: JobKind, document: Document) -> Iterator[_Item]:
    for rule in (rule for rule in kind.pod_sets if _holds(rule.only_if, document)):
        items, place = at(document, rule.each), rule.each.split(".")
        if not rule.each:
            if (item := _Item(rule, rule.name, (), document)).has_template or rule.default_template:
                yield item
        elif isinstance(items, dict):
            yield from (_Item(rule, str(key), (*place, key), items[key]) for key in sorted(items, key=str))
        elif isinstance(items, list):
            for index, value in enumerate(items):
                name = at(value, rule.name_at)
                name = str(name) if isinstance(name, str | int) else f"{rule.name}{index}"
                yield _Item(rule, name, (*place, index), value)
        elif items is not None:
            raise InvalidFieldError(rule.each, "expected a list or a mapping")


def _template(kind: JobKind, document: Document, item: _Item) -> Document:
    """As the controller completes it."""
    rule = item.rule
    template = typed(item.value, rule.template, dict) if item.has_template else rule.default_template
    if template is None:
        raise InvalidFieldError(rule.template, "is missing")
    if rule.dialect:
        template = spark_template(document, item.name, template)
    try:
        spec, containers = typed(template, "spec", dict) or {}, typed(template, "spec.containers", list) or []
    except InvalidFieldError as error:
        raise error.under(rule.template) from None
    if resources := typed(item.value, rule.resources, dict):
        containers = [{"name": item.name, "resources": resources}, *containers[1:]]
    sidecars = [
        {"name": "sidecar", "resources": at(document, each.resources) or {"requests": each.requests}}
        for each in rule.sidecars
        if _holds(each.only_if, document)
    ]
    defaults = {field: at(document, path) for field, path in kind.pod_defaults.items() if not spec.get(field)}
    return template | {"spec": spec | defaults | {"containers": containers + sidecars}}


def _with_labels(template: PodTemplate, rule: PodSetRule, name: str, job: str) -> PodTemplate:
    labels = {key: value.replace("{name}", name).replace("{job}", job) for key, value in rule.labels.items()}
    return replace(template, metadata=replace(template.metadata, labels=labels | template.metadata.labels))


def _holds(conditions: Conditions, document: Document) -> bool:
    def spellings(value: Any) -> tuple[str, ...]:
        if value in (None, "", {}, []):
            return ("",)
        return "*", str(value).lower() if isinstance(value, bool) else str(value)

    return all(set(values) & set(spellings(at(document, path))) for path, values in conditions.items())


def _foreign_manager(kind: JobKind, manager: str) -> str:
    return "" if manager in kind.controllers else manager


def _outcome(kind: JobKind, states: list[Any]) -> str:
    if any(state in kind.failed for state in states):
        return "Failed"
    return "Succeeded" if any(state in kind.succeeded for state in states) else ""


def _spelled(place: Place) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place).lstrip(".")
