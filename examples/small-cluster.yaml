# Three nodes and some work for them:  roadstead replay examples/small-cluster.yaml
apiVersion: v1
kind: Node
metadata:
  name: general-1
  labels: {kubernetes.io/hostname: general-1}
status:
  allocatable: {cpu: 4, memory: 16Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: general-2
  labels: {kubernetes.io/hostname: general-2}
status:
  allocatable: {cpu: 4, memory: 16Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
  labels: {kubernetes.io/hostname: gpu-1}
spec:
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
status:
  allocatable: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 2, pods: 110}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: example.com/web:1
          resources: {requests: {cpu: 1500m, memory: 2Gi}}
---
# Only two of these fit at once, so the third starts when the first two end.
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 3
  template:
    metadata: {annotations: {roadstead/run-seconds: "600"}}
    spec:
      restartPolicy: Never
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - name: train
          image: example.com/train:1
          resources: {limits: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}}
---
# This one fits nowhere, and the summary says why.
apiVersion: v1
kind: Pod
metadata: {name: report}
spec:
  containers:
    - name: report
      image: example.com/report:1
      resources: {requests: {cpu: 2, memory: 1Gi}}
