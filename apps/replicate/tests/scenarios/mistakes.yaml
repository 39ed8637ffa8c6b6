a bad pattern or selector deletes nothing, and the rest works:
  - set: {a/x: {to: "b,c", data: {k: v}}, a/y: {to: b}}
  - set: {a/x: {to: "b,c(", data: {k: w}}, a/y: {data: {k: w}}}
    expect: {b/x: {data: {k: w}}, c/x: {data: {k: v}}, b/y: {data: {k: w}}}
    warnings: [a/x BadAnnotation]
  - set: {a/x: {to: "b c"}}
    writes: 0
    warnings: [a/x BadAnnotation]
  - set: {a/x: {to: null, matching: "team in red"}}
    writes: 0
    warnings: [a/x BadAnnotation]
  - set: {a/x: {matching: null, annotations: {replicator.v1.mittwald.de/replicate-too: b}}}
    writes: 0
    warnings: [a/x BadAnnotation]

a bad limit copies nothing:
  - set: {a/x: {to: b, allowed: "true", allowedIn: c, data: {k: v}}, c/y: {from: a/x}}
  - set: {a/x: {to: "*", notTo: "c(", data: {k: w}}}
    <<: &frozen {writes: 0, warnings: [a/x BadAnnotation, c/y PullRefused]}
  - {set: {a/x: {notTo: null, keys: "k=a=b"}}, <<: *frozen}
  - {set: {a/x: {keys: "k=j,j"}}, <<: *frozen}
  - {set: {a/x: {keys: " "}}, <<: *frozen}
  - {set: {a/x: {keys: null, as: "Not/A Name"}}, <<: *frozen}
  - {set: {a/x: {as: null, cleanup: "no"}}, <<: *frozen}
  - {set: {a/x: {cleanup: null, copy: "a b"}}, <<: *frozen}
  - {set: {a/x: {copy: kubectl.kubernetes.io/last-applied-configuration}}, <<: *frozen}
  - {set: {a/x: {copy: null, annotations: {keelson.dev/replicate-except: c}}}, <<: *frozen}

a bad replicate-from leaves the data:
  - set: {a/x: {allowed: "true", allowedIn: b, data: {k: v}}, b/y: {from: a/x}}
  - set: {b/y: {from: x}}
    writes: 0
    warnings: [b/y BadAnnotation]
  - set: {b/y: {from: a/../x}}
    writes: 0
    warnings: [b/y BadAnnotation]
  - set: {b/y: {from: a/x}, a/x: {allowed: "yes", data: {k: w}}}
    writes: 0
    warnings: [a/x BadAnnotation, b/y PullRefused]

the peer's replicas of a bad source are not called orphans:
  - set: {a/x: {to: "b("}, b/x: {version: "1", replicated: k, data: {k: v}}}
    writes: 0
    warnings: [a/x BadAnnotation]

only kinds with keys can choose them:
  - kind: Role
    set: {a/x: {to: b, keys: rules}}
    writes: 0
    warnings: [a/x BadAnnotation]

a bad wish to keep the replicas keeps them:
  - set: {a/x: {to: b, data: {k: v}}}
  - set: {a/x: {cleanup: "no"}}
    warnings: [a/x BadAnnotation]
  - set: {a/x: null}
    expect: {b/x: {data: {k: v}}}

a limit that is misnamed, or written as a glob, copies nothing:
  - set:
      a/x: {to: b, annotations: {replicator.v1.mittwald.de/replicate-keys: k}, data: {k: v, j: w}}
      a/y: {to: b, annotations: {keelson.dev/replicated-keys: k}, data: {k: v, j: w}}
      a/z: {to: "*", notTo: "b-*"}
    writes: 0
    warnings: [a/x BadAnnotation, a/y BadAnnotation, a/z BadAnnotation]

a pattern that no namespace can match deletes nothing:
  - set: {a/x: {to: b}}
  - set: {a/x: {to: "${NAMESPACES}"}}
    writes: 0
    warnings: [a/x BadAnnotation]

a token does not follow its certificate when replicate-keys goes:
  - kind: Secret
    set: {a/x: {type: kubernetes.io/service-account-token, to: b, keys: ca.crt, data: {ca.crt: c, token: t}}}
  - set: {a/x: {keys: null}}
    expect: {b/x: {data: {ca.crt: c}}}
    warnings: [a/x PushRefused]

a near miss is told, and changes nothing:
  - set: {a/x: {annotations: {replicator.mittwald.de/replicate-to: b}}}
    <<: &missed {writes: 0, warnings: [a/x MisspeltAnnotation]}
  - {set: {a/x: {annotations: {replicator.mittwald.de/replicate-to: null, replicate-to: b}}}, <<: *missed}
  - {set: {a/x: {annotations: {replicate-to: null, keelson.io/replicate-as: y}}}, <<: *missed}
  - set: {a/x: {annotations: {keelson.io/replicate-as: null, example.com/replicate-to: b}}}
    writes: 0
