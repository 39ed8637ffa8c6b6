# Keeps the ResourceRegistries once karmada-search is gone. Apply it to the Karmada API server.
# Deleting it deletes them.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceregistries.search.karmada.io
spec:
  group: search.karmada.io
  scope: Cluster
  names: {plural: resourceregistries, singular: resourceregistry, kind: ResourceRegistry}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema: &schema
        openAPIV3Schema:
          description: Says which resources of which member clusters are cached and merged.
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                targetCluster:
                  description: The clusters, by clusterNames, exclude, labelSelector and fieldSelector.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                resourceSelectors:
                  description: The resources to cache.
                  type: array
                  items:
                    type: object
                    required: [apiVersion, kind]
                    properties:
                      apiVersion: {type: string}
                      kind: {type: string}
                      namespace: {type: string}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
    # The APIService sends v1alpha1 to keelson, which reaches the same objects through this version.
    - name: v1alpha1-crd
      served: true
      storage: false
      subresources: {status: {}}
      schema: *schema
