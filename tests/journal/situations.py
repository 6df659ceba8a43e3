"""Work that is under way when a daemon stops, of every kind, and how it must end under the next one.

Each function's objects are named `NAME.something` and keep to nodes of their own, so all fit in one journal.
Here `a` stands for `NAME.a`. The stored journals are never written again, so `opening` must stay as it is.
"""

import json
from dataclasses import dataclass, field

from roadstead.testing import manifest, node, pod
from tests.support import devices, storage

FORCED = {"descheduler.alpha.kubernetes.io/evict": "true"}
QUEUES = """
partitions:
  - name: default
    queues:
      - name: root
        queues:
          - {name: default}
          - {name: capped-early, resources: {max: {vcore: 1}}}
          - {name: capped-late, resources: {max: {vcore: 1}}}
          - {name: reclaim-early, resources: {guaranteed: {vcore: 2}}, properties: {preemption.delay: 1s}}
          - {name: reclaim-late, resources: {guaranteed: {vcore: 2}}, properties: {preemption.delay: 1s}}
"""


@dataclass
class Situation:
    # Messages, with a few seconds between them.
    opening: list[list[dict]]
    # What the journal then holds: each claim as `kind node`, and then its GPUs, volumes, devices and `quota`.
    claims: list[str]
    # The commands that are yet to be carried out.
    commands: list[str] = field(default_factory=list)
    # Pods that would be bound, or jobs that would be admitted, if a claim were lost.
    rivals: list[dict] = field(default_factory=list)
    # The messages that clear the way, and the commands that they lead to.
    ending: list[list[dict]] = field(default_factory=list)
    outcome: list[str] = field(default_factory=list)


class Names:
    """Makes the manifests of one situation."""

    def __init__(self, name):
        self.name = name
        self.queued = {"kueue.x-k8s.io/queue-name": name}

    def __call__(self, short):
        return f"{self.name}.{short}"

    def node(self, short, pool=None, **room):
        return node(self(short), labels={"pool": self(pool) if pool else self.name}, **room)

    def pod(self, short, *, on=None, pool=None, **fields):
        selector = {"pool": self(pool) if pool else self.name}
        return pod(self(short), uid=self(short), node=on and self(on), nodeSelector=selector, **fields)

    def gone(self, short):
        return {"type": "DELETED", "object": pod(self(short), uid=self(short))}

    def queue(self, cpus, **spec):
        amounts = {"cpu": cpus, "nvidia.com/gpu": 9}
        resources = [{"name": name, "nominalQuota": amount} for name, amount in amounts.items()]
        group = {"coveredResources": list(amounts), "flavors": [{"name": self.name, "resources": resources}]}
        spec |= {"namespaceSelector": {}, "resourceGroups": [group]}
        return [
            manifest("ResourceFlavor", self.name),
            manifest("ClusterQueue", self.name, spec=spec),
            manifest("LocalQueue", self.name, spec={"clusterQueue": self.name}),
        ]

    def job_spec(self, pods, **requests):
        return {
            "parallelism": pods,
            "completions": pods,
            "template": {"spec": self.pod("", **requests)["spec"]},
        }

    def job(self, short, pods, *, suspend=True, **requests):
        spec = self.job_spec(pods, **requests) | {"suspend": suspend}
        return manifest("Job", self(short), uid=self(short), labels=self.queued, spec=spec)

    def disk(self):
        """A volume `v`, and a claim that may have it."""
        own = {"of": self.name}
        return [
            storage.storage_class(self.name),
            storage.volume(self("v"), **own),
            storage.claim(self.name, **own),
        ]

    @property
    def with_disk(self):
        return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": self.name}}]}

    def rival_for_the_disk(self):
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": self("rival")}}]
        return [storage.claim(self("rival"), of=self.name), self.pod("disk-rival", volumes=volumes)]

    def move(self, short):
        return manifest(
            "PodMigrationJob", self.name, spec={"podRef": {"namespace": "default", "name": self(short)}}
        )


def share(fraction):
    return {"annotations": {"gpu-fraction": str(fraction)}}


def bind(n):
    """With a share of a GPU, a volume and quota."""
    web = n.pod("web", cpu=2, labels=n.queued, **share(0.75), **n.with_disk)
    return Situation(
        [[n.node("a", cpu=8, gpus=1), *n.disk(), *n.queue(2), web], [n.pod("next", cpu=2, labels=n.queued)]],
        claims=["binding a gpu0 v"],
        commands=["Bind web a gpu0 v"],
        rivals=[n.pod("gpu-rival", **share(0.5)), *n.rival_for_the_disk()],
        ending=[[n.gone("gpu-rival"), n.gone("disk-rival"), n.gone("web")]],
        outcome=["Bind next a"],
    )


