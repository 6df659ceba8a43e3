"""The pods of an invalid owner do not pass the queue or the gang that it puts them in."""

import msgspec
import pytest

from roadstead.bridge.live import _sendable
from roadstead.engine import Engine, Snapshot
from roadstead.engine.snapshot.current import encode
from roadstead.journal import codec, records
from roadstead.service.quarantine import substitute_for
from roadstead.service.state import State
from roadstead.settings import Settings
from roadstead.testing import manifest, node, pod
from roadstead.wire import InvalidFieldError, decode_body, decode_value
from roadstead_schemas.decisions import Bind
from tests.support.queues import QUEUE, kueue_object, queue_objects
from tests.support.stepper import Stepper, deleted

QUEUED = {QUEUE: "team"}
# The node has room for the pod, and the queue has none.
CLUSTER = [node("a", cpu=8), kueue_object("ResourceFlavor", "std"), *queue_objects("team", {"std": 1})]
ROOMY = queue_objects("team", {"std": 8})


def template(cpu=2):
    return {"spec": pod("", cpu=cpu)["spec"]}


def owner(kind, api_version, spec, labels=QUEUED, **fields):
    return manifest(kind, "x", labels=labels, spec=spec, **fields) | {"apiVersion": api_version}


def job(cpu=2, parallelism=1, **fields):
    return owner("Job", "batch/v1", {"template": template(cpu), "parallelism": parallelism}, **fields)


def job_set(replicas=1, **fields):
    jobs = [{"name": "all", "replicas": replicas, "template": {"spec": {"template": template()}}}]
    return owner("JobSet", "jobset.x-k8s.io/v1alpha2", {"replicatedJobs": jobs}, **fields)


def pytorch_job(replicas=1, **fields):
    spec = {"pytorchReplicaSpecs": {"Worker": {"replicas": replicas, "template": template()}}}
    return owner("PyTorchJob", "kubeflow.org/v1", spec, **fields)


def apps(kind, selector=None, **fields):
    return owner(kind, "apps/v1", {"selector": selector}, **fields)


def workload(count=1, **fields):
    spec = {"queueName": "team", "podSets": [{"name": "main", "count": count, "template": template()}]}
    return owner("Workload", "kueue.x-k8s.io/v1beta2", spec, labels=None, **fields)


def with_metadata(made, **fields):
    return made | {"metadata": made["metadata"] | fields}


def pod_of(made):
    reference = {"apiVersion": made["apiVersion"], "kind": made["kind"], "name": "x", "controller": True}
    return with_metadata(pod("p", cpu=2), ownerReferences=[reference])


BAD_SELECTOR = {"matchExpressions": [{"key": "a", "operator": "Near"}]}
# Each is an invalid version and a valid one.
OWNERS = {
    "JobSet": (job_set("many"), job_set()),
    "JobSet, metadata": (with_metadata(job_set(), generation="new"), job_set()),
    "PyTorchJob": (pytorch_job(-1), pytorch_job()),
    "Job, type": (job(parallelism="many"), job()),
    "Job, quantity": (job("lots"), job()),
    "Job, another label": (job(labels=QUEUED | {"tier": ["a"]}), job()),
    "Job, its queue's name": (job(labels={QUEUE: ["team"]}), job()),
    "StatefulSet, type": (apps("StatefulSet", 3), apps("StatefulSet")),
    "ReplicaSet, selector": (apps("ReplicaSet", BAD_SELECTOR), apps("ReplicaSet")),
    "Deployment": (with_metadata(apps("Deployment"), generation="new"), apps("Deployment")),
}


class Daemon(Stepper):
    """Takes messages as a daemon does, and can be restarted from its steps or from a snapshot."""

    def __init__(self, route, **config):
        self.route, self.settings, self.steps = route, msgspec.convert(config, Settings), []
        self._state = State(self.settings)
        self._state.start("e1", resync=False)
        self._state.record = self.steps.append
        self.engine = self._state.engine

    def send(self, *documents):
        sent = list(_sendable(decode_value(list(documents)))) if self.route == "bridge" else documents
        self._state.take(None, None, decode_body(msgspec.json.Encoder().encode_lines(sent)))

    def recovered(self):
        twin = Stepper()
        for step in codec.decode_steps(codec.encode_steps(self.steps), ""):
            for event in step.events if isinstance(step, records.Take) else ():
                try:
                    twin.engine.apply(event)
                except InvalidFieldError:
                    continue
        return twin

    def assert_nothing_is_bound(self):
        assert [each.binds() for each in (self.recovered(), self.restored(), self)] == [{}, {}, {}]


@pytest.fixture(params=["direct", "bridge"])
def daemon(request):
    made = Daemon(request.param)
    made.send(*CLUSTER)
    return made


