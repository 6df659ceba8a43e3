about: A pod with no terms of its own is woken when the pod that repelled it is deleted.
subject: web
needs no replay: The pod is parked when the event comes.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod loner:
        node: a
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
      Pod web: {labels: {app: web}}
    then:
      queue: {web: unschedulable}
  - delete: Pod loner
    then:
      decisions: [Bind web a]
---
about: A pod is woken by the deletion of a pod that matched only one of its two terms.
subject: web
needs no replay: The pod is parked when the event comes.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod db: {node: a, labels: {app: db}}
      Pod web:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}
    then:
      queue: {web: unschedulable}
  - delete: Pod db
    then:
      decisions: [Bind web a]
---
about: The pod that repelled it is deleted while it is in flight.
subject: web
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod loner:
        node: a
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
      Pod web: {labels: {app: web}}
  - begin: attempt
    decide: attempt
  - delete: Pod loner
  - finish: attempt
    then:
      decisions: [Bind web a]
---
about: The pod that matched one of its two terms is deleted while it is in flight.
subject: web
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod db: {node: a, labels: {app: db}}
      Pod web:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}
  - begin: attempt
    decide: attempt
  - delete: Pod db
  - finish: attempt
    then:
      decisions: [Bind web a]
