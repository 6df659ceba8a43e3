"""What the store needs of a policy: which pods it owns, and on what terms."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from roadstead.model.pod import Pod
from roadstead.workloads.amounts import Flavors
from roadstead.workloads.model import Workload, WorkloadSpec
from roadstead.workloads.status import WorkloadRef


class WorkloadSource(ABC):
    # Refs and snapshots hold it, so it never changes.
    name: ClassVar[str]
    # Of the objects that state its queues.
    api_group: ClassVar[str] = ""

    @abstractmethod
    def ref_for(self, pod: Pod, gang: WorkloadRef | None) -> WorkloadRef | None:
        """The pod's ref, if this policy owns it. `gang` is the one that it would have with no queue.

        Every version of every pod comes here, so saying no must be cheap.
        """

    def forget(self, pod: Pod) -> None:  # noqa: B027
        """The pod, which need not be this policy's, is gone."""

    @abstractmethod
    def spec_of(self, workload: Workload) -> WorkloadSpec: ...

    @abstractmethod
    def pod_set_of(self, pod: Pod, ref: WorkloadRef, spec: WorkloadSpec) -> str:
        """All the pods of a set get the same flavors, and may take each other's assignments."""

    def workload_key(self, kind: str, name: str) -> str:
        """The key of the workload that a decision names."""
        return f"{kind}:{name}"

    def flavors_found(self, workload: Workload, pod: Pod, node_labels: Mapping[str, str]) -> Flavors:
        """What to charge for a pod that runs without having been admitted."""
        return {}

    def topology_of(self, flavors: Flavors) -> str:
        """The name of the Topology that pods with these flavors are placed in, if there is one."""
        return ""

    def constrain(self, pod: Pod, flavors: Flavors) -> Pod:
        """The pod as it has to be placed."""
        return pod
