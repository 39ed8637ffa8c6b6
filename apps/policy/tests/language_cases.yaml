# Each case is one policy on one resource. `rules` default to matching Pods, and `resource` is laid
# over a plain Pod. `want` lists every result in order, as "rule status" or "rule status: part of the
# message". `mutated` and `outputs` are assertions on the final object and on the generated objects
# and patched targets. `differs` says why Kyverno 1.17 answers otherwise.
name: kinds
resource: {apiVersion: apps/v1, kind: Deployment}
rules:
  - {name: plain, match: {resources: {kinds: [Deployment]}}, validate: &deny {deny: {}}}
  - {name: full, match: {resources: {kinds: [apps/v1/Deployment]}}, validate: *deny}
  - {name: version, match: {resources: {kinds: [v1/Deployment]}}, validate: *deny}
  - {name: any-version, match: {resources: {kinds: ["apps/*/Deploy*"]}}, validate: *deny}
  - {name: other-group, match: {resources: {kinds: [batch/v1/Deployment]}}, validate: *deny}
  - {name: lower-case, match: {resources: {kinds: [deployment]}}, validate: *deny}
  - {name: subresource, match: {resources: {kinds: [Deployment/scale]}}, validate: *deny}
  - {name: all, match: {resources: {kinds: ["*"]}}, validate: *deny}
want: [plain fail, full fail, version fail, any-version fail, all fail]
---
name: filters
resource: {metadata: {namespace: shop, labels: {tier: web}, annotations: {team.io/owner: ann}}}
values: {namespaceSelector: [{name: shop, labels: {env: prod, mesh: true}}]}
rules:
  - {name: names, match: {any: [{resources: {kinds: [Pod], names: [db, "w?b"]}}]}, validate: &deny {deny: {}}}
  - {name: namespaces, match: {any: [{resources: {kinds: [Pod], namespaces: ["kube-*"]}}]}, validate: *deny}
  - {name: annotations, match: {any: [{resources: {kinds: [Pod], annotations: {"team.io/*": "a*"}}}]}, validate: *deny}
  - {name: labels, match: {any: [{resources: {kinds: [Pod], selector: {matchLabels: {"t*": "*"}}}}]}, validate: *deny}
  - name: expressions
    match: {any: [{resources: {kinds: [Pod], selector: {matchExpressions: [{key: tier, operator: NotIn, values: [web]}]}}}]}
    validate: *deny
  - {name: prod, match: {any: [{resources: {kinds: [Pod], namespaceSelector: {matchLabels: {env: prod, mesh: "true"}}}}]}, validate: *deny}
  - {name: dev, match: {any: [{resources: {kinds: [Pod], namespaceSelector: {matchLabels: {env: dev}}}}]}, validate: *deny}
  - {name: updates, match: {any: [{resources: {kinds: [Pod], operations: [UPDATE]}}]}, validate: *deny}
  - {name: exclude-any, exclude: {any: [{resources: {names: [x]}}, {resources: {namespaces: [shop]}}]}, validate: *deny}
  - {name: exclude-all, exclude: {all: [{resources: {names: [x]}}, {resources: {namespaces: [shop]}}]}, validate: *deny}
  - {name: nobody-asks, match: {any: [{resources: {kinds: [Pod]}, clusterRoles: [admin]}]}, validate: *deny}
  - {name: nobody-excluded, exclude: {any: [{clusterRoles: [admin]}]}, validate: *deny}
want: [names fail, annotations fail, labels fail, prod fail, exclude-all fail, nobody-asks fail, nobody-excluded fail]
---
name: requester
user: {clusterRoles: [view], roles: ["shop:edit"], userInfo: {username: "system:serviceaccount:ci:bot", groups: [builders]}}
rules:
  - name: account
    match: {any: [{resources: {kinds: [Pod]}, subjects: [{kind: ServiceAccount, namespace: ci, name: "b*"}]}]}
    validate: {message: "{{serviceAccountNamespace}}/{{serviceAccountName}} {{request.userInfo.groups}} {{request.roles[0]}}", deny: {}}
  - {name: role, match: {any: [{resources: {kinds: [Pod]}, clusterRoles: [admin]}]}, validate: {deny: {}}}
  - {name: group, exclude: {any: [{subjects: [{kind: Group, name: builders}]}]}, validate: {deny: {}}}
