# Signed with the signers in apps/policy/sigstore/testing, under the seeds of trust.yaml.
seeds:
  - "{\"annotations\":{\"dev.cosignproject.cosign/signature\":\"MEUCIQCoMcNNRKFVo36aNC5wR/P\
    SUR38sXwkqp6J0ABAPbqjVgIgaKPM80rN2nKhIagYdTyA5TqUwtoFveKsscBsOQ4Ld9k=\",\"dev.sigstore\
    .cosign/bundle\":\"{\\\"Payload\\\":{\\\"body\\\":\\\"eyJhcGlWZXJzaW9uIjoiMC4wLjEiLCJr\
    aW5kIjoiaGFzaGVkcmVrb3JkIiwic3BlYyI6eyJkYXRhIjp7Imhhc2giOnsiYWxnb3JpdGhtIjoic2hhMjU2Ii\
    widmFsdWUiOiIyZWJjN2Q2YzEyMmI4YWU2MTM1NjZjYTJiY2M4Njk4ZTRjM2Y2NjU1YzVmOTQ1MDA0MmU2ZDE1\
    MGIwM2Q5ZjNmIn19LCJzaWduYXR1cmUiOnsiY29udGVudCI6Ik1FVUNJUUNvTWNOTlJLRlZvMzZhTkM1d1IvUF\
    NVUjM4c1h3a3FwNkowQUJBUGJxalZnSWdhS1BNODByTjJuS2hJYWdZZFR5QTVUcVV3dG9GdmVLc3NjQnNPUTRM\
    ZDlrPSIsInB1YmxpY0tleSI6eyJjb250ZW50IjoiTFMwdExTMUNSVWRKVGlCRFJWSlVTVVpKUTBGVVJTMHRMUz\
    B0Q2sxSlNVTlFWRU5EUVdOUFowRjNTVUpCWjBsSlkzWnVaWEE1V21kRVdUQjNRMmRaU1V0dldrbDZhakJGUVhk\
    TmQwWnFSVlZOUWtsSFFURlZSVUYzZDB3S1pFZFdlbVJEUW0xa1YzaHFZVmM0ZDBob1kwNU5hbU4zVFZSRk1VMU\
    VaM2ROUkVGM1YyaGpUazFxWTNkTlZFVXhUVVJuZUUxRVFYZFhha0ZCVFVacmR3cEZkMWxJUzI5YVNYcHFNRU5C\
    VVZsSlMyOWFTWHBxTUVSQlVXTkVVV2RCUlhRd2RrSnVaR1IzZERSdVprRjVUblJqZDJ4R1NVSjVhR1Z3TXpaV0\
    4xTkJDbWhoZWsxSVJrOURZM0Z0YVZCTk5GSnJaR0ZFVDJ0T1MyNXlZMGxyUjAxSVlWQlVSbFp6UTNOQ1pGbGlX\
    RzV0V1doamFIVkdjVTlEUVZFNGQyZG5SVXdLVFVJd1IwTnBjMGRCVVZGQ1p6YzRkMEZSUlVWRU1tZ3daRWhDZW\
    s5cE9IWmhWMUYxWkVkV2VtUkVRV1pDWjI5eVFtZEZSVUZaVHk5TlFVVkpRa0pGVFFwRU1tZ3daRWhDZWs5cE9I\
    WmhWMUYxWkVkV2VtUkVRVlJDWjA1V1NGTlZSVVJFUVV0Q1oyZHlRbWRGUmtKUlkwUkJla0ZQUW1kT1ZraFJPRU\
    pCWmpoRkNrSkJUVU5DTkVGM1JtZFpSRlpTTUZKQlVVZ3ZRa0YzZDBOdlJVbFpWVUpwVEc1U2JHTXpVWGRuV1hO\
    SFEybHpSMEZSVVVJeGJtdERRa0ZKUldaUlVqY0tRVWhyUVdSM1FubHpiemxxUTNWamIwMTRRVEJKY3pjeWVXeD\
    FhRUZUUWxKbFMwZEdkSGRrTURoNGRITm5WeXRxWldkQlFVRmhUVmxZUmtGQlFVRkJSUXBCZDBKSlRVVlpRMGxS\
    UTA0M1JEWlJURXQ2YUVKWU4yTjJWRFZMWWtkeFNUaFdjWEpYWmpKa2JFbFRUemhMT0VwamNUWnFRMEZKYUVGUV\
    ZFeHlVeXRMQ2xoVWNrSktVRVF3SzNVMFNsTnJSU3RoYUcxQldEazJkVlZRTWpoSWRrVTNSR2htVkUxQmIwZERR\
    M0ZIVTAwME9VSkJUVVJCTW1kQlRVZFZRMDFSUkRJS1dXeDROVWRJZDI5TVZ6VjNiVk5XVGtwTWNIaEdRMGhrU0\
    RCQmRVbzVjMHQwWm1RM2RUSkxkemczY1ZnNWRXUnNSV1o0TXpGd1VqTkNTbVZ1ZFVwVlF3cE5SRkJ6UlZaREwx\
    SXhja0o1UjBaT1kzQkZiSGhPZFdKQlMyOVNZV1pwVTBOS1ozUnBWbmx0WVhGWVpWSjJUeTlGZVVWNWVrVkxabE\
    psZW5CM05IaDFDbVZuUFQwS0xTMHRMUzFGVGtRZ1EwVlNWRWxHU1VOQlZFVXRMUzB0TFFvPSJ9fX19\\\",\\\"\
    integratedTime\\\":1800000000,\\\"logID\\\":\\\"4450eecb347433729f81d6eeaf5b315a4db165\
    7f1abfbfb5d5f6f5585740f249\\\",\\\"logIndex\\\":1},\\\"SignedEntryTimestamp\\\":\\\"ME\
    YCIQDcPDL2CugupZainWagPnVG165POsSNXjcI/LXjqyBXtAIhAN5fuFR1QyhB73go8Cx+6gkd5JkHj1DOasL4\
    IRl2EHDp\\\"}\",\"dev.sigstore.cosign/certificate\":\"-----BEGIN CERTIFICATE-----\\nMI\
    ICPTCCAcOgAwIBAgIIcvnep9ZgDY0wCgYIKoZIzj0EAwMwFjEUMBIGA1UEAwwL\\ndGVzdCBmdWxjaW8wHhcNM\
    jcwMTE1MDgwMDAwWhcNMjcwMTE1MDgxMDAwWjAAMFkw\\nEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEt0vBnddw\
    t4nfAyNtcwlFIByhep36V7SA\\nhazMHFOCcqmiPM4RkdaDOkNKnrcIkGMHaPTFVsCsBdYbXnmYhchuFqOCAQ8\
    wggEL\\nMB0GCisGAQQBg78wAQEED2h0dHBzOi8vaWQudGVzdDAfBgorBgEEAYO/MAEIBBEM\\nD2h0dHBzOi8\
    vaWQudGVzdDATBgNVHSUEDDAKBggrBgEFBQcDAzAOBgNVHQ8BAf8E\\nBAMCB4AwFgYDVR0RAQH/BAwwCoEIYU\
    BiLnRlc3QwgYsGCisGAQQB1nkCBAIEfQR7\\nAHkAdwByso9jCucoMxA0Is72yluhASBReKGFtwd08xtsgW+je\
    gAAAaMYXFAAAAAE\\nAwBIMEYCIQCN7D6QLKzhBX7cvT5KbGqI8VqrWf2dlISO8K8Jcq6jCAIhAPTLrS+K\\nX\
    TrBJPD0+u4JSkE+ahmAX96uUP28HvE7DhfTMAoGCCqGSM49BAMDA2gAMGUCMQD2\\nYlx5GHwoLW5wmSVNJLpx\
    FCHdH0AuJ9sKtfd7u2Kw87qX9udlEfx31pR3BJenuJUC\\nMDPsEVC/R1rByGFNcpElxNubAKoRafiSCJgtiVy\
    maqXeRvO/EyEyzEKfRezpw4xu\\neg==\\n-----END CERTIFICATE-----\\n\"},\"payload\":{\"crit\
    ical\":{\"identity\":{\"docker-reference\":\"registry.test/app\"},\"image\":{\"docker-\
    manifest-digest\":\"sha256:6105d6cc76af400325e94d588ce511be5bfdbb73b437dc51eca43917d7a\
    43e3d\"},\"type\":\"cosign container image signature\"},\"optional\":{\"team\":\"a\"}}\
    }"
  - "{\"annotations\":{\"dev.cosignproject.cosign/signature\":\"\",\"predicateType\":\"scan\
    \"},\"payload\":{\"payload\":\"eyJfdHlwZSI6Imh0dHBzOi8vaW4tdG90by5pby9TdGF0ZW1lbnQvdjE\
    iLCJwcmVkaWNhdGUiOm51bGwsInByZWRpY2F0ZVR5cGUiOiJzY2FuIiwic3ViamVjdCI6W3siYW5ub3RhdGlvb\
    nMiOnsidGVhbSI6ImEifSwiZGlnZXN0Ijp7InNoYTI1NiI6IjYxMDVkNmNjNzZhZjQwMDMyNWU5NGQ1ODhjZTU\
    xMWJlNWJmZGJiNzNiNDM3ZGM1MWVjYTQzOTE3ZDdhNDNlM2QifX1dfQ==\",\"payloadType\":\"applicat\
    ion/vnd.in-toto+json\",\"signatures\":[{\"sig\":\"MEUCIBGkYlyvfWXPZTt3EA+lf5ZIlys9nHlX\
    37fXZ1J8/KVCAiEAlfKNueZYrovilTnE89KPRg3uQS++I11uyjiP31KH4uM=\"}]},\"reply\":[{\"ca1b3f\
    50797b0d6547fdd7568b1f80eadbfd01bade36a2d64e3202ab256711c5\":{\"body\":\"eyJhcGlWZXJza\
    W9uIjoiMC4wLjEiLCJraW5kIjoiaW50b3RvIiwic3BlYyI6eyJjb250ZW50Ijp7Imhhc2giOnsiYWxnb3JpdGh\
    tIjoic2hhMjU2IiwidmFsdWUiOiI1NzQwOGI1YTRlNDE5NDg0OGY2NWFmMzE2NTNmMDk3ZGFlZDYyOTNhNjRmN\
    zdlOGQxMmQ0MGEwNmY1ZGY3NzQ2In19LCJwdWJsaWNLZXkiOiJMUzB0TFMxQ1JVZEpUaUJRVlVKTVNVTWdTMFZ\
    aTFMwdExTMEtUVVpyZDBWM1dVaExiMXBKZW1vd1EwRlJXVWxMYjFwSmVtb3dSRUZSWTBSUlowRkZSa1p1TVhBM\
    1dEUkdkamh6WWxOT2VHOTRPVFUxUVdkWWVtRlhjQW8yUWxSYWNWWnBjVUZDTVV0c1VVRlBkRnBEWVVwb1ZUSll\
    NazVuZDIxUVEyVmlMMHAyV2tWSE5IRnRNV2hYV21SSGJYTnRWMWhrTXpoQlBUMEtMUzB0TFMxRlRrUWdVRlZDV\
    EVsRElFdEZXUzB0TFMwdENnPT0ifX0=\",\"integratedTime\":1800000000,\"logID\":\"4450eecb34\
    7433729f81d6eeaf5b315a4db1657f1abfbfb5d5f6f5585740f249\",\"logIndex\":1,\"verification\
    \":{\"inclusionProof\":{\"checkpoint\":\"rekor.test - 1\\n2\\nyhs/UHl7DWVH/ddWix+A6tv9\
    AbreNqLWTjICqyVnEcU=\\n\\n\u2014 rekor.test RFDuyzBEAiB14LJ8YFbJ49wLGTfIT7OnTIeV73V1uF\
    FRHIZ6W11nxQIgLWSYm8/sRnfRoA5Akod0+3p2dDCojXGUEnzXPgUFcHo=\\n\",\"hashes\":[\"26bd8b9c\
    7d1c8949f9306ab509203b3afb25007ac9ffed879c1c9e6c29d9b6a6\"],\"logIndex\":1,\"rootHash\"\
    :\"ca1b3f50797b0d6547fdd7568b1f80eadbfd01bade36a2d64e3202ab256711c5\",\"treeSize\":2},\
    \"signedEntryTimestamp\":\"MEYCIQC4BbCROoR/bbFGphdZ3NkOTOuigWEYghms+tMSWshP+gIhAPmkj8X\
    pZ3uqSofMX/0k56mObr/6tG39c9mcEKwuotXp\"}}}]}"
words: >-
  "dev.sigstore.cosign/chain": "dev.sigstore.cosign/rfc3161timestamp": null -1
