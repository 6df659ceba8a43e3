about: A share passes over the tightest gap when the expected pods can fill that one exactly.
policy: gpu
steps:
  - add:
      Node a: {gpus: 2}
      Node full: {gpus: 5}
      Pod half-{1..10}: {node: full, annotations: {gpu-fraction: "0.5"}}
      Pod leaves-half: {node: a, annotations: {gpu-fraction: "0.5", roadstead/devices: "0"}}
      Pod leaves-more: {node: a, annotations: {gpu-fraction: "0.3", roadstead/devices: "1"}}
      Pod new: {annotations: {gpu-fraction: "0.2"}}
    then:
      decisions:
        - Bind new a: {devices: [1]}
---
about: A pod that wants no GPU leaves the CPU that free GPUs will need.
policy: gpu
steps:
  - add:
      Node lean: {cpu: 16, gpus: 2}
      Node rich: {cpu: 64, gpus: 4}
      Pod training: {node: rich, cpu: 8, gpus: 1}
      Pod new: {cpu: 12}
    then:
      decisions: [Bind new rich]
---
about: A pod that takes any model leaves the one that others demand, and remembers that over a restart.
policy: gpu
steps:
  - add:
      Node plenty: {gpus: 8, labels: {model: common}}
      Node scarce: {gpus: 2, labels: {model: rare}}
      Pod picky: {gpus: 1, nodeSelector: {model: rare}}
    then:
      decisions: [Bind picky scarce]
  - delete: Pod picky
  - restart:
  - add:
      Pod easy: {gpus: 1}
    then:
      decisions: [Bind easy plenty]
---
about: A small pod leaves the last node that a large one fits.
policy: gpu
steps:
  - add:
      Node exact: {gpus: 4}
      Node full: {gpus: 4}
      Node spare: {gpus: 6}
      Pod large: {node: full, gpus: 4}
      Pod new: {gpus: 1}
    then:
      decisions: [Bind new spare]
---
about: What a pod prefers outweighs the packing.
policy: gpu
steps:
  - add:
      Node open: {gpus: 1}
      Node wanted: {gpus: 8, labels: {zone: near}}
      Pod running: {node: open, annotations: {gpu-fraction: "0.5"}}
      Pod new:
        annotations: {gpu-fraction: "0.5"}
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - {weight: 1, preference: {matchExpressions: [{key: zone, operator: Exists}]}}
    then:
      decisions: [Bind new wanted]
---
about: Amounts too large for a double are placed like any other, on a node's first 4,096 GPUs.
policy: gpu
steps:
  - add:
      Node huge: {cpu: "1e25", memory: "1e29", gpus: 100000000000000000000}
      Node small: {cpu: 1, memory: 1Gi, gpus: 2}
      Pod vast: {cpu: "1e24", memory: "1e28", gpus: 4095}
      Pod vast-share: {memory: "1e28", annotations: {gpu-fraction: "0.001"}}
      Pod plain: {gpus: 2}
    then:
      decisions: [Bind vast huge, Bind vast-share huge, Bind plain small]
      metrics:
        roadstead_gpus{state=allocated}: 4097.001
---
about: The metrics say what is allocated, and why the rest is of no use to the average pod.
steps:
  - add:
      Node busy: {cpu: 8, memory: 8Gi, gpus: 4, labels: {model: a}}
      Node no-cpu: {cpu: 1, memory: 8Gi, gpus: 2, labels: {model: a}}
      Node no-memory: {cpu: 8, memory: 1Mi, gpus: 3, labels: {model: a}}
      Node other: {cpu: 8, memory: 8Gi, gpus: 8, labels: {model: b}}
      Pod share-{1..2}: {cpu: 2, memory: 1Gi, nodeSelector: {model: a}, annotations: {gpu-fraction: "0.75"}}
    then:
      metrics:
        roadstead_gpus{state=allocated}: 1.5
        roadstead_gpus{state=untouched}: 15
        roadstead_gpus{state=partial}: 0.5
        roadstead_fragmented_gpus{cause=selector}: 8
        roadstead_fragmented_gpus{cause=cpu}: 2
        roadstead_fragmented_gpus{cause=memory}: 3
        roadstead_fragmented_gpus{cause=size}: 0.5
