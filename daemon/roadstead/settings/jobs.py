"""What describes a kind of job: where it keeps its pod sets, its suspend flag and its end.

A *path* is keys joined by dots. In a list, a key picks the item of that `name`.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta

from roadstead.settings.base import Section

Text = Annotated[str, Meta(min_length=1)]
# By a path from the top of the job, the values that it may hold. "" stands for none, and "*" for any.
Conditions = dict[str, tuple[str, ...]]


class Sidecar(Section, frozen=True, kw_only=True):
    """A container that the controller adds to each pod."""

    only_if: Conditions = {}
    # The path of its `resources`, and what it requests if that is not set.
    resources: str = ""
    requests: dict[str, str] = {}


class PodSetRule(Section, frozen=True, kw_only=True):
    """Makes one pod set, or one for `each` item of a list or mapping, from which its paths then start."""

    each: str = ""
    only_if: Conditions = {}
    # An item of a mapping is named by its key, and one of a list by the path `name_at`.
    name: Text = "main"
    name_at: str = "name"
    # The path of the pod template. If that is not set, and there is no default, there is no pod set.
    template: str = ""
    default_template: dict[str, Any] | None = None
    # The path of its first container's `resources`, if they are not in the template.
    resources: str = ""
    sidecars: tuple[Sidecar, ...] = ()
    # Spark describes a pod in fields of its own, which stand beside the template.
    dialect: Literal["", "Spark"] = ""
    # The paths of its replicas (1 if not set), of the bounds on those, and of the pods in each replica.
    count: str = ""
    min_count: str = ""
    max_count: str = ""
    pods_per_replica: str = ""
    count_offset: int = 0
    # The path of a Job's spec, if each replica is a Job.
    job: str = ""
    # From the top of the job: how many replicas have succeeded. `{name}` is the pod set's name.
    succeeded: str = ""
    # What the controller adds to each pod, which tells the pod sets apart. `{job}` is the job's name.
    labels: dict[str, str] = {}
    # The labels of a pod's rank within its replica, or else its pod set, and of its replica's rank.
    pod_index_label: str = ""
    sub_group_index_label: str = ""


class JobKind(Section, frozen=True, kw_only=True):
    group: Text
    kind: Text
    pod_sets: Annotated[tuple[PodSetRule, ...], Meta(min_length=1)]
    # By a field of a pod's spec, the path of its value for templates that leave it out.
    pod_defaults: dict[str, str] = {}
    # Whether it may make more pods than it declares, which then queue one by one.
    elastic: bool = False
    # Whether some pods may be made only once others run, so that none can wait for the rest to exist.
    staged: bool = True
    # The path of its flag.
    suspend: str = ""
    suspend_if: Conditions = {}
    # The path of its conditions or of its phase, and those that end it.
    end: str = "status.conditions"
    succeeded: tuple[str, ...] = ("Succeeded", "Complete", "Completed")
    failed: tuple[str, ...] = ("Failed",)
    # The path that names its controller, and the names of those that make its pods in this cluster.
    managed_by: str = ""
    controllers: tuple[str, ...] = ()
    # The label by which a pod names the job, where the job is not its direct owner.
    name_label: str = ""
    # The path of how many copies of the pod sets there are, each a workload, and the label of a pod's copy.
    groups: str = ""
    group_label: str = ""
    # The kind of the job of the same name that it makes, whose pod sets replace its own.
    child: str = ""
    # The path of the `minMember` of the Volcano PodGroup that its controller makes.
    min_member: str = ""

    @property
    def name(self) -> str:
        """As decisions have it."""
        return kind_name(self.kind, self.group)

    def job_of(self, workload: str) -> str:
        """The job's name. Each of its groups, if it has any, is a workload of that name with a number."""
        return workload.rpartition("-")[0] if self.groups else workload


def kind_name(kind: str, group: str) -> str:
    """Other projects have a Job too, which goes by the name that kubectl gives it."""
    return f"{kind}.{group}" if kind == "Job" and group not in ("", "batch") else kind
