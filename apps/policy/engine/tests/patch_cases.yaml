# `changes` is how the output of the Kyverno CLI 1.17.1 differs from the resource, which is `pod`
# by default. A list of named items is shown whole, each item by its name and its own changes.
resources:
  pod:
    apiVersion: v1
    kind: Pod
    metadata: {labels: {app: web}, finalizers: [x/a, x/b]}
    spec:
      containers:
      - {name: a, image: "nginx:latest", imagePullPolicy: Never, ports: [{containerPort: 80}, {containerPort: 81}]}
      - {name: b, image: "corp/db:1", env: [{name: A, value: "1"}, {name: B, value: "2"}], args: [one]}
      - {name: c, image: "corp/ui:latest", ports: [{containerPort: 80, protocol: TCP}, {containerPort: 81, protocol: TCP}]}
      volumes: [{name: host, hostPath: {path: /}}, {name: tmp, emptyDir: {}}]
      tolerations: [{key: old}]
      priority: 5
  site:
    apiVersion: a.example/v1
    kind: Site
    metadata: {finalizers: [x/a]}
    spec:
      servers: [{name: a, size: 1}, {name: b, size: 2}]
      routes: [{path: /, tls: true}]
      owner: {apiVersion: v1, kind: Pod, spec: {containers: [{name: a}]}}
  gated:
    apiVersion: v1
    kind: Pod
    spec: {schedulingGates: [{name: a}]}
  repeats:
    apiVersion: v1
    kind: Pod
    spec: {containers: [{name: a, env: [{name: A, value: "1"}, {name: A, value: "2"}]}]}
cases:
- name: merges maps
  patch: {metadata: {labels: {new: x}, annotations: {a: b}}}
  changes: {metadata: {labels: {new: x}, annotations: {a: b}}}
- name: adds what is absent
  patch: {metadata: {labels: {+(app): x, +(team): y1}, +(annotations): {+(a): b}}}
  changes: {metadata: {labels: {team: y1}, annotations: {a: b}}}
- name: patched items come first
  patch: {spec: {containers: [{name: new, image: new}, {name: c, image: c}]}}
  changes: {spec: {containers: [{name: new, image: new}, {name: c, image: c}, {name: a}, {name: b}]}}
- name: first of two equal items wins
  patch: {spec: {containers: [{name: b, image: one}, {name: b, image: two, tty: true}]}}
  changes: {spec: {containers: [{name: b, image: one}, {name: a}, {name: c}]}}
- name: merges scalar sets
  patch: {metadata: {finalizers: [x/c, x/b]}}
  changes: {metadata: {finalizers: [x/c, x/b, x/a]}}
- name: replaces other lists
  patch: {spec: {tolerations: [{key: new}], containers: [{name: b, args: [two]}]}}
  changes: {spec: {containers: [{name: b, args: [two]}, {name: a}, {name: c}], tolerations: [{key: new}]}}
- name: adds an item without its key
  patch: {spec: {initContainers: [{image: x}]}}
  changes: {spec: {initContainers: [{image: x}]}}
- name: drops empty maps
  patch: {spec: {securityContext: {}, volumes: [{name: new, emptyDir: {}}]}}
  changes: {spec: {volumes: [{name: new}, {name: host}, {name: tmp}]}}
- name: keeps empty lists
  patch: {spec: {tolerations: [], initContainers: [], volumes: []}}
  changes: {spec: {tolerations: [], initContainers: []}}
- name: deletes
  patch: {metadata: {labels: {$patch: delete}}, spec: {volumes: [{name: host, $patch: delete}, {
          name: none, $patch: delete}]}}
  changes: {metadata: {labels: null}, spec: {volumes: [{name: tmp}]}}
- name: deletes a list
  patch: {spec: {volumes: [{$patch: delete}], containers: [{name: b, env: null}]}}
  changes: {spec: {containers: [{name: b, env: null}, {name: a}, {name: c}], volumes: null}}
- name: replaces
  patch: {metadata: {labels: {$patch: replace, a: b}}, spec: {volumes: [{$patch: replace}, {name: only}],
      containers: [{name: b, image: x, $patch: replace}]}}
  changes: {metadata: {labels: {app: null, a: b}}, spec: {containers: [{name: b}, {name: a}, {name: c}],
      volumes: [{name: only}]}}
- name: refuses an unknown directive
  patch: {metadata: {labels: {$patch: other}}}
  error: unknown patch strategy
- name: refuses another type
  patch: {spec: {volumes: {a: b}}}
  error: type object
- name: changes a scalar's type
  patch: {spec: {priority: high, containers: [{name: b, image: 5}]}}
  changes: {spec: {containers: [{name: b, image: '5'}, {name: a}, {name: c}], priority: high}}
- name: ports without protocols
  patch: {spec: {containers: [{name: a, ports: [{containerPort: 81, name: x}, {containerPort: 90}]}]}}
  changes: {spec: {containers: [{name: a, ports: [{containerPort: 81, name: x}, {containerPort: 90},
            {containerPort: 80}]}, {name: b}, {name: c}]}}
