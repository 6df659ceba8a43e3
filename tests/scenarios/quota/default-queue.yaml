about: A namespace's default LocalQueue takes what names no queue, from when it is made until it is deleted.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 16, memory: 16Gi, resources: {example.com/slice: 8}}
      ResourceFlavor std: {}
      ClusterQueue lab:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 3}]}]}
  - add: {Pod early: {cpu: 2}}
    then: {decisions: [Bind early a]}
  - add:
      LocalQueue default: {spec: {clusterQueue: lab}}
      LocalQueue kube-system/default: {spec: {clusterQueue: lab}}
      Job pair:
        spec:
          parallelism: 2
          suspend: true
          template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
      Pod big: {cpu: 4}
      Pod kube-system/dns: {cpu: 4}
      Pod other/free: {cpu: 4}
    then:
      decisions in any order:
        - Inadmissible pair: {kind: Job, short: quota}
        - Inadmissible big: {short: quota}
        - Bind kube-system/dns a
        - Bind other/free a
  - restart:
    delete: Pod early
    then:
      decisions: [Admit pair, Bind pair-00001 a, Bind pair-00002 a]
  - delete: LocalQueue default
    then:
      decisions: [Bind big a]
      metrics: {"kueue_cluster_queue_resource_usage{cluster_queue=lab}": 2}
---
about: Work that must have a queue waits for one, if it is of a listed kind and in a selected namespace.
settings:
  quota:
    manageJobsWithoutQueueName: true
    frameworks: [batch/job]
    managedJobsNamespaceSelector: {matchLabels: {managed: "yes"}}
steps:
  - add:
      Node a: {cpu: 16}
      Namespace default: {labels: {managed: "yes"}}
      Job one: {spec: {template: {spec: {containers: [{name: main}]}}}}
      Pod web: {cpu: 1}
      Pod labelled: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: absent}}
      Pod other/labelled: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: absent}}
    then:
      decisions in any order:
        - Inadmissible one: {cause: NoLocalQueue}
        - Inadmissible labelled: {cause: NotFound}
        - Bind web a
        - Bind other/labelled a
  - restart:
    update: {Namespace default: {labels: {managed: null}}}
    then:
      decisions in any order: [Bind one-00001 a, Bind labelled a]
---
about: A transformed resource is charged as its output, to pods that are admitted and to those found running.
settings:
  quota:
    resources:
      quotaCheckStrategy: IgnoreUndeclared
      transformations: [{input: example.com/slice, strategy: Replace, outputs: {example.com/credits: 5}}]
steps:
  - add:
      Node a: {cpu: 16, resources: {example.com/slice: 8}}
      Pod found: {cpu: 1, resources: {example.com/slice: 1}, node: a}
      ResourceFlavor std: {}
      LocalQueue default: {spec: {clusterQueue: lab}}
      ClusterQueue lab:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [example.com/credits]
              flavors: [{name: std, resources: [{name: example.com/credits, nominalQuota: 20}]}]
      Pod new-{1..2}: {cpu: 1, resources: {example.com/slice: 2}}
    then:
      decisions:
        - Admit new-1
        - Bind new-1 a
        - Inadmissible new-2: {message: "*example.com/credits*(10 wanted, 5 free)"}
  - restart:
    delete: Pod found
    then: {decisions: [Admit new-2, Bind new-2 a]}
