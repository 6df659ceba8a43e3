"""Plays a race with its subjects as plain pods, as queued pods or as gangs. ../README.md has the rules."""

from collections import Counter

from roadstead.queueing.entry import Place, WorkloadEntry
from roadstead.testing import manifest, pod
from roadstead.testing._manifests import merged
from roadstead_schemas.decisions import Admit, Bind
from tests.scenarios.runner import Script, by_name, check_each, fields_of, listed, manifests_in, patterns_in

QUEUE = "ample"


def ample_queue():
    quotas = [{"name": "cpu", "nominalQuota": "1M"}, {"name": "memory", "nominalQuota": "1Pi"}]
    group = {"coveredResources": ["cpu", "memory"], "flavors": [{"name": "any", "resources": quotas}]}
    return [
        manifest("ResourceFlavor", "any"),
        manifest("ClusterQueue", QUEUE, spec={"namespaceSelector": {}, "resourceGroups": [group]}),
        manifest("LocalQueue", QUEUE, spec={"clusterQueue": QUEUE}),
    ]


def gang_labels(name):
    prefix = "pod-group.scheduling.sigs.k8s.io"
    return {f"{prefix}/name": name, f"{prefix}/min-available": "2"}


class Plain(Script):
    keys = Script.keys | {"subject", "needs no replay"}
    # The names under which a scenario may address this way.
    names = ("plain",)
    # The kinds of expectation that are passed over.
    unchecked = ()

    def __init__(self, document, caught):
        super().__init__(document, caught)
        self.subjects = patterns_in(listed(document["subject"]))
        self.attempts = Counter()
        commit = self.simulation.engine.parts.commit
        uncounted = commit.commit

        def counted(entry, result):
            name = entry.workload.spec.name if isinstance(entry, WorkloadEntry) else entry.key
            self.attempts[name.removeprefix("default/")] += 1
            uncounted(entry, result)

        commit.commit = counted

    def do_expect(self, expectations):
        """What is said for this way replaces what is said for all."""
        chosen = {name: value for name, value in expectations.items() if name not in WAY_NAMES}
        for name in self.names:
            chosen |= expectations.get(name, {})
        super().do_expect({name: chosen[name] for name in chosen if name not in self.unchecked})

    def check_attempts(self, expected):
        expected = {name: str(count) for name, count in by_name(expected).items()}
        check_each({name: str(self.attempts[name]) for name in expected}, expected, exhaustive=False)
        self.attempts.clear()


class AsWorkload(Plain):
    """Each subject is a workload of the same name. Decisions are compared as its pod sees them."""

    def labels_of(self, subject):
        raise NotImplementedError

    def members_of(self, subject):
        return [subject]

    def subject_in(self, document):
        written = document.get("object", document)
        name = written["metadata"]["name"]
        return name if written["kind"] == "Pod" and name in self.subjects else None

    def do_add(self, argument):
        for document in manifests_in(argument):
            if subject := self.subject_in(document):
                self.add_subject(subject, document)
            else:
                self.scenario.add(document)

    def add_subject(self, subject, document):
        patch = {"metadata": {"labels": self.labels_of(subject)}}
        self.scenario.add(merged(document, {"object": patch} if "object" in document else patch))

    def check_queue(self, expected):
        """A woken workload is spared backoff."""
        waiting, expected = self.waiting_workloads(), by_name(expected)
        woken = {name: "active" for name in waiting if expected.get(name) == "backoff"}
        super().check_queue(expected | woken)

    def places(self):
        return super().places() | self.waiting_workloads()

    def waiting_workloads(self):
        """One that waits behind its like is parked as much as that one is."""
        entries = (entry for entry, _ in self.simulation.engine.queue._workloads.values())
        return {
            entry.workload.spec.name.removeprefix("default/"): (
                Place.UNSCHEDULABLE if entry.place is Place.BEHIND else entry.place
            )
            for entry in entries
        }

    def new_decisions(self):
        self.check_admissions()
        return [decision for decision in super().new_decisions() if not self.is_extra(fields_of(decision))]

    def is_extra(self, fields):
        """Whether only a workload gets such a decision. One that takes an admission back is compared."""
        is_report = fields["type"] in ("Admit", "Inadmissible") and not fields.get("reason")
        return is_report and fields["workload"] in self.subjects

    def check_admissions(self):
        """A subject is bound only after an Admit of all its members, each of which gets a Bind."""
        admitted, unbound = set(), set()
        for decision in self.scenario.decisions:
            fields = fields_of(decision)
            if isinstance(decision, Admit):
                assert sorted(fields["pods"]) == self.members_of(fields["workload"]), fields
                admitted.add(fields["workload"])
                unbound.update(fields["pods"])
            elif isinstance(decision, Bind):
                assert fields["pod"] in admitted or fields["pod"] not in self.subjects, fields
                unbound.discard(fields["pod"])
        assert not unbound, f"admitted and not bound: {sorted(unbound)}"


class Queued(AsWorkload):
    names = ("workload", "queued")

    def __init__(self, document, caught):
        super().__init__(document, caught)
        self.scenario.add(*ample_queue())

    def labels_of(self, subject):
        return {"kueue.x-k8s.io/queue-name": QUEUE}


class Gang(AsWorkload):
    """The second member fits anywhere and takes no room. It comes and goes with the first."""

    names = ("workload", "gang")

    def __init__(self, document, caught):
        super().__init__(document, caught)
        self.seconds = {subject: f"{subject}-second" for subject in self.subjects}

    def labels_of(self, subject):
        return gang_labels(subject)

    def members_of(self, subject):
        return [subject, self.seconds[subject]]

    def add_subject(self, subject, document):
        super().add_subject(subject, document)
        second = pod(self.seconds[subject], labels=gang_labels(subject), tolerations=[{"operator": "Exists"}])
        second = merged(second, _shared(document.get("object", document)))
        self.scenario.add(document | {"object": second} if "object" in document else second)

    def do_update(self, argument):
        for patch in manifests_in(argument):
            self.scenario.update(patch)
            if subject := self.subject_in(patch):
                self.scenario.update(merged(manifest("Pod", self.seconds[subject]), _shared(patch)))

    def do_delete(self, titles):
        for title in patterns_in(listed(titles)):
            kind, name = title.split()
            for member in self.members_of(name) if kind == "Pod" and name in self.subjects else [name]:
                self.scenario.delete(kind, member)

    def is_extra(self, fields):
        is_seconds = fields.get("pod") in self.seconds.values() and fields["type"] != "Evict"
        return is_seconds or super().is_extra(fields)


def _shared(first):
    """What a gang's second member takes from the manifest of its first."""
    shared = {
        "metadata": ("deletionTimestamp", "finalizers"),
        "spec": ("priority", "nodeName"),
        "status": ("phase", "conditions"),
    }
    second = {
        part: {name: value for name, value in first.get(part, {}).items() if name in names}
        for part, names in shared.items()
    }
    if "uid" in first["metadata"]:
        second["metadata"]["uid"] = f"{first['metadata']['uid']}-second"
    return second


WAYS = {"plain": Plain, "queued": Queued, "gang": Gang}
WAY_NAMES = {name for way in WAYS.values() for name in way.names}
