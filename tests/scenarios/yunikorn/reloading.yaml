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
        {data: {queues.yaml: "partitions: [{name: default, queues: [{name: a, submitacl: ops, resources: {max: {vcore: 4}}}]}]"}}
    then:
      decisions: [Bind second]
      warnings: ["queues.yaml: not honoured, and so ignored: root.a.submitacl (ACL)"]
  - delete: ConfigMap yunikorn/yunikorn-configs
    then: {decisions: [Bind lost]}
