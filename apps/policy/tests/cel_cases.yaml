# Cases as in language_cases.yaml, for the kinds that use CEL. `documents` are {kind, name, spec}; a
# policy without matchConstraints matches the creation of Pods. A result goes by its policy's name.
# `instead` is a resource in place of the Pod.
name: messages
documents:
  - {kind: ValidatingPolicy, name: holds, spec: {validations: [{expression: "true"}]}}
  - kind: ValidatingPolicy
    name: first
    spec: {validations: [{expression: "true"}, {expression: "false"}, {expression: "false", message: late}]}
  - kind: ValidatingPolicy
    name: computed
    spec:
      variables: [{name: a, expression: object.metadata.name}, {name: b, expression: "variables.a + '!'"}, {name: unused, expression: object.nope}]
      validations: [{expression: "false", message: plain, messageExpression: variables.b}]
  - {kind: ValidatingPolicy, name: bad-message, spec: {validations: [{expression: "false", messageExpression: string(object.nope)}]}}
  - {kind: ValidatingPolicy, name: broken, spec: {validations: [{expression: object.nope == 1}]}}
  - {kind: ValidatingPolicy, name: no-bool, spec: {validations: [{expression: object.kind == 'Pod' && dyn(object.kind)}]}}
want:
  - holds pass
  - "first fail: CEL expression validation failed at index 1"
  - "computed fail: web!"
  - "bad-message fail: failed to evaluate message expression"
  - "broken error: no such key"
  - no-bool error
---
name: conditions
documents:
  - {kind: ValidatingPolicy, name: unmet, spec: {matchConditions: [&no {name: a, expression: "false"}], validations: &deny [{expression: "false"}]}}
  - {kind: ValidatingPolicy, name: broken, spec: {matchConditions: [&bad {name: b, expression: object.nope == 1}], validations: *deny}}
  - {kind: ValidatingPolicy, name: unmet-wins, spec: {matchConditions: [*bad, *no], validations: *deny}}
  - {kind: ValidatingPolicy, name: ignored, spec: {failurePolicy: Ignore, matchConditions: [*bad], validations: *deny}}
