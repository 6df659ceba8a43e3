about: Only as many victims go as are needed, the least important first, and the room waits for the preemptor.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod old: {cpu: 1, node: a, status: {startTime: "2020-01-01T00:00:00Z"}}
      Pod young: {cpu: 1, node: a, owner: ReplicaSet/web, status: {startTime: "2021-01-01T00:00:00Z"}}
      Pod better: {cpu: 1, node: a, priority: 1}
      Pod high: {cpu: 2, priority: 9}
    run: 1m
    expect:
      decisions:
        - Nominate high a
        - Evict young a for high: {reason: Preempted}
        - Bind high a
      metrics: {scheduler_preemption_victims_sum: 1}
---
about: A pod that may not preempt, or has nobody below it, or is refused for good, evicts nobody.
steps:
  - add:
      Node a: {cpu: 4}
      Pod low: {cpu: 4, node: a}
      Pod polite: {cpu: 1, priority: 9, preemptionPolicy: Never}
      Pod too-big: {cpu: 5, priority: 8}
      Pod picky: {cpu: 1, priority: 7, nodeSelector: {disk: ssd}}
      Pod equal: {cpu: 1}
    then:
      decisions: [Unschedulable polite, Unschedulable too-big, Unschedulable picky, Unschedulable equal]
---
about: Preemption can be switched off.
settings: {preemption: {enabled: false}}
steps:
  - add:
      Node a: {cpu: 4}
      Pod low: {cpu: 4, node: a}
      Pod high: {cpu: 1, priority: 9}
    then:
      decisions: [Unschedulable high]
---
about: With equal top priorities and counts, the lower sum of priorities wins.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 2}
      Node b: {cpu: 2}
      Pod a-{1..2}: {cpu: 1, node: a, priority: 5}
      Pod b-1: {cpu: 1, node: b, priority: 5}
      Pod b-2: {cpu: 1, node: b, priority: 4}
      Pod high: {cpu: 2, priority: 9}
    then:
      decisions: [Nominate high b, Evict b-1, Evict b-2]
---
about: A host port is freed by evicting just its holder.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {}
      Pod holder: {node: a, priority: 1, containers: [{ports: [{hostPort: 80}]}]}
      Pod bystander: {node: a}
      Pod high: {priority: 9, containers: [{ports: [{hostPort: 80}]}]}
    then:
      decisions: [Nominate high a, Evict holder a for high]
  - delete: Pod holder
    add: {Pod rival: {containers: [{ports: [{hostPort: 80}]}]}}
    begin: both
    decide: both
    finish: both
    expect:
      decisions: [Bind high a]
---
about: A pod that is terminating anyway is waited for, and nobody is evicted in its stead.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 2}
      Pod going: {cpu: 1, node: a, priority: 5, metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}}
      Pod staying: {cpu: 1, node: a}
      Pod high: {cpu: 1, priority: 9}
    then:
      decisions: [Nominate high a]
  - delete: Pod going
    then:
      decisions: [Bind high a]
---
about: A preemptor that found nothing is woken when a pod above it leaves enough to preempt for.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod top: {cpu: 2, node: a, priority: 99}
      Pod low: {cpu: 2, node: a}
      Pod high: {cpu: 3, priority: 9}
    then:
      decisions: []
  - delete: Pod top
    then:
      decisions: [Nominate high a, Evict low a for high]
---
about: A running pod whose class is not known is no victim until the class says that it is.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod unknown: {cpu: 4, node: a, priorityClassName: late}
      Pod high: {cpu: 4, priority: 9}
    then:
      decisions: []
  - add: {PriorityClass late: {value: 0}}
    then:
      decisions: [Nominate high a, Evict unknown a for high]
