about: A record counts for nothing beside its Job, and deactivating it holds the Job.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 8}]}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Job train:
        uid: second
        labels: {kueue.x-k8s.io/queue-name: q}
        spec: {suspend: true, parallelism: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}
      Workload job-train-old:
        annotations: {roadstead/record-of: Job/train}
        labels: {kueue.x-k8s.io/job-uid: first}
        spec: {queueName: q, active: false}
      Workload job-gone:
        annotations: {roadstead/record-of: Job/gone}
        spec: {queueName: q, podSets: [{template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}]}
    then:
      decisions: [Admit train]
  - add:
      Workload job-train:
        annotations: {roadstead/record-of: Job/train}
        labels: {kueue.x-k8s.io/job-uid: second}
        spec: {queueName: q, podSets: [{count: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}]}
        status: {admission: {clusterQueue: q, podSetAssignments: [{flavors: {cpu: std}, count: 2}]}}
    restart:
    then:
      decisions: []
      metrics: {"kueue_cluster_queue_resource_usage{cluster_queue=q}": 2}
  - update: {Workload job-train: {spec: {active: false}}}
    run: 1h
    expect:
      decisions:
        - Inadmissible train: {reason: Deactivated}
        - Evict train-0000{1..2}
        - Inadmissible train: {cause: Deactivated}
      placed: {}
  - update: {Workload job-train: {spec: {active: true}}}
    then:
      decisions: [Admit train]
---
about: An admission that covers some of a workload's pods gives the others no quota.
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 1}]}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod running: {cpu: 1, node: n, annotations: {kueue.x-k8s.io/workload: w}}
      Workload w:
        spec: {queueName: q, podSets: [{count: 3, template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}]}
        status: {admission: {clusterQueue: q, podSetAssignments: [{flavors: {cpu: std}, count: 1}]}}
    then:
      metrics: {"kueue_cluster_queue_resource_usage{cluster_queue=q}": 1}
---
about: The Workload of an unknown kind of job gives its quota up if no pods come, and queues again if they do.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 1}]}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Workload w:
        owner: AppWrapper/w
        spec: {queueName: q, podSets: [{template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}]}
    run: 299s
    expect:
      decisions: [Admit w]
  - run: 1s
    restart:
  - run: 1h
    expect:
      decisions: [Inadmissible w: {reason: Abandoned}, Inadmissible w: {cause: Abandoned}]
      metrics: {"kueue_cluster_queue_resource_usage{cluster_queue=q}": 0}
  - add: {Pod late: {cpu: 1, owner: AppWrapper/w}}
    run: 1h
    expect:
      decisions: [Admit w]
      placed: {late: n}
---
about: After a roll-back, a pod that has no gate of Kueue's waits until Kueue has admitted all of its record.
settings: {quota: {mode: external}}
steps:
  - add:
      Node n: {cpu: 100}
      Pod ring-{1..2}:
        cpu: 1
        labels: {kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/pod-group-name: ring}
        annotations: {kueue.x-k8s.io/pod-group-total-count: "2"}
      Workload ring: {annotations: {roadstead/record-of: Workload/ring}, spec: {queueName: q, podSets: [{count: 2}]}}
    restart:
    then:
      decisions: [Inadmissible ring-1: {message: "Kueue has yet to admit its Workload, 'ring'"}, Inadmissible ring-2]
  - update:
      Workload ring:
        status:
          admission: {clusterQueue: q, podSetAssignments: [{count: 1}]}
          conditions: [{type: Admitted, status: "True"}]
    then:
      decisions: []
  - update: {Workload ring: {status: {admission: {podSetAssignments: [{count: 2}]}}}}
    then:
      decisions: [Admit ring, "Bind ring-{1..2} n"]
