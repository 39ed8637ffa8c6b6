seeds:
  - spec.containers[?name == 'a' || !ports].{n:name, "p":ports[].containerPort}[::-1] | [0]
  - "[sort_by(spec.containers, &name)[*].image, metadata.*, map(&length(@), keys(@)), `[1]`[-1:5:2]]"
  - "[add('1Gi', '5M'), divide('2h', '1s'), modulo(`7`, `2`), round(`1.25`, `1`), sum(['1s', '2s']), abs(spec.priority)]"
  - "[regex_replace_all('(a)', 'ab', '${1}'), split('a,b', ','), truncate('éa', `1`), replace('aa', 'a', 'b', `1`)]"
  - "[semver_compare('1.2.3', '>=1.0.0 <2.x || !3.0.0'), random('[a-z]{3}(x|y)*'), pattern_match('a*', 'ab')]"
  - "[time_add('2024-01-01T00:00:00Z', '1h'), time_truncate('2024-01-01T00:00:00Z', '1m'), time_parse('2006', '2024')]"
  - "[parse_json('{}'), parse_yaml('a: 1'), items(metadata, 'k', 'v'), lookup(`[1]`, `0`), object_from_lists(['a'], `[1]`)]"
words: >-
  avg( ceil( floor( contains( join( max_by( min( merge( not_null( reverse( sort( to_number( to_string(
  to_array( multiply( subtract( trim( trim_prefix( path_canonicalize( label_match( x509_decode( sha256(
  base64_decode( image_normalize( is_external_url( time_diff( time_to_cron( time_since( to_boolean(
  spec.priority `1e308` `-1` `0` '0s' '1e999' 9223372036854775807 -9223372036854775808 && <= [] [*] @
