# The first root, and then each file that the client asks for. The target signs the objects.
seeds:
  - "[{\"_type\":\"root\",\"spec_version\":\"1\",\"version\":1,\"expires\":\"2030-01-01T00:\
    00:00Z\",\"consistent_snapshot\":true,\"roles\":{\"root\":{\"keyids\":[\"k\"],\"thresh\
    old\":1},\"timestamp\":{\"keyids\":[\"k\"],\"threshold\":1},\"snapshot\":{\"keyids\":[\
    \"k\"],\"threshold\":1},\"targets\":{\"keyids\":[\"k\"],\"threshold\":1}}},null,{\"_ty\
    pe\":\"timestamp\",\"spec_version\":\"1\",\"version\":1,\"expires\":\"2030-01-01T00:00\
    :00Z\",\"meta\":{\"snapshot.json\":{\"version\":1}}},{\"_type\":\"snapshot\",\"spec_ve\
    rsion\":\"1\",\"version\":1,\"expires\":\"2030-01-01T00:00:00Z\",\"meta\":{\"targets.j\
    son\":{\"version\":1}}},{\"_type\":\"targets\",\"spec_version\":\"1\",\"version\":1,\"\
    expires\":\"2030-01-01T00:00:00Z\",\"targets\":{\"trusted_root.json\":{\"length\":66,\"\
    hashes\":{\"sha256\":\"e5d895adab6863163b45c3e94ce71ba9a52c28494de537c65cca279ce8359b2\
    e\"}}}},\"{\\\"mediaType\\\":\\\"application/vnd.dev.sigstore.trustedroot.v0.2+json\\\"\
    }\"]"
words: >-
  "delegations":{"roles":[{"name":"../a","paths":["*"]}]}, "succinct_roles": "bit_length":
  "name_prefix": "path_hash_prefixes": "terminating":true rekor.pub fulcio.crt.pem ../ 1.5
