seeds:
  - "object.spec.containers.all(c, has(c.name) && c.?ports[?0].hasValue() || n in [1, 2u, 3.0]) ? -n % 3 : n / 1"
  - "[r'a\\b', b'\\x00', '''é\\u00e9'''.substring(1, n), 'a,b'.split(',', n).join('-'), 'abc'.indexOf('b', 1), 'a'.charAt(0)]"
  - "'%d %.2f %s %x %e %b'.format([n, 1.5, {1: [null]}, 'a', 2.0, 5]) + strings.quote('a').replace('a', 'b', n)"
  - "[timestamp('2024-01-01T00:00:00Z') + duration('1h'), timestamp(n).getHours('+05:30'), int(1e3), uint('7'), double(n)]"
  - "cel.bind(l, lists.range(n), [l, l].flatten(1).sortBy(x, -x).distinct().slice(0, 1).transformMap(i, v, v).size() + l.sum())"
  - "[quantity('1Gi').add(n).asInteger(), url('https://a:1/b?c=d').getQuery(), cidr('10.0.0.0/8').containsIP('10.1.2.3'), semver('1.2.3').major()]"
  - "[Object{spec: Object.spec{?a: optional.none()}}, 'ab'.findAll('[a-z]', n), sets.contains([1], [n]), math.greatest(1, n)]"
words: >-
  object.spec.priority 9223372036854775807 -9223372036854775808 18446744073709551615u 1e308 0.0/0.0 0x
  .exists_one( .map( .filter( .optMap( .orValue( .lastIndexOf( .matches( .reverse() .sort() .min()
  .getDayOfYear( .getMilliseconds() .sub( .asApproximateFloat() .masked() ip( dyn( type( string( bytes(
  math.abs( math.round( math.bitShiftLeft( base64.decode( format.dns1123Label().validate( %o %.999f \U
