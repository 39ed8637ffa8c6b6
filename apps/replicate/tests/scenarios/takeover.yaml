right replicas are adopted without a write, and cleaned up:
  - set:
      a/x: {to: "b,c", data: {k: v}, labels: {l: "1"}}
      b/x: {version: "1", replicated: k, data: {k: v}, labels: {l: "1"}}
      c/x: {version: "1", replicated: k, data: {k: v, own: o}, labels: {l: "1"}}
    writes: 0
  - set: {a/x: null}
    expect: {b/x: null, c/x: {data: {own: o}, version: null}}

stale replicas are brought up to date:
  - set:
      a/x: {to: b, data: {k: new}}
      b/x: {version: "1", replicated: "k,old", data: {k: v, old: o}}
    expect: {b/x: {data: {k: new}, source: a/x}}
  - set: {a/x: null}
    restart: true
    expect: {b/x: null}

older orphans are reported:
  - set:
      a/x: {to: c, data: {k: v}}
      b/x: {version: "1", replicated: k, data: {k: v}}
    expect: {b/x: {data: {k: v}}}
    warnings: [b/x Orphaned]
  - set: {a/x: null}
    expect: {b/x: {data: {k: v}}}
    warnings: [b/x Orphaned]

an adoption does not pass to another object of the same name:
  - set: {a/x: {to: b, data: {k: v}}, b/x: {version: "1", replicated: k, data: {k: v}}}
  - set: {a/x: null, b/x: {metadata: {uid: another}}}
    writes: 0
    warnings: [b/x Orphaned]

pulled replicas are adopted without a write:
  - set:
      a/x: {allowed: "true", allowedIn: b, data: {k: v}}
      b/y: {from: a/x, version: "1", replicated: k, data: {k: v, own: o}}
      b/z: {from: a/gone, version: "1", replicated: k, data: {k: v}}
    writes: 0
    warnings: [b/z SourceMissing]
  - set: {a/x: null}
    expect: {b/y: {data: {own: o}}, b/z: {data: {k: v}}}
    warnings: [b/y SourceMissing, b/z SourceMissing]

an adopted default ServiceAccount is never deleted:
  - kind: ServiceAccount
    set:
      a/default: {to: b, imagePullSecrets: [{name: registry}]}
      b/default: {version: "1", imagePullSecrets: [{name: registry}]}
    writes: 0
  - set: {a/default: {to: null}}
    expect: {b/default: {imagePullSecrets: null}}

an adopted Role follows its source:
  - kind: Role
    set:
      a/x: {to: "b,c", rules: [&get {apiGroups: [""], resources: [secrets], verbs: [get]}]}
      b/x: {version: "1", rules: [*get]}
      c/x: {version: "1", rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]}
    expect: {c/x: {rules: [*get]}}
    writes: 1
  - set: {a/x: null}
    expect: {b/x: null, c/x: null}

restored replicas wait for their source:
  - set:
      b/x: &restored
        metadata: {uid: u, creationTimestamp: "2020-01-02T00:00:00Z"}
        written: "2020-01-01T00:00:00Z"
        source: a/x
        record: '{"at":"b/x","origin":"created"}'
        replicated: k
        data: {k: v}
      c/x: {<<: *restored, from: a/x, record: '{"at":"c/x","origin":"pulled"}'}
    writes: 0
    warnings: [b/x Orphaned, c/x SourceMissing]
  - set: {a/x: {to: b, allowed: "true", allowedIn: c, data: {k: v}}}
    writes: 0
  - set: {a/x: null}
    expect: {b/x: null, c/x: {data: null}}
    warnings: [c/x SourceMissing]
