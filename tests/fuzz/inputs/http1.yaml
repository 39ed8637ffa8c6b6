seeds:
  - "POST /a?b HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhiGET"
  - "PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2;a=\"b\"\r\nhi\r\n0\r\nA: b\r\n\r\n"
  - "HTTP/1.0 200 OK\r\nA:  b \r\n\r\nto the end"
findings:
  - "UT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n0\r\ns"
words: "Content-Length: Transfer-Encoding: chunked gzip, Upgrade: keep-alive 101 204 \r\n \r\n\t ffffffffffffffff"
