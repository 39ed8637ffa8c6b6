# Throwaway authorities, whose private keys are gone. Other targets' seeds verify under these.
seeds:
  - "{\"certificateAuthorities\":[{\"certChain\":{\"certificates\":[{\"rawBytes\":\"MIIBgTC\
    CAQegAwIBAgIJAPn5bTgA8ubFMAoGCCqGSM49BAMDMBQxEjAQBgNVBAMMCXRlc3Qgcm9vdDAeFw0yNzAxMTQwO\
    DAwMDBaFw0zNzAxMTIwODAwMDBaMBYxFDASBgNVBAMMC3Rlc3QgZnVsY2lvMHYwEAYHKoZIzj0CAQYFK4EEACI\
    DYgAErHspztylRovBooaI6yEFuuPAmRBk33qPkE+RdDkMgr//myb52M53ZHbrYzDg/gCEsdb/4f8CUDmj066XH\
    LpRrJWOo3wm5IhDAsS9zowRsUivCKjPtbVOiZOslQwO8G/ZoyMwITAPBgNVHRMBAf8EBTADAQH/MA4GA1UdDwE\
    B/wQEAwICBDAKBggqhkjOPQQDAwNoADBlAjB928NOTAqTiUJSwdvbQXzSlkHoTPQxgP2cPDz5OzybmrL2p2Vy0\
    cCd5GfKejLhagECMQC5dVlTkEwoNe44uLw1RdFfDGOJkVMund21foHMXo7A/4rDESc2rLZjxrnXdT2IJhw=\"}\
    ,{\"rawBytes\":\"MIIBfTCCAQSgAwIBAgIIL4hN2NBxSBswCgYIKoZIzj0EAwMwFDESMBAGA1UEAwwJdGVzd\
    CByb290MB4XDTI3MDExNDA4MDAwMFoXDTM3MDExMjA4MDAwMFowFDESMBAGA1UEAwwJdGVzdCByb290MHYwEAY\
    HKoZIzj0CAQYFK4EEACIDYgAESyYkTQNkdg0eccr+4y7J9AqoA2jG36GhlP80irgHPxIjoOfzLzUUVvfrkXsrC\
    xMJh+Z0HcYyQakOddme937aqO8/3iJjoBR0rR+SYxtjbWZrrZhmVyBKZab+oMamCNrloyMwITAPBgNVHRMBAf8\
    EBTADAQH/MA4GA1UdDwEB/wQEAwICBDAKBggqhkjOPQQDAwNnADBkAjAuMkBocPzimZMt5gXJCqJRRFTYaxf/V\
    02wOjU555KGLy6f9wKWEYVDXzjdoxp7GkUCMCLksYiSL2TPib9c4/yw+eI8QX2iOHqRMdX+TQFsU6bwpecf2JT\
    Rr7iou8q2Uaq1KQ==\"}]},\"validFor\":{\"start\":\"2027-01-14T08:00:00Z\"}}],\"ctlogs\":\
    [{\"baseUrl\":\"https://ct.test\",\"hashAlgorithm\":\"SHA2_256\",\"logId\":{\"keyId\":\
    \"crKPYwrnKDMQNCLO9spboQEgUXihhbcHdPMbbIFvo3o=\"},\"publicKey\":{\"keyDetails\":\"PKIX\
    _ECDSA_P256_SHA_256\",\"rawBytes\":\"MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEo7gesxdGVL/IJ\
    /7Va/MkQfNtujm5Wl0/bAmUOhDjtxAdBA2NjyIGPILvwMYH6nRQ/yjikoNsnML+7S4de6bqpA==\",\"validF\
    or\":{\"start\":\"2027-01-14T08:00:00Z\"}}}],\"mediaType\":\"application/vnd.dev.sigst\
    ore.trustedroot+json;version=0.1\",\"timestampAuthorities\":[{\"certChain\":{\"certifi\
    cates\":[{\"rawBytes\":\"MIIBizCCARGgAwIBAgIIIqvBmWblnH0wCgYIKoZIzj0EAwMwFDESMBAGA1UEA\
    wwJdGVzdCByb290MB4XDTI3MDExNDA4MDAwMFoXDTM3MDExMjA4MDAwMFowGjEYMBYGA1UEAwwPdGVzdCB0aW1\
    lc3RhbXBzMHYwEAYHKoZIzj0CAQYFK4EEACIDYgAE0rf+0521lFivOJFp7feciesOlkWS20JfkJbEkZJLjog2p\
    803s+CFnCoX0wLBzeHN8u6OgTg7+azSLhaEqMPir9MCjSz8lYpoLn4N80gheU8JCqZSj/GnxvAj13vDixPzoyo\
    wKDAWBgNVHSUBAf8EDDAKBggrBgEFBQcDCDAOBgNVHQ8BAf8EBAMCB4AwCgYIKoZIzj0EAwMDaAAwZQIxAMRTc\
    KntqZfk4VeKnZKvqYLVTCmvKdWHkZzEwp4shYGAKkbAo92SZQ9hoBwCZ7ErtwIwCaqHKM6f1zQHopBBSaQviiH\
    GLp3i4XWF2RVfZO23/JnZpTtjlmAC/T0x5D8MfEWv\"},{\"rawBytes\":\"MIIBfTCCAQSgAwIBAgIIL4hN2\
    NBxSBswCgYIKoZIzj0EAwMwFDESMBAGA1UEAwwJdGVzdCByb290MB4XDTI3MDExNDA4MDAwMFoXDTM3MDExMjA\
    4MDAwMFowFDESMBAGA1UEAwwJdGVzdCByb290MHYwEAYHKoZIzj0CAQYFK4EEACIDYgAESyYkTQNkdg0eccr+4\
    y7J9AqoA2jG36GhlP80irgHPxIjoOfzLzUUVvfrkXsrCxMJh+Z0HcYyQakOddme937aqO8/3iJjoBR0rR+SYxt\
    jbWZrrZhmVyBKZab+oMamCNrloyMwITAPBgNVHRMBAf8EBTADAQH/MA4GA1UdDwEB/wQEAwICBDAKBggqhkjOP\
    QQDAwNnADBkAjAuMkBocPzimZMt5gXJCqJRRFTYaxf/V02wOjU555KGLy6f9wKWEYVDXzjdoxp7GkUCMCLksYi\
    SL2TPib9c4/yw+eI8QX2iOHqRMdX+TQFsU6bwpecf2JTRr7iou8q2Uaq1KQ==\"}]},\"validFor\":{\"sta\
    rt\":\"2027-01-14T08:00:00Z\"}}],\"tlogs\":[{\"baseUrl\":\"https://rekor.test\",\"hash\
    Algorithm\":\"SHA2_256\",\"logId\":{\"keyId\":\"RFDuyzR0M3Kfgdbur1sxWk2xZX8av7+11fb1WF\
    dA8kk=\"},\"publicKey\":{\"keyDetails\":\"PKIX_ECDSA_P256_SHA_256\",\"rawBytes\":\"MFk\
    wEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE4hmPs2ICh8kFTWBDQnb72VDr4r+q29Z+IKKOJIlDilyHREn3QBPrG\
    DVdEx+PHLZVPf7+4MUbvWsVsUSLKK/sow==\",\"validFor\":{\"start\":\"2027-01-14T08:00:00Z\"\
    }}}]}"
  - "-----BEGIN PUBLIC KEY-----\nMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEFFn1p7X4Fv8sbSNxox955A\
    gXzaWp\n6BTZqViqAB1KlQAOtZCaJhU2X2NgwmPCeb/JvZEG4qm1hWZdGmsmWXd38A==\n-----END PUBLIC \
    KEY-----\n"
  - "-----BEGIN CERTIFICATE-----\nMIIBTzCB9qADAgECAgkA7EHVfeIiBUkwCgYIKoZIzj0EAwIwGzEZMBcGA\
    1UEAwwQ\ndGVzdCBub3Rhcnkgcm9vdDAeFw0yNzAxMTQwODAwMDBaFw0yODAxMTUwODAwMDBa\nMBsxGTAXBgN\
    VBAMMEHRlc3Qgbm90YXJ5IHJvb3QwWTATBgcqhkjOPQIBBggqhkjO\nPQMBBwNCAASpU0kuZx6K2YfXOjLxKXA\
    /8bWPi5gWAxp/xEX5BrVkyiDucOSGAavX\nqMVIKzv/TBCMh+RiEmsNOuvp7RkM1w84oyMwITAPBgNVHRMBAf8\
    EBTADAQH/MA4G\nA1UdDwEB/wQEAwICBDAKBggqhkjOPQQDAgNIADBFAiBbDwwYCcAm+0aOz9dN4XDS\n17x7j\
    ZHd+EdYXAnAxlU9nQIhAI/HI10RYFk/K9GLtNJh+HXhoM8J7r/CoB/pQW8a\nIe34\n-----END CERTIFICAT\
    E-----\n"
words: '"end": "valid_for": 9999- PSS null RSA'
