- {kind: Node, metadata: {name: a}, status: {allocatable: {nvidia.com/gpu: 8}}}
- kind: Pod
  metadata: {name: notebook}
  spec: {nodeName: a, priority: 10, containers: [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]}
- kind: Pod
  metadata: {name: sweep}
  spec: {nodeName: a, priority: 0, containers: [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]}
- kind: Pod
  metadata: {name: serve}
  spec: {priority: 100, containers: [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]}
