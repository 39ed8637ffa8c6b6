# What `keelson proxy --cache pods,secrets,configmaps,namespaces` needs.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: keelson-proxy
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-proxy
rules:
  # The same resources as in --cache.
  - apiGroups: [""]
    resources: [pods, secrets, configmaps, namespaces]
    verbs: [list, watch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-proxy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelson-proxy}
subjects:
  - {kind: ServiceAccount, name: keelson-proxy, namespace: kube-system}
---
# Only for callers with client certificates (--client-ca-file). Whoever holds it can act as anyone,
# so it is not bound here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-proxy-impersonator
rules:
  - apiGroups: [""]
    resources: [users, groups, serviceaccounts]
    verbs: [impersonate]
  - apiGroups: [authentication.k8s.io]
    resources: ["*"]
    verbs: [impersonate]
