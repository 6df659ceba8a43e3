about: A PodGroup's priority class is that of its pods, both to preempt and to be spared.
ignore: [Unschedulable, Nominate]
steps:
  - add:
      Node n: {cpu: 2}
      Pod low: {cpu: 2, priority: 5, node: n}
      Pod g-{1..2}: {cpu: 1, annotations: {scheduling.k8s.io/group-name: g}}
      PodGroup g: {apiVersion: scheduling.volcano.sh/v1beta1, spec: {minMember: 2, priorityClassName: urgent}}
    then:
      decisions: [Inadmissible g: {message: "PriorityClass 'urgent' not found"}]
  - add: {PriorityClass urgent: {value: 100}}
    run: 1m
    expect:
      decisions: [Inadmissible g: {short: victims}, Evict low n for g, Admit g, "Bind g-{1..2}"]
  - restart:
    add: {Pod middle: {cpu: 1, priority: 50}}
    then: {decisions: []}
---
about: A PodGroup that never preempts waits.
ignore: [Unschedulable]
steps:
  - add:
      Node n: {cpu: 2}
      Pod low: {cpu: 2, node: n}
      PodGroup g: {apiVersion: scheduling.k8s.io/v1beta1, spec: {priority: 100, preemptionPolicy: Never}}
      Pod g: {cpu: 1, schedulingGroup: {podGroupName: g}}
    then:
      decisions: [Inadmissible g: {short: nodes}]
---
about: The older spelling of disruptionMode takes the spare pods too.
ignore: [Unschedulable, Nominate, Inadmissible]
steps:
  - add:
      Node n: {cpu: 3}
      PodGroup g:
        apiVersion: scheduling.k8s.io/v1alpha2
        spec: {schedulingPolicy: {gang: {minCount: "1"}}, disruptionMode: PodGroup}
      Pod g-{1..3}: {cpu: 1, node: n, schedulingGroup: {podGroupName: g}}
      Pod urgent: {cpu: 1, priority: 5}
    then:
      decisions in any order: ["Evict g-{1..3} n for urgent"]
---
about: Each of KAI's subgroups has its own minimum.
steps:
  - add:
      Node n: {cpu: 9}
      PodGroup g:
        apiVersion: scheduling.run.ai/v2alpha2
        spec:
          minMember: 2
          queue: research
          subGroups: [{name: all, minMember: 2}, {name: lead, parent: all, minMember: 1}, {name: work, parent: all, minMember: 1}]
      Pod work-{1..2}: {annotations: {pod-group-name: g}, labels: {kai.scheduler/subgroup-name: work}}
    then:
      warnings: ["PodGroup 'default/g': not honoured*spec.queue"]
      decisions: [Inadmissible g: {cause: TooFewInTask, about: [lead]}]
  - add: {Pod lead: {annotations: {pod-group-name: g}, labels: {kai.scheduler/subgroup-name: lead}}}
    then:
      decisions in any order: [Admit g, Bind lead, "Bind work-{1..2}"]
---
about: A driver waits until its minResources are free beside what other drivers have yet to use.
steps:
  - add:
      Node n: {cpu: 6}
      PodGroup app-{1..2}:
        apiVersion: scheduling.volcano.sh/v1beta1
        spec: {minResources: {cpu: 4, requests.cpu: 4, count/pods: 4}}
      Pod driver-1: {cpu: 1, annotations: {scheduling.k8s.io/group-name: app-1}}
      Pod driver-2: {cpu: 1, annotations: {scheduling.k8s.io/group-name: app-2}}
    then:
      decisions:
        - Admit app-1
        - Bind driver-1
        - Inadmissible app-2: {message: "*minResources need more cpu (4 wanted, 2 free and not promised)"}
  - restart:
    add: {"Pod executor-{1..3}": {cpu: 1, annotations: {scheduling.k8s.io/group-name: app-1}}}
    then:
      decisions: ["Bind executor-{1..3}"]
  - delete: [Pod driver-1, Pod executor-1, Pod executor-2, Pod executor-3]
    then:
      decisions: [Admit app-2, Bind driver-2]
---
about: Drivers do not fill their queue either, and one that outranks the cluster's pods counts on their room.
steps:
  - add:
      Node n: {cpu: 20}
      Pod other/filler: {cpu: 18, priority: -1, node: n}
      ResourceFlavor std: {}
      LocalQueue default: {spec: {clusterQueue: lab}}
      ClusterQueue lab:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 6}]}]}
      PodGroup app-{1..2}: {spec: {minResources: {cpu: 4}}}
      Pod driver-1: {cpu: 1, labels: {scheduling.x-k8s.io/pod-group: app-1}}
      Pod driver-2: {cpu: 1, labels: {scheduling.x-k8s.io/pod-group: app-2}}
    then:
      decisions: [Admit app-1, Bind driver-1, Inadmissible app-2: {short: quota, about: [minResources, cpu]}]
  - delete: Pod driver-1
    then:
      decisions: [Admit app-2, Bind driver-2]
