about: Shares fill a device before they open another, and never span two.
steps:
  - add:
      Node a: {gpus: 2}
      Pod large-{1..2}: {annotations: {gpu-fraction: "0.6"}}
      Pod medium: {annotations: {gpu-fraction: "0.5"}}
      Pod small: {annotations: {gpu-fraction: "0.4"}}
    then:
      decisions:
        - Bind large-1 a: {devices: [0]}
        - Bind large-2 a: {devices: [1]}
        - Unschedulable medium: {message: "*1 Insufficient nvidia.com/gpu*"}
        - Bind small a: {devices: [0]}
  - delete: Pod large-2
    then:
      decisions:
        - Bind medium a: {devices: [1]}
---
about: Whole GPUs must be untouched, however small the share that touches one.
steps:
  - add:
      Node a: {gpus: 3}
      Pod tiny: {node: a, annotations: {gpu-fraction: "0.001", roadstead/devices: "1"}}
      Pod three: {gpus: 3}
      Pod two: {gpus: 2}
    then:
      decisions:
        - Unschedulable three
        - Bind two a: {devices: [0, 2]}
  - delete: [Pod two, Pod tiny]
    then:
      decisions:
        - Bind three a: {devices: [0, 1, 2]}
---
about: A running pod that names no devices takes the lowest free ones, and keeps them over a restart.
steps:
  - add:
      Node a: {gpus: 3}
      Pod first: {node: a, gpus: 1}
      Pod second: {node: a, gpus: 1}
  - delete: Pod first
  - restart:
  - add:
      Pod new: {gpus: 2}
    then:
      decisions:
        - Bind new a: {devices: [0, 2]}
---
about: When that guess meets a pod that names the same device, another device is closed instead.
steps:
  - add:
      Node a: {gpus: 2}
      Pod guessed: {node: a, gpus: 1}
      Pod named: {node: a, annotations: {gpu-fraction: "0.75", roadstead/devices: "0"}}
      Pod new: {annotations: {gpu-fraction: "0.5"}}
    then:
      decisions: [Unschedulable new]
  - delete: Pod guessed
    then:
      decisions:
        - Bind new a: {devices: [1]}
---
about: An unconfirmed Bind holds its share over a restart, and gives it back when refused.
manual: [Bind]
steps:
  - add:
      Node a: {gpus: 1}
      Pod first: {annotations: {gpu-fraction: "0.75"}}
    then:
      decisions: [Bind first a]
  - restart:
  - add:
      Pod second: {annotations: {gpu-fraction: "0.5"}}
    then:
      decisions: [Unschedulable second]
  - refuse: Bind first
    then:
      decisions:
        - Bind second a: {devices: [0]}
---
about: The device that the executor reports wins over the one that was decided.
manual: [Bind]
steps:
  - add:
      Node a: {gpus: 2}
      Pod share: {annotations: {gpu-fraction: "0.5"}}
    then:
      decisions:
        - Bind share a: {devices: [0]}
  - add:
      Pod share: {node: a, annotations: {gpu-fraction: "0.5", roadstead/devices: "1"}}
      Pod whole: {gpus: 1}
    then:
      decisions:
        - Bind whole a: {devices: [0]}
---
about: A pod whose GPU annotations make no sense waits with the reason, until they are mended.
steps:
  - add:
      Node n: {gpus: 4}
      Pod a: {annotations: {gpu-fraction: "1.5"}}
      Pod b: {annotations: {gpu-fraction: "0"}}
      Pod c: {annotations: {gpu-memory: 2Gi}}
      Pod d: {gpus: 1, annotations: {gpu-fraction: "0.5"}}
      Pod e: {annotations: {gpu-fraction: "0.5", gpu-fraction-num-devices: "2"}}
    then:
      decisions:
        - Unschedulable a: {message: "*gpu-fraction: '1.5' is not*"}
        - Unschedulable b: {message: "*above 0*"}
        - Unschedulable c: {message: "*gpu-memory: '2Gi' is not a whole number of MiB*"}
        - Unschedulable d: {message: "*exclude one another*"}
        - Unschedulable e: {message: "*several GPUs are not supported*"}
  - update:
      Pod a: {annotations: {gpu-fraction: "0.5"}}
    then:
      decisions:
        - Bind a n: {devices: [0]}
---
about: A running pod holds whatever can be made of its annotations.
steps:
  - add:
      Node n: {gpus: 5}
      Pod twice: {node: n, gpus: 2, annotations: {roadstead/devices: "1,1", gpu-fraction: "0.1"}}
      Pod halves: {node: n, annotations: {gpu-fraction: "0.5", gpu-fraction-num-devices: "2"}}
      Pod none: {node: n, annotations: {gpu-fraction: "0"}}
      Pod whole-{1..2}: {gpus: 1}
    then:
      decisions:
        - Bind whole-1 n: {devices: [4]}
        - Unschedulable whole-2
---
about: GPU memory is a share that depends on the node, under the gpu policy too.
policy: gpu
steps:
  - add:
      Node plain: {cpu: 64}
      Node unlabelled: {gpus: 1}
      Node small: {gpus: 1, labels: {nvidia.com/gpu.memory: "4000"}}
      Node large: {gpus: 1, labels: {nvidia.com/gpu.memory: "17179869184"}}
      Pod infer-{1..3}: {annotations: {gpu-memory: "8192"}}
    then:
      decisions:
        - Bind infer-1 large: {devices: [0]}
        - Bind infer-2 large: {devices: [0]}
        - Unschedulable infer-3: {message: "*1 Insufficient nvidia.com/gpu, 3 node(s) had no GPU that*"}
  - restart:
    update:
      Node large: {labels: {nvidia.com/gpu.memory: "40960"}}
    then:
      decisions:
        - Bind infer-3 large: {devices: [0]}
  - update:
      Pod infer-1: {annotations: {gpu-memory: "20480"}}
    add:
      Pod fifth: {annotations: {gpu-fraction: "0.2"}, nodeSelector: {kubernetes.io/hostname: large}}
    then:
      decisions: [Unschedulable fifth]
---
about: Whole GPUs are not counted under the kubernetes policy if NodeResourcesFit ignores their group.
settings:
  profiles: [{policy: kubernetes, plugins: [{name: NodeResourcesFit, args: {ignoredResourceGroups: [nvidia.com]}}]}]
steps:
  - add:
      Node n: {gpus: 1}
      Pod p-{1..3}: {gpus: 1}
    then:
      decisions:
        - Bind p-{1..3} n
---
about: Whole GPUs are not counted under the gpu policy if NodeResourcesFit ignores their group.
settings:
  profiles: [{policy: gpu, plugins: [{name: NodeResourcesFit, args: {ignoredResourceGroups: [nvidia.com]}}]}]
steps:
  - add:
      Node n: {gpus: 1}
      Pod p-{1..3}: {gpus: 1}
    then:
      decisions:
        - Bind p-{1..3} n
