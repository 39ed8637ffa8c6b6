seeds:
  - '{document: {a: [1, {b: 2}], c~: 3}, patch: [{op: add, path: /a/-, value: {}}, {op: move, from: /a/0, path: /d}, {op: remove, path: /c~0}]}'
  - '{document: {a: [1]}, patch: [{op: add, path: /x/0/y, value: 1}, {op: copy, from: "", path: /z}, {op: test, path: /a/-1, value: 1}, {op: replace, path: /a, value: null}]}'
  - >-
    {document: {spec: {containers: [{name: a, args: [x]}, {name: b}], volumes: [{name: v, a: 1}]}},
    patch: {spec: {$setElementOrder/containers: [{name: c}, {name: a}],
    containers: [{name: c}, {name: b, $patch: delete}], volumes: [{name: v, $retainKeys: [name]}]}}}
  - >-
    {document: {metadata: {finalizers: [a, b], labels: {a: b}}},
    patch: {metadata: {$deleteFromPrimitiveList/finalizers: [a], finalizers: [c], labels: {$patch: replace}}}}
words: >-
  add remove replace move copy test ~0 ~1 /- /-1 /00 null $patch: merge delete $retainKeys:
  $setElementOrder/ $deleteFromPrimitiveList/ env: ports: containerPort: 9223372036854775807
