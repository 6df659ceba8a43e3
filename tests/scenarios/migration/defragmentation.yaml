about: Two of eight one-GPU pods move, so that a four-GPU pod can run too.
settings: {migration: {strategies: {defragmentation: {}}}}
steps:
  - add:
      Node n{1..3}: {gpus: 4}
      Pod a-{1..3}: {gpus: 1, node: n1, owner: ReplicaSet/small}
      Pod b-{1..3}: {gpus: 1, node: n2, owner: ReplicaSet/small}
      Pod c-{1..2}: {gpus: 1, node: n3, owner: ReplicaSet/small}
      Pod big: {gpus: 4}
    run: 10s
    expect:
      decisions:
        - Unschedulable big
        - Migration * Pending n1 for big: {pod: c-1, devices: [3], holds: [{pod: big, node: n3, devices: [0, 1, 2, 3]}]}
        - Migration * Pending n2 for big: {pod: c-2}
        - Migration * Running n1
        - Migration * Running n2
        - Evict c-1 n3 for big
        - Bind c-1-r1 n1
  - run: 1m
    restart:
  - add:
      Pod latecomer: {gpus: 1}
    run: 1h
    expect:
      decisions:
        - Migration * Succeeded n1
        - Unschedulable latecomer
        - Evict c-2 n3 for big
        - Bind c-2-r1 n2
        - Migration * Succeeded n2
        - Bind big n3
      placed: {"a-{1..3}": n1, "b-{1..3}": n2, c-1-r1: n1, c-2-r1: n2, big: n3}
      metrics: {roadstead_reservations: 0}
---
about: The moves may be of one small workload, whose limits make them one after another.
settings: {migration: {strategies: {defragmentation: {}}}}
ignore: [Migration, Unschedulable]
steps:
  - add:
      Node n{1..3}: {gpus: 4}
      Pod a-{1..3}: {gpus: 1, node: n1, owner: ReplicaSet/a}
      Pod b-{1..3}: {gpus: 1, node: n2, owner: ReplicaSet/b}
      Pod c-{1..2}: {gpus: 1, node: n3, owner: ReplicaSet/c}
      Pod big: {gpus: 4}
    run: 1h
    expect:
      decisions: [Evict c-1, Bind c-1-r1 n1, Evict c-2, Bind c-2-r1 n2, Bind big n3]
---
about: One large pod moves rather than two small ones, to the only node where the other move still fits.
settings: {migration: {strategies: {defragmentation: {}}}}
ignore: [Migration, Unschedulable]
steps:
  - add:
      Node n{1..3}: {cpu: 8}
      Pod web-{1..2}: {cpu: 1, node: n1, owner: ReplicaSet/web}
      Pod web-3: {cpu: 2, node: n1, owner: ReplicaSet/web}
      Pod fixed-{1..2}: {cpu: 2, node: n2}
      Pod fixed-3: {cpu: 7, node: n3}
      Pod big: {cpu: 6}
    run: 1h
    expect:
      decisions: [Evict web-3, Bind web-3-r1 n2, Bind big n1]
---
about: A pod goes to a tighter node than the scheduler would choose, if that is the only way for all to fit.
settings: {migration: {workloadPacingSeconds: 0, strategies: {defragmentation: {}}}}
ignore: [Migration, Unschedulable, Evict]
steps:
  - add:
      Node n1: {cpu: 7}
      Node n2: {cpu: 4}
      Node n3: {cpu: 3}
      Pod web-1: {cpu: 3, node: n1, owner: ReplicaSet/web}
      Pod web-{2..3}: {cpu: 2, node: n1, owner: ReplicaSet/web}
      Pod big: {cpu: 7}
    run: 1h
    expect:
      decisions in any order: [Bind web-1-r1 n3, "Bind web-{2..3}-r1 n2", Bind big n1]
---
about: A share of a GPU moves, so that a whole one comes free.
settings: {migration: {strategies: {defragmentation: {}}}}
ignore: [Migration, Unschedulable]
steps:
  - add:
      Node n{1..2}: {gpus: 1}
      Pod half-1: {node: n1, owner: ReplicaSet/half, annotations: {gpu-fraction: "0.5"}}
      Pod half-2: {node: n2, owner: ReplicaSet/half, annotations: {gpu-fraction: "0.5"}}
      Pod whole: {gpus: 1}
    run: 1h
    expect:
      decisions: [Evict half-1, Bind half-1-r1 n2, Bind whole n1]
