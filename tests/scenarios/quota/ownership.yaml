about: Pods inherit their queue from their owners, whenever those appear, and wait for what is missing.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      Pod web-{1..2}: {cpu: 1, owner: ReplicaSet/web-abc}
      ReplicaSet web-abc: {owner: Deployment/web}
      Deployment web: {labels: {kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/priority-class: high}}
    then:
      decisions:
        - Inadmissible web-1: {message: WorkloadPriorityClass 'high' not found}
        - Inadmissible web-2
  - delete: Pod web-2
    add: {WorkloadPriorityClass high: {value: 9}}
    then:
      decisions: [Inadmissible web-1: {message: LocalQueue 'default/q' not found}]
  - add:
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 1}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
    then:
      decisions: [Inadmissible web-1: {message: "*ResourceFlavor 'std', which was not found"}]
  - add: {ResourceFlavor std: {}}
    then:
      decisions: [Admit web-1]
  - delete: Deployment web
    restart:
    then:
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 1
---
about: What Kueue admitted keeps its quota and its flavor. Kueue's gate holds nothing back, but others do.
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ResourceFlavor spare: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 2}]}
                - {name: spare, resources: [{name: cpu, nominalQuota: 2}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Workload earlier:
        spec: {queueName: q, podSets: [{count: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}]}
        status: {admission: {clusterQueue: q, podSetAssignments: [{name: main, flavors: {cpu: spare}}]}}
      Pod ours: {cpu: 1, schedulingGates: [{name: kueue.x-k8s.io/admission}], labels: {kueue.x-k8s.io/queue-name: q}}
      Pod theirs: {cpu: 1, schedulingGates: [{name: example.com/wait}], labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Admit ours, Bind ours]
      queue: {theirs: gated}
      metrics:
        kueue_cluster_queue_resource_usage{flavor=spare}: 2
  - update: {Workload earlier: {status: {reclaimablePods: [{name: main, count: 1}]}}}
    expect:
      metrics:
        kueue_cluster_queue_resource_usage{flavor=spare}: 1
---
about: With external quota, queues are another controller's business, but gangs are still placed whole.
settings: {quota: {mode: external}}
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 0}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod lone: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod member:
        labels: {kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/pod-group-name: g}
        annotations: {kueue.x-k8s.io/pod-group-total-count: "2"}
    then:
      decisions: [Inadmissible g: {short: members}, Bind lone]
---
about: A group with fast admission takes quota and room for all its pods when the first comes.
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 10}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod p-1: &member
        cpu: 2
        labels: {kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/pod-group-name: g}
        annotations: {kueue.x-k8s.io/pod-group-total-count: "3", kueue.x-k8s.io/pod-group-fast-admission: "true"}
    then:
      decisions: [Admit g, Bind p-1]
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 6
  - add: {Pod p-2: *member}
    then:
      decisions: [Bind p-2]