def nomination(n):
    high = n.pod("high", cpu=4, gpus=1, priority=9, **n.with_disk)
    return Situation(
        [[n.node("a", cpu=4, gpus=1), *n.disk(), n.pod("low", cpu=2, on="a"), high]],
        claims=["nomination a gpu0 v"],
        commands=["Evict low a"],
        rivals=[n.pod("rival", cpu=2), n.pod("gpu-rival", gpus=1), *n.rival_for_the_disk()],
        ending=[[n.gone("low")]],
        outcome=["Bind high a gpu0 v"],
    )


def preemptor(n):
    """A gang holds room and quota while its victim leaves."""
    group = manifest("PodGroup", n.name, apiVersion="scheduling.x-k8s.io/v1alpha1", spec={"minMember": 2})
    member = {"cpu": 2, "priority": 9, "labels": n.queued | {"scheduling.x-k8s.io/pod-group": n.name}}
    return Situation(
        [
            [
                *(n.node("a", cpu=4, gpus=1), n.node("b", "other", cpu=9)),
                *n.queue(4, preemption={"withinClusterQueue": "LowerPriority"}),
                n.pod("low", cpu=2, on="a", labels=n.queued),
            ],
            [group, n.pod("m0", **member, **share(0.75)), n.pod("m1", **member)],
        ],
        claims=["hold a gpu0 quota", "hold a quota"],
        commands=["Evict low a"],
        rivals=[
            n.pod("rival", cpu=2),
            n.pod("quota-rival", cpu=2, pool="other", labels=n.queued),
            n.pod("gpu-rival", **share(0.5)),
        ],
        ending=[[n.gone("low")]],
        outcome=["Bind m0 a gpu0", "Bind m1 a"],
    )


def admitted_job(n):
    """It is admitted, and has yet to be resumed."""
    pods = [n.pod(f"p{index}", cpu=2, owner=f"Job/{n('train')}") for index in range(2)]
    return Situation(
        [[n.node("a", cpu=4), n.node("b", "other", cpu=9), *n.queue(4), n.job("train", 2, cpu=2)]],
        claims=["hold a", "hold a"],
        commands=["resume train"],
        rivals=[n.pod("rival", cpu=1), n.pod("quota-rival", cpu=1, pool="other", labels=n.queued)],
        ending=[[n.job("train", 2, cpu=2, suspend=False), *pods]],
        outcome=["Bind p0 a", "Bind p1 a"],
    )


def evicted_job(n):
    """It is yet to be suspended, and queues again after that."""
    pods = [n.pod(f"p{index}", cpu=1, on="a", owner=f"Job/{n('train')}") for index in range(2)]
    queue = n.queue(2, preemption={"withinClusterQueue": "LowerPriority"})
    return Situation(
        [
            [n.node("a", cpu=2), *queue, n.job("train", 2, cpu=1)],
            [n.job("train", 2, cpu=1, suspend=False), *pods],
            [n.pod("high", cpu=2, priority=9, labels=n.queued)],
        ],
        claims=["hold a quota"],
        commands=["Evict p0 a", "Evict p1 a", "suspend train"],
        ending=[[n.job("train", 2, cpu=1), n.gone("p0"), n.gone("p1")], [n.gone("high")]],
        outcome=["Bind high a", "resume train"],
    )


def _mover(n):
    return {"cpu": 2, "gpus": 1, "owner": f"ReplicaSet/{n.name}", "annotations": FORCED, "labels": n.queued}


def _moving(n):
    nodes = [n.node("a", cpu=2, gpus=1), n.node("b", cpu=2, gpus=1), n.node("c", "other", cpu=9)]
    return [[*nodes, *n.queue(2), n.pod("old", on="a", **_mover(n))], [n.move("old")]]


def move(n):
    """The pod has yet to leave."""
    return Situation(
        _moving(n),
        claims=["reservation b gpu0 quota"],
        commands=["Evict old a"],
        rivals=[n.pod("rival", cpu=1), n.pod("quota-rival", cpu=1, pool="other", labels=n.queued)],
        ending=[[n.gone("rival"), n.gone("old")], [n.pod("new", **_mover(n))]],
        outcome=["Bind new b gpu0"],
    )


def moved(n):
    """The pod has left, and its replacement is yet to come."""
    return Situation(
        [*_moving(n), [n.gone("old"), n.node("a", cpu=0)]],
        claims=["reservation b gpu0 quota"],
        rivals=[n.pod("rival", cpu=1), n.pod("quota-rival", cpu=1, pool="other", labels=n.queued)],
        ending=[[n.pod("new", **_mover(n))]],
        outcome=["Bind new b gpu0"],
    )