- name: ports with protocols
  patch: {spec: {containers: [{name: c, ports: [{containerPort: 81, protocol: TCP, name: x}, {containerPort: 80,
              protocol: UDP}]}]}}
  changes: {spec: {containers: [{name: c, ports: [{containerPort: 80, protocol: UDP}, {containerPort: 80,
              protocol: TCP}, {containerPort: 81, name: x, protocol: TCP}]}, {name: a}, {
          name: b}]}}
- name: ports with a protocol on one side
  patch: {spec: {priority: 6, containers: [{name: a, ports: [{containerPort: 81, protocol: TCP, name: x}]},
        {name: c, ports: [{containerPort: 80, name: x}, {containerPort: 90}]}]}}
  changes: {spec: {containers: [{name: a}, {name: c, ports: [{containerPort: 90}, {containerPort: 80,
              protocol: TCP}, {containerPort: 81, protocol: TCP}]}, {name: b}], priority: 6}}
- name: condition on items
  patch: {spec: {containers: [{(image): '*:latest', imagePullPolicy: Always}]}}
  changes: {spec: {containers: [{name: a, imagePullPolicy: Always}, {name: c, imagePullPolicy: Always},
        {name: b}]}}
- name: condition on no item
  patch: {metadata: {labels: {a: b}}, spec: {containers: [{(image): none, tty: true}]}}
  changes: {metadata: {labels: {a: b}}}
- name: condition on a missing list
  patch: {metadata: {labels: {a: b}}, spec: {initContainers: [{(name): '*', tty: true}]}}
  changes: {metadata: {labels: {a: b}}}
- name: absent from later items
  patch: {spec: {containers: [{(name): '*', +(imagePullPolicy): Always}]}}
  changes: {}
- name: absent from the first item
  patch: {spec: {containers: [{(name): '*', +(args): [new]}]}}
  changes: {spec: {containers: [{name: a, args: [new]}, {name: b, args: [new]}, {name: c, args: [new]}]}}
- name: absent from a named item
  patch: {spec: {containers: [{name: c, +(tty): true}]}}
  changes: {spec: {containers: [{name: a, tty: true}, {name: b, tty: true}, {name: c, tty: true}]}}
- name: absent deep in items
  patch: {spec: {containers: [{(name): '?*', resources: {requests: {+(cpu): 100m}}}]}}
  changes: {spec: {containers: [{name: a, resources: {requests: {cpu: 100m}}}, {name: b, resources: {
            requests: {cpu: 100m}}}, {name: c, resources: {requests: {cpu: 100m}}}]}}
- name: absent from a missing list
  patch: {spec: {initContainers: [{name: init, +(image): x}]}}
  changes: {}
