about: A skewed pod sleeps through what cannot help it, and wakes when the emptiest zone gains a pod.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Node b: {cpu: 4, labels: {zone: west}, taints: [closed]}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        labels: {app: web}
        topologySpreadConstraints:
          - {topologyKey: zone, maxSkew: 1, labelSelector: {matchLabels: {app: web}}}
    then:
      queue: {web: unschedulable}
  - add: {Pod db: {node: b, labels: {app: db}}, Pod other/web: {node: b, labels: {app: web}}}
  - add: {Node zoneless: {cpu: 4, taints: [closed]}}
  - update: {Node a: {labels: {disk: ssd}}}
  - add: {Service web: {spec: {selector: {app: web}}}}
  - delete: Pod db
    expect:
      queue: {web: unschedulable}
  - add: {Pod second: {node: b, labels: {app: web}}}
    then:
      decisions: [Bind web a]
---
about: A counted pod is deleted.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Node b: {cpu: 4, labels: {zone: west}, taints: [closed]}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        labels: {app: web}
        topologySpreadConstraints:
          - {topologyKey: zone, maxSkew: 1, labelSelector: {matchLabels: {app: web}}}
    then:
      queue: {web: unschedulable}
  - delete: Pod first
    then:
      decisions: [Bind web a]
---
about: A counted pod is relabelled.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Node b: {cpu: 4, labels: {zone: west}, taints: [closed]}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        labels: {app: web}
        topologySpreadConstraints:
          - {topologyKey: zone, maxSkew: 1, labelSelector: {matchLabels: {app: web}}}
    then:
      queue: {web: unschedulable}
  - update: {Pod first: {labels: {app: db}}}
    then:
      decisions: [Bind web a]
---
about: A counted pod starts terminating.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Node b: {cpu: 4, labels: {zone: west}, taints: [closed]}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        labels: {app: web}
        topologySpreadConstraints:
          - {topologyKey: zone, maxSkew: 1, labelSelector: {matchLabels: {app: web}}}
    then:
      queue: {web: unschedulable}
  - update: {Pod first: {metadata: {deletionTimestamp: "2027-01-01T00:00:00Z"}}}
    then:
      decisions: [Bind web a]
---
about: The pod is relabelled, and no longer counts itself.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Node b: {cpu: 4, labels: {zone: west}, taints: [closed]}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        labels: {app: web}
        topologySpreadConstraints:
          - {topologyKey: zone, maxSkew: 1, labelSelector: {matchLabels: {app: web}}}
    then:
      queue: {web: unschedulable}
  - update: {Pod web: {labels: {app: db}}}
    then:
      decisions: [Bind web a]
---
about: The emptiest zone's last node is deleted.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Node b: {cpu: 4, labels: {zone: west}, taints: [closed]}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        labels: {app: web}
        topologySpreadConstraints:
          - {topologyKey: zone, maxSkew: 1, labelSelector: {matchLabels: {app: web}}}
    then:
      queue: {web: unschedulable}
  - delete: Node b
    then:
      decisions: [Bind web a]
---
about: That node loses its zone.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Node b: {cpu: 4, labels: {zone: west}, taints: [closed]}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        labels: {app: web}
        topologySpreadConstraints:
          - {topologyKey: zone, maxSkew: 1, labelSelector: {matchLabels: {app: web}}}
    then:
      queue: {web: unschedulable}
  - update: {Node b: {labels: {zone: null}}}
    then:
      decisions: [Bind web a]
---
about: That node stops matching the pod's node selector.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east, disk: ssd}}
      Node b: {cpu: 4, labels: {zone: west, disk: ssd}, taints: [closed]}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        labels: {app: web}
        nodeSelector: {disk: ssd}
        topologySpreadConstraints:
          - {topologyKey: zone, maxSkew: 1, labelSelector: {matchLabels: {app: web}}}
    then:
      queue: {web: unschedulable}
  - update: {Node b: {labels: {disk: hdd}}}
    then:
      decisions: [Bind web a]
---
about: That node gains a taint, which the constraint honours.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Node b: {cpu: 4, labels: {zone: west}, unschedulable: true}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        labels: {app: web}
        topologySpreadConstraints:
          - {topologyKey: zone, maxSkew: 1, labelSelector: {matchLabels: {app: web}}, nodeTaintsPolicy: Honor}
    then:
      queue: {web: unschedulable}
  - update: {Node b: {taints: [closed]}}
    then:
      decisions: [Bind web a]
---
about: A node brings the domain that minDomains asks for.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Pod first: {node: a, labels: {app: web}}
      Pod web:
        labels: {app: web}
        topologySpreadConstraints:
          - {topologyKey: zone, maxSkew: 1, labelSelector: {matchLabels: {app: web}}, minDomains: 2}
    then:
      queue: {web: unschedulable}
  - add: {Node b: {cpu: 4, labels: {zone: west}}}
    then:
      decisions: [Bind web b]
---
about: The Service that gave the pod a hard default constraint is deleted.
settings:
  profiles:
    - plugins:
        - name: PodTopologySpread
          args: {defaultingType: List, defaultConstraints: [{topologyKey: zone, maxSkew: 1}]}
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Node b: {cpu: 4, labels: {zone: west}, taints: [closed]}
      Pod first: {node: a, labels: {app: web}}
      Service web: {spec: {selector: {app: web}}}
      Pod web: {labels: {app: web}}
    then:
      queue: {web: unschedulable}
  - add: {Service db: {spec: {selector: {app: db}}}}
    expect:
      queue: {web: unschedulable}
  - delete: Service web
    then:
      decisions: [Bind web a]
---
about: Its ReplicaSet, which did the same, is deleted.
settings:
  profiles:
    - plugins:
        - name: PodTopologySpread
          args: {defaultingType: List, defaultConstraints: [{topologyKey: zone, maxSkew: 1}]}
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, labels: {zone: east}}
      Node b: {cpu: 4, labels: {zone: west}, taints: [closed]}
      Pod first: {node: a, labels: {app: web}}
      ReplicaSet web: {spec: {replicas: 0, selector: {matchLabels: {app: web}}}}
      Pod web: {labels: {app: web}, owner: ReplicaSet/web}
    then:
      queue: {web: unschedulable}
  - update: {ReplicaSet web: {annotations: {revision: two}}}
    expect:
      queue: {web: unschedulable}
  - delete: ReplicaSet web
    then:
      decisions: [Bind web a]
