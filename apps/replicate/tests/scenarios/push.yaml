a replica follows its source:
  - set: {a/x: {to: "a, b", data: {k: v, old: o}, labels: {l: "1"}, annotations: {note: mine}}}
    expect:
      b/x: {data: {k: v, old: o}, labels: {l: "1"}, replicated: "k,old", source: a/x, to: null, annotations: {note: null}}
      a/x: {version: null}
      ab/x: null
    writes: 1
  - set: {a/x: {data: {k: w, old: null}, labels: {l: null, m: "2"}}}
    expect: {b/x: {data: {k: w}, labels: {m: "2"}, replicated: k}}
    writes: 1
  - set: {a/x: {annotations: {note: other}}}
    writes: 0
  - set: {a/x: null}
    expect: {b/x: null}

namespaces come, change and go:
  - set: {a/x: {to: "d", matching: " team in (red) \n", data: {k: v}}}
    writes: 0
  - set: {d: {}, b: {labels: {team: red}}}
    expect: {d/x: {data: {k: v}}, b/x: {data: {k: v}}}
  - set: {d: {labels: {team: blue}}, b: {labels: {team: blue}}}
    expect: {d/x: {data: {k: v}}, b/x: null}
  - set: {d: {metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}}, d/x: null}
    writes: 0
  - set: {d: null}
  - set: {d: {}}
    expect: {d/x: {data: {k: v}}}

an empty selector selects every other namespace:
  - set: {a/x: {matching: "", data: {k: v}}}
    writes: 3

narrowing and removing the annotation clean up:
  - set: {a/x: {to: "*", data: {k: v}}}
    writes: 3
  - set: {a/x: {to: b}}
    expect: {b/x: {}, c/x: null, ab/x: null}
  - set: {a/x: {to: null}}
    expect: {b/x: null, a/x: {data: {k: v}}}

a source is deleted while keelson is down:
  - set: {c/x: {to: "a,", data: {k: v}}, ab/x: {data: {k: v}}}
  - set: {c/x: null}
    restart: true
    expect: {a/x: null, ab/x: {data: {k: v}}}

drift is repaired and additions stay:
  - set: {a/x: {to: b, data: {k: v, j: v}, labels: {l: "1"}}}
  - set: {b/x: {data: {k: edited, j: null}, labels: {l: "2"}}}
    expect: {b/x: {data: {k: v, j: v}, labels: {l: "1"}}}
  - set: {b/x: null}
    expect: {b/x: {data: {k: v, j: v}}}
  - set: {b/x: {data: {own: o}, labels: {own: o}}}
    writes: 0
  - set: {a/x: null}
    expect: {b/x: {data: {own: o}, labels: {own: o}, source: null, version: null}}

a replica that waits for its finalizers is left alone:
  - set: {a/x: {to: b, data: {k: v}}}
  - set: {a/x: {data: {k: w}}, b/x: {metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}}}
    writes: 0
  - set: {b/x: null}
    expect: {b/x: {data: {k: w}}}

labels can be stripped and owners kept:
  - set:
      a/x: {to: b, labels: {l: "1"}, metadata: {ownerReferences: [{apiVersion: v1, kind: Namespace, name: a, uid: u}]}}
    expect: {b/x: {labels: {l: "1"}, metadata: {ownerReferences: null}}}
  - set: {a/x: {strip: "false", keepOwners: "true"}}
    expect:
      b/x: {labels: null, metadata: {ownerReferences: [{apiVersion: v1, kind: Namespace, name: a, uid: u}]}}
