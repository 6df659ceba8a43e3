import json
import re

import msgspec
import pytest

from roadstead.config import ConfigError
from roadstead.engine import Engine
from roadstead.settings import Settings
from roadstead.testing import Scenario, node, pod
from tests.support.random_manifests import PREFERRED, REQUIRED

HEAD = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
FRACTION = {"key": "cc", "operator": "Gt", "values": ["7.5"]}


def lineup(settings):
    """The first profile's filters, and its scorers with their weights."""
    slots = Engine(settings).parts.profiles._first
    return {slot.name for slot in slots.filters}, {slot.name: slot.weight for slot in slots.scorers}


def with_plugins(text):
    return f"{HEAD}profiles:\n  - plugins: {text}\n"


def with_extender(keys):
    return f"extenders: [{{urlPrefix: 'http://127.0.0.1:8888', {keys}}}]"


def with_affinity(args):
    return f"{HEAD}profiles: [{{pluginConfig: [{{name: NodeAffinity, args: {json.dumps(args)}}}]}}]"


def test_one_that_says_nothing_is_our_defaults(load, warnings):
    assert (load(HEAD), warnings) == (Settings(), [])


def test_plugins_are_switched_and_weighted_as_kube_scheduler_does_it(load, warnings):
    filters, weights = lineup(Settings())
    settings = load(
        with_plugins("""
      multiPoint:
        enabled: [{name: NodeAffinity}, {name: ImageLocality, weight: 4}, {name: LowLoad, weight: 2}]
        disabled: [{name: InterPodAffinity}, {name: NodePorts}]
      filter: {enabled: [{name: NodePorts}], disabled: [{name: PodTopologySpread}]}
      score: {enabled: [{name: ImageLocality, weight: 7}], disabled: [{name: TaintToleration}]}""")
    )
    del weights["InterPodAffinity"], weights["TaintToleration"]
    changed = {"NodeAffinity": 1, "ImageLocality": 7, "LowLoad": 2}
    assert lineup(settings) == (filters - {"InterPodAffinity", "PodTopologySpread"}, weights | changed)
    assert warnings == []


def test_a_star_disables_all_but_what_keeps_pods_safe(load, warnings):
    settings = load(with_plugins("{multiPoint: {disabled: [{name: '*'}], enabled: [{name: NodeAffinity}]}}"))
    always_on = {"Prerequisites", "UnreadablePods", "GpuDevices", "NodeResourcesFit", "VolumeBinding"}
    always_on |= {"DynamicResources", "TopologyDomain"}
    assert lineup(settings) == (always_on | {"NodeAffinity"}, {"NodeAffinity": 1})
    assert not settings.preemption.enabled
    for name in ("NodeResourcesFit", "VolumeBinding", "PrioritySort", "SchedulingGates"):
        assert sum(name in each for each in warnings) == 1


def test_what_is_not_honoured_is_named_and_the_rest_is_kept(load, warnings):
    settings = load(f"""{HEAD}leaderElection: {{leaderElect: true}}
percentageOfNodesToScore: 30
podInitialBackoffSeconds: 2
podMaxBackoffSeconds: 20
profiles:
  - schedulerName: packer
    plugins:
      permit: {{enabled: [{{name: Coscheduling}}]}}
    pluginConfig:
      - name: NodeResourcesFit
        args:
          kind: NodeResourcesFitArgs
          scoringStrategy: {{type: MostAllocated}}
      - name: VolumeBinding
        args: {{bindTimeoutSeconds: 600}}
      - name: DefaultPreemption
        args: {{minCandidateNodesAbsolute: 100}}
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    tlsConfig: {{insecure: true}}
    httpTimeout: 1m30.5s
    managedResources: [{{name: example.com/fpga, ignoredByScheduler: true}}]
""")
    [profile], [extender] = settings.profiles, settings.extenders
    assert (settings.queue.initial_backoff_seconds, settings.queue.max_backoff_seconds) == (2, 20)
    assert (profile.scheduler_name, profile.plugins[0].args) == (
        "packer",
        {"scoringStrategy": {"type": "MostAllocated"}},
    )
    assert (extender.timeout_seconds, extender.managed_resources[0].ignored_by_scheduler) == (90.5, True)
    assert sorted(each.partition(": not honoured")[0] for each in warnings) == [
        "c.yaml:10: profiles[0].plugins.permit.enabled[0]",
        "c.yaml:17: profiles[0].pluginConfig[1].args.bindTimeoutSeconds",
        "c.yaml:18: profiles[0].pluginConfig[2]",
        "c.yaml:23: extenders[0].tlsConfig",
        "c.yaml:3: leaderElection",
        "c.yaml:4: percentageOfNodesToScore",
    ]


