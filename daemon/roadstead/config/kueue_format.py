"""The keys of Kueue's Configuration, in v1beta1 and v1beta2. Those typed as Any are accepted but not used."""

from typing import Any, Literal

from roadstead.settings.base import Section
from roadstead.settings.quota import Strategy
from roadstead_schemas.meta import LabelSelector

V1BETA1 = "config.kueue.x-k8s.io/v1beta1"


class WaitForPodsReady(Section, frozen=True, kw_only=True):
    # Only v1beta1 has this.
    enable: bool | None = None
    timeout: str | None = None
    recovery_timeout: str | None = None
    block_admission: bool | None = None
    # Its keys are those of our own format.
    requeuing_strategy: dict[str, Any] | None = None


class FairSharing(Section, frozen=True, kw_only=True):
    # Only v1beta1 has this.
    enable: bool | None = None
    preemption_strategies: list[Strategy] = []


class AdmissionFairSharing(Section, frozen=True, kw_only=True):
    usage_half_life_time: str = "0s"
    usage_sampling_interval: str = "5m"
    resource_weights: dict[str, float] = {}


class Integrations(Section, frozen=True, kw_only=True):
    frameworks: list[str] = []
    external_frameworks: Any = None
    label_keys_to_copy: Any = None
    pod_options: Any = None


class Configuration(Section, frozen=True, kw_only=True):
    api_version: Literal["config.kueue.x-k8s.io/v1beta1", "config.kueue.x-k8s.io/v1beta2"]
    kind: str
    namespace: str | None = None
    manage_jobs_without_queue_name: bool | None = None
    managed_jobs_namespace_selector: LabelSelector | None = None
    integrations: Integrations = Integrations()
    wait_for_pods_ready: WaitForPodsReady | None = None
    fair_sharing: FairSharing | None = None
    # Its keys are those of our own format.
    resources: dict[str, Any] | None = None
    feature_gates: dict[str, bool] = {}
    admission_fair_sharing: AdmissionFairSharing | None = None
    multi_kueue: Any = None
    object_retention_policies: Any = None
    queue_visibility: Any = None
    visibility_server: Any = None
    # These are about Kueue's own process.
    client_connection: Any = None
    controller: Any = None
    health: Any = None
    internal_cert_management: Any = None
    leader_election: Any = None
    metrics: Any = None
    pprof_bind_address: Any = None
    tls: Any = None
    webhook: Any = None
