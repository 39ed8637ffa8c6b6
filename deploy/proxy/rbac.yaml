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
  - apiGroups: [flowcontrol.apiserver.k8s.io]
    resources: [flowschemas, prioritylevelconfigurations]
    verbs: [list, watch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # To tell a custom resource, which may be cached, from one of an aggregated server.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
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
---
# Only for --authorization-mode=Node,RBAC.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-proxy-authorizer
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings, roles, rolebindings]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-proxy-authorizer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelson-proxy-authorizer}
subjects:
  - {kind: ServiceAccount, name: keelson-proxy, namespace: kube-system}
