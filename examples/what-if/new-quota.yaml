# Moves 4 GPUs of the quota in day.yaml from speech to vision.
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ClusterQueue
  metadata: {name: speech}
  spec:
    namespaceSelector: {}
    resourceGroups:
      - coveredResources: [nvidia.com/gpu]
        flavors:
          - {name: standard, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ClusterQueue
  metadata: {name: vision}
  spec:
    namespaceSelector: {}
    resourceGroups:
      - coveredResources: [nvidia.com/gpu]
        flavors:
          - {name: standard, resources: [{name: nvidia.com/gpu, nominalQuota: 12}]}
