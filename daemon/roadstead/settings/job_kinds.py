"""The kinds of job that need no configuration. Their pod sets have the names that Kueue gives them."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from roadstead.settings.jobs import JobKind, PodSetRule, Sidecar

_LWS, _LWS_LABEL = "spec.leaderWorkerTemplate", "leaderworkerset.sigs.k8s.io"
_COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
_SUBMITTER = {"cpu": "500m", "memory": "200Mi"}


def _one_container(name: str, **requests: str) -> dict[str, Any]:
    return {"spec": {"containers": [{"name": name, "resources": {"requests": requests}}]}}


def _kubeflow(kind: str, replicas: str, label: str = "replica-type", name_label: str = "") -> JobKind:
    rule = PodSetRule(
        each=f"spec.{replicas}",
        template="template",
        count="replicas",
        succeeded="status.replicaStatuses.{name}.succeeded",
        labels={f"training.kubeflow.org/{label}": "{name}"},
        pod_index_label="training.kubeflow.org/replica-index",
    )
    return JobKind(
        group="kubeflow.org",
        kind=kind,
        pod_sets=(rule,),
        suspend="spec.runPolicy.suspend",
        managed_by="spec.runPolicy.managedBy",
        controllers=("kubeflow.org/training-operator", "kubeflow.org/mpi-operator"),
        name_label=name_label,
    )


def _ray_sets(cluster: str) -> tuple[PodSetRule, ...]:
    autoscaler = Sidecar(
        only_if={f"{cluster}.enableInTreeAutoscaling": ("true",)},
        resources=f"{cluster}.autoscalerOptions.resources",
        requests={"cpu": "500m", "memory": "512Mi"},
    )
    submitter = Sidecar(only_if={"spec.submissionMode": ("SidecarMode",)}, requests=_SUBMITTER)
    head = PodSetRule(
        name="head",
        template=f"{cluster}.headGroupSpec.template",
        sidecars=(autoscaler, submitter),
        labels={"ray.io/node-type": "head"},
    )
    workers = PodSetRule(
        each=f"{cluster}.workerGroupSpecs",
        name_at="groupName",
        template="template",
        count="replicas",
        min_count="minReplicas",
        max_count="maxReplicas",
        pods_per_replica="numOfHosts",
        labels={"ray.io/node-type": "worker", "ray.io/group": "{name}"},
    )
    return head, workers


def _ray_cluster_sets() -> tuple[PodSetRule, ...]:
    """Ray's autoscaler rewrites `replicas` as it goes, so only the least of those must run together."""
    head, workers = _ray_sets("spec")
    fixed = replace(workers, only_if={"spec.enableInTreeAutoscaling": ("", "false")})
    return head, fixed, replace(workers, only_if={"spec.enableInTreeAutoscaling": ("true",)}, count="")


def _lws_workers(name: str, *, has_leader: bool) -> PodSetRule:
    return PodSetRule(
        only_if={f"{_LWS}.leaderTemplate": ("*" if has_leader else "",)},
        name=name,
        template=f"{_LWS}.workerTemplate",
        count=f"{_LWS}.size",
        count_offset=-has_leader,
        pod_index_label=f"{_LWS_LABEL}/worker-index",
    )


BATCH_JOB = JobKind(
    group="batch",
    kind="Job",
    pod_sets=(
        PodSetRule(
            template="spec.template",
            job="spec",
            labels={"job-name": "{job}", "batch.kubernetes.io/job-name": "{job}"},
            pod_index_label=_COMPLETION_INDEX,
        ),
    ),
    staged=False,
    suspend="spec.suspend",
    succeeded=("Complete", "SuccessCriteriaMet"),
    failed=("Failed", "FailureTarget"),
    managed_by="spec.managedBy",
    controllers=("kubernetes.io/job-controller",),
)

