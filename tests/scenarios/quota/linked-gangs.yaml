about: Linked gangs wait for each other, and one's spare pods neither crowd out nor stand in for the other's.
ignore: [Unschedulable]
steps:
  - add:
      Node n: {cpu: 4}
      Pod a-{1..4}:
        cpu: 1
        annotations:
          gang.scheduling.koordinator.sh/name: a
          gang.scheduling.koordinator.sh/min-available: "1"
          gang.scheduling.koordinator.sh/groups: '["default/a", "other/b"]'
    then:
      decisions: [Inadmissible a+other/b: {cause: LinkedGangAbsent, about: [other/b]}]
  - add:
      Pod other/b-{1..2}: {cpu: 1, labels: {pod-group.scheduling.sigs.k8s.io: b}}
      PodGroup other/b:
        apiVersion: scheduling.sigs.k8s.io/v1alpha1
        annotations: {gang.scheduling.koordinator.sh/groups: '["default/a"]'}
        spec: {minMember: 2}
    restart:
    then:
      decisions in any order: [Admit a+other/b, "Bind a-{1..2}", "Bind other/b-{1..2}"]
  - delete: ["Pod a-3", "Pod a-4"]
    add: {Pod small: {cpu: 1, priority: 5}}
    run: 1m
    expect:
      decisions in any order: [Nominate small, Evict a-* n for small, Bind small]
---
about: A gang that falls below its own minimum takes its linked gang with it, though the total would do.
ignore: [Unschedulable, Inadmissible, Nominate]
steps:
  - add:
      Node n: {cpu: 3}
      Node m: {cpu: 2, labels: {place: m}}
      Pod a-{1..3}:
        cpu: 1
        node: n
        annotations: &a
          gang.scheduling.koordinator.sh/name: a
          gang.scheduling.koordinator.sh/min-available: "1"
          gang.scheduling.koordinator.sh/groups: '["default/a", "default/b"]'
      Pod b: {cpu: 2, node: m, annotations: {<<: *a, gang.scheduling.koordinator.sh/name: b}}
      Pod urgent: {cpu: 2, priority: 5, nodeSelector: {place: m}}
    run: 1m
    expect:
      decisions in any order: ["Evict a-{1..3} n for urgent", Evict b m for urgent, Bind urgent m]
---
about: A rule that cannot be read or kept is refused.
steps:
  - add:
      Node n: {cpu: 4}
      PodGroup kai:
        apiVersion: scheduling.run.ai/v2alpha2
        spec: {topologyConstraint: {requiredTopologyLevel: rack}}
      Pod kai: {annotations: {pod-group-name: kai}}
      Pod list:
        annotations: &list
          gang.scheduling.koordinator.sh/name: list
          gang.scheduling.koordinator.sh/min-available: "1"
          gang.scheduling.koordinator.sh/groups: default/a,default/b
      Pod gather:
        annotations:
          <<: *list
          gang.scheduling.koordinator.sh/name: gather
          gang.scheduling.koordinator.sh/network-topology-spec: '{"gatherStrategy": [{"strategy": "MustGather"}]}'
      Pod queued:
        labels: {kueue.x-k8s.io/queue-name: main}
        annotations: {<<: *list, gang.scheduling.koordinator.sh/name: q, gang.scheduling.koordinator.sh/groups: '["rich/r"]'}
    then:
      decisions in any order:
        - Inadmissible kai: {message: "*requiredTopologyLevel is not supported"}
        - Inadmissible list: {message: "*groups is 'default/a,default/b', not a list*"}
        - Inadmissible gather: {message: "MustGather*"}
        - Inadmissible q+rich/r: {message: "*must share a namespace"}
---
about: A composite starts its oldest groups together, and each further group whole once they run.
ignore: [Unschedulable]
steps:
  - add:
      Node n: {cpu: 2}
      PodGroup c: &child
        apiVersion: scheduling.k8s.io/v1beta1
        spec: {parentCompositePodGroupName: all, schedulingPolicy: {gang: {minCount: 2}}}
      Pod c-{1..2}: {cpu: 1, schedulingGroup: {podGroupName: c}}
    then:
      decisions: [Inadmissible c: {message: "CompositePodGroup 'default/all' not found"}]
  - add:
      CompositePodGroup all: {spec: {schedulingPolicy: {gang: {minGroupCount: 2}}}}
    then:
      decisions: [Inadmissible all: {kind: CompositePodGroup, cause: TooFewGroups}]
  - add:
      PodGroup a: *child
      PodGroup b: *child
      Pod a-{1..2}: {cpu: 1, schedulingGroup: {podGroupName: a}}
      Pod b-{1..2}: {cpu: 1, schedulingGroup: {podGroupName: b}}
    then:
      decisions in any order: [Inadmissible all: {short: nodes}, Inadmissible c: {cause: AwaitsComposite}]
  - restart:
    add: {Node m: {cpu: 3}}
    then:
      decisions in any order: [Admit all, "Bind a-{1..2}", "Bind b-{1..2}", Inadmissible c: {short: nodes}]
  - restart:
    add: {Node o: {cpu: 1}}
    then:
      decisions: [Admit c, "Bind c-{1..2}"]
