#include "apps/policy/engine/functions/functions.h"

#include <gtest/gtest.h>

#include "keelson/value/json.h"

#include "apps/policy/engine/image_reference.h"

namespace keelson::policy {
namespace {

struct FunctionCase {
  std::string_view expression;
  std::string_view expected;
};

std::string query_functions(std::string_view text, const Value& document = Value::map()) {
  const auto expression = compile_jmespath(text);
  const auto result = expression ? expression->evaluate(document) : expression.error();
  return result ? to_json(*result) : result.error().message();
}

// The answers are those of `kyverno jp query` 1.17.1.
TEST(KyvernoFunctions, GiveKyvernosAnswers) {
  const std::vector<FunctionCase> cases = {
      {"[add(`1`, `2.5`), add('1Gi', '512Mi'), add('1h', '30s'), subtract('1', '100m'), "
       "sum(['5m', '5m']), sum(['x'])]",
       R"x([3.5,"1536Mi","1h0m30s","900m","10m","x"])x"},
      {"[multiply('100m', `2.5`), multiply(`3`, '1Gi'), multiply('1h', `0.5`), "
       "multiply('1Gi', `0.7`), multiply('12k', `1000000`)]",
       R"x(["250m","3Gi","30m0s","751619276800m","12G"])x"},
      {"[divide('10', `4`), divide('1Gi', `3`), divide('1.5Gi', `7`), "
       "divide('12k', `7`), divide('100m', `-3`), divide('10', `2.5`)]",
       R"x(["2","357913941","230087533714285714n","1714","-33m","4"])x"},
      {"[divide('1Gi', '512Mi'), divide('1h', '30s'), divide('1h', `7`), "
       "divide(`1`, `4`), divide('2Ti', `3`), divide('100Ti', `3`)]",
       R"x([2,120,"8m34.285714285s",0.25,"733007751850","36650387592533333333333n"])x"},
      {"[modulo(`7`, `-2`), modulo('5Ki', '2Ki'), modulo('1h', '7s'), "
       "round(`2.345`, `2`), round(`-2.5`, `0`)]",
       R"x([1,"1Ki","2s",2.35,-3])x"},
      {"[compare('a', 'b'), equal_fold('Été', 'éTÉ'), to_upper('é1'), to_lower('ÉA'), "
       "to_boolean('TruE')]",
       R"x([-1,true,"É1","éa",true])x"},
      {"[replace('aaa', 'a', 'b', `2`), replace_all('abc', '', '-'), "
       "trim('xyaxy', 'yx'), trim_prefix('aab', 'a')]",
       R"x(["bba","-a-b-c-","a","ab"])x"},
      {"[split('a,,b', ','), split('ab', ''), split('', ','), truncate('héllo', `2`), "
       "truncate('a', `-1`)]",
       R"x([["a","","b"],["a","b"],[""],"hé",""])x"},
      {"[path_canonicalize('//a/./b/../c/'), path_canonicalize('a/../..'), "
       "path_canonicalize('/..'), path_canonicalize('a/..'), path_canonicalize('')]",
       R"x(["/a/c","..","/",".",""])x"},
      {R"x([regex_match('^1\.5$', `1.5`), pattern_match('a*?', 'ab'), )x"
       "regex_replace_all('x', `123456789`, ''), regex_replace_all('x', `0.1`, '')]",
       R"x([true,true,"123456790","0.1"])x"},
      {"[regex_replace_all('(a)(?P<n>b)?', 'aba', '[$1x|${1}x|$n|$$|$]'), "
       "regex_replace_all('a*', 'baac', '-'), "
       "regex_replace_all_literal('a', 'ba', '$1')]",
       R"x(["[|ax|b|$|$][|ax||$|$]","-b-c-","b$1"])x"},
      {"[label_match({a: 'b'}, {a: 'b', c: 'd'}), label_match({a: 'b'}, {c: 'd'}), "
       "lookup({a: 'b'}, 'a'), lookup(['a'], `-1`)]",
       R"x([true,false,"b",null])x"},
      {"[items({b: 'x', a: 'y'}, 'k', 'v'), items(['x'], 'k', 'v'), "
       "object_from_lists(['a', `1`], ['x'])]",
       R"x([[{"k":"a","v":"y"},{"k":"b","v":"x"}],[{"k":0,"v":"x"}],{"1":null,"a":"x"}])x"},
      {R"x([base64_encode('hé'), base64_decode('aMOp'), parse_json('{"a": [1]}'), )x"
       "parse_yaml('a: on'), parse_yaml('')]",
       R"x(["aMOp","hé",{"a":[1]},{"a":true},null])x"},
      {"[md5('a'), sha1('a')]",
       R"x(["0cc175b9c0f1b6a831c399e269772661","86f7e437faa5a7fce15d1ddcb9eaeaea377667b8"])x"},
      {"sha256('a')", R"x("ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb")x"},
      {"[image_normalize('nginx'), image_normalize('localhost/a:1'), "
       "image_normalize('a.b:5/c/d__e:v1'), image_normalize('Host/a')]",
       R"x(["docker.io/nginx:latest","localhost/a:1","a.b:5/c/d__e:v1","Host/a:latest"])x"},
      {"[is_external_url('http://10.0.0.1:80/a'), is_external_url('https://[::1]'), "
       "is_external_url('http://192.0.2.1')]",
       "[false,false,true]"},
      {"[semver_compare('1.2.3', '>=1.0.0 <2.0.0'), "
       "semver_compare('1.2.3', '< 1.0.0 || 1.2.x'), semver_compare('1.2.3', '>1.x'), "
       "semver_compare('1.2.3', '!1.2.3')]",
       "[true,true,false,false]"},
      {"[semver_compare('1.0.0-rc.2', '<1.0.0-rc.10'), semver_compare('v9', '<0.0.1'), "
       "semver_compare('1.2.3', '1.x.x'), semver_compare('1.2.3', '!=3.x')]",
       "[true,true,false,false]"},
      {"[time_add('2024-02-28T23:00:00+02:00', '25h'), "
       "time_utc('2024-01-01T00:00:00.5-07:00'), "
       "time_to_cron('2023-02-05T15:04:05+01:00')]",
       R"x(["2024-03-01T00:00:00+02:00","2024-01-01T07:00:00Z","4 15 5 2 0"])x"},
      {"[time_diff('2024-01-01T00:00:00Z', '2024-01-02T00:00:01.5Z'), "
       "time_diff('0001-01-01T00:00:00Z', '9999-01-01T00:00:00Z')]",
       R"x(["24h0m1.5s","2562047h47m16.854775807s"])x"},
      {"[time_truncate('2024-01-10T17:37:00Z', '168h'), "
       "time_since('2006-Jan-02', '2020-Mar-01', '2020-Mar-03')]",
       R"x(["2024-01-08T00:00:00Z","48h0m0s"])x"},
      {"[time_parse('Mon Jan _2 15:04:05 MST 2006', 'Tue Feb  3 01:02:03 PST 2015'), "
       "time_parse('1', '1702691171'), "
       "time_parse('1/2/06 3:04PM -0700', '12/31/69 12:05AM +0530')]",
       R"x(["2015-02-03T01:02:03Z","2023-12-16T01:46:11Z","1969-12-31T00:05:00+05:30"])x"},
      {"[time_parse('January 2, 2006 05.000', 'march 7, 2021 09.120'), "
       "time_parse('2006 002', '2024 060')]",
       R"x(["2021-03-07T00:00:09Z","2024-02-29T00:00:00Z"])x"},
      {"[time_before('2024-01-01T01:00:00+02:00', '2024-01-01T00:00:00Z'), "
       "time_after('2024-01-01T00:00:00Z', '2024-01-01T00:00:00Z'), "
       "time_between(time_now(), '2020-01-01T00:00:00Z', time_add(time_now_utc(), "
       "'1h'))]",
       "[true,false,true]"},
      {R"x([regex_match('^[a-f0-9]{8}-(x|yz)\d?é$', random('^[a-f0-9]{8}-(x|yz)[0-9]?é$')),)x"
       " random('[a-z]{30}') == random('[a-z]{30}')]",
       "[true,false]"},
  };
  for (const auto& [expression, expected] : cases) {
    EXPECT_EQ(query_functions(expression), expected) << expression;
  }
}

TEST(KyvernoFunctions, NameWhatIsWrong) {
  const std::vector<FunctionCase> cases = {
      {"add('1', `1`)", "JMESPath function 'add': Types mismatch"},
      {"add('x', `1`)", "JMESPath function 'add': invalid operand"},
      {"divide('1Gi', `0`)", "Zero divisor passed"},
      {"modulo(`1.5`, `1`)", "Non-integer argument(s) passed for modulo"},
      {"sum(`[]`)", "at least one element in the array is required"},
      {"multiply('1h', `1e30`)", "too large"},
      {"lookup(['a'], 'a')", "argument #2 is not of type Number"},
      {"to_boolean('yes')", "must be 'true' or 'false' (provided: 'yes')"},
      {"regex_match('(', '')", "error parsing regexp"},
      {"random('(a*b*)*c{1000}(((d+)+)+)')", "repeats too often"},
      {"semver_compare('1.0.0', '~1.0.0')", "Could not parse comparator"},
      {"time_utc('2023-02-29T00:00:00Z')", "day out of range"},
      {"time_utc('2023-02-01')", R"(cannot parse "" as "T")"},
      {"image_normalize('a/B')", "repository name must be lowercase"},
      {"is_external_url('https://example.com')", "is not supported"},
      {"x509_decode('text')", "failed to decode PEM block"},
      {"x509_decode('-----BEGIN CERTIFICATE-----\nMAA=\n-----END CERTIFICATE-----')", "malformed"},
  };
  for (const auto& [expression, expected] : cases) {
    const std::string message = query_functions(expression);
    EXPECT_TRUE(message.contains(expected)) << expression << " gave " << message;
  }
}

TEST(KyvernoFunctions, DecodeCertificatesAndRequests) {
  const Value pem = Value::map({{"certificate", R"(-----BEGIN CERTIFICATE-----
MIICszCCAhygAwIBAgIUfqchULU7kUV3KdoPLA/FRV2sY5wwDQYJKoZIhvcNAQEL
BQAwMTELMAkGA1UEBhMCVVMxCjAIBgNVBAoMAWExCjAIBgNVBAsMAWIxCjAIBgNV
BAMMAXgwHhcNMjYxMjI1MDQzMTUyWhcNMjcwMTI0MDQzMTUyWjAxMQswCQYDVQQG
EwJVUzEKMAgGA1UECgwBYTEKMAgGA1UECwwBYjEKMAgGA1UEAwwBeDCBnzANBgkq
hkiG9w0BAQEFAAOBjQAwgYkCgYEAzmd7e1zsUSTW7Q/KQFu5qQ+z4o2fNoHCdeRq
PCog67rZnrlkHSzyvkWMaiuXOGAlUICWJBH7/g/8mPvwWnbetEhx01lj2+FViw8X
ReWzZs7h+qy3B/PjUx5c7ON7YILPar6vDSYdUMLpvGTHnyhYjZmN1nNg4Pr9ZVQ8
GVc/pvcCAwEAAaOBxzCBxDAdBgNVHQ4EFgQUH7w4hsRW6rW709wdik0O2LuYk1kw
HwYDVR0jBBgwFoAUH7w4hsRW6rW709wdik0O2LuYk1kwDwYDVR0TAQH/BAUwAwEB
/zAsBgNVHREEJTAjggNhLmKHBAECAwSGD2h0dHBzOi8vYS9iP2M9ZIEFYUBiLmMw
DgYDVR0PAQH/BAQDAgKEMCIGA1UdJQQbMBkGCCsGAQUFBwMBBggrBgEFBQcDAgYD
KgMEMA8GA1UdIAQIMAYwBAYCKgMwDQYJKoZIhvcNAQELBQADgYEAV+J6yt1cTShd
6+HoWLasb6ftvw2vk7Vbk7NLAn75kr6Y6cw4rjywWtDUuy/4BOSCLSFKzaXhkonw
xkleo3nncTKmUB51CClkvFrZjB9P/s9JXXRf1vB50STfa/eeRkXCC/wMh4NTdYP4
7AXiCM5w7HNVSgtvENJOgq6Z6RSaIUo=
-----END CERTIFICATE-----
)"},
                                {"request", R"(-----BEGIN CERTIFICATE REQUEST-----
MIH3MIGiAgEAMAwxCjAIBgNVBAMMAXgwXDANBgkqhkiG9w0BAQEFAANLADBIAkEA
y90aLaKY4iRz0W0xWB8kffBK0qxnyjaAg+NE1o2QCKjskAitQ/J6m5jl5er4d5pm
tUu2D9D1y+Mi7Q2xkpw1WwIDAQABoDEwLwYJKoZIhvcNAQkOMSIwIDAOBgNVHREE
BzAFggNhLmIwDgYDVR0PAQH/BAQDAgeAMA0GCSqGSIb3DQEBCwUAA0EAeYsdGdrk
Ay6fJgNixvzYLaweYJ9DO/I3pg1BmuHfxUI7PoR2e3MCHNyflPX9vkC26SLdB877
PHDonWGK7o4Gvw==
-----END CERTIFICATE REQUEST-----
)"}});
  EXPECT_EQ(query_functions("x509_decode(certificate).[Subject.Country, DNSNames, KeyUsage]", pem),
            R"([["US"],["a.b"],33])");
  EXPECT_EQ(query_functions("x509_decode(request).[Subject.CommonName, DNSNames]", pem),
            R"(["x",["a.b"]])");
  // The hash of all that Kyverno decodes.
  EXPECT_EQ(query_functions("sha256(to_string(x509_decode(certificate)))", pem),
            R"("a4bfaf6e37e5d14acf3238eef3d264450c293e7552e03bf2e0834e5806a8bff6")");
}

TEST(ImageReference, SplitsIntoParts) {
  const std::string digest = "sha256:" + std::string(64, 'a');
  const auto image = parse_image_reference("host:5000/team/app:v1@" + digest);
  ASSERT_TRUE(image);
  EXPECT_EQ(image->name, "app");
  EXPECT_EQ(image->reference(), "host:5000/team/app@" + digest);
  EXPECT_EQ(image->reference_with_tag(), "host:5000/team/app:v1");
  for (const char* bad :
       {"", "a:", "a//b", "a@sha256:12", "a b", "a:-1", "a___b", "-a.b/c", "a:b@c/d"}) {
    EXPECT_FALSE(parse_image_reference(bad)) << bad;
  }
}

}  // namespace
}  // namespace keelson::policy
