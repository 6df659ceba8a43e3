about: A ConfigMap brings, changes and removes the hierarchy while pods run. A bad one changes nothing.
ignore: [Admit]
steps:
  - add:
      Node n: {cpu: 60}
      Pod early: {cpu: 2, labels: {queue: a}}
    then: {decisions: [Bind early]}
  - add:
      ConfigMap yunikorn/yunikorn-configs:
        {data: {queues.yaml: "partitions: [{name: default, queues: [{name: a, resources: {max: {vcore: 3}}}]}]"}}
      Pod second: {cpu: 2, labels: {queue: a}}
      Pod lost: {cpu: 2, labels: {queue: b}}
    then:
      decisions in any order:
        - Inadmissible second: {short: quota}
        - Inadmissible lost: {message: "there is no leaf queue 'b', and there is no root.default"}
  - reject:
      add:
        ConfigMap yunikorn/yunikorn-configs:
          {data: {queues.yaml: "partitions: [{name: default, queues: [{name: a, resources: {max: {vcore: lots}}}]}]"}}
      because: "line 1: root.a.resources.max.vcore: 'lots' is not a quantity"
    restart:
    then: {decisions: []}
  - add:
      ConfigMap yunikorn/yunikorn-configs:
        {data: {queues.yaml: "partitions: [{name: default, queues: [{name: a, properties: {x: y}, resources: {max: {vcore: 4}}}]}]"}}
    then:
      decisions: [Bind second]
      warnings: ["queues.yaml: not honoured, and so ignored: root.a.properties.x"]
  - delete: ConfigMap yunikorn/yunikorn-configs
    then: {decisions: [Bind lost]}
---
about: A pod that was overdue waits for a delay that has grown, and then preempts.
ignore: [Admit, Inadmissible, Unschedulable]
steps:
  - add:
      ConfigMap yunikorn/yunikorn-configs:
        {data: {queues.yaml: "partitions: [{queues: [{name: a}, {name: b}]}]"}}
      Node n: {cpu: 1}
      Pod old: {cpu: 1, node: n, labels: {queue: b}}
      Pod ask: {cpu: 1, labels: {queue: a}}
    run: 1m
  - add:
      ConfigMap yunikorn/yunikorn-configs:
        data:
          queues.yaml: |
            partitions:
              - queues: [{name: a, resources: {guaranteed: {vcore: 1}}, properties: {preemption.delay: 2m}}, {name: b}]
    run: 59s
    expect: {decisions: []}
  - run: 1s
    expect: {decisions: [Nominate ask n, Evict old]}
---
about: While the only queues that were given are invalid, no pod starts, even after a restart.
ignore: [Admit]
steps:
  - reject:
      add:
        ConfigMap yunikorn/yunikorn-configs: {data: {queues.yaml: "partitions: [{queues: [{name: default, submitACL: ann}]}]"}}
      because: did you mean 'submitacl'?
    add:
      Node n: {cpu: 2}
      Pod first: {cpu: 1}
    then:
      decisions:
        - Inadmissible first: {cause: InvalidQueues, message: "*yunikorn-configs: data.queues.yaml: line 1: root.default.submitACL*"}
  - restart:
    then:
      decisions: []
      warnings: ["ConfigMap yunikorn/yunikorn-configs is left out: *"]
  - add:
      ConfigMap yunikorn/yunikorn-defaults: {data: {queues.yaml: "partitions: [{queues: [{name: default}]}]"}}
    then: {decisions: [Bind first]}
