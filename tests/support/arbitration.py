"""Waiting migration jobs, and their order as Koordinator finds it: by four stable sorts."""

from roadstead.migration.order import Contender
from roadstead.model.objects import Objects
from roadstead.model.parser import PodParser
from roadstead.testing import pod
from roadstead.wire import decode_value, key_of

_PRIORITIES = [0, 3000, 5100, 5200, 7100, 9100]


def parsed(*manifests):
    parser = PodParser(Objects())
    return [parser.parse(key_of(event.object), event.object) for event in decode_value(list(manifests))]


def random_jobs(rng, count, owners):
    """Jobs with many ties, in no order, and the number in flight for each owner."""
    workloads = [f"{rng.choice(['Job', 'Job', 'ReplicaSet'])}/w{index}" for index in range(owners)]
    manifests = [
        pod(
            f"p{index}",
            cpu=rng.choice([None, 1]),
            priority=rng.choice(_PRIORITIES),
            owner=rng.choice([None, *workloads]),
            labels=rng.choice([{}, {}, {"koordinator.sh/qosClass": "BE"}]),
            annotations=rng.choice([{}, {}, {"controller.kubernetes.io/pod-deletion-cost": "5"}]),
            metadata={"creationTimestamp": f"2026-01-0{rng.randint(1, 2)}T00:00:00Z"},
        )
        for index in range(count)
    ]
    jobs = [
        Contender(f"j{index}", rng.randrange(3000), None if rng.random() < 0.1 else each)
        for index, each in enumerate(parsed(*manifests))
    ]
    rng.shuffle(jobs)
    return jobs, {each.replace("/", "/default/"): rng.choice([0, 0, 1, 2]) for each in workloads}


def by_four_sorts(jobs, in_flight, pod_key):
    def owner(job):
        controller = job.pod and job.pod.controller
        return job.pod.controller_key if controller and controller.kind == "Job" else None

    jobs = sorted(jobs, key=lambda job: (-(job.created_ms // 1000), job.name))
    jobs.sort(key=lambda job: (job.pod is not None, job.pod and pod_key(job.pod)))
    firsts, places = {}, {}
    for place, job in enumerate(jobs):
        places[job.name] = firsts.setdefault(group, place) if (group := owner(job)) else place
    jobs.sort(key=lambda job: places[job.name])
    jobs.sort(key=lambda job: -in_flight.get(owner(job), 0))
    return jobs
