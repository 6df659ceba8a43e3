"""The objects that pods refer to, that give them defaults or that protect them."""

from typing import ClassVar

from roadstead_schemas.meta import LabelSelector, Object, Part, Quantities
from roadstead_schemas.pods import Toleration


class Namespace(Object, frozen=True):
    namespaced: ClassVar[bool] = False


class PriorityClass(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = ("scheduling.k8s.io",)
    namespaced: ClassVar[bool] = False

    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class Overhead(Part, frozen=True):
    pod_fixed: Quantities = {}


class Scheduling(Part, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = ("node.k8s.io",)
    namespaced: ClassVar[bool] = False

    overhead: Overhead = Overhead()
    scheduling: Scheduling = Scheduling()


class LimitRangeItem(Part, frozen=True):
    type: str = ""
    default: Quantities = {}
    default_request: Quantities = {}
    max: Quantities = {}
    min: Quantities = {}


class LimitRangeSpec(Part, frozen=True):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(Object, frozen=True, kw_only=True):
    spec: LimitRangeSpec = LimitRangeSpec()


class BudgetSpec(Part, frozen=True):
    selector: LabelSelector | None = None
    min_available: str | int | None = None
    max_unavailable: str | int | None = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(Part, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: int | None = None
    expected_pods: int = 0
    disrupted_pods: dict[str, str] = {}
    current_healthy: int = 0
    desired_healthy: int = 0


class PodDisruptionBudget(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = ("policy",)

    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()


PolicyObject = Namespace | PriorityClass | RuntimeClass | LimitRange | PodDisruptionBudget