BUILT_IN = (
    BATCH_JOB,
    JobKind(
        group="jobset.x-k8s.io",
        kind="JobSet",
        pod_sets=(
            PodSetRule(
                each="spec.replicatedJobs",
                template="template.spec.template",
                count="replicas",
                job="template.spec",
                succeeded="status.replicatedJobsStatus.{name}.succeeded",
                labels={"jobset.sigs.k8s.io/replicatedjob-name": "{name}"},
                pod_index_label=_COMPLETION_INDEX,
                sub_group_index_label="jobset.sigs.k8s.io/job-index",
            ),
        ),
        suspend="spec.suspend",
        managed_by="spec.managedBy",
        controllers=("jobset.sigs.k8s.io/jobset-controller",),
        name_label="jobset.sigs.k8s.io/jobset-name",
    ),
    JobKind(
        group="leaderworkerset.x-k8s.io",
        kind="LeaderWorkerSet",
        pod_sets=(
            PodSetRule(
                name="leader", template=f"{_LWS}.leaderTemplate", labels={f"{_LWS_LABEL}/worker-index": "0"}
            ),
            _lws_workers("worker", has_leader=True),
            _lws_workers("main", has_leader=False),
        ),
        end="",
        name_label=f"{_LWS_LABEL}/name",
        groups="spec.replicas",
        group_label=f"{_LWS_LABEL}/group-index",
    ),
    JobKind(
        group="ray.io",
        kind="RayJob",
        pod_sets=(
            *_ray_sets("spec.rayClusterSpec"),
            PodSetRule(
                only_if={"spec.submissionMode": ("", "K8sJobMode")},
                name="submitter",
                template="spec.submitterPodTemplate",
                default_template=_one_container("ray-job-submitter", **_SUBMITTER),
                labels={"batch.kubernetes.io/job-name": "{job}"},
            ),
        ),
        elastic=True,
        suspend="spec.suspend",
        suspend_if={"spec.shutdownAfterJobFinishes": ("true",), "spec.clusterSelector": ("",)},
        end="status.jobDeploymentStatus",
        failed=("Failed", "ValidationFailed"),
        managed_by="spec.managedBy",
        controllers=("ray.io/kuberay-operator",),
    ),
    JobKind(
        group="ray.io",
        kind="RayCluster",
        pod_sets=_ray_cluster_sets(),
        elastic=True,
        suspend="spec.suspend",
        end="",
        managed_by="spec.managedBy",
        controllers=("ray.io/kuberay-operator",),
    ),
    _kubeflow("PyTorchJob", "pytorchReplicaSpecs"),
    _kubeflow("TFJob", "tfReplicaSpecs"),
    _kubeflow("JAXJob", "jaxReplicaSpecs"),
    _kubeflow("MPIJob", "mpiReplicaSpecs", "job-role", name_label="training.kubeflow.org/job-name"),
    JobKind(
        group="trainer.kubeflow.org",
        kind="TrainJob",
        pod_sets=(
            PodSetRule(
                name="node",
                default_template=_one_container("node"),
                resources="spec.trainer.resourcesPerNode",
                count="spec.trainer.numNodes",
                pod_index_label=_COMPLETION_INDEX,
            ),
        ),
        suspend="spec.suspend",
        managed_by="spec.managedBy",
        controllers=("trainer.kubeflow.org/trainjob-controller",),
        child="JobSet",
    ),
    JobKind(
        group="sparkoperator.k8s.io",
        kind="SparkApplication",
        pod_sets=tuple(
            PodSetRule(
                name=role,
                template=f"spec.{role}.template",
                default_template=_one_container(f"spark-kubernetes-{role}"),
                dialect="Spark",
                count=count,
                labels={"spark-role": role},
            )
            for role, count in (("driver", ""), ("executor", "spec.executor.instances"))
        ),
        pod_defaults={"schedulerName": "spec.batchScheduler"},
        elastic=True,
        suspend="spec.suspend",
        end="status.applicationState.state",
        succeeded=("COMPLETED",),
        failed=("FAILED",),
        name_label="sparkoperator.k8s.io/app-name",
    ),
    JobKind(
        group="batch.volcano.sh",
        kind="Job",
        pod_sets=(
            PodSetRule(
                each="spec.tasks",
                template="template",
                count="replicas",
                succeeded="status.taskStatusCount.{name}.phase.Succeeded",
                labels={"volcano.sh/task-spec": "{name}"},
                pod_index_label="volcano.sh/task-index",
            ),
        ),
        pod_defaults={"schedulerName": "spec.schedulerName", "priorityClassName": "spec.priorityClassName"},
        end="status.state.phase",
        failed=("Failed", "Terminated", "Aborted"),
        min_member="spec.minAvailable",
    ),
)


def job_kinds(added: Iterable[JobKind] = ()) -> dict[str, JobKind]:
    """By name. A configured kind replaces the built-in one of its name."""
    return {kind.name: kind for kind in (*BUILT_IN, *added)}
