about: A pod that needs a partner sleeps through what cannot help it, and wakes when one is placed.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Pod web:
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: zone, labelSelector: {matchLabels: {app: db}}}
    then:
      queue: {web: unschedulable}
  - add: {Pod cache: {node: a, labels: {app: cache}}, Pod other/db: {node: a, labels: {app: db}}}
  - add: {Node zoneless: {cpu: 4}, Namespace other: {labels: {tier: prod}}}
  - update: {Node a: {labels: {disk: ssd}}}
  - delete: Pod cache
    expect:
      queue: {web: unschedulable}
  - add: {Pod db: {node: a, labels: {app: db}}}
    then:
      decisions: [Bind web a]
---
about: A pod is relabelled into a partner.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Pod web:
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: zone, labelSelector: {matchLabels: {app: db}}}
      Pod db: {node: a}
    then:
      queue: {web: unschedulable}
  - update: {Pod db: {labels: {app: db}}}
    then:
      decisions: [Bind web a]
---
about: The partner's node arrives after the partner.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Pod web:
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: zone, labelSelector: {matchLabels: {app: db}}}
      Pod db: {node: b, labels: {app: db}}
    then:
      queue: {web: unschedulable}
  - add: {Node b: {cpu: 4, labels: {zone: east}, taints: [closed]}}
    then:
      decisions: [Bind web a]
---
about: The partner's namespace gains the label that the term selects.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Pod other/db: {node: a, labels: {app: db}}
      Pod web:
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: zone, labelSelector: {matchLabels: {app: db}}, namespaceSelector: {matchLabels: {tier: prod}}}
    then:
      queue: {web: unschedulable}
  - add: {Namespace other: {labels: {tier: prod}}}
    then:
      decisions: [Bind web a]
---
about: The avoided pod is relabelled.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Pod db: {node: a, labels: {app: db}}
      Pod web:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: zone, labelSelector: {matchLabels: {app: db}}}
    then:
      queue: {web: unschedulable}
  - update: {Pod db: {labels: {app: cache}}}
    then:
      decisions: [Bind web a]
---
about: The avoided pod's node moves to another zone.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Node b: {cpu: 4, labels: {zone: east}, taints: [closed]}
      Pod db: {node: b, labels: {app: db}}
      Pod web:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: zone, labelSelector: {matchLabels: {app: db}}}
    then:
      queue: {web: unschedulable}
  - update: {Node b: {labels: {zone: west}}}
    then:
      decisions: [Bind web a]
---
about: The avoided pod's node is deleted, though the pod is not.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Node b: {cpu: 4, labels: {zone: east}, taints: [closed]}
      Pod db: {node: b, labels: {app: db}}
      Pod web:
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: zone, labelSelector: {matchLabels: {app: db}}}
    then:
      queue: {web: unschedulable}
  - delete: Node b
    then:
      decisions: [Bind web a]
---
about: The node loses the label by which another pod repelled this one.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Pod loner:
        node: a
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: zone, labelSelector: {matchLabels: {app: web}}}
      Pod web: {labels: {app: web}}
    then:
      queue: {web: unschedulable}
  - update: {Node a: {labels: {zone: null}}}
    then:
      decisions: [Bind web a]
---
about: The repelled pod is relabelled.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Pod loner:
        node: a
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: zone, labelSelector: {matchLabels: {app: web}}}
      Pod web: {labels: {app: web}}
    then:
      queue: {web: unschedulable}
  - update: {Pod web: {labels: {app: db}}}
    then:
      decisions: [Bind web a]
---
about: The repelled pod's own namespace loses the label that the other pod's term selects.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Namespace default: {labels: {tier: prod}}
      Pod other/loner:
        node: a
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: zone, labelSelector: {matchLabels: {app: web}}, namespaceSelector: {matchLabels: {tier: prod}}}
      Pod web: {labels: {app: web}}
    then:
      queue: {web: unschedulable}
  - update: {Namespace default: {labels: {tier: dev}}}
    then:
      decisions: [Bind web a]
