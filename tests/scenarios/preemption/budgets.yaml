about: An eviction counts against its budget at once, so the second preemptor spares the budget's other pod.
ignore: [Unschedulable, Nominate, Bind]
steps:
  - add:
      Node n{1..4}: {cpu: 1}
      Pod web-1: {cpu: 1, node: n1, labels: {app: web}}
      Pod web-2: {cpu: 1, node: n2, labels: {app: web}}
      Pod other-3: {cpu: 1, node: n3, priority: 1}
      Pod other-4: {cpu: 1, node: n4, priority: 1}
      PodDisruptionBudget web:
        spec: {selector: {matchLabels: {app: web}}}
        status: {observedGeneration: 1, disruptionsAllowed: 1}
      Pod high-{1..2}: {cpu: 1, priority: 9}
    run: 40s
    expect:
      decisions: [Evict web-1, Evict other-3]
  - restart:
    update: {PodDisruptionBudget web: {status: {disruptionsAllowed: 1}}}
    add: {Pod high-3: {cpu: 1, priority: 9}}
    then:
      decisions: [Evict web-2]
---
about: A status that was written before the victim left does not wipe the charge.
manual: [Evict]
ignore: [Unschedulable, Nominate]
steps:
  - add:
      Node n{1..3}: {cpu: 1}
      Pod web-1: {cpu: 1, node: n1, labels: {app: web}}
      Pod web-2: {cpu: 1, node: n2, labels: {app: web}}
      Pod other: {cpu: 1, node: n3, priority: 1}
      PodDisruptionBudget web:
        spec: {selector: {matchLabels: {app: web}}}
        status: {observedGeneration: 1, disruptionsAllowed: 1}
      Pod high-1: {cpu: 1, priority: 9}
    then:
      decisions: [Evict web-1]
  - restart:
    update: {PodDisruptionBudget web: {status: {observedGeneration: 2}}}
    add: {Pod high-2: {cpu: 1, priority: 9}}
    then:
      decisions: [Evict other]
---
about: A budget with no status is worked out from its spec, and gives way only when nothing else is left.
manual: [Evict]
ignore: [Unschedulable, Nominate]
steps:
  - add:
      Node n{1..4}: {cpu: 1}
      Pod web-1: {cpu: 1, node: n1, labels: {app: web}}
      Pod web-2: {cpu: 1, node: n2, labels: {app: web}}
      Pod web-3: {cpu: 1, node: n3, labels: {app: web}}
      Pod other: {cpu: 1, node: n4, priority: 1}
      PodDisruptionBudget web: {spec: {minAvailable: 50%, selector: {matchLabels: {app: web}}}}
      Pod high-{1..3}: {cpu: 1, priority: 9}
    then:
      decisions: [Evict web-1, Evict other, Evict web-2]
---
about: A pod that is not ready uses up maxUnavailable, and an empty selector covers the whole namespace.
ignore: [Unschedulable, Nominate]
steps:
  - add:
      Node n{1..2}: {cpu: 1}
      Pod web-1: {cpu: 1, node: n1}
      Pod web-2: {node: n1, priority: 99, status: {conditions: [{type: Ready, status: "False"}]}}
      Pod lab/other: {cpu: 1, node: n2, priority: 1}
      PodDisruptionBudget all: {spec: {maxUnavailable: 1, selector: {}}}
      Pod lab/high: {cpu: 1, priority: 9}
    then:
      decisions: [Evict lab/other]
---
about: A budget that cannot be read is rejected.
steps:
  - reject:
      add: {PodDisruptionBudget web: {spec: {minAvailable: half}}}
      because: "spec.minAvailable: 'half' is not a count or a percentage"
