seeds:
  - GET /api/v1/namespaces/a/pods/b%20c/log?follow=true
  - GET /apis/apps/v1/watch/namespaces/a/deployments?watch=1&fieldSelector=metadata.name%3Da
  - GET /api/v1/pods?watch=1&fieldSelector=metadata.name=a&labelSelector=a+in+(b)
  - DELETE /api/v1/namespaces/a/finalize
  - POST /healthz/
words: /proxy /watch /status /exec %2F %2e %00 /.. // ; PATCH PUT HEAD metadata.namespace=
