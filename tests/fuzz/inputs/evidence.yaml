# Signed with the signers in apps/policy/sigstore/testing, under the seeds of trust.yaml.
seeds:
  - base64: "MIIBpAYJKoZIhvcNAQcCoIIBlTCCAZECAQMxDTALBglghkgBZQMEAgEwYQYLKoZIhvcNAQkQAQSgUgRQME4CAQ\
      EGBFUdIAAwLzALBglghkgBZQMEAgEEIGEF1sx2r0ADJelNWIzlEb5b/btztDfcUeykORfXpD49AgEBGA8yMDI3\
      MDExNTA4MDAwMFoxggEYMIIBFAIBATAgMBQxEjAQBgNVBAMMCXRlc3Qgcm9vdAIIIqvBmWblnH0wCwYJYIZIAW\
      UDBAIBoGswGgYJKoZIhvcNAQkDMQ0GCyqGSIb3DQEJEAEEMBwGCSqGSIb3DQEJBTEPFw0yNjEyMzExMDMxMjda\
      MC8GCSqGSIb3DQEJBDEiBCDs6k8Cq8qA1AwngU9Df2LuyYvGiy4MOgMBL9go/19/9zAKBggqhkjOPQQDAgRnMG\
      UCMASyXB4QpgOJQ0RiFhCdpKMNHwVHCm1WpF4UcZUSJHHF8xu9fW19cLQ9g38AJgtXWQIxAKKwQgPdvfygiFRv\
      l6Cpj+eD1I+DlIGWL+pXWXHBsh2Xhh3nTkVKUSlOAJ/dnhvwGQ=="
  - base64: "MIICPTCCAcOgAwIBAgIIcvnep9ZgDY0wCgYIKoZIzj0EAwMwFjEUMBIGA1UEAwwLdGVzdCBmdWxjaW8wHhcNMj\
      cwMTE1MDgwMDAwWhcNMjcwMTE1MDgxMDAwWjAAMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEt0vBnddwt4nf\
      AyNtcwlFIByhep36V7SAhazMHFOCcqmiPM4RkdaDOkNKnrcIkGMHaPTFVsCsBdYbXnmYhchuFqOCAQ8wggELMB\
      0GCisGAQQBg78wAQEED2h0dHBzOi8vaWQudGVzdDAfBgorBgEEAYO/MAEIBBEMD2h0dHBzOi8vaWQudGVzdDAT\
      BgNVHSUEDDAKBggrBgEFBQcDAzAOBgNVHQ8BAf8EBAMCB4AwFgYDVR0RAQH/BAwwCoEIYUBiLnRlc3QwgYsGCi\
      sGAQQB1nkCBAIEfQR7AHkAdwByso9jCucoMxA0Is72yluhASBReKGFtwd08xtsgW+jegAAAaMYXFAAAAAEAwBI\
      MEYCIQCN7D6QLKzhBX7cvT5KbGqI8VqrWf2dlISO8K8Jcq6jCAIhAPTLrS+KXTrBJPD0+u4JSkE+ahmAX96uUP\
      28HvE7DhfTMAoGCCqGSM49BAMDA2gAMGUCMQD2Ylx5GHwoLW5wmSVNJLpxFCHdH0AuJ9sKtfd7u2Kw87qX9udl\
      Efx31pR3BJenuJUCMDPsEVC/R1rByGFNcpElxNubAKoRafiSCJgtiVymaqXeRvO/EyEyzEKfRezpw4xueg=="
  - "{\"apiVersion\":\"0.0.1\",\"kind\":\"dsse\",\"spec\":{\"payloadHash\":{\"algorithm\":\"\
    sha256\",\"value\":\"6105d6cc76af400325e94d588ce511be5bfdbb73b437dc51eca43917d7a43e3d\"\
    },\"signatures\":[{\"signature\":\"c2ln\",\"verifier\":\"LS0tLS1CRUdJTiBQVUJMSUMgS0VZL\
    S0tLS0KTUZrd0V3WUhLb1pJemowQ0FRWUlLb1pJemowREFRY0RRZ0FFRkZuMXA3WDRGdjhzYlNOeG94OTU1QWd\
    YemFXcAo2QlRacVZpcUFCMUtsUUFPdFpDYUpoVTJYMk5nd21QQ2ViL0p2WkVHNHFtMWhXWmRHbXNtV1hkMzhBP\
    T0KLS0tLS1FTkQgUFVCTElDIEtFWS0tLS0tCg==\"}]}}"
  - "{\"apiVersion\":\"0.0.2\",\"kind\":\"hashedrekord\",\"spec\":{\"hashedRekordV002\":{\"\
    data\":{\"algorithm\":\"SHA2_256\",\"digest\":\"YQXWzHavQAMl6U1YjOURvlv9u3O0N9xR7KQ5F9\
    ekPj0=\"},\"signature\":{\"content\":\"c2ln\",\"verifier\":{\"publicKey\":{\"rawBytes\"\
    :\"MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEFFn1p7X4Fv8sbSNxox955AgXzaWp6BTZqViqAB1KlQAOtZC\
    aJhU2X2NgwmPCeb/JvZEG4qm1hWZdGmsmWXd38A==\"}}}}}}"
words: 'intoto rekord "dsseV002": "content": "envelope": "hash": "x509Certificate": SHA2_384'
