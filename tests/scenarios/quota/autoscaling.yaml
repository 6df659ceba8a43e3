about: Only as many Jobs make pods for an autoscaler as the quota could run, and the next follows when one leaves.
steps:
  - add:
      ResourceFlavor std: {spec: {nodeLabels: {pool: a}}}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 4}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      # A pod of its own keeps the simulated cluster from making the others.
      Pod first-0: {owner: Job/first, status: {phase: Failed}}
      Job first: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}}
      Pod second-0: {owner: Job/second, status: {phase: Failed}}
      Job second: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}}
    then:
      decisions:
        - Inadmissible first: {cause: NoRoom, resume: true, updates: {main: {nodeSelector: {pool: a}}}}
        - Inadmissible second: {cause: NoScaleUp}
  - restart:
    add: [{type: RELIST, id: r, kinds: []}, {type: SYNCED, id: r}]
    then:
      decisions: [Synced r, Inadmissible first: {resume: true}]
  - add: {Pod first-1: {cpu: 3, owner: Job/first}}
    then:
      decisions: [Inadmissible first, Unschedulable first-1]
  - delete: [Pod first-1, Job first]
    then:
      decisions: [Inadmissible second: {cause: NoRoom, resume: true}]
---
about: The quota of a Job that waits for nodes goes to whatever can run, and the Job is suspended meanwhile.
steps:
  - add:
      Node small: {cpu: 2}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 4}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod big-0: {owner: Job/big, status: {phase: Failed}}
      Job big: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}}
    then:
      decisions: [Inadmissible big: {resume: true}]
  - add: {Pod little: {cpu: 2, runs: 10, labels: {kueue.x-k8s.io/queue-name: q}}}
    then:
      decisions:
        - Admit little
        - Bind little
        - Inadmissible big: {cause: NoScaleUp, suspend: true}
        - Inadmissible big: {short: quota}
  - run: 10s
    expect:
      decisions: [Inadmissible big: {resume: true}]
---
about: A higher priority takes the place of a pod that asks for nodes.
steps:
  - add:
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 2}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod low-{1..3}: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions:
        - Inadmissible low-1
        - Unschedulable low-1
        - Inadmissible low-2
        - Unschedulable low-2
        - Inadmissible low-3: {cause: NoScaleUp}
  - add: {Pod high: {cpu: 1, priority: 5, labels: {kueue.x-k8s.io/queue-name: q}}}
    then:
      decisions: [Inadmissible high, Unschedulable high, Inadmissible low-2: {cause: NoScaleUp}]
---
about: A Job's real pods tolerate a taint that its template does not. They are made again for the flavor that has room.
steps:
  - add:
      Node b-1: {cpu: 4, labels: {pool: b}, taints: [gpu]}
      ResourceFlavor a: {spec: {nodeLabels: {pool: a}}}
      ResourceFlavor b: {spec: {nodeLabels: {pool: b}}}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: a, resources: [{name: cpu, nominalQuota: 4}]}
                - {name: b, resources: [{name: cpu, nominalQuota: 4}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod train-0: {owner: Job/train, status: {phase: Failed}}
      Job train: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}}
    then:
      decisions: [Inadmissible train: {resume: true, updates: {main: {nodeSelector: {pool: a}}}}]
  - update: {Job train: {spec: {suspend: false}}}
    add:
      Pod train-1:
        cpu: 3
        owner: Job/train
        tolerates: [gpu]
        nodeSelector: {pool: a}
        annotations: {roadstead/added: '{"nodeSelector": {"pool": "a"}}'}
    then:
      decisions: [Inadmissible train: {cause: OtherFlavor, suspend: true}]
  - restart:
    update: {Job train: {spec: {suspend: true}}}
    delete: Pod train-1
    then:
      decisions: [Admit train: {resume: true, flavors: {main: {cpu: b}}}]
---
about: A Job that can start in part asks for nodes for as many pods as its quota allows.
steps:
  - add:
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 3}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Job sweep:
        labels: {kueue.x-k8s.io/queue-name: q}
        annotations: {kueue.x-k8s.io/job-min-parallelism: "1"}
        spec: {parallelism: 9, template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}
    then:
      decisions: [Inadmissible sweep: {counts: {main: 3}}, "Unschedulable sweep-0000{1..3}"]
---
about: A Bind brings the tolerations of the pod's flavor, also when it is repeated.
manual: [Bind]
steps:
  - add:
      Node n: {cpu: 4, taints: ["spot=yes:NoExecute"]}
      ResourceFlavor std: {spec: {tolerations: [&spot {key: spot, operator: Exists, effect: NoExecute}]}}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 4}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod web: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Admit web, Bind web n: {tolerations: [*spot]}]
  - restart:
    add: [{type: RELIST, id: r, kinds: []}, {type: SYNCED, id: r}]
    then:
      decisions: [Synced r, Bind web n: {tolerations: [*spot]}]
---
about: The node goes to the Job that asked for it, though another of the same second has a lower uid.
ignore: [Inadmissible, Unschedulable]
steps:
  - add:
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 4}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      # A pod of its own keeps the simulated cluster from making the others.
      Pod first-0: {owner: Job/first, status: {phase: Failed}}
      Job first: {uid: z, labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}}
    then: {}
  - add:
      Pod second-0: {owner: Job/second, status: {phase: Failed}}
      Job second: {uid: a, labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}}
    then: {}
  - add: {Pod first-1: {cpu: 3, owner: Job/first}}
    then: {}
  - add: {Node a: {cpu: 8}}
    then:
      decisions: [Admit first, Bind first-1 a]
---
about: A Job that is suspended by hand while it asks for nodes is held, and the next asks in its place.
steps:
  - add:
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 4}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod first-0: {owner: Job/first, status: {phase: Failed}}
      Job first: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}}
      Pod second-0: {owner: Job/second, status: {phase: Failed}}
      Job second: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}}
    then:
      decisions: [Inadmissible first: {resume: true}, Inadmissible second: {cause: NoScaleUp}]
  - update: {Job first: {spec: {suspend: false}}}
    then:
      decisions: []
  - update: {Job first: {spec: {suspend: true}}}
    then:
      decisions: [Inadmissible first: {cause: Held, suspend: null}, Inadmissible second: {resume: true}]
  - delete: Job second
    add: {Node n: {cpu: 4}}
    then:
      decisions: []
  - update: {Job first: {spec: {suspend: false}}}
    then:
      decisions: [Admit first]
---
about: In a cohort, work that would not borrow asks first, and then the higher priority, whichever queue has it.
ignore: [Unschedulable]
steps:
  - add:
      ResourceFlavor std: {}
      ClusterQueue q-{1..3}:
        spec:
          cohortName: all
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 2}]}
      LocalQueue a: {spec: {clusterQueue: q-1}}
      LocalQueue b: {spec: {clusterQueue: q-2}}
      LocalQueue c: {spec: {clusterQueue: q-3}}
      Pod low: {cpu: 4, priority: 1, labels: {kueue.x-k8s.io/queue-name: a}}
    then:
      decisions: [Inadmissible low: {short: nodes}]
  - add: {Pod high: {cpu: 5, priority: 5, labels: {kueue.x-k8s.io/queue-name: b}}}
    then:
      decisions: [Inadmissible high: {short: nodes}, Inadmissible low: {cause: NoScaleUp}]
  - add: {Pod owed: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: c}}}
    then:
      decisions:
        - Inadmissible owed: {short: nodes}
        - Inadmissible high: {cause: NoScaleUp}
        - Inadmissible low: {cause: NoRoom}
