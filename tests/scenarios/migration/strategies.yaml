about: Zones of 7, 3 and 2 pods end with 4 each, after three moves.
settings: {migration: {strategies: {topologySpread: {}}}}
ignore: [Migration]
steps:
  - add:
      Node a: {labels: {zone: a}}
      Node b: {labels: {zone: b}}
      Node c: {labels: {zone: c}}
      Pod a-{1..7}: &web
        node: a
        owner: ReplicaSet/web
        labels: {app: web}
        topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, labelSelector: {matchLabels: {app: web}}}]
      Pod b-{1..3}: {<<: *web, node: b}
      Pod c-{1..2}: {<<: *web, node: c}
    run: 2h
    expect:
      decisions: [Evict a-1 a, Bind a-1-r1 c, Evict a-2 a, Bind a-2-r1 b, Evict a-3 a, Bind a-3-r1 c]
---
about: With room in the limits, one round finds all three moves, and soft constraints count if asked for.
settings:
  migration:
    maxMigratingPerNode: 0
    maxMigratingPerWorkload: 5
    maxUnavailablePerWorkload: 5
    workloadPacingSeconds: 0
    strategies: {topologySpread: {includeSoftConstraints: true}}
ignore: [Migration]
steps:
  - add:
      Node a: {labels: {zone: a}}
      Node b: {labels: {zone: b}}
      Node c: {labels: {zone: c}}
      Node elsewhere: {}
      Pod a-{1..7}: &web
        node: a
        owner: ReplicaSet/web
        labels: {app: web}
        topologySpreadConstraints:
          - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
      Pod b-{1..3}: {<<: *web, node: b}
      Pod c-{1..2}: {<<: *web, node: c}
    run: 1s
    expect:
      decisions: [Evict a-1 a, Bind a-1-r1 c, Evict a-2 a, Bind a-2-r1 b, Evict a-3 a, Bind a-3-r1 c]
  - run: 2h
    expect:
      decisions: []
---
about: No strategy runs unless it is configured.
steps:
  - add:
      Node n1: {unschedulable: true, taints: [old]}
      Node n2: {}
      Pod web-{1..4}: {node: n1, owner: ReplicaSet/web}
    run: 1h
    expect:
      decisions: []
---
about: A cordoned node is drained of all that can move, within the limits.
settings: {migration: {strategies: {drain: {}}}}
ignore: [Migration]
steps:
  - add:
      Node n{1..2}: {cpu: 4}
      Node n3: {cpu: 100, unschedulable: true}
      Pod web-{1..2}: {cpu: 1, node: n1, owner: ReplicaSet/web, tolerates: [node.kubernetes.io/unschedulable]}
      Pod big-{1..2}: {cpu: 5, node: n1, owner: ReplicaSet/big}
      Pod agent: {node: n1, owner: DaemonSet/agent}
      Pod keep-{1..2}: {node: n1, owner: ReplicaSet/keep, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
    run: 10m
  - update: {Node n1: {unschedulable: true}}
    run: 299s
    expect:
      decisions: [Evict web-1 n1, Bind web-1-r1 n2]
  - run: 1h
    expect:
      decisions: [Evict web-2 n1, Bind web-2-r1 n2]
---
about: A move whose reason passes before the eviction is called off.
settings: {migration: {strategies: {drain: {}}}}
ignore: [Bind]
steps:
  - add:
      Node n1: {unschedulable: true}
      Node n2: {}
      Pod web-{1..4}: {node: n1, owner: ReplicaSet/web}
    run: 45s
    expect:
      decisions in any order:
        - Migration drain-1 Pending n2
        - Migration drain-2 Pending n2
        - Migration drain-{1..2} Running
        - Evict web-1
        - Migration drain-1 Succeeded
  - update: {Node n1: {unschedulable: false}}
    run: 1h
    expect:
      decisions:
        - Migration drain-2 Aborted: {reason: NoLongerNeeded}
      metrics: {roadstead_reservations: 0}
---
about: A dry run names each move once, and neither evicts nor holds room.
settings: {migration: {strategies: {drain: {dryRun: true}}}}
steps:
  - add:
      Node n1: {cpu: 2, unschedulable: true}
      Node n2: {cpu: 1}
      Pod web-{1..2}: {cpu: 1, node: n1, owner: ReplicaSet/web}
    run: 10m
    restart:
  - add: {Pod small: {}}
    run: 10m
  - add: {Pod other: {cpu: 1}}
    then:
      decisions:
        - Migration * Aborted n2: {pod: web-1, reason: DryRun, strategy: drain, message: node n1 is cordoned}
        - Bind small
        - Bind other n2
---
about: A pod leaves a node whose taint it does not tolerate. A cordon's taint and excluded ones do not count.
settings: {migration: {strategies: {nodeTaints: {excludedTaints: [team=ml]}}}}
ignore: [Migration]
steps:
  - add:
      Node n1: {taints: [retiring]}
      Node n2: {taints: [node.kubernetes.io/unschedulable, team=ml, "soft:PreferNoSchedule"]}
      Node n3: {}
      Pod web-1: {node: n1, owner: ReplicaSet/web, tolerates: [retiring]}
      Pod web-2: {node: n1, owner: ReplicaSet/web}
      Pod web-3: {node: n2, owner: ReplicaSet/web}
    run: 1h
    expect:
      decisions: [Evict web-2, Bind web-2-r1 n3]
---
about: A pod whose node affinity no longer holds moves, but only once another node fits.
settings: {migration: {strategies: {nodeAffinity: {}}}}
ignore: [Migration]
steps:
  - add:
      Node n{1..2}: {labels: {disk: hdd}}
      Pod db-1: {node: n1, owner: ReplicaSet/db, nodeSelector: {disk: ssd}}
      Pod db-2: {node: n1, owner: ReplicaSet/db}
    run: 1h
    expect:
      decisions: []
  - update: {Node n2: {labels: {disk: ssd}}}
    run: 1h
    expect:
      decisions: [Evict db-1, Bind db-1-r1 n2]
---
about: Of three pods that repel each other, two move, and to different zones.
settings:
  migration:
    maxMigratingPerWorkload: 2
    maxUnavailablePerWorkload: 2
    workloadPacingSeconds: 0
    strategies: {podAntiAffinity: {}}
ignore: [Migration]
steps:
  - add:
      Node a: {labels: {zone: a}}
      Node b{1..2}: {labels: {zone: b}}
      Node c: {labels: {zone: c}}
      Pod web-{1..3}:
        node: a
        owner: ReplicaSet/web
        labels: {app: web}
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: web}}}]
    run: 1h
    expect:
      decisions: [Evict web-1, Bind web-1-r1 b1, Evict web-2, Bind web-2-r1 c]
