about: Siblings take turns by usage relative to their guarantees.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: a, resources: {guaranteed: {vcore: 2}}}
                - {name: b, resources: {guaranteed: {vcore: 4}}}
steps:
  - add:
      Node n: {cpu: 6}
      Pod a{1..5}: {cpu: 1, labels: {queue: a}}
      Pod b{1..6}: {cpu: 1, labels: {queue: b}}
    then:
      decisions: [Bind b1, Bind a1, Bind b2, Bind a2, Bind b3, Bind b4]
---
about: Priority comes first, with offsets, and a fence shows its offset alone.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: plain}
                - {name: raised, properties: {priority.offset: 10}}
                - {name: fenced, properties: {priority.policy: fence, priority.offset: 7}}
steps:
  - add:
      Node n: {cpu: 6}
      Pod five: {cpu: 1, priority: 5, labels: {queue: plain}}
      Pod seven: {cpu: 1, priority: 1000, labels: {queue: fenced}}
      Pod eleven: {cpu: 1, priority: 1, labels: {queue: raised}}
      Pod twenty: {cpu: 1, priority: 20, labels: {queue: plain}}
    then:
      decisions: [Bind twenty, Bind eleven, Bind seven, Bind five]
---
about: The tightest max on the path applies, and room that comes free is used.
ignore: [Admit]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - name: org
                  resources: {max: {vcore: 3}}
                  queues: [{name: a, resources: {max: {vcore: 2}}}, {name: b}]
steps:
  - add:
      Node n: {cpu: 60}
      Pod a{1..3}: {cpu: 1, labels: {queue: org.a}}
    then:
      decisions: [Bind a1, Bind a2, Inadmissible a3: {message: "*root.org.a has 0 left of its max of 2"}]
  - add:
      Pod b1: {cpu: 2, labels: {queue: org.b}}
    then:
      decisions: [Inadmissible b1: {message: "*root.org has 1 left of its max of 3"}]
  - delete: Pod a1
    then:
      decisions: [Bind b1]
---
about: The first of the three spellings names the queue, and all else falls to root.default.
ignore: [Bind]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: A}
                - {name: b}
                - {name: default}
steps:
  - add:
      Node n: {cpu: 60}
      Pod label: {labels: {yunikorn.apache.org/queue: root.a, queue: b}, annotations: {yunikorn.apache.org/queue: b}}
      Pod annotation: {labels: {queue: a}, annotations: {yunikorn.apache.org/queue: Root.B}}
      Pod unknown: {labels: {queue: nowhere}}
      Pod silent: {}
      Pod agent: {owner: DaemonSet/agent}
    then:
      decisions in any order:
        - Admit label: {queue: root.a}
        - Admit annotation: {queue: root.b}
        - Admit unknown: {queue: root.default}
        - Admit silent: {queue: root.default}
      placed: {agent: n}
