about: In the sixth hot round, the smallest pod that cures the overload moves, and no other.
settings:
  migration:
    intervalSeconds: 10
    maxMigratingPerWorkload: 3
    maxUnavailablePerWorkload: 3
    strategies: {lowNodeLoad: {lowThresholds: {cpu: 30}, highThresholds: {cpu: 70}}}
steps:
  - add:
      Node n{1..3}: {cpu: 10}
      Pod web-{1..3}: {cpu: 1, node: n1, owner: ReplicaSet/web}
      Pod web-4: {node: n2, owner: ReplicaSet/web}
      NodeMetrics n1: {timestamp: "2026-01-01T00:00:00Z", usage: {cpu: 8500m}}
      NodeMetrics n2: {timestamp: "2026-01-01T00:00:00Z", usage: {cpu: 5}}
      NodeMetrics n3: {timestamp: "2026-01-01T00:00:00Z", usage: {cpu: 2000000000n}}
      PodMetrics web-1: {containers: [{usage: {cpu: 500m}}]}
      PodMetrics web-2: {containers: [{usage: {cpu: 1}}, {usage: {cpu: 600m}}]}
      PodMetrics web-3: {containers: [{usage: {cpu: 2400m}}]}
    run: 25s
    restart:
  - run: 24s
    expect:
      decisions: []
  - run: 1s
    expect:
      decisions:
        - Migration * Pending n3: {pod: web-2, strategy: lowNodeLoad, from: n1}
        - Migration * Running n3
        - Evict web-2
        - Bind web-2-r1 n3
  - run: 1h
    expect:
      decisions: [Migration * Succeeded n3]
---
about: With no cold node, nothing moves.
settings:
  migration:
    intervalSeconds: 10
    strategies: {lowNodeLoad: {lowThresholds: {cpu: 30}, highThresholds: {cpu: 70}}}
steps:
  - add:
      Node n{1..3}: {cpu: 10}
      Pod web-{1..3}: {cpu: 1, node: n1, owner: ReplicaSet/web}
      NodeMetrics n1: {usage: {cpu: 8500m}}
      NodeMetrics n2: {usage: {cpu: 5}}
      NodeMetrics n3: {usage: {cpu: 3100m}}
      PodMetrics web-1: {containers: [{usage: {cpu: 500m}}]}
      PodMetrics web-2: {containers: [{usage: {cpu: 1600m}}]}
      PodMetrics web-3: {containers: [{usage: {cpu: 2400m}}]}
    run: 10m
    expect:
      decisions: []
---
about: A normal round starts the count again, and metrics that are too old are left out.
settings:
  migration:
    strategies: {lowNodeLoad: {lowThresholds: {cpu: 30}, highThresholds: {cpu: 70}, consecutiveAbnormalities: 2}}
ignore: [Migration, Bind]
steps:
  - add:
      Node n{1..2}: {cpu: 10}
      Pod web-{1..2}: {node: n1, owner: ReplicaSet/web}
      NodeMetrics n1: {usage: {cpu: 9}}
      NodeMetrics n2: {timestamp: "2026-01-01T00:00:00Z", usage: {cpu: 1}}
      PodMetrics web-1: {containers: [{usage: {cpu: 3}}]}
    run: 90s
  - update: {NodeMetrics n1: {usage: {cpu: 6}}}
    run: 1m
  - update: {NodeMetrics n1: {usage: {cpu: 9}}}
    run: 10m
    expect:
      decisions: []
  - update: {NodeMetrics n2: {timestamp: "2026-01-01T00:12:30Z"}}
    run: 1m
    expect:
      decisions: [Evict web-1]
---
about: A pod stays in its pool, goes only where it keeps the node under the bound, and prod has bounds of its own.
settings:
  migration:
    strategies:
      lowNodeLoad:
        nodePools:
          - nodeSelector: {matchLabels: {pool: a}}
            prodLowThresholds: {cpu: 30}
            prodHighThresholds: {cpu: 50}
            consecutiveAbnormalities: 1
ignore: [Migration]
steps:
  - add:
      Node n1: {cpu: 10, labels: {pool: a}}
      Node n2: {cpu: 100}
      Node n3: {cpu: 4, labels: {pool: a}}
      Node n4: {cpu: 10, labels: {pool: a}}
      NodeMetrics n{1..4}: {usage: {cpu: 0}}
      Pod web-{1..2}: {cpu: 1, node: n1, owner: ReplicaSet/web}
      Pod batch-{1..2}: {node: n1, owner: Job/batch}
      Pod filler: {cpu: 5, node: n4}
      PodMetrics web-{1..2}: {containers: [{usage: {cpu: 3}}]}
      PodMetrics batch-{1..2}: {containers: [{usage: {cpu: 2}}]}
    run: 1m
    expect:
      decisions: [Evict web-1, Bind web-1-r1 n4]
  - reject:
      add: {NodeMetrics n1: {usage: {cpu: lots}}}
      because: "usage.cpu: 'lots' is not a quantity"