want: ['account fail: ci/bot ["builders"] shop:edit']
---
name: subresources
resource: {kind: PodExecOptions, container: app}
values:
  subresources:
    - subresource: {name: pods/exec, kind: PodExecOptions, version: v1}
      parentResource: {name: pods, kind: Pod, version: v1}
rules:
  - {name: exec, match: {any: [{resources: {kinds: [Pod/exec]}}]}, validate: {message: "{{request.object.container}}", deny: {}}}
  - {name: any, match: {any: [{resources: {kinds: ["Pod/*"]}}]}, validate: {deny: {}}}
  - {name: pod, validate: {deny: {}}}
want: ["exec fail: app", any fail]
---
name: variables
resource: {metadata: {labels: {key: tier, tier: web}}, spec: {priority: 3}}
rules:
  - {name: nested, validate: {message: "is {{ request.object.metadata.labels.{{request.object.metadata.labels.key}} }}", deny: {}}}
  - {name: escaped, validate: {message: '\{{ a }} {{request.object.spec.priority}}{{request.operation}}', deny: {}}}
  - {name: braces, validate: {message: "is {{ request.object.metadata.{id: name} }}", deny: {}}}
  - {name: images, validate: {message: "{{images.containers.app.registry}} {{images.containers.app.tag}} {{images.containers.app.jsonPointer}}", deny: {}}}
  - {name: missing, validate: {deny: {conditions: [{key: "{{request.object.nothing}}", operator: Equals, value: x}]}}}
  - {name: absorbed, validate: {deny: {conditions: [{key: "{{request.object.nothing || 'x'}}", operator: Equals, value: x}]}}}
  - name: context
    context:
      - {name: a, variable: {value: {list: [1, 2]}, jmesPath: "list[1]"}}
      - {name: b, variable: {jmesPath: request.object.nothing, default: "d{{a}}"}}
      - {name: unused, variable: {jmesPath: request.object.nothing}}
      - {name: a, variable: {jmesPath: "add(a, `1`)"}}
    validate: {message: "{{a}} {{b}}", deny: {}}
  - name: nil
    context: [{name: a, variable: {jmesPath: request.object.nothing}}]
    preconditions: {all: [{key: "{{ a || 'x' }}", operator: Equals, value: x}]}
    validate: {deny: {}}
  - name: forward
    context: [{name: a, variable: {jmesPath: b}}, {name: b, variable: {value: 1}}]
    validate: {deny: {conditions: [{key: "{{a}}", operator: Equals, value: 1}]}}
  - name: shallow
    context: [{name: a, variable: {value: '\{{ request.operation }}'}}]
    validate: {message: "is {{- a }}", deny: {}}
  - name: deep
    context: [{name: a, variable: {value: '\{{ request.operation }}'}}]
    validate: {message: "is {{ a }}", deny: {}}
want:
  - "nested fail: is web"
  - "escaped fail: {{ a }} 3CREATE"
  - 'braces fail: is {"id":"web"}'
  - "images fail: docker.io 1.27 /spec/containers/0/image"
  - 'missing error: Unknown key "nothing"'
  - absorbed fail
  - "context fail: 3 d2"
  - nil error
  - forward error
  - "shallow fail: is {{ request.operation }}"
  - "deep fail: is CREATE"
---
name: values
values:
  globalValues: {'limits.data."max.size"': "5", who: all}
  policies:
    - name: values
      resources: [{name: web, values: {who: web, request.object.spec.hostname: h}}]
      rules: [{name: own, values: {count: 2}}]
