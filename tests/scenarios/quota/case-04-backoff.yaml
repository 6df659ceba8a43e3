about: A workload that never gets ready is evicted at 100, 260 and 480 s, and deactivated at 780 s.
settings:
  quota:
    waitForPodsReady:
      timeoutSeconds: 100
      requeuingStrategy: {backoffBaseSeconds: 60, backoffMaxSeconds: 200, backoffLimitCount: 3}
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod other: {cpu: 1, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Workload w:
        spec:
          queueName: q
          podSets: [{template: {spec: {containers: [{resources: {requests: {cpu: 2}}}]}}}]
    run: 159s
    expect:
      decisions:
        - Admit w: {at: "*00:00:00Z"}
        - Inadmissible w: {at: "*00:01:40Z", reason: PodsReadyTimeout}
  - delete: Pod other
    then:
      decisions: []
      metrics:
        kueue_pending_workloads{status=inadmissible}: 1
  - restart:
    run: 1h
    expect:
      decisions:
        - Admit w: {at: "*00:02:40Z"}
        - Inadmissible w: {at: "*00:04:20Z", reason: PodsReadyTimeout}
        - Admit w: {at: "*00:06:20Z"}
        - Inadmissible w: {at: "*00:08:00Z", reason: PodsReadyTimeout}
        - Admit w: {at: "*00:11:20Z"}
        - Inadmissible w: {at: "*00:13:00Z", reason: RequeuingLimitExceeded}
        - Inadmissible w: {message: "it was deactivated*"}
  - update: {Workload w: {spec: {active: false}}}
  - update: {Workload w: {spec: {active: true}}}
    then:
      decisions: [Admit w]