---
about: Composites nest, a basic one leaves its groups apart, and a loop is refused.
ignore: [Unschedulable]
steps:
  - add:
      Node n: {cpu: 4}
      CompositePodGroup root: {spec: {schedulingPolicy: {basic: {}}}}
      CompositePodGroup outer: {spec: {parentCompositePodGroupName: root, schedulingPolicy: {gang: {minGroupCount: 2}}}}
      CompositePodGroup inner: {spec: {parentCompositePodGroupName: outer, schedulingPolicy: {gang: {minGroupCount: 1}}}}
      CompositePodGroup loop: {spec: {parentCompositePodGroupName: loop}}
      PodGroup free: {apiVersion: &v scheduling.k8s.io/v1beta1, spec: {parentCompositePodGroupName: root}}
      PodGroup head: {apiVersion: *v, spec: {parentCompositePodGroupName: outer}}
      PodGroup tail: {apiVersion: *v, spec: {parentCompositePodGroupName: inner}}
      PodGroup lost: {apiVersion: *v, spec: {parentCompositePodGroupName: loop}}
      Pod free: {schedulingGroup: {podGroupName: free}}
      Pod head: {schedulingGroup: {podGroupName: head}}
      Pod lost: {schedulingGroup: {podGroupName: lost}}
    then:
      decisions in any order:
        - Admit free
        - Bind free
        - Inadmissible outer: {about: [tail]}
        - Inadmissible lost: {message: "*loop*"}
  - delete: Pod lost
    add: {Pod tail: {schedulingGroup: {podGroupName: tail}}}
    then:
      decisions: [Admit outer, Bind head, Bind tail]
---
about: Queued Jobs whose gangs are linked start together.
ignore: [Unschedulable]
steps:
  - add:
      Node n: {cpu: 3}
      ResourceFlavor std: {}
      LocalQueue default: {spec: {clusterQueue: lab}}
      ClusterQueue lab:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 9}]}]}
      PodGroup a: &linked {annotations: {gang.scheduling.koordinator.sh/groups: '["default/a", "default/b"]'}}
      PodGroup b: *linked
      Job a:
        spec:
          template:
            metadata: {labels: {scheduling.x-k8s.io/pod-group: a}}
            spec: &two {containers: [{name: main, resources: {requests: {cpu: 2}}}]}
      Job b: {spec: {template: {metadata: {labels: {scheduling.x-k8s.io/pod-group: b}}, spec: *two}}}
    then:
      decisions: [Inadmissible a+b: {short: nodes, queue: lab}]
  - add: {Node m: {cpu: 2}}
    then:
      decisions in any order: [Admit a+b, Bind a-00001, Bind b-00001]
  - delete: PodGroup a
    then:
      metrics: {"kueue_cluster_queue_resource_usage{cluster_queue=lab}": 4}
---
about: A running gang is rolled back if one task's replacement gets no node, whatever another task has to spare.
ignore: [Unschedulable]
steps:
  - add:
      Node n: {cpu: 2}
      PodGroup g: {apiVersion: scheduling.volcano.sh/v1beta1, spec: {minMember: 2, minTaskMember: {chief: 1, worker: 1}}}
      Pod worker-{1..2}: {cpu: 1, node: n, annotations: {scheduling.k8s.io/group-name: g, volcano.sh/task-spec: worker}}
    run: 2m
    expect: {decisions: []}
  - add: {Pod chief: {cpu: 1, annotations: {scheduling.k8s.io/group-name: g, volcano.sh/task-spec: chief}}}
    run: 61s
    expect:
      decisions:
        - Inadmissible g: {reason: GangIncomplete, message: "too few of the pods of 'chief' have a node"}
        - Evict worker-{1..2}
