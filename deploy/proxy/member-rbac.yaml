# What `keelson proxy --member-cache pods,services,namespaces` needs in each member cluster. Whoever
# holds this account's token can act as anyone there.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: keelson-proxy-member
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-proxy-member
rules:
  # The same resources as in --member-cache. With --member-cache '*', this rule decides what is
  # cached: "*" for both groups and resources takes everything, Secrets included.
  - apiGroups: [""]
    resources: [pods, services, namespaces]
    verbs: [list, watch]
  # For the columns of custom resources.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  # To tell a custom resource, which may be cached, from one of an aggregated server.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [""]
    resources: [users, groups, serviceaccounts]
    verbs: [impersonate]
  # Callers keep their UID in a member that is also the home cluster.
  - apiGroups: [authentication.k8s.io]
    resources: [uids]
    verbs: [impersonate]
  # For callers' extras. RBAC has no "userextras/*", so to narrow this, name each "userextras/KEY".
  - apiGroups: [authentication.k8s.io]
    resources: ["*"]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-proxy-member
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelson-proxy-member}
subjects:
  - {kind: ServiceAccount, name: keelson-proxy-member, namespace: kube-system}
---
# The member's controller manager puts a token that does not expire here.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: keelson-proxy-member
  namespace: kube-system
  annotations:
    kubernetes.io/service-account.name: keelson-proxy-member