def test_a_preempt_verb_is_idle_where_nothing_is_preempted(load, warnings):
    text = with_plugins("{postFilter: {disabled: [{name: '*'}]}}") + with_extender("preemptVerb: preempt")
    assert (load(text).preemption.enabled, warnings) == (False, [])


def test_a_plugin_that_we_lack_is_only_named_if_it_could_keep_no_pod_from_a_node(load, warnings):
    load(with_plugins("{score: {enabled: [{name: Trimaran}]}, filter: {disabled: [{name: Other}]}}"))
    assert len(warnings) == 2


def test_added_affinity_confines_and_draws_only_the_pods_of_its_own_profile(load):
    def pool(*names):
        return {"matchExpressions": [{"key": "pool", "operator": "In", "values": names}]}

    added = {
        REQUIRED: {"nodeSelectorTerms": [pool("b", "c")]},
        PREFERRED: [{"weight": 1, "preference": pool("c")}],
    }
    batch = {
        "schedulerName": "batch",
        "pluginConfig": [{"name": "NodeAffinity", "args": {"addedAffinity": added}}],
    }
    scenario = Scenario(msgspec.to_builtins(load(f"{HEAD}profiles: {json.dumps([{}, batch])}")))
    scenario.add(*(node(name, labels={"pool": name}) for name in "abc"), pod("free"))
    scenario.add(
        pod("drawn", schedulerName="batch"), pod("torn", schedulerName="batch", nodeSelector={"pool": "a"})
    )
    free, drawn, torn = scenario.run()
    assert (free.node, drawn.node) == ("a", "c")
    assert torn.reasons["node(s) didn't match scheduler-enforced node affinity"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + with_extender("bindVerb: bind"), "c.yaml:3: extenders[0].bindVerb: the executor binds"),
        (HEAD + with_extender("preemptVerb: preempt"), "extenders[0].preemptVerb: extenders are not asked"),
        (
            HEAD + with_extender("filterVerb: f, ignorable: true, tlsConfig: {caFile: ca}"),
            "extenders[0].tlsConfig: the system's",
        ),
        (
            with_plugins("{multiPoint: {enabled: [{name: CapacityScheduling}]}}"),
            "multiPoint.enabled[0]: there is no plugin 'CapacityScheduling', so its rules would be lost",
        ),
        (
            with_plugins("{postFilter: {disabled: [{name: '*'}]}}") + "  - schedulerName: other",
            "profiles[0].plugins: disable DefaultPreemption in all profiles or none",
        ),
        (with_affinity({"addedAfinity": {}}), "there is no such key; did you mean 'addedAffinity'?"),
        (
            with_affinity(
                {"addedAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [FRACTION]}]}}}
            ),
            f"pluginConfig[0].args.addedAffinity.{REQUIRED}.nodeSelectorTerms[0]: Gt on 'cc' needs",
        ),
        (
            with_plugins("{scor: {}}"),
            "c.yaml:4: profiles[0].plugins.scor: there is no such key; did you mean 'score'?",
        ),
        (f"{HEAD}podMaxBackoffSeconds: 0.5", "c.yaml:3: podMaxBackoffSeconds: it is less than"),
        (
            f"{HEAD}extenders: [{{urlPrefix: 'http://a', httpTimeout: soon}}]",
            "httpTimeout: 'soon' is not a duration",
        ),
        (
            f"{HEAD}extenders: [{{urlPrefix: 'http://a', httpTimeout: 1h}}]",
            "httpTimeout: expected `float` <= 600",
        ),
        (
            HEAD + "profiles:\n- pluginConfig:\n  - {name: NodeResourcesFit, args: {scoringStrategy: 1}}",
            "c.yaml:5: profiles[0].pluginConfig[0].args.scoringStrategy: expected keys with values",
        ),
    ],
)
def test_a_mistake_is_named_by_its_place_in_that_file(load, text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load(text)
