# Points karmada-search's APIService at keelson. Apply it to the Karmada API server with
# `kubectl apply --server-side --field-manager keelson --force-conflicts`, which keeps the caBundle
# that it has. Where there was no karmada-search, add the authority of keelson's certificate as that.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.search.karmada.io
spec:
  group: search.karmada.io
  version: v1alpha1
  groupPriorityMinimum: 2000
  # Above the 100 of a CRD's versions, so that clients go on preferring v1alpha1.
  versionPriority: 200
  # keelson's certificate must be for karmada-search.karmada-system.svc.
  service: {namespace: karmada-system, name: karmada-search, port: 443}
---
apiVersion: v1
kind: Service
metadata:
  name: karmada-search
  namespace: karmada-system
spec:
  type: ExternalName
  # The chart's Service, in the cluster that hosts Karmada.
  externalName: keelson-proxy.karmada-system.svc.cluster.local
