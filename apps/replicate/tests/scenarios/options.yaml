another name:
  - set: {a/x: {to: "a,b", as: one, data: {k: v}}}
    expect: {a/one: {data: {k: v}}, b/one: {data: {k: v}}, b/x: null}
  - set: {a/x: {as: two}}
    expect: {b/two: {data: {k: v}}, b/one: null, a/one: null}

chosen keys hold for pulls too:
  - kind: Secret
    set:
      a/x:
        to: b
        allowed: "true"
        allowedIn: c
        keys: "tls.crt = ca.pem"
        type: kubernetes.io/tls
        data: {tls.crt: YQ==, tls.key: Yg==}
      c/y: {from: a/x, fromKeys: "ca.pem=trust.pem,tls.key"}
    expect: {b/x: {type: Opaque, data: {ca.pem: YQ==}}, c/y: {data: {trust.pem: YQ==}}}
    warnings: [c/y KeyMissing]
  - set: {a/x: {keys: "tls.crt=ca.pem,absent"}, c/y: null}
    writes: 0
    warnings: [a/x KeyMissing]

chosen annotations:
  - set:
      a/x:
        to: "b,c"
        copy: "role, argocd.argoproj.io/*, kubectl*"
        annotations:
          role: reader
          argocd.argoproj.io/sync-options: Prune=false
          other: o
          kubectl.kubernetes.io/last-applied-configuration: everything
      c/x: {annotations: {role: own}}
    expect:
      b/x:
        annotations:
          role: reader
          argocd.argoproj.io/sync-options: Prune=false
          other: null
          kubectl.kubernetes.io/last-applied-configuration: null
      c/x: {annotations: {role: own, argocd.argoproj.io/sync-options: Prune=false}}
    warnings: [c/x Conflict]
  - set: {a/x: {copy: null}}
    expect:
      b/x: {annotations: {role: null}}
      c/x: {annotations: {role: own, argocd.argoproj.io/sync-options: null}}

a source's exclusions hold even with allow-all:
  - flags: {allow-all: true}
    set: {a/x: {to: "*", notTo: "b", data: {k: v}}, b/y: {from: a/x}}
    expect: {b/x: null, b/y: {data: null}, ab/x: {}}
    warnings: [b/y PullRefused]
  - set: {a/x: {notTo: "a.*"}}
    expect: {b/x: {}, b/y: {data: {k: v}}, ab/x: null}

cleanup can be turned off:
  - set: {a/x: {to: "b,c", allowed: "true", allowedIn: b, data: {k: v}}, b/y: {from: a/x}}
  - set: {a/x: {to: b, cleanup: "false"}}
    expect: {c/x: {data: {k: v}}}
  - set: {a/x: null}
    restart: true
    writes: 0
    warnings: [b/y SourceMissing]
  - set: {ab/x: {to: b, data: {k: other}}}
    expect: {b/x: {data: {k: v}}}
    warnings: [b/y SourceMissing, b/x Conflict]

flags stop copying but delete nothing:
  - set: {a/x: {to: "*", allowed: "true", allowedIn: c, data: {k: v}}, c/y: {from: a/x}}
  - flags: {exclude-namespaces: b}
    set: {a/x: {data: {k: w}}, db: {}}
    expect: {b/x: {data: {k: v}}, c/x: {data: {k: w}}, db/x: null}
    warnings: [b/x Excluded, ab/x Excluded]
  - flags: {pull-only: true}
    set: {a/x: {data: {k: x}}}
    expect: {c/x: {data: {k: w}}, c/y: {data: {k: x}}}
    warnings: [a/x PushRefused]
  - flags: {source-namespaces: ab, allow-all: true}
    set: {a/x: {data: {k: z}}}
    writes: 0
    warnings: [a/x PushRefused, c/y PullRefused]
  - flags: {source-namespaces: "a"}
    expect: {db/x: {data: {k: z}}}
