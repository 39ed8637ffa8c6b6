image:
  # Required: no image is published. docs/installing.md says how to build one.
  repository: ""
  # The chart's appVersion when empty. A digest takes precedence.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Leaves the Pods' user to the cluster. Helm notices OpenShift by itself, but `helm template` cannot.
openshift: false

# For every program. Set any of these under a program's own key to replace it there.
defaults:
  replicas: 2
  logLevel: info
  logFormat: plain
  # Of /healthz, /readyz and /metrics.
  statusPort: 9102
  # IPv4 or IPv6. Empty for all of the Pod's addresses.
  bindAddress: ""
  # For control planes that cannot reach the Pod network. Give each program ports of its own.
  hostNetwork: false
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}
  # Flags, which come after the chart's.
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  # More rules for the program's ClusterRole.
  extraRules: []

# Below, a resource is its plural and then its group, if it has one: secrets, deployments.apps.

replicate:
  enabled: false
  # It watches these, and has rights to no others.
  kinds: [secrets, configmaps]
  # Names or regular expressions. While this is empty, every namespace may push to every other.
  sourceNamespaces: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}

policy:
  enabled: false
  port: 9443
  # NetworkPolicy peers, such as `ipBlock: {cidr: 10.0.0.0/28}`, that hold your API servers. When
  # any are given, nothing else can reach the webhook. The status port stays open.
  allowedPeers: []
  # A ConfigMap whose ca.crt signs the API server's client certificate, which the webhook then
  # requires. First give the API server that certificate: see docs/security.md.
  clientCAConfigMap: ""
  # The common names that such a certificate may have. Empty for any.
  clientNames: []
  # Does as Kyverno does wherever keelson's default differs. See docs/migrating-from-kyverno.md.
  kyvernoCompat: false
  # Kyverno's ConfigMap of settings, in the release's namespace. Empty for none.
  configMap: kyverno
  # Uninstalling keeps them, and those that exist already, such as Kyverno's, are left alone.
  # `helm template` cannot see which exist: it renders all, or with kyvernoCompat none.
  installCRDs: true
  # Takes over the roles of the Kyverno release with this app.kubernetes.io/part-of label, such as
  # those of its extraResources, for as long as they exist. Empty for none.
  kyvernoPartOf: kyverno
  # Binds the role `view`, as Kyverno's chart does. It does not include Secrets.
  view: true
  # Adds the role keelson-policy-tenant-edit to `admin`. A namespace's Policy uses keelson's rights
  # in that namespace. When unset, it follows kyvernoCompat.
  adminsWritePolicies: null
  # Never reviewed, and nor is the release's namespace.
  exemptNamespaces: [kube-system]
  # PolicyExceptions count only in these, or with "*" in all. One can exempt any namespace's objects.
  exceptionNamespaces: []
  # What policies may scan and look up. Whoever may write a ClusterPolicy can use these rights.
  readableKinds:
    [pods, replicationcontrollers, services, serviceaccounts, persistentvolumeclaims, nodes,
     "*.apps", "*.batch", "*.autoscaling", "*.policy", "*.networking.k8s.io"]
  # What they may also generate, change in the background or delete.
  writableKinds: [configmaps, limitranges, resourcequotas, networkpolicies.networking.k8s.io]
  # For policies about images. The other settings in docs/images.md go into extraArgs.
  images:
    # Secrets in the release's namespace, with which every cluster-wide policy logs in.
    pullSecrets: []
    # Those there that policies name, for keys or logins. With kyvernoCompat, all are readable.
    readableSecrets: []
    # Lets keelson log in with a Pod's own imagePullSecrets. It may then get every Secret.
    readsPodPullSecrets: false
    # A ConfigMap whose ca.crt has the authorities of private registries.
    caConfigMap: ""
    # A ConfigMap whose trusted_root.json takes the place of Sigstore's TUF repository.
    trustedRootConfigMap: ""
  resources:
    requests: {cpu: 100m, memory: 64Mi}

proxy:
  enabled: false
  port: 6443
  serviceType: ClusterIP
  # Required: a Secret with tls.crt and tls.key.
  tlsSecret: ""
  # A ConfigMap whose ca.crt signs callers' certificates, such as kube-root-ca.crt. Setting it gives
  # the proxy the right to impersonate anyone. Callers with tokens do not need it.
  clientCAConfigMap: ""
  # Only if kube-apiserver's authorizers begin with Node,RBAC. The proxy then allows what those would
  # without asking the server, and may read all roles, Pods and volumes. See docs/proxy-access.md.
  localAuthorization: false
  # Served from memory. All else is passed to the API server.
  cache: [pods, services, namespaces]
  # For many clusters: a Secret whose key `kubeconfig` has a context for each. See docs/clusters.md.
  membersSecret: ""
  # An audit.k8s.io/v1 Policy. Events go to standard output.
  auditPolicy: {}
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# First turn these controllers off in kube-controller-manager: see docs/endpoints.md.
endpoints:
  enabled: false
  priorityClassName: system-cluster-critical
  resources:
    requests: {cpu: 50m, memory: 64Mi}

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # For all three, such as the label by which your Prometheus selects them.
  labels: {}
