# What `keelson policy serve --leader-elect` needs when it runs in the namespace keelson.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: keelson-policy
  namespace: keelson
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-policy
rules:
  - apiGroups: [kyverno.io, policies.kyverno.io]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [kyverno.io, policies.kyverno.io]
    resources: ["*/status"]
    verbs: [patch]
  # To leave deleting to Kyverno's cleanup controller for as long as that is installed.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [kyverno-cleanup-validating-webhook-cfg, kyverno-ttl-validating-webhook-cfg]
    verbs: [get]
  # For policies that ask to be run by the API server.
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
    verbs: [get, list, watch, create, patch, delete]
  # For exceptions that have the label cleanup.kyverno.io/ttl.
  - apiGroups: [kyverno.io, policies.kyverno.io]
    resources: [policyexceptions]
    verbs: [delete]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [keelson-policy]
    verbs: [get, create, patch]
  - apiGroups: [wgpolicyk8s.io]
    resources: [policyreports, clusterpolicyreports]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [openreports.io]
    resources: [reports, clusterreports]
    verbs: [get, list, watch, create, patch, delete]
  # For reports on Kubernetes' own admission policies.
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # For rules that match on roles, and to notice when keelson's own rights change.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles, rolebindings, clusterrolebindings]
    verbs: [list, watch]
  # For CEL's `authorizer`. A namespaced policy sends the local kind.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews, localsubjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-policy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelson-policy}
subjects:
  - {kind: ServiceAccount, name: keelson-policy, namespace: keelson}
---
# What policies scan, read, generate and mutate. Add your kinds here, or in a role of your own.
# Secrets are left out: whoever may write a ClusterPolicy can use all of these rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-policy-resources
rules:
  - apiGroups: [""]
    resources:
      [pods, replicationcontrollers, services, serviceaccounts, persistentvolumeclaims, nodes]
    verbs: [get, list, watch]
  - apiGroups: [apps, batch, autoscaling, policy, networking.k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps, resourcequotas, limitranges]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-policy-resources
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelson-policy-resources}
subjects:
  - {kind: ServiceAccount, name: keelson-policy, namespace: keelson}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: keelson-policy
  namespace: keelson
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [keelson-policy-tls]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [keelson-policy-ledger]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kyverno]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [keelson-policy]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: keelson-policy
  namespace: keelson
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keelson-policy}
subjects:
  - {kind: ServiceAccount, name: keelson-policy, namespace: keelson}
---
# For tenants. Whoever may view a namespace then sees its policies and reports.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-policy-tenant-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [kyverno.io]
    resources: [policies, cleanuppolicies]
    verbs: [get, list, watch]
  - apiGroups: [policies.kyverno.io]
    resources: [namespacedvalidatingpolicies, namespacedmutatingpolicies,
                namespacedgeneratingpolicies, namespaceddeletingpolicies]
    verbs: [get, list, watch]
  - apiGroups: [wgpolicyk8s.io]
    resources: [policyreports, clusterpolicyreports]
    verbs: [get, list, watch]
  - apiGroups: [openreports.io]
    resources: [reports, clusterreports]
    verbs: [get, list, watch]
---
# Bind it to those who may write a namespace's policies, which use keelson's rights there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-policy-tenant-edit
rules:
  - apiGroups: [kyverno.io]
    resources: [policies, cleanuppolicies]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [policies.kyverno.io]
    resources: [namespacedvalidatingpolicies, namespacedmutatingpolicies,
                namespacedgeneratingpolicies, namespaceddeletingpolicies]
    verbs: [get, list, watch, create, update, patch, delete]
