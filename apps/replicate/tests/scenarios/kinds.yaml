# The API server lets a source change its type or roleRef only by being made again, which keelson
# sees as one change if it was down.
a Secret keeps its type, and is made again when that changes:
  - kind: Secret
    set: {a/x: {to: "b,c", type: Opaque, immutable: true, data: {tls.crt: YQ==, tls.key: Yg==}}}
    expect: {b/x: {type: Opaque, immutable: null}}
  - set: {c/x: {data: {own: bw==}}, a/x: {type: kubernetes.io/tls}}
    expect: {b/x: {type: kubernetes.io/tls}, c/x: {type: Opaque}}
    writes: 2
    warnings: [c/x Unchangeable]

an immutable replica is made again:
  - set: {a/x: {to: b, data: {k: v}}}
  - set: {b/x: {immutable: true}}
    writes: 0
  - set: {a/x: {data: {k: w}}}
    expect: {b/x: {data: {k: w}, immutable: true}}
    writes: 2

typed Secrets stay valid when their source goes:
  - kind: Secret
    flags: {allow-all: true}
    set:
      a/x: {type: Opaque, data: {tls.crt: YQ==, tls.key: Yg==, .dockerconfigjson: eyJhIjoxfQ==}}
      b/tls: {from: a/x, type: kubernetes.io/tls, data: {tls.crt: "", tls.key: ""}}
      b/docker: {from: a/x, type: kubernetes.io/dockerconfigjson, data: {.dockerconfigjson: e30K}}
    expect: {b/tls: {data: {tls.crt: YQ==, tls.key: Yg==, .dockerconfigjson: eyJhIjoxfQ==}}}
  - set: {a/x: null}
    expect: {b/tls: {data: {tls.crt: "", tls.key: ""}}, b/docker: {data: {.dockerconfigjson: e30=}}}
    warnings: [b/tls SourceMissing, b/docker SourceMissing]

a token is pushed only with chosen keys, and never written to:
  - kind: Secret
    set:
      a/x:
        to: "*"
        copy: "*"
        type: kubernetes.io/service-account-token
        annotations: {kubernetes.io/service-account.name: admin}
        data: {token: dA==, ca.crt: Yw==}
      c/x: {type: kubernetes.io/service-account-token, annotations: {kubernetes.io/service-account.name: c}}
      ab/x: {type: Opaque}
    writes: 0
    warnings: [a/x PushRefused, c/x Conflict]
  - set: {a/x: {keys: ca.crt}}
    expect: {b/x: {type: Opaque, data: {ca.crt: Yw==}, annotations: {kubernetes.io/service-account.name: null}}}
    warnings: [c/x Conflict]

a key moves between a ConfigMap's two maps:
  - set: {a/x: {to: b, data: {t: text}, binaryData: {k: AA==, old: AA==}}}
    expect: {b/x: {data: {t: text}, binaryData: {k: AA==, old: AA==}, replicated: "k,old,t"}}
  - set: {a/x: {data: {k: text}, binaryData: null}}
    expect: {b/x: {data: {t: text, k: text}, binaryData: null}}

a Role's own rules are never replaced:
  - kind: Role
    set:
      b/x: {rules: [&list {apiGroups: [""], resources: [secrets], verbs: [list]}]}
      a/x: {to: "b,c", rules: [&get {apiGroups: [""], resources: [secrets], verbs: [get]}]}
    expect: {b/x: {rules: [*list]}, c/x: {rules: [*get], replicated: null}}
    warnings: [b/x Conflict]
  - set: {a/x: null}
    expect: {b/x: {rules: [*list]}, c/x: null}

a binding is made again for another role, and no other role gets its subjects:
  - kind: RoleBinding
    set:
      a/x:
        to: "b,c"
        allowed: "true"
        allowedIn: ab
        roleRef: &view {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
        subjects: [&dev {apiGroup: rbac.authorization.k8s.io, kind: Group, name: dev}]
      c/x: {roleRef: &admin {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}}
      ab/y: {from: a/x, roleRef: *admin}
    expect: {b/x: {roleRef: *view, subjects: [*dev]}, c/x: {subjects: null}, ab/y: {roleRef: *admin, subjects: [*dev]}}
    warnings: [c/x Unchangeable]
  - set: {a/x: {roleRef: {name: edit}}}
    writes: 2
    warnings: [c/x Unchangeable]
  - set: {a/x: null}
    expect: {b/x: null, ab/y: {roleRef: *admin, subjects: null}}
    warnings: [ab/y SourceMissing]

a ServiceAccount's tokens stay behind:
  - kind: ServiceAccount
    set:
      a/x: {to: b, imagePullSecrets: [{name: r}], secrets: [{name: t}], automountServiceAccountToken: false}
    expect: {b/x: {imagePullSecrets: [{name: r}], secrets: null, automountServiceAccountToken: false}}
  - set: {b/x: {secrets: [{name: own}]}}
    writes: 0
  - set: {a/x: null}
    expect: {b/x: null}

any other kind is copied but for its status:
  - kind: Widget
    set: {a/x: {to: b, spec: {size: 1, old: o}, type: big, status: {ready: true}}}
    expect: {b/x: {spec: {size: 1, old: o}, type: big, status: null}}
  - set: {b/x: {status: {ready: false}}, a/x: {spec: {old: null}, type: small}}
    expect: {b/x: {spec: {size: 1}, type: small, status: {ready: false}}}
    writes: 1
  - set: {a/x: null}
    expect: {b/x: null}
