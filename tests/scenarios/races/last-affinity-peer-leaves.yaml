about: The only peer is terminating on a cordoned node. Once it is gone, the pod starts its group afresh.
subject: web
needs no replay: The pod is parked when the event comes.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, unschedulable: true}
      Node b: {cpu: 4}
      Pod peer: {node: a, labels: {app: web}, metadata: {deletionTimestamp: "2027-01-01T00:00:00Z"}}
      Pod web:
        labels: {app: web}
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
    then:
      queue: {web: unschedulable}
  - delete: Pod peer
    then:
      decisions: [Bind web b]
---
about: The peer goes while the pod is in flight.
subject: web
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4, unschedulable: true}
      Node b: {cpu: 4}
      Pod peer: {node: a, labels: {app: web}, metadata: {deletionTimestamp: "2027-01-01T00:00:00Z"}}
      Pod web:
        labels: {app: web}
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
  - begin: attempt
    decide: attempt
  - delete: Pod peer
  - finish: attempt
    then:
      decisions: [Bind web b]