want: [unmet skip, broken error, unmet-wins skip, ignored skip]
---
name: constraints
resource: {metadata: {namespace: shop, labels: {tier: web}}}
values: {namespaceSelector: [{name: shop, labels: {env: prod}}]}
documents:
  - kind: ValidatingPolicy
    name: wildcards
    spec:
      matchConstraints: {resourceRules: &all [&any {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]}
      validations: &deny [{expression: "false"}]
  - {kind: ValidatingPolicy, name: updates, spec: {matchConstraints: {resourceRules: [{<<: *any, operations: [UPDATE]}]}, validations: *deny}}
  - {kind: ValidatingPolicy, name: exec, spec: {matchConstraints: {resourceRules: [{<<: *any, resources: [pods/exec]}]}, validations: *deny}}
  - {kind: ValidatingPolicy, name: subresources, spec: {matchConstraints: {resourceRules: [{<<: *any, resources: [pods/*]}]}, validations: *deny}}
  - {kind: ValidatingPolicy, name: cluster, spec: {matchConstraints: {resourceRules: [{<<: *any, scope: Cluster}]}, validations: *deny}}
  - {kind: ValidatingPolicy, name: named, spec: {matchConstraints: {resourceRules: [{<<: *any, resourceNames: [web]}]}, validations: *deny}}
  - {kind: ValidatingPolicy, name: excluded, spec: {matchConstraints: {resourceRules: *all, excludeResourceRules: [{<<: *any, resourceNames: [web]}]}, validations: *deny}}
  - {kind: ValidatingPolicy, name: labels, spec: {matchConstraints: {resourceRules: *all, objectSelector: {matchLabels: {tier: db}}}, validations: *deny}}
  - {kind: ValidatingPolicy, name: prod, spec: {matchConstraints: {resourceRules: *all, namespaceSelector: {matchLabels: {env: prod}}}, validations: *deny}}
  - {kind: ValidatingPolicy, name: dev, spec: {matchConstraints: {resourceRules: *all, namespaceSelector: {matchLabels: {env: dev}}}, validations: *deny}}
want: [wildcards fail, subresources fail, named fail, prod fail]
---
name: variables-and-libraries
user: {userInfo: {username: "system:serviceaccount:shop:robot", groups: [dev]}}
values: {namespaceSelector: [{name: default, labels: {env: prod}}]}
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default, labels: {use: "yes"}}, data: {k: v}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: other}}
documents:
  - kind: ValidatingPolicy
    name: all
    spec:
      validations:
        - expression: request.operation == 'CREATE' && request.kind.kind == 'Pod' && request.resource.resource == 'pods'
        - expression: request.name == 'web' && request.namespace == 'default' && !request.dryRun && 'dev' in request.userInfo.groups
        - expression: "!has(oldObject.spec) && namespaceObject.metadata.labels.env == 'prod'"
        - expression: parseServiceAccount(request.userInfo.username).Name == 'robot' && parseServiceAccount('ann').Namespace == ''
        - expression: image('nginx').registry() == 'index.docker.io' && image('nginx').repository() == 'library/nginx'
        - expression: image('nginx').tag() == 'latest' && !image('a.io/b/c:1').containsDigest() && image('a.io:5000/b/c:1').identifier() == '1'
        - expression: parseImageReference('a.io/bc:1@sha256:' + sha256('')).tag() == '' && image('a.io/bc@sha256:' + sha256('')).digest().size() == 71
        - expression: isImage('a.io/_bc') && !isImage('a b') && !isImage('a') && !isImage('Ab') && image('localhost/a').repository() == 'localhost/a'
        - expression: md5('a') == '0cc175b9c0f1b6a831c399e269772661' && sha1('a').startsWith('86f7e437')
        - expression: "json.unmarshal('{\"a\": [2]}').a[0] * 1.5 == 3.0 && yaml.parse('a: {b: c}').a.b == 'c'"
        - expression: math.round(3.14159, 2) == 3.14 && random().size() == 8 && random('x[0-9]').matches('^x[0-9]$')
        - expression: time.truncate(timestamp('2025-03-04T05:06:07Z'), duration('1h')) == timestamp('2025-03-04T05:00:00Z')
        - expression: time.toCron(timestamp('2025-03-04T05:06:07Z')) == '6 5 4 3 2' && time.now() > timestamp('2025-01-01T00:00:00Z')
        - expression: "listObjToMap([{'k': 'a'}], [{'v': 'b'}], 'k', 'v')['a'] == 'b'"
        - expression: resource.Get('v1', 'configmaps', 'default', 'a').data.k == 'v'
        - expression: dyn(resource.List('v1', 'configmaps', 'other')).items.map(i, i.metadata.name) == ['b']
  - {kind: ValidatingPolicy, name: missing, spec: {validations: [{expression: "has(resource.Get('v1', 'configmaps', 'default', 'b').data)"}]}}
want: [all pass, missing error]
---
name: newer-spellings
differs: Kyverno 1.17 has only the capitalized names, and its context files only some calls
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default, labels: {use: "yes"}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: other}}
  - {apiVersion: a.io/v1, kind: Widget, metadata: {name: w, namespace: default}}
documents:
  - kind: ValidatingPolicy
    name: all
    spec:
      variables: [{name: a, expression: "1"}]
      validations:
        - expression: resource.list('v1', 'configmaps', '').items.size() == 2 && variables['a'] == 1
        - expression: "resource.list('v1', 'configmaps', '', {'use': 'yes'}).items.size() == 1"
        - expression: resource.get(resource.toGVR('a.io/v1', 'Widget'), 'default', 'w').kind == 'Widget'
want: [all pass]
---
name: namespaced
differs: Kyverno has no calls that name a namespace here
objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: a, namespace: default}}
  - {apiVersion: v1, kind: Secret, metadata: {name: b, namespace: other}}
  - {apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: guard}}
documents:
  - kind: NamespacedValidatingPolicy
    name: own
    spec: {validations: [{expression: "resource.Get('v1', 'secrets', 'a').kind == 'Secret' && resource.List('v1', 'secrets', '').items.size() == 1"}]}
  - {kind: NamespacedValidatingPolicy, name: elsewhere, namespace: other, spec: {validations: [{expression: "false"}]}}
  - {kind: NamespacedValidatingPolicy, name: reads, spec: {validations: [{expression: "has(resource.Get('v1', 'secrets', 'other', 'b').kind)"}]}}
  - {kind: NamespacedValidatingPolicy, name: posts, spec: {validations: [{expression: "has(resource.Post('v1', 'secrets', 'other', {}).kind)"}]}}
  - {kind: NamespacedValidatingPolicy, name: calls, spec: {validations: [{expression: "has(http.Get('http://127.0.0.1/').kind)"}]}}
  - kind: NamespacedMutatingPolicy
    name: targets
    spec:
      targetMatchConstraints: {expression: "{'apiVersion': 'v1', 'kind': 'Secret', 'metadata': {'name': 'b', 'namespace': 'other'}}"}
      mutations: &patch [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/type', value: 'x'}]"}}]
  - kind: NamespacedMutatingPolicy
    name: made-up
    spec:
      targetMatchConstraints: {expression: "{'apiVersion': 'kyverno.io/v1', 'kind': 'ClusterPolicy', 'metadata': {'name': 'guard', 'namespace': 'default'}}"}
      mutations: *patch
  - {kind: NamespacedMutatingPolicy, name: own-target, spec: {targetMatchConstraints: {expression: "resource.Get('v1', 'secrets', 'a')"}, mutations: *patch}}
  - {kind: NamespacedGeneratingPolicy, name: writes, spec: {generate: [{expression: "generator.Apply('other', [resource.Get('v1', 'secrets', 'a')])"}]}}
want:
  - "targets error: cannot reach"
  - made-up error
  - own-target pass
  - own pass
  - "reads error: cannot reach"
  - "posts error: cannot reach"
  - "calls error: cannot reach"
  - "writes error: cannot reach"
outputs: [{metadata: {name: a}, type: x}]
---
name: exceptions
documents:
  - {kind: ValidatingPolicy, name: spared, spec: &deny {validations: [{expression: "false"}]}}
  - {kind: ValidatingPolicy, name: passed, spec: *deny}
  - {kind: ValidatingPolicy, name: unmet, spec: *deny}
  - {kind: ValidatingPolicy, name: other-kind, spec: *deny}
  - {kind: ValidatingPolicy, name: images, spec: {validations: [{expression: "object.spec.containers.all(c, c.image in exceptions.allowedImages)"}]}}
  - {kind: PolicyException, name: a, spec: {policyRefs: [{name: spared, kind: ValidatingPolicy}, {name: other-kind, kind: MutatingPolicy}]}}
  - {kind: PolicyException, name: b, spec: {policyRefs: [{name: passed, kind: ValidatingPolicy}], reportResult: pass}}
  - {kind: PolicyException, name: c, spec: {policyRefs: [{name: unmet, kind: ValidatingPolicy}], matchConditions: [{name: a, expression: object.metadata.name == 'db'}]}}
  - {kind: PolicyException, name: d, spec: {policyRefs: [{name: images, kind: ValidatingPolicy}], images: ["nginx:1.27"]}}
want: ["spared skip: policy exception: default/a", "passed pass: is passed due to", unmet fail, other-kind fail, "images pass: success"]
---
name: autogen
instead:
  apiVersion: batch/v1
  kind: CronJob
  metadata: {name: web, namespace: default}
  spec: {jobTemplate: {spec: {template: {metadata: {labels: {a: b}}, spec: {containers: [{name: job, image: busybox}]}}}}}
documents:
  - kind: MutatingPolicy
    name: pull
    spec:
      mutations:
        - patchType: ApplyConfiguration
          applyConfiguration:
            expression: "Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, imagePullPolicy: 'Always'})}}"
  - {kind: ValidatingPolicy, name: all, spec: {validations: &checks [{expression: "object.metadata.labels.a == 'b' && object.spec.containers[0].imagePullPolicy == 'Always'"}]}}
  - {kind: ValidatingPolicy, name: some, spec: {autogen: {podControllers: {controllers: [deployments]}}, validations: *checks}}
  - {kind: ValidatingPolicy, name: none, spec: {autogen: {podControllers: {controllers: []}}, validations: *checks}}
want: [pull pass, all pass]
mutated: {spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: job, image: busybox, imagePullPolicy: Always}]}}}}}}
---
name: apply-configuration
resource: {metadata: {finalizers: [a]}, spec: {containers: [{name: a}, {name: b, ports: [{containerPort: 80}]}, {name: c}]}}
documents:
  - kind: MutatingPolicy
    name: merges
    spec:
      mutations:
        - patchType: ApplyConfiguration
          applyConfiguration:
            expression: >
              Object{metadata: Object.metadata{finalizers: ['b', 'a']}, spec: Object.spec{containers: [
                Object.spec.containers{name: 'before'},
                Object.spec.containers{name: 'b', ports: [Object.spec.containers.ports{containerPort: 80, protocol: 'TCP', name: 'http'}]},
                Object.spec.containers{name: 'last'}]}}
        - patchType: ApplyConfiguration
          applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'count': string(object.spec.containers.size())}}}"}
  - kind: MutatingPolicy
    name: atomic
    spec: {mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: Object.spec{nodeSelector: {'a': 'b'}}}"}}]}
want: [merges pass, "atomic error: may not mutate atomic arrays, maps or structs: .spec.nodeSelector"]
mutated:
  metadata: {finalizers: [b, a], labels: {count: "5"}}
  spec: {containers: [{name: a}, {name: before}, {name: b, ports: [{containerPort: 80, name: http}]}, {name: c}, {name: last}]}
---
name: lists-of-a-custom-resource
differs: Kyverno's CLI knows no custom kinds
resource: {apiVersion: a.io/v1, kind: Widget, spec: {sizes: [1]}}
documents:
  - kind: MutatingPolicy
    name: named
    spec:
      matchConstraints: &widgets {resourceRules: [{apiGroups: [a.io], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]}
      mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: {'containers': [{'name': 'b'}]}}"}}]
  - kind: MutatingPolicy
    name: drops
    spec: {matchConstraints: *widgets, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: {'sizes': [2]}}"}}]}
want: [named pass, "drops error: cannot tell how the list .spec.sizes"]
mutated: {spec: {sizes: [1], containers: [{name: app}, {name: b}]}}
---
name: json-patch
resource: {metadata: {labels: {a: b}}}
documents:
  - kind: MutatingPolicy
    name: patches
    spec:
      mutations:
        - patchType: JSONPatch
          jsonPatch:
            expression: >
              [JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey('a.io/c'), value: 'd'},
               JSONPatch{op: 'replace', path: '/metadata/labels/new', value: 'e'},
               JSONPatch{op: 'copy', from: '/metadata/name', path: '/spec/hostname'}]
        - patchType: JSONPatch
          jsonPatch: {expression: "[JSONPatch{op: 'remove', path: '/metadata/labels/a'}, JSONPatch{op: 'test', path: '/kind', value: 'Job'}]"}
  - {kind: MutatingPolicy, name: no-parent, spec: {mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/metadata/annotations/a', value: 'b'}]"}}]}}
  - {kind: MutatingPolicy, name: no-key, spec: {mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'remove', path: '/metadata/labels/z'}]"}}]}}
want: [patches pass, no-parent error, no-key error]
mutated: {metadata: {labels: {a: b, a.io/c: d, new: e}}, spec: {hostname: web}}
---
name: mutate-existing
differs: Kyverno's CLI leaves out policies that mutate existing objects
objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: a, namespace: default, labels: {pick: me}}}
  - {apiVersion: v1, kind: Secret, metadata: {name: b, namespace: default}}
documents:
  - kind: MutatingPolicy
    name: targets
    spec:
      evaluation: {mutateExisting: {enabled: true}}
      targetMatchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets]}], objectSelector: {matchLabels: {pick: me}}}
      mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'by': request.name}}}"}}]
want: [targets pass]
outputs: [{metadata: {name: a, labels: {pick: me, by: web}}}]
---
name: generate
objects: [{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: source}, type: Opaque}]
documents:
  - kind: GeneratingPolicy
    name: makes
    spec:
      generate:
        - expression: >
            generator.Apply(object.metadata.namespace,
              [{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({'name': object.metadata.name})}])
        - expression: generator.Apply('copy', [resource.List('v1', 'secrets', 'source')])
want: [makes pass]
outputs: [{kind: ConfigMap, metadata: {name: web, namespace: default}}, {kind: Secret, metadata: {name: a, namespace: copy}, type: Opaque}]
---
name: generate-from-templates
documents:
  - kind: GeneratingPolicy
    name: filled
    spec:
      variables: [{name: labels, expression: "{'count': size(object.spec.containers)}"}]
      generate:
        - template:
            interpolate: cel
            value: |
              apiVersion: v1
              kind: ConfigMap
              metadata:
                name: (( object.metadata.name ))-(( size(string((1 + 9))) ))
                namespace: default
                labels: (( variables.labels ))
              data:
                text: \((plain)) (( "))" + 'x' )) (( true ))
              ---
              "(( {'apiVersion': dyn('v1'), 'kind': dyn('Namespace'), 'metadata': dyn({'name': 'whole'})} ))"
        - template: {value: "{apiVersion: v1, kind: ConfigMap, metadata: {name: as-is}, data: {text: a (( 1 )) b}}"}
  - {kind: GeneratingPolicy, name: nested, spec: {generate: [{template: {interpolate: cel, value: "{kind: 'a(( [1] ))'}"}}]}}
  - kind: NamespacedGeneratingPolicy
    name: confined
    spec: {generate: [{template: {value: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: other}}"}}]}
want: [filled pass, "nested error: must give a scalar", "confined error: cannot reach"]
outputs:
  - {metadata: {name: web-2, labels: {count: "1"}}, data: {text: "((plain)) ))x true"}}
  - {kind: Namespace, metadata: {name: whole}}
  - {metadata: {name: as-is}, data: {text: "a (( 1 )) b"}}
---
name: delete
documents:
  - {kind: DeletingPolicy, name: deletes, spec: {schedule: "0 0 * * *", conditions: [{name: a, expression: object.metadata.name == 'web'}]}}
  - {kind: DeletingPolicy, name: keeps, spec: {schedule: "0 0 * * *", conditions: [{name: a, expression: object.metadata.name == 'db'}]}}
want: [deletes pass, keeps fail]
---
name: delete-nothing-when-unsure
differs: Kyverno's CLI stops at the error, and gives DeletingPolicy no exceptions
documents:
  - {kind: DeletingPolicy, name: broken, spec: {schedule: "@daily", conditions: [{name: a, expression: object.nope == 1}]}}
  - {kind: DeletingPolicy, name: spared, spec: {schedule: "@daily"}}
  - {kind: DeletingPolicy, name: unsure, spec: {schedule: "@daily"}}
  - {kind: PolicyException, name: a, spec: {policyRefs: [{name: spared, kind: DeletingPolicy}], reportResult: pass, images: [a]}}
  - {kind: PolicyException, name: b, spec: {policyRefs: [{name: unsure, kind: DeletingPolicy}], matchConditions: [{name: a, expression: object.nope == 1}]}}
want: [broken error, spared skip, unsure error]
---
name: admission-policies
objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: limits, namespace: default}, data: {name: db}}]
documents:
  - {kind: MutatingAdmissionPolicy, name: labels, spec: {mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'a': 'b'}}}"}}]}}
  - {kind: ValidatingAdmissionPolicy, name: unbound, spec: {validations: [{expression: "oldObject != null"}]}}
  - {kind: ValidatingAdmissionPolicy, name: bound-elsewhere, spec: {validations: [{expression: "false"}]}}
  - {kind: ValidatingAdmissionPolicyBinding, name: a, spec: {policyName: bound-elsewhere, validationActions: [Deny], matchResources: {objectSelector: {matchLabels: {c: d}}}}}
  - kind: ValidatingAdmissionPolicy
    name: params
    spec:
      paramKind: {apiVersion: v1, kind: ConfigMap}
      validations: [{expression: object.metadata.name == params.data.name, messageExpression: "'not ' + params.data.name"}]
  - {kind: ValidatingAdmissionPolicyBinding, name: b, spec: {policyName: params, validationActions: [Deny], paramRef: {name: limits, namespace: default}}}
  - {kind: ValidatingAdmissionPolicy, name: broken, spec: {validations: [{expression: object.nope == 1}]}}
want: [labels pass, "unbound fail: failed expression: oldObject != null", "params fail: not db", broken error]
mutated: {metadata: {labels: {a: b}}}
---
name: parameters-as-the-api-server-gives-them
differs: Kyverno's CLI gives one list for a selector, and reports only the last binding
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: db, namespace: default}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: default}}
documents:
  - {kind: ValidatingAdmissionPolicy, name: each, spec: &spec {paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{expression: object.metadata.name == params.metadata.name}]}}
  - {kind: ValidatingAdmissionPolicyBinding, name: a, spec: {policyName: each, paramRef: {selector: {}}}}
  - {kind: ValidatingAdmissionPolicyBinding, name: b, spec: {policyName: each, paramRef: {name: web}}}
  - {kind: ValidatingAdmissionPolicy, name: allowed, spec: *spec}
  - {kind: ValidatingAdmissionPolicyBinding, name: c, spec: {policyName: allowed, paramRef: {name: gone, parameterNotFoundAction: Allow}}}
  - {kind: ValidatingAdmissionPolicy, name: denied, spec: *spec}
  - {kind: ValidatingAdmissionPolicyBinding, name: d, spec: {policyName: denied, paramRef: {name: gone, parameterNotFoundAction: Deny}}}
want: [each fail, allowed skip, "denied error: no params found"]
---
name: classic
rules:
  - {name: holds, validate: {cel: {variables: [{name: a, expression: object.kind}], expressions: [{expression: "variables.a == 'Pod' && oldObject == null"}]}}}
  - {name: plain, validate: {cel: {expressions: [{expression: "1 > 2"}]}}}
  - {name: inherits, validate: {message: outer, cel: {expressions: [{expression: "false", messageExpression: string(object.nope)}]}}}
  - {name: broken, validate: {cel: {expressions: [{expression: object.nope == 1}]}}}
  - {name: unmet, celPreconditions: [{name: a, expression: "false"}], validate: {cel: {expressions: [{expression: "false"}]}}}
want:
  - "holds pass: Validation rule 'holds' passed."
  - "plain fail: failed expression: 1 > 2"
  - "inherits fail: outer"
  - "broken fail: expression 'object.nope == 1' resulted in error: no such key"
  - "unmet skip: cel preconditions not met"
---
name: prefixed-and-further-libraries
documents:
  - kind: ValidatingPolicy
    name: holds
    spec:
      validations:
        - expression: hash.md5('a') == '0cc175b9c0f1b6a831c399e269772661' && hash.sha256('a') == sha256('a')
        - expression: user.parseServiceAccount('system:serviceaccount:a:b').Name == 'b'
        - expression: size(random.random('[a-c]{3}')) == 3 && json.encode([1]) == '[1]'
        - expression: "transform.listObjToMap([{'k': 'a'}], [{'v': 'b'}], 'k', 'v').a == 'b'"
        - expression: gzip.decompress(base64.decode('H4sIAAAAAAAAA0sEAEO+t+gBAAAA') + gzip.compress('b')) == 'ab'
        - expression: regex.extract('a=1', '=(.)') == optional.of('1') && !regex.extract('a', 'b').hasValue()
        - expression: regex.extractAll('a1 b c2', '[a-z]([0-9]?)') == ['1', '2']
        - expression: regex.replace('ab ab ab', '(a)(b)', r'\2\\\1', 2) == r'b\a b\a ab'
  - {kind: ValidatingPolicy, name: cut-short, spec: {validations: [{expression: "gzip.decompress(base64.decode('H4sIAAAAAAAAA0sE')) == ''"}]}}
  - {kind: ValidatingPolicy, name: no-group, spec: {validations: [{expression: "regex.replace('a', 'a', r'\\1') == ''"}]}}
want: [holds pass, "cut-short error: unexpected end", "no-group error: number of a group"]
---
name: an-authorizer-that-cannot-ask-fails-closed
rules:
  - {name: negated, validate: {cel: {expressions: [{expression: "!authorizer.serviceAccount('a', 'b').path('/').check('get').allowed()"}]}}}
  - {name: handled, validate: {cel: {expressions: [{expression: "authorizer.requestResource.check('get').errored()"}]}}}
want: ["negated fail: failed to check access", handled pass]
---
name: includes
documents:
  - kind: ValidatingPolicy
    name: p
    spec: {validations: [{expression: "[1, 2].includes(2) && ![1].includes(2) && object.kind.includes('Pod') && !object.kind.includes('P')"}]}
want: [p pass]
---
name: autogen-stops-at-a-namespace-selector
instead: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {template: {spec: {hostname: h}}}}
documents:
  - kind: ValidatingPolicy
    name: p
    spec:
      matchConstraints:
        resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
        namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}
      validations: [{expression: "object.spec.hostname != 'h'"}]
want: []
---
name: autogen-keeps-a-namespace-selector-with-kyverno-compat
compat: true
instead: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {template: {spec: {hostname: h}}}}
documents:
  - kind: ValidatingPolicy
    name: here
    spec:
      matchConstraints:
        resourceRules: &pods [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
        namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}
      validations: &checks [{expression: "object.spec.hostname != 'h'"}]
  - kind: ValidatingPolicy
    name: elsewhere
    spec:
      matchConstraints: {resourceRules: *pods, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}}
      validations: *checks
want: [here fail]
---
name: targets-need-mutate-existing-with-kyverno-compat
compat: true
objects: [{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: default}}]
documents:
  - kind: MutatingPolicy
    name: asks
    spec:
      evaluation: {mutateExisting: {enabled: true}}
      targetMatchConstraints: &secrets {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets]}]}
      mutations: &patch [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/type', value: 'x'}]"}}]
  - {kind: MutatingPolicy, name: does-not, spec: {targetMatchConstraints: *secrets, mutations: *patch}}
want: [asks pass]
---
name: a-stored-namespace-is-in-itself
instead: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
documents:
  - kind: ValidatingPolicy
    name: creation
    spec:
      matchConstraints: &namespaces {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [namespaces]}]}
      validations: [{expression: "namespaceObject == null"}]
  - {kind: DeletingPolicy, name: sweep, spec: {schedule: "@daily", matchConstraints: *namespaces, conditions: [{name: a, expression: "namespaceObject.metadata.name == 'shop'"}]}}
want: [creation pass, sweep pass]
