- {kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 4, memory: 16Gi}}}
- {kind: Node, metadata: {name: b}, status: {allocatable: {cpu: 8, memory: 32Gi}}}
- kind: Node
  metadata: {name: gpu}
  spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
  status: {allocatable: {cpu: 32, memory: 128Gi}}
- {kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, resources: {requests: {cpu: 2}}}]}}
- {kind: Pod, metadata: {name: etl}, spec: {containers: [{name: main, resources: {requests: {cpu: 16}}}]}}
