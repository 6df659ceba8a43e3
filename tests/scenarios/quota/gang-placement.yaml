about: Unlike members are packed tightly when spreading them leaves one out.
steps:
  - add:
      Node n-{1..2}: {cpu: 6}
      PodGroup g: {spec: {minMember: 5}}
      Pod big-{1..2}: {cpu: 3, labels: {scheduling.x-k8s.io/pod-group: g}}
      Pod small-{1..3}: {cpu: 2, labels: {scheduling.x-k8s.io/pod-group: g}}
    then:
      placed: {"big-{1..2}": n-1, "small-{1..3}": n-2}
---
about: Members that must share a rack start in one that holds them all, not in the one that scores best.
steps:
  - add:
      Node roomy: {cpu: 5, labels: {rack: small}}
      Node n-{1..3}: {cpu: 2, labels: {rack: large}}
      PodGroup g: {spec: {minMember: 3}}
      Pod p-{1..3}:
        cpu: 2
        labels: {scheduling.x-k8s.io/pod-group: g}
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: rack, labelSelector: {matchLabels: {scheduling.x-k8s.io/pod-group: g}}}
    then:
      placed: {"p-{1..3}": n-*}
---
about: Two gangs that arrive interleaved and do not both fit run one after the other.
ignore: [Unschedulable]
steps:
  - add:
      Node n: {cpu: 3}
      PodGroup a: {spec: {minMember: 2}}
      PodGroup b: {spec: {minMember: 2}}
      Pod a-1: &a {cpu: 1, runs: 10, labels: {scheduling.x-k8s.io/pod-group: a}}
      Pod b-1: &b {cpu: 1, labels: {scheduling.x-k8s.io/pod-group: b}}
      Pod a-2: *a
      Pod b-2: *b
    run: 10s
    expect:
      decisions: [Admit a, "Bind a-{1..2}", Inadmissible b: {short: nodes}, Admit b, "Bind b-{1..2}"]
---
about: Pods, gangs and queued workloads take scarce room in one order of priority.
ignore: [Unschedulable, Inadmissible, Admit]
steps:
  - add:
      Node n: {cpu: 4}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 10}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      PodGroup g: {spec: {minMember: 1}}
      Pod last: {cpu: 1, priority: 1, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod fourth: {cpu: 1, priority: 2}
      Pod third: {cpu: 1, priority: 3, labels: {scheduling.x-k8s.io/pod-group: g}}
      Pod second: {cpu: 1, priority: 4, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod first: {cpu: 1, priority: 5}
    then:
      decisions: [Bind first, Bind second, Bind third, Bind fourth]
