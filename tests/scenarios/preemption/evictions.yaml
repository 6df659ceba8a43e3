about: A refused eviction is planned around.
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Node b: {cpu: 4}
      Pod on-a: {cpu: 4, node: a}
      Pod on-b: {cpu: 4, node: b, priority: 1}
      Pod high: {cpu: 4, priority: 9}
    then:
      decisions: [Nominate high a, Evict on-a]
  - refuse: Evict on-a
    then:
      decisions: [Nominate high b, Evict on-b]
---
about: With no way around, a refused eviction is retried later. After three rounds the pauses grow, aloud.
manual: [Evict]
ignore: [Unschedulable, Nominate]
settings: {preemption: {refusalRetrySeconds: 10}}
steps:
  - add:
      Node a: {cpu: 4}
      Pod victim: {cpu: 4, node: a}
      Pod high: {cpu: 4, priority: 9}
    then:
      decisions: [Evict victim]
  - refuse: Evict victim
    run: 9s
    expect:
      decisions: []
  - run: 1s
    refuse: Evict victim
    expect:
      decisions: [Evict victim]
      warnings: []
  - run: 10s
    refuse: Evict victim
    expect:
      decisions: [Evict victim]
      warnings: ["pod default/high has preempted 3 times without landing*"]
      metrics: {roadstead_slowed_preemptors: 1}
  - restart:
    run: 29s
    expect:
      decisions: []
  - run: 1s
    refuse: Evict victim
    expect:
      decisions: [Evict victim]
  - run: 59s
    expect:
      decisions: []
  - delete: Pod victim
    then:
      decisions: [Bind high a]
      metrics: {roadstead_slowed_preemptors: 0}
---
about: A victim that never leaves stops holding its preemptor, and is not evicted again.
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Node b: {cpu: 4}
      Pod on-a: {cpu: 4, node: a, terminationGracePeriodSeconds: 60}
      Pod on-b: {cpu: 4, node: b, priority: 1}
      Pod high: {cpu: 4, priority: 9}
    run: 179s
    expect:
      decisions: [Nominate high a, Evict on-a]
  - run: 1s
    expect:
      decisions: [Nominate high b, Evict on-b]
      warnings: ["pod default/on-a was evicted but has not left*"]
      metrics: {"roadstead_open_evictions{state=stuck}": 1}
  - run: 1h
    expect:
      decisions: ["Nominate high": {node: null}]
---
about: A pod is no victim until it has run for the minimum time, counted from its start.
ignore: [Unschedulable]
settings: {preemption: {minRunSeconds: 600}}
steps:
  - add:
      Node a: {cpu: 4}
      Pod low: {cpu: 4}
    run: 100s
    expect:
      decisions: [Bind low a]
  - add: {Pod high: {cpu: 4, priority: 9}}
    restart:
    run: 499s
    expect:
      decisions: []
  - run: 1s
    expect:
      decisions: [Nominate high a, Evict low]
---
about: A relist repeats an Evict that is still needed, but not one whose preemptor has gone.
manual: [Evict]
ignore: [Unschedulable, Nominate]
steps:
  - add:
      Node a: {cpu: 4}
      Node b: {cpu: 4}
      Pod on-a: {cpu: 4, node: a}
      Pod on-b: {cpu: 4, node: b}
      Pod high-{1..2}: {cpu: 4, priority: 9}
    then:
      decisions: [Evict on-a a for high-1, "Evict on-b b for high-2": {seq: 6}]
  - delete: Pod high-1
    add: [{type: RELIST, id: r, kinds: []}, {type: SYNCED, id: r}]
    then:
      decisions: [Synced, "Evict on-b b for high-2": {repeats: 6}]
      metrics: {roadstead_open_evictions: 1}
