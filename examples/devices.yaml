# Two GPUs of different models, and two pods that each claim the large one.
- {kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 8}}}
- apiVersion: resource.k8s.io/v1
  kind: DeviceClass
  metadata: {name: gpu.example.com}
  spec:
    selectors: [{cel: {expression: "device.driver == 'gpu.example.com'"}}]
- apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  metadata: {name: a}
  spec:
    driver: gpu.example.com
    nodeName: a
    pool: {name: a, generation: 1, resourceSliceCount: 1}
    devices:
      - {name: gpu-0, capacity: {memory: {value: 24Gi}}}
      - {name: gpu-1, capacity: {memory: {value: 80Gi}}}
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaimTemplate
  metadata: {name: large-gpu}
  spec:
    spec:
      devices:
        requests:
          - name: gpu
            exactly:
              deviceClassName: gpu.example.com
              selectors:
                - cel: {expression: "device.capacity['gpu.example.com'].memory.isGreaterThan(quantity('40Gi'))"}
- kind: StatefulSet
  metadata: {name: train}
  spec:
    replicas: 2
    template:
      spec:
        resourceClaims: [{name: gpu, resourceClaimTemplateName: large-gpu}]
        containers: [{name: main, resources: {claims: [{name: gpu}]}}]
