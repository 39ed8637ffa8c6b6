# What `keelson endpoints --leader-elect` needs when it runs in kube-system.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: keelson-endpoints
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-endpoints
rules:
  - apiGroups: [""]
    resources: [services, pods, nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch, create, patch, delete]
  # A slice's owner reference blocks the deletion of its owner.
  - apiGroups: [""]
    resources: [services/finalizers, endpoints/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-endpoints
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelson-endpoints}
subjects:
  - {kind: ServiceAccount, name: keelson-endpoints, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: keelson-endpoints
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [keelson-endpoints]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: keelson-endpoints
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keelson-endpoints}
subjects:
  - {kind: ServiceAccount, name: keelson-endpoints, namespace: kube-system}