---
about: Nothing moves unless every pod in the way can, nor for a pod of lower priority.
settings: {migration: {strategies: {defragmentation: {}}}}
ignore: [Unschedulable]
steps:
  - add:
      Node n{1..3}: {gpus: 2}
      Node n4: {gpus: 1}
      Pod web-1: {gpus: 1, node: n1, owner: ReplicaSet/web, priority: 10}
      Pod web-2: {gpus: 1, node: n2, owner: ReplicaSet/web, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
      Pod web-3: {gpus: 1, node: n3, owner: ReplicaSet/web, labels: {app: guarded}}
      PodDisruptionBudget guarded: {spec: {minAvailable: 1, selector: {matchLabels: {app: guarded}}}}
      Pod big: {gpus: 2}
    run: 1h
    expect:
      decisions: []
  - delete: PodDisruptionBudget guarded
    run: 1h
    expect:
      placed: {big: n3}
---
about: Nothing moves for a pod that will fit once a terminating pod has left.
settings: {migration: {strategies: {defragmentation: {}}}}
ignore: [Unschedulable]
steps:
  - add:
      Node n{1..3}: {gpus: 2}
      Pod web-1: {gpus: 1, node: n1, owner: ReplicaSet/web}
      Pod web-2: {gpus: 1, node: n2, owner: ReplicaSet/web}
      Pod old: {gpus: 1, node: n3, metadata: {deletionTimestamp: "2026-01-01T00:01:00Z"}}
      Pod big: {gpus: 2}
    run: 1m
    expect:
      decisions: []
---
about: When the waiting pod finds another place, the moves not yet made are called off.
settings: {migration: {strategies: {defragmentation: {}}}}
ignore: [Unschedulable]
steps:
  - add:
      Node n{1..3}: {gpus: 4}
      Pod a-{1..3}: {gpus: 1, node: n1, owner: ReplicaSet/small}
      Pod b-{1..3}: {gpus: 1, node: n2, owner: ReplicaSet/small}
      Pod c-{1..2}: {gpus: 1, node: n3, owner: ReplicaSet/small}
      Pod big: {gpus: 4}
    run: 1m
    expect:
      decisions: [Migration * Pending, Migration * Pending, Migration * Running, Migration * Running, Evict c-1, Bind c-1-r1, Migration * Succeeded]
  - add: {Node n4: {gpus: 4}}
    then:
      decisions:
        - Bind big n4
        - Migration * Aborted: {pod: c-2, reason: NoLongerNeeded}
      metrics: {roadstead_reservations: 0}
---
about: A dry run shows the moves and holds nothing.
settings: {migration: {strategies: {defragmentation: {dryRun: true}}}}
ignore: [Unschedulable]
steps:
  - add:
      Node n{1..2}: {gpus: 2}
      Pod web-1: {gpus: 1, node: n1, owner: ReplicaSet/web}
      Pod web-2: {gpus: 1, node: n2, owner: ReplicaSet/web}
      Pod big: {gpus: 2}
    run: 1h
    expect:
      decisions:
        - Migration * Aborted n2 for big: {pod: web-1, reason: DryRun}
      metrics: {roadstead_reservations: 0}
---
about: Room is not gathered on a node where a preemptor waits, which would evict again for it.
settings: {migration: {strategies: {defragmentation: {}}}}
manual: [Evict]
ignore: [Unschedulable, Nominate]
steps:
  - add:
      Node a: {cpu: 4, labels: {big: "yes"}}
      Node b: {cpu: 3}
      Pod victim: {cpu: 1, node: a}
      Pod web-1: {cpu: 3, node: a, owner: ReplicaSet/web, priority: 1}
      Pod web-2: {node: b, owner: ReplicaSet/web}
      Pod rush: {cpu: 1, priority: 9, nodeSelector: {big: "yes"}}
      Pod next: {cpu: 2, priority: 1, nodeSelector: {big: "yes"}, preemptionPolicy: Never}
    run: 20s
    expect:
      decisions: [Evict victim a for rush]
---
about: A plan takes no more of a gang's pods than the gang can spare.
settings: {migration: {strategies: {defragmentation: {}}}}
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 2, labels: {big: "yes"}}
      Node b: {cpu: 3}
      PodGroup g: {apiVersion: scheduling.x-k8s.io/v1alpha1, spec: {minMember: 2}}
      Pod g-{1..2}: {cpu: 1, node: a, owner: ReplicaSet/g, labels: {scheduling.x-k8s.io/pod-group: g}}
      Pod g-3: {cpu: 1, node: b, owner: ReplicaSet/g, labels: {scheduling.x-k8s.io/pod-group: g}}
      Pod big: {cpu: 2, nodeSelector: {big: "yes"}}
    run: 10m
    expect: {decisions: []}
