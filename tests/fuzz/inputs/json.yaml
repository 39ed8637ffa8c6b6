seeds:
  - '{"metadata":{"managedFields":[{"a":"}\""}],"name":"a"},"b":[1,-0.5e-7,true,null,{}]}'
  - '["\u00e9\ud83d\ude00\n\\", 9223372036854775807, 18446744073709551616, 1e308]'
  - '{"yes":"no","0x1F":"1_000"," a":"b: c\n d\n\n","<<":"~","- a":"#"}'
words: >-
  true false null \u0000 \ud800 \u0085 \u2028 \ufeff \t \r 1e999 -9223372036854775808 1e21 -0.0
  "metadata": "managedFields": --- ... .inf 0o17 1:30 2001-01-01