rules:
  - name: own
    context:
      - {name: limits, configMap: {name: limits, namespace: x}}
      - {name: count, apiCall: {urlPath: /api/v1/pods}}
      - {name: who, apiCall: {urlPath: /api/v1/pods}}
    validate: {message: '{{limits.data."max.size"}} {{count}} {{who}} {{request.object.spec.hostname}}', deny: {}}
  - name: undefined
    context: [{name: count, apiCall: {urlPath: /api/v1/pods}}]
    validate: {deny: {conditions: [{key: "{{count}}", operator: Equals, value: 2}]}}
want: ["own fail: 5 2 web h", undefined error]
---
name: conditions
rules:
  - name: messages
    validate:
      message: refused
      deny:
        conditions:
          any: [{key: 1, operator: Equals, value: 2, message: one}, {key: 1Gi, operator: Equals, value: 1024Mi, message: two}]
          all: [{key: 90m, operator: GreaterThan, value: 1h, message: "in {{request.namespace}}"}]
  - {name: unmet, preconditions: {all: [{key: a, operator: AnyIn, value: [b], message: not b}]}, validate: {deny: {}}}
  - {name: range, validate: {deny: {conditions: {all: [{key: [80, 443], operator: AllIn, value: 1-1024}]}}}}
  - {name: versions, validate: {deny: {conditions: {all: [{key: 1.10.0, operator: GreaterThan, value: 1.9.0}]}}}}
  - {name: wildcard, validate: {deny: {conditions: {all: [{key: [ab, c], operator: AnyNotIn, value: ["a*", c]}]}}}}
  - {name: json, validate: {deny: {conditions: {all: [{key: a, operator: AnyIn, value: '["a", "b"]'}]}}}}
want: ["messages fail: refused; two; in default", "unmet skip: preconditions not met; not b", range fail, versions fail, wildcard pass, json fail]
---
name: patterns
resource: {metadata: {labels: {app.io/name: web}}, spec: {priority: 3, overhead: {cpu: 100m, memory: 200m}}}
rules:
  - {name: path, validate: {message: Use a digest, pattern: {spec: {containers: [{image: "*@*"}]}}}}
  - {name: condition, validate: {pattern: {spec: {containers: [{(name): db, image: "*@*"}]}}}}
  - {name: sibling, validate: {pattern: {spec: {(hostname): a, X(priority): "null", =(hostPID): false}}}}
  - {name: global, validate: {pattern: {spec: {containers: [{<(image): "nginx*"}], hostname: "?*"}}}}
  - {name: negation, validate: {pattern: {spec: {X(priority): "null"}}}}
  - {name: existence, validate: {pattern: {spec: {^(containers): [{name: app}]}}}}
  - {name: equality, validate: {pattern: {spec: {=(hostPID): false, =(priority): "1-5"}}}}
  - {name: label-keys, validate: {pattern: {metadata: {labels: {"app.io/*": "w*"}}}}}
  - {name: reference, validate: {pattern: {spec: {overhead: {cpu: "$(<=./../memory)", memory: 200m}}}}}
  - {name: variable, validate: {pattern: {metadata: {labels: {app.io/name: "{{request.object.metadata.name}}"}}}}}
  - {name: any, validate: {message: "No.", anyPattern: [{spec: {hostname: a}}, {spec: {priority: ">5"}}]}}
want:
  - "path fail: validation error: Use a digest. rule path failed at path /spec/containers/0/image/"
  - condition skip
  - sibling skip
  - global fail
  - negation fail
  - existence pass
  - equality pass
  - label-keys pass
  - reference pass
  - variable pass
  - "any fail: validation error: No. rule any[0] failed at path /spec/hostname/ rule any[1] failed at path /spec/priority/"
