only what takes something away asks about the source:
  - set: {a/x: {to: "b,c", data: {k: v, l: v}}}
    writes: 2
    checks: []
  - set: {a/x: {data: {k: w, m: v}}}
    writes: 2
    checks: []
  - set: {a/x: {data: {l: null}}}
    expect: {b/x: {data: {k: w, m: v}}}
    checks: [ConfigMap a/x is unchanged]
  - set: {a/x: {to: b}}
    expect: {c/x: null}
    checks: [ConfigMap a/x is unchanged]
  - set: {a/x: null}
    expect: {b/x: null}
    checks: [ConfigMap a/x does not exist]

the namespace is asked about only when its labels are the reason:
  - set:
      b: {labels: {team: red}}
      c: {labels: {team: red}}
      a/x: {matching: team=red, data: {k: v}}
    writes: 2
    checks: []
  - set: {b: {labels: {team: blue}}}
    expect: {b/x: null}
    checks: [ConfigMap a/x is unchanged, Namespace b is unchanged]
  - set: {a/x: {notTo: c}}
    expect: {c/x: null}
    checks: [ConfigMap a/x is unchanged]

keys leave a user's own object only once the source is proved gone:
  - set:
      a/x: {to: b, allowed: "true", allowedIn: c, data: {k: v}}
      b/x: {data: {own: v}}
      c/y: {from: a/x}
    writes: 2
    checks: []
  - set: {a/x: {to: null}}
    expect: {b/x: {data: {own: v}}}
    checks: [ConfigMap a/x is unchanged]
  - set: {a/x: null}
    expect: {c/y: {data: null}}
    warnings: [c/y SourceMissing]
    checks: [ConfigMap a/x does not exist]

an immutable replica is made again only for the source as it is:
  - set: {a/x: {to: b, data: {k: v}}}
  - set: {b/x: {immutable: true}, a/x: {data: {k: w}}}
    writes: 2
    expect: {b/x: {data: {k: w}}}
    checks: [ConfigMap a/x is unchanged]

a new source replaces the keys of one that is proved gone:
  - set: {a/x: {to: b, data: {k: v}}}
  - set: {a/x: null, c/x: {to: b, data: {l: v}}}
    expect: {b/x: {data: {l: v}}}
    checks: [ConfigMap a/x does not exist, ConfigMap c/x is unchanged]