def defragmentation(n):
    small = {"gpus": 1, "owner": f"ReplicaSet/{n.name}", "annotations": FORCED}
    running = [n.pod("old", on="a", **small), n.pod("fixed", on="b", gpus=1)]
    return Situation(
        [[n.node("a", gpus=2), n.node("b", gpus=2), *running, n.pod("big", gpus=2)]],
        claims=["reservation a gpu0 gpu1", "reservation b gpu1"],
        commands=["Evict old a"],
        rivals=[n.pod("rival", gpus=1)],
        ending=[[n.gone("old")], [n.pod("new", **small)]],
        outcome=["Bind big a gpu0 gpu1", "Bind new b gpu1"],
    )


def waiting(n):
    """No claim, but what else a journal must remember."""
    group = manifest("PodGroup", n.name, apiVersion="scheduling.x-k8s.io/v1alpha1", spec={"minMember": 2})
    member = {"labels": {"scheduling.x-k8s.io/pod-group": n.name}}
    return Situation(
        [
            [
                *(n.node("a"), group, n.pod("m0", **member), n.pod("parked", pool="later")),
                n.pod("gated", schedulingGates=[{"name": "hold"}]),
                *(n.node("closed", "closed"), pod(n("unreadable"), node=n("closed"), containers="?")),
                n.gone("buried"),
            ]
        ],
        claims=[],
        rivals=[n.pod("intruder", pool="closed"), n.pod("buried")],
        ending=[[n.pod("m1", **member), n.pod("gated"), n.node("b", "later")]],
        outcome=["Bind gated a", "Bind m0 a", "Bind m1 a", "Bind parked b"],
    )


# In YuniKorn's queues


def capped(n):
    own = {"cpu": 1, "labels": {"queue": f"root.{n.name}"}}
    return Situation(
        [[n.node("a", cpu=8), n.pod("first", **own)], [n.pod("next", **own)]],
        claims=["binding a"],
        commands=["Bind first a"],
        rivals=[n.pod("rival", **own)],
        ending=[[n.gone("first")]],
        outcome=["Bind next a"],
    )


def placeholders(n):
    groups = [
        {"name": name, "minMember": 1, "minResource": {"cpu": 2}, "nodeSelector": {"pool": n.name}}
        for name in ("driver", "worker")
    ]

    def member(name):
        notes = {"task-group-name": name, "task-groups": json.dumps(groups)}
        annotations = {f"yunikorn.apache.org/{key}": value for key, value in notes.items()}
        return n.pod(
            name, cpu=2, labels={"queue": "root.default", "applicationId": n.name}, annotations=annotations
        )

    return Situation(
        [[n.node("a", cpu=4), member("driver")]],
        claims=["binding a", "hold a"],
        commands=["Bind driver a"],
        rivals=[n.pod("rival", cpu=1)],
        ending=[[member("worker")]],
        outcome=["Bind worker a"],
    )


def reclaim(n):
    guaranteed = {"queue": f"root.{n.name}"}
    return Situation(
        [[n.node("a", cpu=2), n.pod("low", cpu=1, on="a"), n.pod("owed", cpu=2, labels=guaranteed)]],
        claims=["hold a quota"],
        commands=["Evict low a"],
        rivals=[n.pod("rival", cpu=1)],
        ending=[[n.gone("low")]],
        outcome=["Bind owed a"],
    )


# Since format 2


def held_volume(n):
    queue = n.queue(2, preemption={"withinClusterQueue": "LowerPriority"})
    return Situation(
        [
            [n.node("a", cpu=2), *n.disk(), *queue, n.pod("low", cpu=2, on="a", labels=n.queued)],
            [n.pod("high", cpu=2, priority=9, labels=n.queued, **n.with_disk)],
        ],
        claims=["hold a v quota"],
        commands=["Evict low a"],
        rivals=n.rival_for_the_disk(),
        ending=[[n.gone("low")]],
        outcome=["Bind high a v"],
    )


def advance(n):
    def lasting(seconds):
        return {"activeDeadlineSeconds": seconds, "labels": n.queued}

    return Situation(
        [
            [n.node("a", cpu=8), *n.queue(8), n.pod("first", cpu=4, on="a", **lasting(3600))],
            [n.pod("wide", cpu=8, **lasting(3600))],
            [n.pod("later", cpu=2, **lasting(1800))],
            [n.pod("later", cpu=2, on="a", **lasting(1800))],
        ],
        claims=["advance a"],
        rivals=[n.pod("rival", cpu=2, **lasting(86_400))],
        ending=[[n.gone("first")], [n.gone("later")]],
        outcome=["Bind wide a"],
    )


