seeds:
  - |
    {"type":"ADDED","object":{"kind":"Pod","metadata":{"name":"a\"}","managedFields":[{}],"resourceVersion":"1"}}}
    {"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"2","annotations":{"k8s.io/initial-events-end":"true"}}}}
    {"type":"ERROR","object":{"kind":"Status","code":410,"reason":"Expired"}}
  - '{"metadata":{"continue":"\\"},"items":[{"metadata":{"name":"a","resourceVersion":"1"},"n":1e999}, {}],"kind":"PodList"}'
words: '"items": "object": "apiVersion": "metadata": MODIFIED DELETED null \ud800 \\ \" [[[[ ]]]]'
