"""Jobs that are admitted before their pods exist, with the test as the Job controller."""

import pytest

from roadstead.testing import manifest, node, pod
from tests.support.queues import QUEUE, kueue_object, queue_objects
from tests.support.stepper import Stepper, bound, short

GROUP = {"scheduling.x-k8s.io/pod-group": "g"}


def start(cpus, *objects):
    quota = [kueue_object("ResourceFlavor", "std"), *queue_objects("q", {"std": cpus})]
    return Stepper(node("n", cpu=16, gpus=4), *quota, *objects)


def job(name, size, labels=None, *, suspend=True):
    template = {"metadata": {"labels": labels or {}}, "spec": pod(name, cpu=1)["spec"]}
    spec = {"parallelism": size, "suspend": suspend, "template": template}
    return manifest("Job", name, labels={QUEUE: "q"}, spec=spec)


def made(name, **fields):
    return pod(name, owner=f"Job/{name.partition('-')[0]}", **{"cpu": 1} | fields)


def group(minimum):
    return manifest("PodGroup", "g", spec={"minMember": minimum})


def told(stepper):
    """What it decides, which an engine that is restored from a snapshot must decide too."""
    twin, decisions = stepper.restored(), stepper.run()
    assert twin.run() == decisions
    return [
        " ".join(filter(None, (each["type"], short(each.get("pod") or each["workload"]), each.get("short"))))
        for each in decisions
        if each["type"] != "Synced"
    ]


def used(stepper):
    [row] = next(each for each in stepper.engine.quota.queues() if each.name == "q").quotas
    return row.used


@pytest.mark.parametrize("larger", [{"cpu": 2}, {"gpus": 1}], ids=["more", "another resource"])
def test_pods_that_are_larger_than_the_template_do_not_pass_the_quota(larger):
    stepper = start(3, job("j", 2))
    assert told(stepper) == ["Admit j"]
    stepper.send(job("j", 2, suspend=False), made("j-1", **larger))
    assert told(stepper) == ["Inadmissible j quota"]
    stepper.send(made("j-2", **larger))
    assert (told(stepper), used(stepper)) == ([], 0)


def test_larger_pods_start_if_all_of_them_fit():
    stepper = start(4, job("j", 2))
    told(stepper)
    stepper.send(job("j", 2, suspend=False), made("j-1", cpu=2))
    assert (told(stepper), used(stepper)) == (["Admit j", "Bind j-1"], 4000)
    stepper.send(made("j-2", cpu=2))
    assert (told(stepper), used(stepper)) == (["Bind j-2"], 4000)


def test_one_larger_pod_gives_up_only_its_own_place():
    stepper = start(4, job("j", 3))
    told(stepper)
    stepper.send(job("j", 3, suspend=False), made("j-1"), made("j-2", cpu=2), made("j-2", cpu=2))
    assert (sorted(told(stepper)), used(stepper)) == (["Admit j", "Bind j-1", "Bind j-2"], 4000)


def test_a_job_that_was_rolled_back_for_its_size_is_not_admitted_on_its_template_again():
    stepper = start(3, job("j", 2))
    told(stepper)
    stepper.send(job("j", 2, suspend=False), made("j-1"), made("j-2", cpu=3))
    assert sorted(told(stepper)) == ["Bind j-1", "Inadmissible j quota"]
    stepper.send(bound(made("j-1"), "n"))
    stepper.wait(60)
    assert told(stepper) == ["Inadmissible j", "Evict j-1"]
    stepper.send(job("j", 2))
    stepper.delete(made("j-1"), made("j-2"))
    assert told(stepper) == ["Inadmissible j quota"]
    stepper.send(*queue_objects("q", {"std": 4}))
    assert told(stepper) == ["Admit j"]


def test_a_pod_that_grows_while_it_has_no_node_queues_again():
    stepper = start(2, pod("p", cpu=1, labels={QUEUE: "q"}))
    stepper.refuse(stepper.run()[-1])
    stepper.send(pod("p", cpu=3, labels={QUEUE: "q"}))
    stepper.wait(5)
    assert told(stepper) == ["Inadmissible p quota"]


def test_a_job_that_shrank_as_it_started_is_left_alone_when_it_loses_a_pod():
    stepper = start(4, job("j", 3))
    told(stepper)
    stepper.send(job("j", 2, suspend=False), made("j-1"), made("j-2"))
    told(stepper)
    stepper.send(bound(made("j-1"), "n"), bound(made("j-2"), "n"))
    stepper.delete(made("j-2"))
    stepper.wait(600)
    assert told(stepper) == []


@pytest.mark.parametrize("group_comes", ["first", "last"])
def test_jobs_that_share_a_group_are_let_make_their_pods_and_start_together(group_comes):
    objects = [job("leader", 1, GROUP), job("workers", 2, GROUP)]
    stepper = start(2, *([group(3), *objects] if group_comes == "first" else objects))
    assert (told(stepper), used(stepper)) == (["Admit leader", "Admit workers"], 0)
    stepper.send(group(3), job("leader", 1, GROUP, suspend=False), made("leader-1", labels=GROUP))
    assert told(stepper) == ["Inadmissible g members"]
    stepper.send({"type": "RELIST", "id": "r", "kinds": []}, {"type": "SYNCED", "id": "r"})
    assert told(stepper) == ["Admit workers"]
    stepper.send(job("workers", 2, GROUP, suspend=False), *(made(f"workers-{n}", labels=GROUP) for n in "12"))
    assert told(stepper) == ["Inadmissible g quota"]
    stepper.send(*queue_objects("q", {"std": 3}))
    assert told(stepper) == ["Admit g", "Bind leader-1", "Bind workers-1", "Bind workers-2"]
    assert (used(stepper), stepper.engine.take_warnings()) == (3000, [])


def test_a_job_that_is_large_enough_for_its_group_stays_a_gang_of_its_own():
    stepper = start(1, group(2), job("j", 2, GROUP))
    assert told(stepper) == ["Inadmissible j quota"]


def test_a_running_job_joins_its_group_when_that_grows():
    stepper = start(4, group(1), job("a", 1, GROUP, suspend=False), made("a-1", labels=GROUP))
    assert told(stepper) == ["Admit a", "Bind a-1"]
    stepper.send(bound(made("a-1", labels=GROUP), "n"), group(2), job("b", 1, GROUP, suspend=False))
    stepper.send(made("b-1", labels=GROUP))
    assert (told(stepper), used(stepper)) == (["Admit g", "Bind b-1"], 2000)


@pytest.mark.parametrize("seen_resumed", [False, True])
def test_an_admission_from_an_old_journal_is_not_repeated_once_another_job_has_the_quota(seen_resumed):
    stepper = start(2, job("j", 2))
    told(stepper)
    stepper.send(job("j", 2, suspend=not seen_resumed))
    # Another replica has led meanwhile, and given the quota to k.
    others = [job("k", 2, suspend=False), *(bound(made(f"k-{n}"), "n") for n in "12")]
    stepper.send({"type": "RELIST", "id": "r", "kinds": ["Job", "Pod"]}, job("j", 2), *others)
    stepper.send({"type": "SYNCED", "id": "r"})
    assert "Admit j" not in told(stepper)
    assert used(stepper) == 2000
    stepper.delete(*others)
    assert told(stepper) == ["Admit j"]
