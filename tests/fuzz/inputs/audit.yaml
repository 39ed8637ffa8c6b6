seeds:
  - >-
    {apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [Panic], omitManagedFields: true, rules: [
    {level: None, users: [u], verbs: [get], nonResourceURLs: ["/x*"]},
    {level: Request, userGroups: [g], namespaces: [a], resources: [{group: "", resources: ["*/log", "pods/*"], resourceNames: [b]}]}]}
words: Metadata RequestResponse RequestReceived ResponseStarted apps null [] {} "" "*"
