about: Quota is reserved until the checks are ready, without blocking a strict queue. Their selector is honoured.
steps:
  - add:
      Node a: {cpu: 9}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          queueingStrategy: StrictFIFO
          admissionChecks: [budget]
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 4}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod train-0: {owner: Job/train, status: {phase: Failed}}
      Job train: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}}
      Workload train: {owner: Job/train, spec: {queueName: q, podSets: [{template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}]}}
      Pod small: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod other: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions:
        - Inadmissible train: {short: checks, about: [budget]}
        - Inadmissible small: {short: checks}
        - Inadmissible other: {short: quota}
  - restart:
    run: 1h
    expect: {decisions: []}
  - update: {Workload train: {status: {admissionChecks: [{name: budget, state: Ready, podSetUpdates: [{name: main, nodeSelector: {paid: x}}]}]}}}
    then:
      decisions: [Inadmissible train: {cause: NoRoomAfterChecks, resume: true}]
  - add: {Node b: {cpu: 4, labels: {paid: x}}}
    then:
      decisions:
        - Admit train: {held: [{podSet: main, node: b}], updates: {main: {nodeSelector: {paid: x}}}}
---
about: A check that asks for a retry frees the quota for as long as it says, and one that rejects frees it for good.
steps:
  - add:
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          admissionChecksStrategy: {admissionChecks: [{name: budget}, {name: other, onFlavors: [spot]}]}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 4}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod train-0: {owner: Job/train, status: {phase: Failed}}
      Job train: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}}
      Workload train: {owner: Job/train, spec: {queueName: q, podSets: [{template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}]}}
    then:
      decisions: [Inadmissible train: {short: checks, about: [budget]}]
      metrics: {roadstead_queue_reserved_quota: 3}
  - update: {Workload train: {status: {admissionChecks: [{name: budget, state: Retry, requeueAfterSeconds: 60, lastTransitionTime: "2026-01-01T00:00:00Z"}]}}}
    then:
      decisions: [Inadmissible train: {cause: CheckRetries}]
      metrics: {roadstead_queue_reserved_quota: 0}
  - update: {Workload train: {status: {admissionChecks: [{name: budget, state: Pending}]}}}
    run: 59s
    expect: {decisions: []}
  - run: 1s
    expect:
      decisions: [Inadmissible train: {short: checks}]
  - update: {Workload train: {status: {admissionChecks: [{name: budget, state: Rejected}]}}}
    then:
      decisions: [Inadmissible train: {cause: CheckRejected}]
      metrics: {roadstead_queue_reserved_quota: 0}
---
about: An answer holds for one admission.
ignore: [Bind, Evict]
steps:
  - add:
      Node a: {cpu: 9}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          admissionChecks: [budget]
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 4}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod train-0: {owner: Job/train, status: {phase: Failed}}
      Job train: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}}
      Workload train: {owner: Job/train, spec: {queueName: q, podSets: [{template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}]}}
    update: {Workload train: {status: {admissionChecks: [{name: budget, state: Ready}]}}}
    then:
      decisions: [Admit train]
  - update: {LocalQueue q: {spec: {stopPolicy: HoldAndDrain}}}
    then:
      decisions: [Inadmissible train: {reason: LocalQueueStopped}, Inadmissible train]
  - update: {LocalQueue q: {spec: {stopPolicy: None}}}
    then:
      decisions: [Inadmissible train: {cause: ChecksSpent}]
  - update: {Workload train: {status: {admissionChecks: [{name: budget, state: Pending}]}}}
    then:
      decisions: [Inadmissible train: {short: checks}]
