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
about: A share that makes no sense is rejected, with its place.
steps:
  - reject: {add: {Pod a: {annotations: {gpu-fraction: "1.5"}}}, because: "gpu-fraction: '1.5' is not"}
  - reject: {add: {Pod b: {annotations: {gpu-fraction: "0"}}}, because: "above 0"}
  - reject: {add: {Pod c: {annotations: {gpu-fraction: half}}}, because: "such as 0.25"}
  - reject: {add: {Pod d: {gpus: 1, annotations: {gpu-fraction: "0.5"}}}, because: "a share or for whole"}
  - reject:
      add: {Pod e: {node: a, gpus: 2, annotations: {roadstead/devices: "1,1"}}}
      because: "roadstead/devices: '1,1' is not a list of 2"
