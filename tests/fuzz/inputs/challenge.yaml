seeds:
  - 'Bearer realm="https://auth.example:8443/token?a=b",service="r.example",scope="repository:a:pull,push"'
  - 'Negotiate abc==, Basic realm="a \"b\"", charset=UTF-8'
  - '<//[::1]:5000/v2/a/referrers/b?last=c>; rel="next", <../a>; rel=prev'
words: >-
  http:// https:// // @ ? # [ ] 0x7f.1 127.0.0.1 localhost ::ffff: 10.0.0.1 realm= rel=next