---
about: Replicas that share a node are spread until no move would even them out further.
settings: {migration: {strategies: {duplicates: {excludeOwnerKinds: [Job]}}}}
ignore: [Migration]
steps:
  - add:
      Node n{1..3}: {}
      Pod web-{1..4}: {node: n1, owner: ReplicaSet/web}
      Pod batch-{1..4}: {node: n1, owner: Job/batch}
    run: 2h
    expect:
      decisions: [Evict web-1, Bind web-1-r1 n2, Evict web-2, Bind web-2-r1 n3]
---
about: Pods leave a node that is over its target for one that is under the thresholds, until it is no longer over.
settings:
  migration:
    strategies: {lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 60}}}
policy: binpack
ignore: [Migration]
steps:
  - add:
      Node n{1..3}: {cpu: 10}
      Pod idle-{1..2}: {node: n1, owner: ReplicaSet/idle}
      Pod web-{1..4}: {cpu: 2, node: n1, owner: ReplicaSet/web}
      Pod db: {cpu: 3, node: n2}
    run: 2h
    expect:
      decisions: [Evict web-1, Bind web-1-r1 n3]
---
about: Deviation thresholds are distances from the mean.
settings:
  migration:
    strategies:
      lowNodeUtilization: {thresholds: {cpu: 10}, targetThresholds: {cpu: 10}, useDeviationThresholds: true}
ignore: [Migration]
steps:
  - add:
      Node n{1..2}: {cpu: 10}
      Pod web-{1..4}: {cpu: 1, node: n1, owner: ReplicaSet/web}
    run: 2h
    expect:
      decisions: [Evict web-1, Bind web-1-r1 n2]
---
about: A little-used node is emptied into busy ones, but only if all of its pods can go.
settings: {migration: {strategies: {highNodeUtilization: {thresholds: {cpu: 30}}}}}
ignore: [Migration]
steps:
  - add:
      Node n{1..4}: {cpu: 10}
      Pod db: {cpu: 5, node: n1}
      Pod web-{1..2}: {cpu: 1, node: n2, owner: ReplicaSet/web}
      Pod agent: {node: n2, owner: DaemonSet/agent}
      Pod web-3: {cpu: 1, node: n3, owner: ReplicaSet/web}
      Pod bare: {node: n3}
    run: 2h
    expect:
      decisions: [Evict web-1, Bind web-1-r1 n1, Evict web-2, Bind web-2-r1 n1]
---
about: Strategies that disagree do not pass a pod back and forth.
settings: {migration: {strategies: {duplicates: {}, highNodeUtilization: {thresholds: {cpu: 30}}}}}
ignore: [Migration]
steps:
  - add:
      Node n{1..2}: {cpu: 10}
      Pod web-{1..2}: {cpu: 1, node: n1, owner: ReplicaSet/web}
      Pod db: {cpu: 5, node: n1}
    run: 1d
    expect:
      decisions: [Evict web-1, Bind web-1-r1 n2]
