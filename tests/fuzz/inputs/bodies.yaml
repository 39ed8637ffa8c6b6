seeds:
  - '{"metadata":{"resourceVersion":"eyJhIjoiMTIiLCJiIjoiOTAifQ","annotations":{"resource.karmada.io/cached-from-cluster":"a"}}}'
  - '[{"op":"test","path":"/metadata/resourceVersion","value":"eyJhIjoiMTIiLCJiIjoiOTAifQ"}]'
  - "preconditions: {resourceVersion: eyJhIjoiMTIiLCJiIjoiOTAifQ}"
  # In protobuf: a Pod, an Eviction and a list of metadata.
  - base64: "azhzAAoFEgNQb2QSxwEKxAEKAW44BTIaZXlKaElqb2lNVElpTENKaUlqb2lPVEFpZlFiLAoncmVzb3VyY2Uua2Fy\
      bWFkYS5pby9jYWNoZWQtZnJvbS1jbHVzdGVyEgFhYnMKMGt1YmVjdGwua3ViZXJuZXRlcy5pby9sYXN0LWFwcGxp\
      ZWQtY29uZmlndXJhdGlvbhI/eyJtZXRhZGF0YSI6IHsicmVzb3VyY2VWZXJzaW9uIjogImV5SmhJam9pTVRJaUxD\
      SmlJam9pT1RBaWZRIn19"
  - base64: "azhzAAoKEghFdmljdGlvbhIgEh4SHBIaZXlKaElqb2lNVElpTENKaUlqb2lPVEFpZlE="
  - base64: "azhzAAoGEgRMaXN0EhgKBBICOTASCAoGCgFuMgE3EgYKBDICODEaAA=="
words: >-
  DeleteOptions deleteOptions from /metadata/annotations/resource.karmada.io~1cached-from-cluster
  kubectl.kubernetes.io/last-applied-configuration