- name: conditional and plain items
  patch: {spec: {containers: [{name: new, image: new}, {(image): corp/*, tty: true}]}}
  changes: {spec: {containers: [{name: new, image: new}, {name: b, tty: true}, {name: c, tty: true},
        {name: a}]}}
- name: nested conditional lists
  patch: {spec: {containers: [{(name): '*', env: [{(name): B, value: new}]}]}}
  changes: {spec: {containers: [{name: b, env: [{name: B, value: new}, {name: A}]}, {name: c, env: [
            {name: B, value: new}]}, {name: a}]}}
- name: nested plain list
  patch: {spec: {containers: [{(name): '*', env: [{name: C, value: new}]}]}}
  changes: {spec: {containers: [{name: a, env: [{name: C, value: new}]}, {name: b, env: [{name: C,
              value: new}, {name: A}, {name: B}]}, {name: c, env: [{name: C, value: new}]}]}}
- name: conditional delete
  patch: {spec: {volumes: [{(hostPath): {path: '*'}, $patch: delete}]}}
  changes: {spec: {volumes: [{name: tmp}]}}
- name: condition on a map holds
  patch: {spec: {(priority): 5, hostname: x}}
  changes: {spec: {hostname: x}}
- name: condition with an operator
  patch: {spec: {(priority): '>3', hostname: x}}
  changes: {spec: {hostname: x}}
- name: condition on a map fails
  patch: {metadata: {labels: {a: b}}, spec: {(priority): 6, hostname: x}}
  changes: {}
- name: condition with a map
  patch: {metadata: {(labels): {app: w*}, annotations: {a: b}}}
  changes: {metadata: {labels: {app: w*}, annotations: {a: b}}}
- name: condition with a list
  patch: {spec: {(containers): [{(image): corp/*}], hostname: x}}
  changes: {spec: {hostname: x}}
- name: condition at the top
  patch: {(spec): {(priority): 5}, (kind): Pod, metadata: {labels: {a: b}}}
  changes: {metadata: {labels: {a: b}}}
- name: condition that adds
  patch: {spec: {volumes: [{(emptyDir): {+(sizeLimit): 1Mi}, name: '*'}]}}
  changes: {spec: {volumes: [{name: tmp, emptyDir: {sizeLimit: 1Mi}}, {name: host}]}}
- name: global holds
  patch: {spec: {containers: [{<(image): corp/*}], imagePullSecrets: [{name: s}]}}
  changes: {spec: {imagePullSecrets: [{name: s}]}}
- name: global fails
  patch: {spec: {containers: [{<(image): none/*}], imagePullSecrets: [{name: s}]}}
  changes: {}
- name: global on a missing list
  patch: {spec: {initContainers: [{<(image): '*'}], hostname: x}}
  changes: {}
- name: global with an empty map
  patch: {metadata: {annotations: {+(safe): 'true'}}, spec: {volumes: [{<(emptyDir): {}}]}}
  changes: {metadata: {annotations: {safe: 'true'}}}
- name: global beside a change
  patch: {spec: {hostname: x, containers: [{<(image): corp/*, (name): '*', tty: true}]}}
  changes: {spec: {hostname: x}}
- name: global on a map
  patch: {metadata: {labels: {<(app): web}}, spec: {hostname: x}}
  changes: {spec: {hostname: x}}
- name: other anchors are plain keys
  patch: {metadata: {labels: {=(app): web, X(b): c}}}
  changes: {metadata: {labels: {=(app): web, X(b): c}}}
- name: custom lists are replaced
  resource: site
  patch: {metadata: {finalizers: [x/b]}, spec: {servers: [{name: b, size: 3}]}}
  changes: {metadata: {finalizers: [x/b]}, spec: {servers: [{name: b, size: 3}]}}
- name: custom conditional items
  resource: site
  patch: {spec: {servers: [{(size): 2, big: true}]}}
  changes: {spec: {servers: [{name: b, size: null, big: true}]}}
- name: custom items without names
  resource: site
  patch: {spec: {a: b, routes: [{(tls): true, port: 443}]}}
  changes: {spec: {a: b}}
- name: embedded objects merge
  resource: site
  patch: {spec: {owner: {spec: {containers: [{name: b}]}}}}
  changes: {spec: {owner: {spec: {containers: [{name: b}, {name: a}]}}}}
- name: strings stay strings
  patch: {spec: {priority: '6', hostname: 1.5, containers: [{name: b, image: true}]}}
  changes: {spec: {containers: [{name: b, image: 'true'}, {name: a}, {name: c}], priority: '6', hostname: 1.5}}
- name: null removes
  patch: {metadata: {finalizers: null}, spec: {priority: null, affinity: {a: b, c: null}, tolerations: null}}
  changes: {metadata: {finalizers: null}, spec: {tolerations: null, priority: null, affinity: {a: b}}}
- name: directives in new fields
  patch: {spec: {affinity: {$patch: replace, a: b}, os: {$patch: delete}, initContainers: [{name: a,
          $patch: delete}, {name: b}], tolerations: [{$patch: replace}, {key: a}]}}
  changes: {spec: {tolerations: [{$patch: replace}, {key: a}], affinity: {a: b}, initContainers: [
        {name: b}]}}
- name: newer lists are replaced
  resource: gated
  patch: {spec: {schedulingGates: [{name: b}]}}
  changes: {spec: {schedulingGates: [{name: b}]}}
- name: makes parents
  json: |
    - {op: add, path: /spec/a/b/-, value: 1}
    - {op: remove, path: /spec/none/x}
    - {op: remove, path: /metadata/finalizers/-1}
  changes: {metadata: {finalizers: [x/a]}, spec: {a: {b: [1]}}}
- name: failed test
  json: |
    [{"op":"test","path":"/spec/priority","value":6},{"op":"add","path":"/spec/a","value":1}]
  error: /spec/priority
- name: replace of nothing
  json: |
    [{"op":"replace","path":"/spec/none","value":6}]
  error: /spec/none
- name: test of nothing
  json: |
    [{"op":"test","path":"/spec/none","value":null},{"op":"add","path":"/spec/a","value":1}]
  changes: {spec: {a: 1}}
- name: replace deep nothing
  json: |
    [{"op":"replace","path":"/spec/none/x","value":6}]
  error: /spec/none
- name: no patch
  json: ""
  changes: {}

# Here Kyverno loses items or crashes, and keelson does not.
- name: an item without its key
  patch: {spec: {containers: [{image: x}]}}
  error: lacks its key name
- name: two conditional items
  patch: {spec: {containers: [{(name): a, tty: true}, {(name): c, stdin: true}]}}
  changes: {spec: {containers: [{name: a, tty: true}, {name: c, stdin: true}, {name: b}]}}
- name: two globals
  patch: {spec: {hostname: x, containers: [{<(image): corp/*}, {<(name): a}]}}
  changes: {spec: {hostname: x}}
- name: repeated items
  resource: repeats
  patch: {spec: {hostname: x}}
  changes: {spec: {hostname: x}}