---
about: Little-used nodes are merged, into the one that has to stay in use though it is the emptiest.
settings: {migration: {strategies: {highNodeUtilization: {thresholds: {cpu: 30}}}}}
ignore: [Migration]
steps:
  - add:
      Node n{1..4}: {cpu: 10}
      Pod only-replica: {cpu: 100m, node: n1, owner: ReplicaSet/single}
      Pod web-1: {cpu: 1, node: n2, owner: ReplicaSet/web}
      Pod web-2: {cpu: 2, node: n3, owner: ReplicaSet/web}
      Pod agent: {cpu: 2500m, node: n4, owner: DaemonSet/agent}
    run: 2h
    expect:
      decisions: [Evict web-1, Bind web-1-r1 n1, Evict web-2, Bind web-2-r1 n1]
---
about: Two zones are levelled although a third is tainted and stays empty.
settings: {migration: {strategies: {topologySpread: {includeSoftConstraints: true}}}}
ignore: [Migration, Bind]
steps:
  - add:
      Node a: {labels: {zone: a}}
      Node b: {labels: {zone: b}}
      Node c: {labels: {zone: c}, taints: [reserved]}
      Pod a-{1..7}: &web
        node: a
        owner: ReplicaSet/web
        labels: {app: web}
        topologySpreadConstraints:
          - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
      Pod b-1: {<<: *web, node: b}
    run: 2h
    expect:
      decisions: ["Evict a-{1..3}"]
      placed: {a-1-r1: b, a-2-r1: b, a-3-r1: b}
---
about: A pod goes to a node that it prefers, and one that prefers to avoid a taint is not spread back under it.
settings:
  migration:
    strategies: {nodeTaints: {includePreferNoSchedule: true}, preferredNodeAffinity: {}, duplicates: {}}
ignore: [Migration]
steps:
  - add:
      Node n1: {taints: ["old:PreferNoSchedule"]}
      Node n2: {}
      Node n3: {labels: {disk: ssd}, taints: [db]}
      Pod web-1: {node: n1, owner: ReplicaSet/web}
      Pod web-2: {node: n2, owner: ReplicaSet/web}
      Pod db-{1..2}:
        node: n2
        owner: ReplicaSet/db
        tolerates: [db]
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - {weight: 1, preference: {matchExpressions: [{key: disk, operator: Exists}]}}
    run: 1h
  - add: {Pod news: {node: n2}}
    run: 1h
    expect:
      decisions in any order: [Evict web-1, Bind web-1-r1 n2, "Evict db-{1..2}", "Bind db-{1..2}-r1 n3"]
---
about: A pod is not sent back to where it was, even after a restart, until its workload changes.
settings: {migration: {strategies: {lowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 60}}}}}
ignore: [Migration]
steps:
  - add:
      Node n{1..3}: {cpu: 10}
      Pod web-1: {cpu: 1, node: n1, owner: ReplicaSet/web}
      Pod web-2: {cpu: 3, node: n3, owner: ReplicaSet/web}
      Pod first: {cpu: 6, node: n1}
    run: 1h
    restart:
  - delete: Pod first
    add: {Pod second: {cpu: 6, node: n2}}
    run: 1h
    expect:
      decisions: [Evict web-1, Bind web-1-r1 n2]
  - add: {Pod web-3: {cpu: 1, node: n3, owner: ReplicaSet/web}}
    run: 1h
    expect:
      decisions: [Evict web-1-r1, Bind web-1-r* n1]
---
about: A pod that keeps crashing gets another node. One that has recovered stays.
settings:
  migration:
    strategies:
      tooManyRestarts: {podRestartThreshold: 10, includingInitContainers: true, states: [CrashLoopBackOff]}
ignore: [Migration]
steps:
  - add:
      Node n{1..2}: {}
      Pod web-1:
        node: n1
        owner: ReplicaSet/web
        status:
          initContainerStatuses: [{restartCount: 4}]
          containerStatuses: [{restartCount: 6, state: {waiting: {reason: CrashLoopBackOff}}}]
      Pod web-2: {node: n1, owner: ReplicaSet/web, status: {containerStatuses: [{restartCount: 50}]}}
      Pod web-3:
        node: n1
        owner: ReplicaSet/web
        status: {containerStatuses: [{restartCount: 9, state: {waiting: {reason: CrashLoopBackOff}}}]}
    run: 1h
    expect:
      decisions: [Evict web-1, Bind web-1-r1 n2]
---
about: A node's GPUs are freed although a pod that uses none has to stay on it.
settings:
  migration:
    strategies: {highNodeUtilization: {thresholds: {nvidia.com/gpu: 30}, onlyThresholdingResources: true}}
ignore: [Migration]
steps:
  - add:
      Node n{1..2}: {gpus: 8}
      Pod bare: {node: n1}
      Pod serve-1: {gpus: 1, node: n1, owner: ReplicaSet/serve}
      Pod serve-2: {gpus: 2, node: n2, owner: ReplicaSet/serve}
    run: 1h
    expect:
      decisions: [Evict serve-1, Bind serve-1-r1 n2]