---
name: foreach
resource: {spec: {containers: [{name: a, image: x, ports: [{containerPort: 80}, {containerPort: 22}]}, {name: b, image: z}]}}
rules:
  - {name: scoped, validate: {message: "{{element.name}}", foreach: [{list: request.object.spec.containers, pattern: {image: x}}]}}
  - {name: unscoped, validate: {foreach: [{list: request.object.spec.containers, elementScope: false, pattern: {kind: Pod}}]}}
  - name: outer-context
    context: [{name: own, variable: {jmesPath: element.name}}]
    validate: {foreach: [{list: request.object.spec.containers, deny: {conditions: [{key: "{{own}}", operator: Equals, value: b}]}}]}
  - {name: absent, validate: {foreach: [{list: request.object.spec.volumes, deny: {}}]}}
  - name: nested
    validate:
      foreach:
        - list: request.object.spec.containers
          foreach:
            - list: element.ports
              deny: {conditions: {all: [{key: "{{element.containerPort}}", operator: Equals, value: 22, message: "{{element0.name}} {{elementIndex1}}"}]}}
want: ["scoped fail: validation failure: validation error: b. rule scoped failed at path /image/", unscoped pass, outer-context fail, "nested fail: a 1"]
differs: it refuses `element` in the message of a rule
---
name: autogen
resource:
  apiVersion: batch/v1
  kind: CronJob
  spec: {jobTemplate: {spec: {template: {metadata: {labels: {a: b}}, spec: {containers: [{name: job, image: x}]}}}}}
rules:
  - {name: add, mutate: {patchStrategicMerge: {spec: {hostname: "{{request.object.metadata.labels.a}}"}}}}
  - {name: check, validate: {pattern: {spec: {hostname: c}}}}
  - {name: pss, validate: {podSecurity: {level: baseline, version: latest}}}
want:
  - autogen-cronjob-add pass
  - "autogen-cronjob-check fail: /spec/jobTemplate/spec/template/spec/hostname/"
  - autogen-cronjob-pss pass
mutated: {spec: {jobTemplate: {spec: {template: {spec: {hostname: b}}}}}}
---
name: autogen-off
resource: {apiVersion: apps/v1, kind: Deployment}
rules:
  - {name: check, validate: {deny: {}}}
  - {name: named, match: {any: [{resources: {kinds: [Deployment], names: [web]}}]}, validate: {deny: {}}}
want: [named fail]
---
name: apply-one
spec: {applyRules: One}
rules:
  - {name: skipped, preconditions: {all: [{key: a, operator: Equals, value: b}]}, validate: {deny: {}}}
  - {name: first, validate: {pattern: {kind: Pod}}}
  - {name: second, validate: {deny: {}}}
want: [skipped skip, first pass]
---
name: updates
spec: {validationFailureAction: Enforce}
values: {globalValues: {request.operation: UPDATE, request.oldObject.spec.hostname: old}}
rules:
  - {name: existing, validate: {pattern: {spec: {hostPID: true}}}}
  - {name: strict, validate: {allowExistingViolations: false, pattern: {spec: {hostPID: true}}}}
  - {name: new, validate: {pattern: {spec: {hostname: old}}}}
  - {name: audited, validate: {failureAction: Audit, pattern: {spec: {hostPID: true}}}}
  - {name: guarded, preconditions: {all: [{key: a, operator: Equals, value: a}]}, validate: {pattern: {spec: {hostPID: true}}}}
  - {name: changed, validate: {deny: {conditions: {all: [{key: "{{request.oldObject.spec.hostname || ''}}", operator: Equals, value: old}]}}}}
want: ["existing skip: pre-existing violations", strict fail, new fail, audited fail, guarded fail, changed fail]
---
name: deletions
values: {globalValues: {request.operation: DELETE}}
rules:
  - {name: pattern, validate: {pattern: {kind: Other}}}
  - {name: deny, validate: {message: "{{request.object.metadata.name}} stays", deny: {}}}
want: ["deny fail: web stays"]
---
name: exceptions
resource: {spec: {hostPID: true, hostNetwork: true}}
exceptions:
  - {exceptions: [{policyName: exceptions, ruleNames: ["spared-*"]}], match: {any: [{resources: {names: [web]}}]}}
  - exceptions: [{policyName: exceptions, ruleNames: [conditional]}]
    match: {any: [{resources: {kinds: [Pod]}}]}
    conditions: {all: [{key: "{{request.namespace}}", operator: Equals, value: other}]}
  - exceptions: [{policyName: exceptions, ruleNames: [baseline, restricted]}]
    match: {any: [{resources: {kinds: [Pod]}}]}
    podSecurity: [{controlName: Host Namespaces}]