@pytest.mark.parametrize("earlier", ["none", "unqueued", "queued"])
@pytest.mark.parametrize("case", OWNERS)
def test_its_pods_wait_until_it_is_mended_and_has_quota(daemon, case, earlier):
    bad, good = OWNERS[case]
    daemon.send(*{"none": [], "unqueued": [with_metadata(good, labels={})], "queued": [good]}[earlier])
    daemon.send(bad, pod_of(good))
    daemon.assert_nothing_is_bound()
    daemon.send(good, *ROOMY)
    assert daemon.binds() == {"p": "a"}


@pytest.mark.parametrize("bad", [job_set("many"), job(parallelism="many"), job("lots")])
def test_the_pods_of_a_job_are_told_its_fault_even_if_there_is_quota(daemon, bad):
    daemon.send(*ROOMY, pod_of(bad), bad)
    [denial] = daemon.restored().run()
    assert denial["type"] == "Inadmissible"
    assert "spec." in denial["message"]


@pytest.mark.parametrize("bad", [job_set("many", labels=None), job(parallelism="many", labels=None)])
def test_a_job_outside_the_queues_holds_nothing_back(daemon, bad):
    daemon.send(bad, pod_of(bad))
    assert daemon.binds() == {"p": "a"}


def test_the_last_good_version_of_a_job_stays_while_it_names_the_same_queue(daemon):
    daemon.send(*ROOMY, job(), job("lots"), pod_of(job()))
    assert daemon.binds() == {"p": "a"}


def test_an_invalid_link_does_not_cut_pods_off_from_the_queue_above_it(daemon):
    link = apps("ReplicaSet", 3, labels=None, owner="Deployment/x")
    daemon.send(apps("Deployment"), link, pod_of(link))
    daemon.assert_nothing_is_bound()


@pytest.mark.parametrize("route", ["direct", "bridge"])
@pytest.mark.parametrize("bad", [job_set("many"), job(parallelism="many"), job("lots")])
def test_a_job_that_names_no_queue_does_not_pass_the_default_one(route, bad):
    daemon = Daemon(route, quota={"frameworks": ["batch/job", "jobset.x-k8s.io/jobset"]})
    default = kueue_object("LocalQueue", "default", clusterQueue="team")
    daemon.send(*CLUSTER, default, with_metadata(bad, labels={}), pod_of(bad))
    assert daemon.binds() == {}


@pytest.mark.parametrize("count", ["many", -1])
@pytest.mark.parametrize("has_job", [False, True])
def test_an_invalid_workload_holds_its_owners_pods(daemon, count, has_job):
    daemon.send(*ROOMY, *[job()] * has_job, workload(count, owner="Job/x"), pod_of(job()))
    daemon.assert_nothing_is_bound()
    daemon.send(workload(owner="Job/x"))
    assert daemon.binds() == {"p": "a"}


@pytest.mark.parametrize("minimum", ["many", -1])
@pytest.mark.parametrize("is_update", [False, True])
def test_the_pods_of_an_invalid_pod_group_wait_for_it(daemon, minimum, is_update):
    def group(size):
        return owner("PodGroup", "scheduling.x-k8s.io/v1alpha1", {"minMember": size}, labels=None)

    daemon.send(*[group(2)] * is_update, group(minimum))
    daemon.send(pod("p", labels={"scheduling.x-k8s.io/pod-group": "x"}))
    daemon.assert_nothing_is_bound()
    daemon.send(group(1))
    assert daemon.binds() == {"p": "a"}


def test_nothing_is_kept_of_it_after_its_deletion(daemon):
    before = list(daemon.engine.cluster.objects)
    daemon.send(job("lots"), job_set("many"), deleted(job("lots")), deleted(job_set("many")))
    assert list(daemon.engine.cluster.objects) == before


def test_a_job_that_is_set_aside_keeps_its_queue():
    stepper = Stepper(*CLUSTER, pod_of(job()))
    stepper.engine.apply(substitute_for(*decode_value(job())))
    assert stepper.binds() == {}


def test_a_job_that_a_restart_finds_invalid_keeps_its_queue():
    lenient = Stepper(*CLUSTER, job("lots"), pod_of(job()), quota={"mode": "external"})
    snapshot = msgspec.json.decode(encode(lenient.engine.checkpoint()), type=Snapshot)
    lenient.engine = Engine.restore(Settings(), snapshot)
    assert lenient.binds() == {}


def test_a_recorded_bind_that_passed_the_queue_is_still_adopted(daemon):
    daemon.send(job("lots"), pod_of(job()))
    daemon.engine.adopt(Bind(epoch="e1", seq=1, at="", pod="default/p", uid=None, node="a"))
    assert daemon.restored().used("a") == 2000
