# What Kyverno 1.19 says of a policy. `spec` and `rule` are merged into those of a ClusterPolicy
# that denies Pods, and `document` into the whole. `says` is a part of the refusal, or of a warning
# where there is no refusal; a case without it is accepted in silence.
- {}
- rule: {validate: {message: '{{ request.object.kind }} {{ to_upper(x) }} \{{ y }}'}}
- rule: {validate: {message: '{{ other }}'}}
  says: 'variable substitution failed for rule r: variable other must match regex'
- rule:
    context: [{name: map, configMap: {namespace: a, name: b}}]
    validate: {message: '{{ map.data."{{ request.name }}" }} {{ map.data | {a: {b: c} } | keys(@) }}'}
- rule: {validate: {message: '{{request.userInfo.username}}'}}
  says: variable {{request.userInfo.username}} is not allowed
- rule: {validate: {message: '{{ request.object.spec.serviceAccountName }}'}}
- spec: {background: false}
  rule: {validate: {message: '{{request.userInfo.username}}'}}
- rule: {exclude: {any: [{clusterRoles: [admin]}]}}
  says: 'invalid variable used at path: spec/rules[0]/exclude/any[0]/clusterRoles'
- rule: {match: {resources: {names: ['{{ request.name }}']}}}
  says: rule "r" should not have variables in match section
- rule: {validate: {message: '{{ element.name }}'}}
  says: variable 'element.name' present outside of foreach at path /validate/message
- rule:
    validate: null
    preconditions: [{key: '{{ target.kind }}', operator: Equals, value: a}]
    mutate: {targets: [{apiVersion: v1, kind: Pod}], patchStrategicMerge: {a: b}}
  says: invalid variables defined at mutate.targets[0]
- spec: {webhookTimeoutSeconds: 31, generateExistingOnPolicyUpdate: false}
  says: >-
    [spec.generateExistingOnPolicyUpdate: Forbidden: remove the deprecated field and use
    spec.generate[*].generateExisting instead, spec.webhookTimeoutSeconds: Invalid value: 31: the
    timeout value must be between 1 and 30 seconds]
- rule: {exclude: {resources: {kinds: [Pod, Service]}}}
  says: Rule is matching an empty set
- rule: {exclude: {resources: {kinds: [Pod], namespaces: [a]}}}
- document: {kind: Policy, metadata: {namespace: a}}
  rule: {match: {resources: {kinds: [Namespace]}}}
  says: Cluster wide resource 'Namespace' not allowed in namespaced policy
- spec: {background: false}
  rule: {match: {subjects: [{kind: Robot, name: a}]}}
  says: 'spec.rules[0].match.subjects[0].kind: Invalid value: "Robot"'
- spec:
    validationFailureActionOverrides:
      [{action: Audit, namespaces: [dev-*]}, {action: Enforce, namespaces: [dev-1]}]
  says: wildcard pattern 'dev-*' matches with namespace 'dev-1'
- rule: {match: {resources: {kinds: ['*']}}}
  says: 'path: spec.rules[0].match.kinds: wildcard policy not allowed in background mode'
- spec: {background: false}
  rule: {match: {resources: {kinds: ['*']}}, validate: {deny: null, pattern: {spec: {a: b}}}}
  says: policy can only deal with the metadata field
- rule: {match: {resources: {kinds: [Pod/exec]}}}
  says: background scan enabled with subresource Pod/exec
- rule: {match: {resources: {kinds: [Widget]}}, validate: {pattern: {a: b}}}
  says: unable to convert GVK to GVR for kinds Widget
- rule: {validate: {pattern: {a: b}}}
  says: 'path: spec.rules[0].validate..: only one of pattern, anyPattern, deny, foreach, cel'
- rule: {validate: {deny: null, pattern: {spec: {+(a): b}}}}
  says: unsupported anchor +(a)
- rule: {validate: {deny: null, pattern: {metadata: {labels: {a: 1}}}}}
  says: labels and annotations supports only string values
- rule: {preconditions: {all: [{key: a, operator: equals, value: b}]}}
  says: entered value of `operator` is invalid
- rule: {preconditions: [{key: '{{ request.operation }}', operator: AnyIn, value: [PATCH]}]}
  says: "validate.preconditions[0].value[0]: unknown value 'PATCH'"
- rule: {validate: {deny: {conditions: {any: [{key: a, operator: NotIn, value: [b]}]}}}}
  says: Operator NotIn has been deprecated
- rule: {context: [{name: images, variable: {value: a}}]}
  says: conflicts with a pre-defined variable images
- rule: {celPreconditions: [{name: a, expression: 'true'}]}
  says: celPrecondition can only be used with validate.cel
- spec: {admission: false}
  rule: {validate: null, mutate: {patchStrategicMerge: {a: b}}}
  says: disabling admission processing is only allowed with validation policies
- rule: {validate: null, mutate: {patchesJson6902: '[{op: remove, path: a}]'}}
  says: 'path must begin with a forward slash: spec.rules[0]: a'
- rule:
    validate: {deny: null, podSecurity: {level: baseline, exclude: [{controlName: Host Ports}]}}
  says: exclude.images must be specified for the container level control
- document: {kind: PolicyException, spec: {match: {any: [{roles: ['a:b']}]}}}
  says: 'spec.match.any[0].roles: Forbidden: Usage of user info is forbidden'
- document: {kind: PolicyException, spec: {background: false, match: {any: [{roles: ['a:b']}]}}}
- document: {kind: GlobalContextEntry, spec: {apiCall: {urlPath: /api, data: [{key: a, value: b}]}}}
  says: An External API call with data should have method as POST
