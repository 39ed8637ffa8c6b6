seeds:
  - >-
    {current-context: a, contexts: [{name: a, context: {cluster: a, user: a, namespace: n1}}],
    clusters: [{name: a, cluster: {server: "127.0.0.1:1", proxy-url: "socks5://127.0.0.1:2", certificate-authority: ca}}],
    users: [{name: a, user: {token: t, as: u, as-groups: [g], as-user-extra: {k: [v]}}}]}
  - >-
    {kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
    clusters: [{name: a, cluster: {server: "https://[::1]/p", insecure-skip-tls-verify: true}}],
    users: [{name: a, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: ./p, args: [a],
    env: [{name: A, value: b}], interactiveMode: Never}}}]}
words: >-
  tokenFile: username: password: as-uid: client-key-data: client-certificate: auth-provider:
  extensions: provideClusterInfo: tls-server-name: LS0tLS1CRUdJTiAt null "\n"
