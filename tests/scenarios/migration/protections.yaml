about: A drain leaves alone the pods of a node that is not to be disrupted, until that is lifted.
settings: {migration: {strategies: {drain: {}}}}
ignore: [Migration, Bind]
steps:
  - add:
      Node n1: {unschedulable: true, annotations: {karpenter.sh/do-not-disrupt: "true"}}
      Node n2: {}
      Pod web-1: {node: n1, owner: ReplicaSet/web}
      Pod web-{2..3}: {node: n2, owner: ReplicaSet/web}
    run: 1h
    expect: {decisions: []}
  - update:
      Node n1: {annotations: {karpenter.sh/do-not-disrupt: null}}
    run: 1h
    expect: {decisions: [Evict web-1]}
---
about: A pod that is protected for two hours from its start is moved after them, with no event.
settings: {migration: {strategies: {drain: {}}}}
ignore: [Migration, Bind]
steps:
  - add:
      Node n1: {unschedulable: true}
      Node n2: {}
      Pod web-1:
        node: n1
        owner: ReplicaSet/web
        annotations: {karpenter.sh/do-not-disrupt: 2h}
        status: {startTime: "2026-01-01T00:00:00Z"}
      Pod web-{2..3}: {node: n2, owner: ReplicaSet/web}
    run: 119m
    expect: {decisions: []}
  - run: 1h
    expect: {decisions: [Evict web-1]}
