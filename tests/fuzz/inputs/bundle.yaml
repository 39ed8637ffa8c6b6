# Signed with the signers in apps/policy/sigstore/testing, under the seeds of trust.yaml.
seeds:
  - "{\"dsseEnvelope\":{\"payload\":\"eyJfdHlwZSI6Imh0dHBzOi8vaW4tdG90by5pby9TdGF0ZW1lbnQvd\
    jEiLCJwcmVkaWNhdGUiOm51bGwsInByZWRpY2F0ZVR5cGUiOiJzY2FuIiwic3ViamVjdCI6W3siYW5ub3RhdGl\
    vbnMiOnsidGVhbSI6ImEifSwiZGlnZXN0Ijp7InNoYTI1NiI6IjYxMDVkNmNjNzZhZjQwMDMyNWU5NGQ1ODhjZ\
    TUxMWJlNWJmZGJiNzNiNDM3ZGM1MWVjYTQzOTE3ZDdhNDNlM2QifX1dfQ==\",\"payloadType\":\"applic\
    ation/vnd.in-toto+json\",\"signatures\":[{\"sig\":\"MEUCIAJoYW2QZuvWmMUn65WGQVxV2dCinc\
    xtBwZV8xArF9DbAiEAilGHTNDe6gOMLv4HjQnDUNCLvPUsBUHxJFw0df12PTQ=\"}]},\"mediaType\":\"ap\
    plication/vnd.dev.sigstore.bundle.v0.3+json\",\"verificationMaterial\":{\"publicKey\":\
    {\"hint\":\"aGZHnPXufCgCtNTkZXS/JXX5MBYaPJxImeSVlgigdJg=\"},\"tlogEntries\":[{\"canoni\
    calizedBody\":\"eyJhcGlWZXJzaW9uIjoiMC4wLjEiLCJraW5kIjoiZHNzZSIsInNwZWMiOnsiZW52ZWxvcG\
    VIYXNoIjp7ImFsZ29yaXRobSI6InNoYTI1NiIsInZhbHVlIjoiMjFiMTFmMzVkNTY3NjNkZmM4ZWI4ZDE3Njlh\
    NDQ0ZGNkMWRiMzIzOTY1YzBiYjM2NDQyYjA4YWM0YzEyOTc0MCJ9LCJwYXlsb2FkSGFzaCI6eyJhbGdvcml0aG\
    0iOiJzaGEyNTYiLCJ2YWx1ZSI6ImE5MDY3Njc1ZDk1N2VlMzk5Y2I2Nzg2MTA5NTIwMmQ3MGFjMjM5YWE2NjAz\
    NTFkNmM0NGZjMjBlZWI3MDFiOTcifSwic2lnbmF0dXJlcyI6W3sic2lnbmF0dXJlIjoiTUVVQ0lBSm9ZVzJRWn\
    V2V21NVW42NVdHUVZ4VjJkQ2luY3h0QndaVjh4QXJGOURiQWlFQWlsR0hUTkRlNmdPTUx2NEhqUW5EVU5DTHZQ\
    VXNCVUh4SkZ3MGRmMTJQVFE9IiwidmVyaWZpZXIiOiJMUzB0TFMxQ1JVZEpUaUJRVlVKTVNVTWdTMFZaTFMwdE\
    xTMEtUVVpyZDBWM1dVaExiMXBKZW1vd1EwRlJXVWxMYjFwSmVtb3dSRUZSWTBSUlowRkZSa1p1TVhBM1dEUkdk\
    amh6WWxOT2VHOTRPVFUxUVdkWWVtRlhjQW8yUWxSYWNWWnBjVUZDTVV0c1VVRlBkRnBEWVVwb1ZUSllNazVuZD\
    IxUVEyVmlMMHAyV2tWSE5IRnRNV2hYV21SSGJYTnRWMWhrTXpoQlBUMEtMUzB0TFMxRlRrUWdVRlZDVEVsRElF\
    dEZXUzB0TFMwdENnPT0ifV19fQ==\",\"inclusionPromise\":{\"signedEntryTimestamp\":\"MEQCIF\
    YRiqpBCHX8v1m0roN7vpfUE9pCmXg0YJZ9lzKcWxdUAiB5w/s8mXBlFaNEBYcvYR3XxwPi2Sd0G3UxEb75hVpe\
    zA==\"},\"inclusionProof\":{\"checkpoint\":{\"envelope\":\"rekor.test - 1\\n2\\nft9QKW\
    LvhiGUr1CZl9/UGxfsBBbJ47kiqzlAoek1+iM=\\n\\n\u2014 rekor.test RFDuyzBFAiEAvBqW6sq11eNB\
    JxIWLmymPZp6lwBWhITdhYGs/FIpph8CID3kx7k/eMJ2JUwF+hJ5aSVp5KretVDe2NjI5hiDCLlX\\n\"},\"h\
    ashes\":[\"Jr2LnH0ciUn5MGq1CSA7OvslAHrJ/+2HnByebCnZtqY=\"],\"logIndex\":1,\"rootHash\"\
    :\"ft9QKWLvhiGUr1CZl9/UGxfsBBbJ47kiqzlAoek1+iM=\",\"treeSize\":2},\"integratedTime\":1\
    800000000,\"kindVersion\":{\"kind\":\"dsse\",\"version\":\"0.0.1\"},\"logId\":{\"keyId\
    \":\"RFDuyzR0M3Kfgdbur1sxWk2xZX8av7+11fb1WFdA8kk=\"},\"logIndex\":1}]}}"
words: >-
  "messageSignature": "messageDigest": "x509CertificateChain": "certificate": "rawBytes":
  "timestampVerificationData": "rfc3161Timestamps": +json;version=0.1 null -1