rules:
  - {name: spared-mutation, mutate: {patchStrategicMerge: {spec: {hostname: a}}}}
  - {name: spared-check, validate: {deny: {}}}
  - {name: conditional, validate: {deny: {}}}
  - {name: baseline, validate: {podSecurity: {level: baseline, version: latest}}}
  - {name: restricted, validate: {podSecurity: {level: restricted, version: latest}}}
want: [spared-mutation skip, spared-check skip, conditional fail, baseline skip, restricted fail]
---
name: mutations
resource: {metadata: {labels: {tier: web, port: "80"}}, spec: {containers: [{name: a, image: x}, {name: b, image: z}]}}
rules:
  - {name: self, mutate: {patchStrategicMerge: {metadata: {labels: {tier: "{{@}}-1", +(port): "1"}}}}}
  - {name: same, mutate: {patchStrategicMerge: {metadata: {labels: {tier: web-1}}}}}
  - name: each
    mutate:
      foreach:
        - list: request.object.spec.containers
          patchStrategicMerge: {spec: {containers: [{name: "{{element.name}}", image: "r/{{element.image}}", args: ['\$(HOME)']}]}}
  - name: typed
    mutate:
      patchesJson6902: |-
        - {op: add, path: /spec/priority, value: {{request.object.metadata.labels.port}} }
        - {op: add, path: /spec/hostname, value: "{{request.object.metadata.labels.port}}"}
        - {op: add, path: /spec/nodeSelector, value: {{request.object.metadata.labels}} }
  - {name: broken, mutate: {patchStrategicMerge: {spec: {subdomain: "{{request.object.nothing}}"}}}}
want: [self pass, "same skip: no patches applied", each pass, typed pass, broken error]
mutated:
  spec:
    priority: 80
    hostname: "80"
    nodeSelector: {tier: web-1, port: "80"}
    containers: [{name: a, image: r/x, args: [$(HOME)]}, {name: b, image: r/z}]
---
name: user-text-stays-text
resource:
  metadata:
    annotations:
      value: "x\"\n- op: add\n  path: /spec/hostPID\n  value: true\n- op: add\n  path: /spec/subdomain\n  value: \"y"
      key: a/b
      braces: "{{ hidden }}"
rules:
  - name: patch
    context: [{name: hidden, variable: {value: secret}}]
    mutate:
      patchesJson6902: |-
        - op: add
          path: /spec/hostname
          value: "{{request.object.metadata.annotations.value}}"
        - op: add
          path: /spec/nodeSelector/{{request.object.metadata.annotations.key}}
          value: "is {{request.object.metadata.annotations.braces}}"
want: [patch pass]
mutated: {spec: {(hostPID): null, (hostname != null): true, nodeSelector: {a/b: "is {{ hidden }}"}}}
differs: it lets a value add operations and read variables, and refuses variables in this path
---
name: targets
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop, labels: {sync: "yes"}}, data: {v: "1"}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: shop, labels: {sync: "yes"}}, data: {v: "2"}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: shop}, data: {v: "1"}}
rules:
  - name: mark
    match: {any: [{resources: {kinds: [Pod], names: [web]}}]}
    mutate:
      targets:
        - apiVersion: v1
          kind: ConfigMap
          namespace: "sh*"
          selector: {matchLabels: {sync: "yes"}}
          preconditions: {all: [{key: "{{target.data.v}}", operator: Equals, value: "1"}]}
      patchStrategicMerge: {data: {v: "{{@}}-{{request.object.metadata.name}}"}}
