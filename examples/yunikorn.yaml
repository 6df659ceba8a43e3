# A queue for each namespace, held to 2 CPUs, and one for research that is guaranteed 3.
apiVersion: v1
kind: ConfigMap
metadata: {name: yunikorn-configs, namespace: yunikorn}
data:
  queues.yaml: |
    partitions:
      - name: default
        placementrules:
          - {name: tag, value: namespace, create: true}
        queues:
          - name: root
            childtemplate:
              resources: {max: {vcore: 2}}
            queues:
              - name: research
                resources: {guaranteed: {vcore: 3}}
---
apiVersion: v1
kind: Node
metadata: {name: node-1}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, resources: {requests: {cpu: 1}}}]
---
type: ADDED
at: "2026-01-01T00:01:00Z"
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: train, namespace: research}
  spec:
    containers: [{name: train, resources: {requests: {cpu: 3}}}]
