about: A queued pod starts terminating. It is passed over, and leaves no marker to pin later events.
subject: web
needs no replay: The pod is never rejected.
steps:
  - add:
      Node a: {cpu: 1}
      Pod web: {cpu: 1}

  - update:
      Pod web: {metadata: {deletionTimestamp: "2026-01-01T00:00:30Z", finalizers: [example.com/keep]}}
    run: 0

  - add:
      Node extra-{1..1000}: {cpu: 1}
    expect:
      stored events: 0

  - then:
      decisions: []
      queue: {}
      placed: {}
