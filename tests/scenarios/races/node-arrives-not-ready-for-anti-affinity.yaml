about: Anti-affinity keeps a pod out. A node comes not ready, and is ready before the retry.
subject: web
needs no replay: The pod is parked when the event comes.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
    then:
      queue: {web: unschedulable}
  - add: {Node new: {cpu: 4, taints: [node.kubernetes.io/not-ready]}}
  - update: {Node new: {taints: []}}
    then:
      decisions: [Bind web new]
---
about: It is ready while the retry is in flight.
subject: web
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
    then:
      queue: {web: unschedulable}
  - add: {Node new: {cpu: 4, taints: [node.kubernetes.io/not-ready]}}
  - begin: retry
    decide: retry
  - update: {Node new: {taints: []}}
  - finish: retry
    then:
      decisions: [Bind web new]
---
about: It is ready long after the retry.
subject: web
needs no replay: The pod is parked when the event comes.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
    then:
      queue: {web: unschedulable}
  - add: {Node new: {cpu: 4, taints: [node.kubernetes.io/not-ready]}}
  - run: 1m
    expect:
      queue: {web: unschedulable}
  - update: {Node new: {taints: []}}
    then:
      decisions: [Bind web new]
