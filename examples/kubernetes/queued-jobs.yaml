# A queue of 8 CPUs, and two Jobs of 6. The second starts when the first has ended.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: standard}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - {name: standard, resources: [{name: cpu, nominalQuota: 8}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main}
spec: {clusterQueue: research}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: first
  labels: {kueue.x-k8s.io/queue-name: main}
spec:
  suspend: true
  parallelism: 3
  completions: 3
  template:
    spec:
      schedulerName: roadstead
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "30"], resources: {requests: {cpu: 2}}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: second
  labels: {kueue.x-k8s.io/queue-name: main}
spec:
  suspend: true
  parallelism: 3
  completions: 3
  template:
    spec:
      schedulerName: roadstead
      restartPolicy: Never
      containers:
        - {name: main, image: busybox, command: [sleep, "30"], resources: {requests: {cpu: 2}}}
