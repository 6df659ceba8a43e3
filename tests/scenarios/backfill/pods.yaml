about: A pod that later pods keep overtaking gets the node that is free soonest, and only short work may use it.
steps:
  - add:
      Node a: {cpu: 4}
      Node b: {cpu: 4}
      Pod on-a: {cpu: 2, node: a, runs: 3000, activeDeadlineSeconds: 3600}
      Pod on-b: {cpu: 3, node: b, activeDeadlineSeconds: 7200}
      Pod wide: {cpu: 4}
    run: 10m
    expect:
      decisions: [Unschedulable wide]
  - add: {Pod later: {cpu: 1, runs: 1200, activeDeadlineSeconds: 1200}}
    then:
      decisions:
        - Bind later a
        - Reserve wide: {due: "2026-01-01T01:00:00Z", held: [{podSet: "", node: a}]}
      metrics: {roadstead_advance_reservations: 1}
  - add:
      Pod long-1: {cpu: 1, activeDeadlineSeconds: 4000}
      Pod long-2: {cpu: 1, activeDeadlineSeconds: 4000}
      Pod unknown: {cpu: 500m}
      Pod short-{1..2}: {cpu: 1, runs: 60, annotations: {roadstead/estimated-seconds: 10m}}
    then:
      decisions:
        - Bind long-1 b
        - Unschedulable long-2: {message: "*Room is reserved for default/wide."}
        - Unschedulable unknown
        - Bind short-1 a
        - Unschedulable short-2
  - restart:
    run: 70s
    expect:
      decisions: [Bind short-2 a]
  - run: 40m
    expect:
      decisions: [Bind wide a, Reserve long-2]
      metrics: {roadstead_advance_reservations: 1, "roadstead_advance_reservation_outcomes_total{outcome=started}": 1}
---
about: Nothing is reserved behind services, for what could never fit, or for a pod that nothing has overtaken.
ignore: [Unschedulable, Bind]
steps:
  - add:
      Node a: {cpu: 4, labels: {pool: a}}
      Node b: {cpu: 4, labels: {pool: b}}
      Node c: {cpu: 4, labels: {pool: c}}
      Pod service: {cpu: 1, node: a, restartPolicy: Always}
      Pod batch-b: {cpu: 1, node: b, activeDeadlineSeconds: 9000}
      Pod batch-c: {cpu: 1, node: c, activeDeadlineSeconds: 9000}
      Pod behind-service: {cpu: 4, nodeSelector: {pool: a}}
      Pod too-large: {cpu: 5, nodeSelector: {pool: b}}
      Pod not-overtaken: {cpu: 4, nodeSelector: {pool: c}}
    run: 1m
  - add:
      Pod later-a: {cpu: 1, nodeSelector: {pool: a}, activeDeadlineSeconds: 9000}
      Pod later-b: {cpu: 1, nodeSelector: {pool: b}, activeDeadlineSeconds: 9000}
      Pod needs-no-cpu: {nodeSelector: {pool: c}, activeDeadlineSeconds: 9000}
    run: 1h
    expect:
      decisions: []
---
about: A higher priority takes reserved room, and the reservation moves. It moves again when its node goes.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Node b: {cpu: 4}
      Node c: {cpu: 4}
      Pod on-a: {cpu: 2, node: a, activeDeadlineSeconds: 3600}
      Pod on-b: {cpu: 4, node: b, activeDeadlineSeconds: 7200}
      Pod on-c: {cpu: 4, node: c, activeDeadlineSeconds: 9000}
      Pod wide: {cpu: 4}
    run: 1m
  - add: {Pod later: {cpu: 1, activeDeadlineSeconds: 1200}}
    run: 5m
    expect:
      decisions: [Bind later a, Reserve wide: {held: [{podSet: "", node: a}]}]
  - add: {Pod urgent: {cpu: 1, priority: 10, restartPolicy: Always}}
    run: 1s
    expect:
      decisions: [Bind urgent a, Reserve wide: {held: [{podSet: "", node: b}], due: "*02:00:00Z"}]
  - delete: Node b
    run: 1s
    expect:
      decisions: [Reserve wide: {held: [{podSet: "", node: c}]}]
  - delete: Pod wide
    then:
      decisions: []
      metrics: {roadstead_advance_reservations: 0}