def resource_claims(n):
    """One is in a Bind, and one in a nomination."""

    def claim(short):
        made = devices.device_object("ResourceClaim", n(short), devices=devices.asking())
        return made | {"metadata": made["metadata"] | {"uid": n(short)}}

    def claiming(short, **fields):
        return claim(short), n.pod(
            short, resourceClaims=[{"name": "main", "resourceClaimName": n(short)}], **fields
        )

    room = [n.node("a", cpu=2), devices.device_class(), devices.resource_slice(n("a"), 2)]
    return Situation(
        [
            [*room, n.pod("low", cpu=2, on="a"), *claiming("web", priority=9)],
            [*claiming("high", cpu=2, priority=9)],
        ],
        claims=["binding a gpu-0", "nomination a gpu-1"],
        commands=["Bind web a gpu-0", "Evict low a"],
        rivals=[*claiming("rival")],
        ending=[[n.gone("low")]],
        outcome=["Bind high a gpu-1"],
    )


def checks(n):
    def record(**status):
        spec = {"queueName": n.name, "podSets": [{"template": n.job_spec(1, cpu=2)["template"]}]}
        return manifest("Workload", n("train"), owner=f"Job/{n('train')}", spec=spec, status=status)

    rival = n.pod("rival", cpu=1, labels=n.queued)
    return Situation(
        [[n.node("a", cpu=8), *n.queue(2, admissionChecks=["budget"]), n.job("train", 1, cpu=2), record()]],
        claims=["hold quota"],
        rivals=[rival],
        ending=[[record(admissionChecks=[{"name": "budget", "state": "Ready"}])]],
        outcome=["resume train"],
    )


def scale_up(n):
    """Its job makes a pod for an autoscaler, and so no other job of the queue may."""
    resumed = [n.job("train", 1, cpu=3, suspend=False), n.pod("p0", cpu=3, owner=f"Job/{n('train')}")]
    return Situation(
        [[*n.queue(4), n.job("train", 1, cpu=3)]],
        claims=[],
        commands=["resume train"],
        rivals=[n.job("rival", 1, cpu=3)],
        ending=[resumed, [n.node("a", cpu=4)]],
        # It is told to go on when its pod is judged, and again with its admission.
        outcome=["Bind p0 a", "resume train", "resume train"],
    )


def pod_sets(n):
    sets = {"leader": n.job_spec(1, cpu=1), "worker": n.job_spec(2, cpu=2)}

    def job_set(suspend):
        jobs = [{"name": name, "template": {"spec": spec}} for name, spec in sets.items()]
        fields = {
            "apiVersion": "jobset.x-k8s.io/v1alpha2",
            "spec": {"suspend": suspend, "replicatedJobs": jobs},
        }
        return manifest("JobSet", n("train"), uid=n("train"), labels=n.queued, **fields)

    def member(short, name, cpu):
        labels = {"jobset.sigs.k8s.io/jobset-name": n("train"), "jobset.sigs.k8s.io/replicatedjob-name": name}
        return n.pod(short, cpu=cpu, labels=labels, owner=f"JobSet/{n('train')}")

    return Situation(
        [
            [n.node("a", cpu=1), n.node("b", cpu=4), *n.queue(5), job_set(True)],
            [job_set(False), member("l", "leader", 1)],
        ],
        claims=["binding a", "hold b", "hold b"],
        commands=["Bind l a"],
        rivals=[n.pod("rival", cpu=1)],
        ending=[[member("w0", "worker", 2), member("w1", "worker", 2)]],
        outcome=["Bind w0 b", "Bind w1 b"],
    )


_OF_FORMAT_1 = (bind, nomination, preemptor, admitted_job, evicted_job, move, moved, defragmentation, waiting)
_IN_YUNIKORN = (capped, placeholders, reclaim)
# YuniKorn's queues take in every pod that names no other, so they have journals of their own.
JOURNALS = {
    "format-1/kueue": _OF_FORMAT_1,
    "format-1/yunikorn": _IN_YUNIKORN,
    "format-2/kueue": (*_OF_FORMAT_1, held_volume, advance, resource_claims, checks, scale_up, pod_sets),
    "format-2/yunikorn": _IN_YUNIKORN,
}


def situations_in(journal, age):
    """By name. The `early` ones are in the snapshot, and the `late` ones only in the steps after it."""
    names = {f"{make.__name__.replace('_', '-')}-{age}": make for make in JOURNALS[journal]}
    return {name: make(Names(name)) for name, make in names.items()}
