about: Flights share one list of events. Each replays only what came after its own pop.
subject: [first, second, third]

settings: {queue: {batchSize: 1}}
steps:
  - add:
      Node plain: {cpu: 4}
      Pod first: {cpu: 1, nodeSelector: {disk: tape}}
      Pod second: {cpu: 2, nodeSelector: {disk: ssd}}
      Pod third: {cpu: 1, nodeSelector: {disk: nvme}}

  - begin: A
    decide: A
  # This node is too small for `second`, but its label would wake it if the event were replayed.
  - add: {Node ssd: {cpu: 1, labels: {disk: ssd}}}
  - begin: B
    decide: B
  - add: {Node tape: {cpu: 1, labels: {disk: tape}}}
  - begin: C
    decide: C
  - add: {Node nvme: {cpu: 1, labels: {disk: nvme}}}
    expect:
      decisions: [Unschedulable first, Unschedulable second, Unschedulable third]
      stored events: 3

  - finish: B
    expect:
      queue: {first: in-flight, second: unschedulable, third: in-flight}
      stored events: 3

  - finish: A
    expect:
      queue: {first: backoff, second: unschedulable, third: in-flight}
      stored events: 1

  - finish: C
    expect:
      queue: {first: backoff, second: unschedulable, third: backoff}
      stored events: 0

  - then:
      decisions: [Bind first tape, Bind third nvme]
---
about: Room is freed between two pops. Only the earlier flight has missed that.
subject: [first, second]
settings: {queue: {batchSize: 1}}
steps:
  - add:
      Node a: {cpu: 2}
      Pod occupant: {cpu: 2, node: a}
      Pod first: {cpu: 1}
    begin: A
    decide: A
  - delete: Pod occupant
    add:
      Pod newcomer: {cpu: 1, node: a}
      Pod second: {cpu: 2}
    begin: B
    decide: B
    expect:
      decisions: [Unschedulable first, Unschedulable second]

  - finish: B
    expect:
      queue: {first: in-flight, second: unschedulable}

  - finish: A
    expect:
      queue: {first: backoff, second: unschedulable}
      stored events: 0

  - then:
      decisions: [Bind first a]
