seeds:
  - -1h30m0.5s2µs
  - 2024-02-29T23:59:59.123456789+05:30
  - Mon Jan  2 03:04:05.5 PM UTC 06 -0700 002|Mon Jan _2 03:04:05.9 PM MST 06 -0700 002
  - aGk/+w==
  - ::ffff:1.2.3.4
  - 1:0:0:2::f
  - 1.2.3-rc.1+build
  - https://u:p%20@[::1]:443/a%2Fb?c=d#e
  - "*/15 1-5,23 29 jan-mar/2 sun"
  - example.com:5000/team/a__b:v1@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
words: >-
  2562047h47m16.854775808s 1678- 2261- 0000- 9999- January Monday Z07:00:00 -07 __2 .000 ,999 2006
  GMT+3 ns ms %25 18446744073709551616 @daily