---
about: Behind a pod that overruns its estimate by an hour, a reservation lapses for good and the room is used.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod endless: {cpu: 1, node: a, annotations: {roadstead/estimated-seconds: "600"}}
      Pod wide: {cpu: 4}
    run: 1m
  - add: {Pod later: {cpu: 1, runs: 500, activeDeadlineSeconds: 500}}
    run: 5m
  - add: {Pod service: {cpu: 1, restartPolicy: Always}}
    run: 1h
    expect:
      placed: {service: null}
  - run: 10m
    expect:
      placed: {service: a}
      metrics: {roadstead_advance_reservations: 0, "roadstead_advance_reservation_outcomes_total{outcome=withdrawn}": 1}
  - run: 24h
    expect:
      metrics: {roadstead_advance_reservations: 0, "roadstead_advance_reservation_outcomes_total{outcome=withdrawn}": 1}
---
about: Where nothing is stated, ends are learnt from like pods, and never from the simulator's run time.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod train: {cpu: 2, node: a, activeDeadlineSeconds: 7200}
      Pod test-1: {cpu: 1, node: a, runs: 100}
      Pod wide: {cpu: 4}
    run: 10m
  - add: {Pod test-2: {cpu: 1, runs: 100}}
    then:
      decisions: [Bind test-2 a, Reserve wide]
  - add: {Pod unlike: {cpu: 500m, runs: 1}, Pod test-3: {cpu: 1, runs: 100}}
    then:
      decisions: [Bind test-3 a]
---
about: Room that comes free on a reserved node while a short pod is in flight is not missed.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod train: {cpu: 3, node: a, activeDeadlineSeconds: 7200}
      Pod wide: {cpu: 4}
    run: 10m
  - add: {Pod later: {cpu: 1, activeDeadlineSeconds: 600}}
    run: 1s
    expect:
      decisions: [Bind later a, Reserve wide]
  - add: {Pod short: {cpu: 1, activeDeadlineSeconds: 60}}
    begin: attempt
    decide: attempt
    delete: Pod later
  - begin: meanwhile
    decide: meanwhile
    finish: meanwhile
  - finish: attempt
    then:
      decisions: [Bind short a]
---
about: A reservation is made behind the work that a pod cannot evict, and its own attempt evicts the rest when that has ended.
ignore: [Unschedulable, Nominate]
steps:
  - add:
      Node a: {cpu: 4}
      Pod filler: {cpu: 1, node: a, priority: -1, restartPolicy: Always}
      Pod train: {cpu: 2, node: a, runs: 3000, activeDeadlineSeconds: 3600}
      Pod wide: {cpu: 4}
    run: 10m
  - add: {Pod later: {cpu: 1, runs: 600, activeDeadlineSeconds: 600}}
    run: 30m
    expect:
      decisions: [Bind later a, Reserve wide]
  - run: 15m
    expect:
      decisions: [Evict filler a for wide, Bind wide a]
---
about: Separate pools each have a reservation, but one pool is not drained for all its waiters at once.
ignore: [Unschedulable, Bind]
steps:
  - add:
      Node a-{1..2}: {cpu: 2, labels: {pool: a}}
      Node b: {cpu: 2, labels: {pool: b}}
      Pod on-a-{1..2}: {cpu: 1, nodeSelector: {pool: a}, activeDeadlineSeconds: 3600}
      Pod on-b: {cpu: 1, node: b, activeDeadlineSeconds: 3600}
    run: 1s
  - add:
      Pod wide-a-{1..2}: {cpu: 2, nodeSelector: {pool: a}}
      Pod wide-b: {cpu: 2, nodeSelector: {pool: b}}
    run: 1m
  - add: {"Pod later-{1..3}": {cpu: 1, activeDeadlineSeconds: 3600}}
    run: 10m
    expect:
      decisions: [Reserve wide-a-1, Reserve wide-b]
---
about: An annotation that is no duration is named.
steps:
  - add: {Node a: {cpu: 1}, Pod web: {annotations: {roadstead/estimated-seconds: soon}}}
    then:
      warnings: ["pod *web: annotation roadstead/estimated-seconds is ignored: 'soon' is no duration*"]
---
about: When short work is served first, that holds for plain pods too.
settings: {backfill: {order: shortest}}
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 1}
      Pod long: {cpu: 1, activeDeadlineSeconds: 7200}
      Pod short: {cpu: 1, activeDeadlineSeconds: 60}
    restart:
    then:
      decisions: [Bind short a]
