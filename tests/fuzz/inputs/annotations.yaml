seeds:
  - |
    replicator.v1.mittwald.de/replicate-to: a, team-[0-9]{1,3}, *-dev, [[:alpha:]]+
    replicator.v1.mittwald.de/replicate-to-matching: a in (b), !c
    keelson.dev/replicate-not-to: kube
    keelson.dev/replicate-keys: a,b
    keelson.dev/replicate-annotations: a/b
    keelson.dev/replicate-as: c
  - |
    replicator.v1.mittwald.de/replicate-from: c/d
    keelson.dev/replicate-from-keys: a
  - |
    keelson.dev/replicated-from: c/d
    keelson.dev/replica: '{"at":"a/b","origin":"created","kept":"a,b","cleanup":false}'
    replicator.v1.mittwald.de/replicated-keys: key
    replicator.v1.mittwald.de/replicated-at: "2025-01-01T00:00:00Z"
words: >-
  replication-allowed replication-allowed-namespaces strip-labels keep-owner-references
  replicate-cleanup replicated-from-version true adopted merged pulled (?i) -* ^* {1000} \d
