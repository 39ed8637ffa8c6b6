# What `keelson proxy --members-from-karmada` needs in the Karmada API server, behind the APIService.
# It is for a kubeconfig with the user keelson-proxy. karmada-search's own is an administrator's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-proxy-karmada
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [list, watch]
  - apiGroups: [search.karmada.io]
    resources: [resourceregistries]
    verbs: [list, watch]
  # Those that the Clusters name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # The aggregator passes on a caller's name, and no credentials.
  - apiGroups: [""]
    resources: [users, groups, serviceaccounts]
    verbs: [impersonate]
  - apiGroups: [authentication.k8s.io]
    resources: ["*"]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-proxy-karmada
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelson-proxy-karmada}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: keelson-proxy}
