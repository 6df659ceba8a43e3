about: A share evicts only what is in its way on one device, and its room is held over a restart.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {gpus: 2}
      Pod keep-0: {node: a, priority: 5, annotations: {gpu-fraction: "0.75", roadstead/devices: "0"}}
      Pod low-0: {node: a, priority: 0, annotations: {gpu-fraction: "0.25", roadstead/devices: "0"}}
      Pod keep-1: {node: a, priority: 5, annotations: {gpu-fraction: "0.25", roadstead/devices: "1"}}
      Pod low-1: {node: a, priority: 0, annotations: {gpu-fraction: "0.5", roadstead/devices: "1"}}
      Pod high: {priority: 5, annotations: {gpu-fraction: "0.7"}}
    then:
      decisions:
        - Nominate high a: {devices: [1]}
        - Evict low-1 a for high
  - restart:
  - add:
      Pod small: {priority: 0, annotations: {gpu-fraction: "0.25"}}
  - run: 1m
    expect:
      decisions:
        - Bind high a: {devices: [1]}
      placed: {small: null, low-0: a}
---
about: A whole GPU evicts every share of one device, though no whole GPU is counted as in use.
ignore: [Unschedulable]
policy: gpu
steps:
  - add:
      Node a: {gpus: 2}
      Pod keep: {node: a, priority: 2, annotations: {gpu-fraction: "0.1", roadstead/devices: "0"}}
      Pod low-{1..2}: {node: a, priority: 1, annotations: {gpu-fraction: "0.1", roadstead/devices: "1"}}
      Pod high: {priority: 5, gpus: 1}
  - run: 1m
    expect:
      decisions:
        - Nominate high a: {devices: [1]}
        - Evict low-{1..2} a for high
        - Bind high a: {devices: [1]}
---
about: Nobody is evicted for a share that would fit no single device anyway.
steps:
  - add:
      Node a: {gpus: 2}
      Pod keep-{1..2}: {node: a, priority: 9, annotations: {gpu-fraction: "0.6"}}
      Pod low-{1..2}: {node: a, priority: 0, annotations: {gpu-fraction: "0.4"}}
      Pod high: {priority: 5, annotations: {gpu-fraction: "0.5"}}
    then:
      decisions: [Unschedulable high]
---
about: A nomination that is read from a pod's status holds a device too.
settings: {queue: {batchSize: 1}}
steps:
  - add:
      Node a: {gpus: 1}
      Pod rival: {annotations: {gpu-fraction: "0.5"}}
      Pod nominee: {annotations: {gpu-fraction: "0.75"}, status: {nominatedNodeName: a}}
    then:
      decisions: [Unschedulable rival, Bind nominee a]
