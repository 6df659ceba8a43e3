about: A gang is not evicted for a pod that needs one of its members beside it.
steps:
  - add:
      Node n: {cpu: 2, labels: {zone: z}}
      Node small: {cpu: 1, labels: {zone: z}}
      PodGroup g: {spec: {minMember: 2}}
      Pod in-the-way: {cpu: 2, node: n, labels: {scheduling.x-k8s.io/pod-group: g}}
      Pod anchor: {cpu: 1, node: small, labels: {scheduling.x-k8s.io/pod-group: g, app: anchor}}
      Pod leaning:
        cpu: 2
        priority: 9
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {labelSelector: {matchLabels: {app: anchor}}, topologyKey: zone}
    run: 2m
    expect:
      decisions: [Unschedulable leaning]