want: ["mark pass: mutated ConfigMap/a in namespace shop", mark skip]
outputs: [{data: {v: 1-web}}]
---
name: generation
objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: src, uid: u, labels: {copy: "yes"}, ownerReferences: [{name: o}]}, data: {k: dg==}}
  - {apiVersion: v1, kind: Secret, metadata: {name: t, namespace: src}}
rules:
  - name: data
    generate:
      foreach:
        - list: request.object.spec.containers
          apiVersion: v1
          kind: ConfigMap
          name: "{{element.name}}"
          namespace: "{{request.namespace}}"
          data: {data: {image: "{{element.image}}"}}
  - {name: clone, generate: {apiVersion: v1, kind: Secret, name: mine, namespace: default, clone: {namespace: src, name: s}}}
  - {name: list, generate: {namespace: default, cloneList: {namespace: src, kinds: [v1/Secret], selector: {matchLabels: {copy: "yes"}}}}}
  - {name: lost, generate: {apiVersion: v1, kind: Secret, name: mine, namespace: default, clone: {namespace: src, name: x}}}
want: [data pass, clone pass, list pass, lost error]
outputs:
  - metadata:
      name: app
      labels: {app.kubernetes.io/managed-by: kyverno, generate.kyverno.io/rule-name: data, generate.kyverno.io/trigger-kind: Pod}
    data: {image: "nginx:1.27"}
  - {metadata: {name: mine, (uid): null, (ownerReferences): null, labels: {generate.kyverno.io/source-uid: u}}, data: {k: dg==}}
  - {metadata: {name: s, namespace: default}}
