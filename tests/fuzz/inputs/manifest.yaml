seeds:
  - >-
    {"schemaVersion":2,"manifests":[{"size":1,"platform":{"os":"linux","architecture":"amd64"},
    "digest":"sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}]}
  - >-
    {"schemaVersion":2,"config":{"mediaType":"a"},"layers":[{"size":2,"annotations":{"a":"b"},
    "digest":"sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}]}
words: >-
  "artifactType": "subject": "layers": "manifests": sha512: sha384: null -1 1e99
