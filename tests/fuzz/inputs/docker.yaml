seeds:
  - '{"auths":{"https://r.example/v1/":{"auth":"dTpw"},"*.example/team":{"username":"u","password":"p"}}}'
  - '{"credHelpers":{"r.example":"a"},"credsStore":"b","auths":{"r.example:1":{"identitytoken":"t"}}}'
  - '{"Username":"<token>","Secret":"s"}'
words: >-
  "registrytoken": docker.io /v2/ :// ? * = null
