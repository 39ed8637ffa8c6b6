seeds:
  - "a: [on, N, 0644, 0o7, 089, 0x1F, 0b1, 1_000, 1e3, -.5, ~, 1:30]\n---\n? b\n: 'c''d'\n...\n"
  - "base: &b {x: 1}\nc:\n  <<: [*b, {y: 2}]\n  t: |+\n    a\n\n  f: >-\n    b\n    c\n"
  - "%YAML 1.1\n---\n- !!str 1\r\n- !!int '2'\r\n- !!binary aGk=\r\n- !!float 1\n- \"\\x41\\u00e9\\N\" # c\n"
  - '{"a": [1]} {"b": 2}'
words: >-
  --- ... <<: &a *a !!null !!bool !!map !!timestamp %TAG .inf .nan 0x 0o 0b |- |2 >+ \0 \L \ufeff
  9223372036854775808 1e400 true null
