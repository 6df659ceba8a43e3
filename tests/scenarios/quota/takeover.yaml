about: A job that another leader has suspended to make room queues again, and is not taken as held by its user.
ignore: [Bind, Synced]
steps:
  - add:
      Node n: {cpu: 50}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 1}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      # A pod of its own keeps the simulated cluster from making the others.
      Pod train-0: {owner: Job/train, status: {phase: Failed}}
      Job train: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}}
    then:
      decisions: [Admit train]
  - update: {Job train: {spec: {suspend: false}}}
    add: {Pod train-1: {cpu: 1, owner: Job/train}}
    run: 1m
  - restart:
    add: [{type: RELIST, id: r, kinds: []}]
    update: {Job train: {annotations: {roadstead/suspended-by: other/7}, spec: {suspend: true}}}
    delete: Pod train-1
  - add: {Pod urgent: {cpu: 1, node: n, labels: {kueue.x-k8s.io/queue-name: q}}}
  - add: [{type: SYNCED, id: r}]
    then:
      decisions: [Inadmissible train: {reason: GangIncomplete}, Inadmissible train: {cause: InsufficientQuota}]
  - delete: Pod urgent
    run: 1m
    expect:
      decisions: [Admit train: {resume: true}]
---
about: If the quota of a job that another leader has suspended is free again, the job is resumed.
ignore: [Bind, Synced]
steps:
  - add:
      Node n: {cpu: 50}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 1}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod train-0: {owner: Job/train, status: {phase: Failed}}
      Job train: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}}
    then:
      decisions: [Admit train]
  - update: {Job train: {spec: {suspend: false}}}
    add: {Pod train-1: {cpu: 1, owner: Job/train}}
    run: 1m
  - restart:
    add: [{type: RELIST, id: r, kinds: []}]
    update: {Job train: {annotations: {roadstead/suspended-by: other/7}, spec: {suspend: true}}}
    delete: Pod train-1
  - add: [{type: SYNCED, id: r}]
    then:
      decisions: [Admit train: {resume: true}]
  # Whoever resumes it leaves the annotation, as Kueue would. That must not outweigh a later hold.
  - update: {Job train: {spec: {suspend: false}}}
    add: {Pod train-2: {cpu: 1, owner: Job/train}}
    run: 1m
  - restart:
    add: [{type: RELIST, id: s, kinds: []}]
    update: {Job train: {spec: {suspend: true}}}
    delete: Pod train-2
  - add: [{type: SYNCED, id: s}]
    run: 1h
    expect:
      decisions: [Inadmissible train: {cause: Held}]