differs: it passes a rule whose source is missing
---
name: text-in-expressions
resource:
  metadata:
    annotations: {raw: "x' || secret || '", name: 'x" || secret || "y', literal: 'x"` || secret || `"', bare: "x || secret", end: 'x\', path: metadata.name, query: "[secret][0]"}
rules:
  - name: raw
    context: &text
      - {name: secret, variable: {value: leaked}}
      - {name: a, variable: {jmesPath: request.object.metadata.annotations}}
      - {name: covered, variable: {jmesPath: "a.{{ a.missing }}", default: none}}
    validate: {deny: {}, message: "is {{ length('{{ a.raw }}') }}"}
  - {name: name, context: *text, validate: {deny: {}, message: 'is {{ a."{{ a.name }}" || `0` }}'}}
  - {name: literal, context: *text, validate: {deny: {}, message: 'is {{ length(`"{{ a.literal }}"`) }}'}}
  - {name: bare, context: *text, validate: {pattern: {kind: "{{ a.{{ a.bare }} }}"}}}
  - {name: end, context: *text, validate: {pattern: {kind: "{{ length('{{ a.end }}') }}"}}}
  - {name: path, context: *text, validate: {deny: {}, message: "is {{ request.object.{{ a.path }} }}"}}
  - {name: whole, context: *text, validate: {deny: {}, message: "is {{ {{ a.query }} }}"}}
  - {name: default, context: *text, validate: {pattern: {kind: "{{ covered }}"}}}
want:
  - "raw fail: is 17"
  - "name fail: is 0"
  - "literal fail: is 19"
  - "bare error: would change the expression"
  - "end error: would change the expression"
  - "path fail: is web"
  - "whole fail: is leaked"
  - 'default error: Unknown key "missing"'
differs: it pastes the text into the expression
---
name: block-scalar
resource: {metadata: {annotations: {count: "5"}}}
rules:
  - name: copy
    mutate:
      patchesJson6902: |-
        - op: add
          path: /spec/hostname
          value: |-
            {{ request.object.metadata.annotations.count }}
want: [copy pass]
mutated: {spec: {hostname: "5"}}
---
name: match-conditions-met
spec: {webhookConfiguration: {matchConditions: [{name: a, expression: "!has(object.spec.hostname)"}]}}
rules:
  - {name: first, mutate: {patchStrategicMerge: {spec: {hostname: a}}}}
  - {name: second, mutate: {patchStrategicMerge: {spec: {subdomain: b}}}}
want: [first pass, second pass]
---
name: match-conditions-unmet
spec:
  webhookConfiguration:
    matchConditions: [{name: a, expression: object.nope == 1}, {name: b, expression: request.name != 'web'}]
rules: [{name: r, validate: {deny: {}}}]
want: []
---
name: match-conditions-broken
spec: {webhookConfiguration: {matchConditions: [{name: a, expression: object.nope == 1}]}}
rules: [{name: r, validate: {deny: {}}}]
want: ['r error: condition "a"']
differs: its CLI takes the error for a mismatch
---
name: moved-by-values
values: {GlobalValues: {request.object.metadata.namespace: prod}}
rules:
  - name: r
    match: {any: [{resources: {kinds: [Pod], namespaces: [prod]}}]}
    validate: {deny: {}, message: "asked in {{ request.namespace }}"}
want: ["r fail: asked in default"]
---
name: limits
resource: {spec: {words: "a b c d e f g h i j k l m n o p q r s t u v w x y z 0 1 2 3 4 5 6 7 8 9"}}
rules:
  - name: steps
    context: [{name: list, variable: {jmesPath: "split(request.object.spec.words, ' ')"}}]
    validate: {foreach: [{list: list, foreach: [{list: list, foreach: [{list: list, foreach: [{list: list, pattern: {kind: Pod}}]}]}]}]}
  - name: cycle
    context: [{name: a, variable: {value: 'x\{{ a }}'}}]
    validate: {message: "is {{ a }}", deny: {}}
  - {name: unharmed, validate: {pattern: {kind: Pod}}}
want: ["steps error: more than 1000000 steps", "cycle error: more than 100 deep", unharmed pass]
differs: it has no limits
---
name: assertion-trees
differs: Kyverno gives a result for each mismatch, where keelson joins them.
resource: {metadata: {labels: {(a): b}}, spec: {containers: [{name: app, image: "nginx:1"}, {name: db, image: "pg:latest"}]}}
rules:
  - {name: plain, validate: {assert: {object: {metadata: {name: web, labels: {'\(a)\': b}}}, operation: CREATE}}}
  - {name: missing, validate: {assert: {object: {spec: {hostname: a}}}}}
  - {name: absent, validate: {assert: {object: {(spec.hostname): null}}}}
  - {name: length, validate: {assert: {object: {spec: {containers: [{name: app}]}}}}}
  - {name: each, validate: {assert: {object: {spec: {~.containers: {"(wildcard('*:latest', image))": false}}}}}}
  - name: bindings
    context: [{name: names, variable: {value: [app, db]}}]
    validate: {assert: {object: {(length(spec.containers))->count: 2, spec: {~i.containers: {name: "(at($names, $i))", ($i < $count): true}}}}}
  - {name: unbound, validate: {assert: {($nope): 1}}}
want:
  - plain pass
  - "missing fail: object.spec.hostname: Required value"
  - absent pass
  - "length fail: lengths of slices don't match"
  - "each fail: object.spec.~.containers[1].(wildcard('*:latest', image)): Invalid value: true: Expected value: false"
  - bindings pass
  - "unbound error: variable not defined: $nope"
---
name: autogen-for-a-custom-kind
differs: Kyverno replaces the containers of a custom kind, and has no podSecurity for it.
metadata: {annotations: {pod-policies.kyverno.io/autogen-controllers: "Rollout,CronJob"}}
instead:
  apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  metadata: {name: web, namespace: default}
  spec: {template: {spec: {hostPID: true, containers: [{name: a, image: a}, {name: b, image: b}]}}}
rules:
  - {name: m, mutate: {patchStrategicMerge: {spec: {containers: [{(name): a, tty: true}]}}}}
  - {name: p, validate: {pattern: {spec: {hostPID: true}}}}
  - {name: t, validate: {assert: {object: {spec: {hostPID: false}}}}}
  - {name: s, validate: {podSecurity: {level: baseline}}}
want: [autogen-m pass, autogen-p pass, "autogen-t fail: Expected value: false", "autogen-s fail: host namespaces"]
mutated: {spec: {template: {spec: {containers: [{name: a, image: a, tty: true}, {name: b}]}}}}
---
name: newer-pod-security
differs: Kyverno knows the standards up to 1.34.
resource:
  spec:
    hostUsers: false
    securityContext: {runAsUser: 0, seccompProfile: {type: RuntimeDefault}}
    containers: [{name: a, image: a, securityContext: {procMount: Unmasked, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
rules:
  - {name: before, validate: {podSecurity: {level: baseline, version: v1.34}}}
  - {name: baseline, validate: {podSecurity: {level: baseline, version: v1.35}}}
  - {name: restricted, validate: {podSecurity: {level: restricted, version: v1.35}}}
  - {name: root, validate: {podSecurity: {level: restricted, version: v1.35, exclude: [{controlName: /proc Mount Type, images: ["*"]}]}}}
want: [before fail, baseline pass, "restricted fail: procMount", root pass]
---
name: newer-sysctls
differs: Kyverno knows the standards up to 1.34.
resource: {spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_notsent_lowat}, {name: net.ipv4.tcp_slow_start_after_idle}]}}}
rules:
  - {name: before, validate: {podSecurity: {level: baseline, version: v1.36}}}
  - {name: since, validate: {podSecurity: {level: baseline, version: v1.37}}}
want: [before fail, since pass]
---
name: whose-text-is-in-a-pointer
differs: Kyverno takes the slash in the request's text for a step of the path.
resource: {spec: {hostname: a/b}}
rules:
  - name: r
    context:
      - {name: where, variable: {jmesPath: "request.object.kind == 'Pod' && 'metadata/labels' || 'spec'"}}
      - {name: path, variable: {value: "/metadata/annotations/{{request.object.spec.hostname}}"}}
    mutate:
      patchesJson6902: |-
        - {op: add, path: "/{{where}}/a", value: b}
        - {op: add, path: "{{path}}", value: c}
        - {op: add, path: /spec/volumes/-1/name, value: d}
want: [r pass]
mutated: {metadata: {labels: {a: b}, annotations: {a/b: c}}, spec: {volumes: [{name: d}]}}
---
name: a-rule-name-that-is-no-label
rules:
  - {name: Make the settings, generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: a, data: {data: {a: b}}}}
want: [Make the settings pass]
outputs: [{metadata: {labels: {generate.kyverno.io/rule-name: Make-the-settings-bb429aa1c0773ea1}}}]
---
name: by-default
resource:
  spec: {hostUsers: false, containers: [{name: a, securityContext: {procMount: Unmasked}}, {name: b, tty: true}]}
rules:
  - {name: latest, validate: {podSecurity: {level: baseline, version: latest}}}
  - name: first-element
    validate: {foreach: [{list: request.object.spec.containers, deny: {conditions: [{key: "{{element.tty}}", operator: Equals, value: false}]}}]}
  - {name: list, validate: {foreach: [{list: "length(`1`)", deny: {}}]}}
want: [latest pass, first-element pass]
differs: Kyverno knows the standards up to 1.34.
---
name: with-kyverno-compat
compat: true
resource:
  spec: {hostUsers: false, containers: [{name: a, securityContext: {procMount: Unmasked}}, {name: b, tty: true}]}
rules:
  - {name: latest, validate: {podSecurity: {level: baseline, version: latest}}}
  - name: first-element
    validate: {foreach: [{list: request.object.spec.containers, deny: {conditions: [{key: "{{element.tty}}", operator: Equals, value: false}]}}]}
  - {name: list, validate: {foreach: [{list: "length(`1`)", deny: {}}]}}
  - {name: absent-list, validate: {foreach: [{list: request.object.spec.nope, deny: {}}]}}
  - name: precondition
    validate: {foreach: [{list: request.object.spec.containers, preconditions: [{key: "{{element.nope}}", operator: Equals, value: a}], deny: {}}]}
want: [latest fail, first-element error, "list error: failed to evaluate list"]
differs: These are the results of Kyverno 1.19.
