#include <gtest/gtest.h>

#include "keelson/base/text.h"
#include "keelson/expr/cel.h"
#include "keelson/expr/strings.h"
#include "keelson/testing/control_plane.h"
#include "keelson/testing/wait.h"
#include "keelson/value/json.h"

namespace keelson::cel {
namespace {

// Each expression is tried with each of the inputs in the place of `X`.
struct Family {
  std::vector<std::string_view> expressions;
  std::string_view inputs = {};
};

std::vector<Family> library_families() {
  return {
      {{"isURL('X')",
        "[url('X')].map(u, [u.getScheme(), u.getHost(), u.getHostname(), u.getPort(), "
        "u.getEscapedPath()])",
        "url('X').getQuery()"},
       "https://user:pw@Example.com:80/a "
       "b/é?k=1&k=2&e&x=%41+b;&y=%zz&z=a+%2B#top|HTTP://[::1]:8/%2F(a)|"
       "/only/path|//a/b|../up||*|mailto:a@b|http://a:b|http://a "
       "b/|http://a/%zz|http://a#b|http://[::1|"
       "http://a:/|:a|http://%41/|https://|http://a/b#c|http://[fe80::1%25en0]/"},
      {{"isIP('X')", "[string(ip('X')), string(ip('X').family()), string(ip.isCanonical('X'))]",
        "[ip('X')].map(a, [a.isUnspecified(), a.isLoopback(), a.isGlobalUnicast(), "
        "a.isLinkLocalUnicast(), a.isLinkLocalMulticast()])"},
       "0.0.0.0|127.9.0.1|224.0.0.9|239.1.1.1|169.254.0.1|255.255.255.255|01.2.3.4|1.2.3|::|::1|"
       "::102:304|::ffff:c0a8:1|1:0:0:2:0:0:0:A|1:0:2:3:4:5:6:7|ff12::1|febf::1|fe80::1%a|64:ff9b::"
       "1.2.3.4"},
      {{"isCIDR('X')", "[string(cidr('X')), string(cidr('X').masked()), string(cidr('X').ip())]",
        "[cidr('X').containsIP('10.1.2.3'), cidr('X').containsIP(ip('::1')), "
        "cidr('X').containsCIDR('10.1.0.0/16')]"},
       "10.1.2.3/9|0.0.0.0/0|10.1.0.0/17|::/0|2001:db8:ffff::1/35|10.0.0.0/33|10.0.0.0/"
       "08|10.0.0.0|10.0.0.0/+8"},
      {{"isQuantity('X')", "[quantity('X').isInteger(), quantity('X').add(1).isInteger()]",
        "quantity('X').asInteger()",
        "[sign(quantity('X')), quantity('X').compareTo(quantity('1')), "
        "quantity('X').sub(quantity('1k')).compareTo(quantity('500'))]"},
       "0|1|-5k|1000m|1.0|1.5k|1.5Gi|2Gi|2Ti|200Ti|1e3|15e-1|9223372036854775808|1K||1 Mi|+.5|1."},
      {{"isSemver('X')", "isSemver('X', true)",
        "[semver('X', true)].map(v, [v.major(), v.minor(), v.patch(), "
        "v.compareTo(semver('1.0.0-rc.2'))])"},
       "1.2.3|v1.2.3|1|v1.02|01.00.003|1.0.0-rc.10|1.0.0-rc.2+b|1.0.0-rc|1.0.0-1|1.0.0-01|1.0-a|1."
       "0.0+||1.2.3.4|1.0.00-a"},
      {{"['dns1123Label', 'dns1123Subdomain', 'dns1035Label', 'dns1123LabelPrefix', "
        "'dns1123SubdomainPrefix', 'dns1035LabelPrefix', 'qualifiedName', 'labelValue', 'uri', "
        "'uuid', 'byte', 'date', 'datetime'].filter(f, "
        "!format.named(f).value().validate('X').hasValue())"},
       "a|1a|a-|a.-|-|a.b|A_b|a.b/c||/"
       "a|YQ==|abcd|2024-02-29|2023-02-29|2024-01-01T00:00:00.5+01:00|"
       "2024-01-01t00:00:00z|2024-01-01T00:00:00|123e4567-e89b-12d3-a456-426614174000|"
       "123E4567e89b12d3a456426614174000"},
      {{"X.isSorted()", "string(X.min())", "string(X.max())"},
       "[3, 1, 3]|['a', 'b']|[1.5, -2.0]|[duration('1s'), duration('1h')]|[1].filter(i, "
       "false)|[true, false]"},
      {{"'abc 123 def 4'.find('X')", "'abc 123 def 4'.findAll('X')", "'a1b2'.findAll('X', 1)",
        "'é'.matches('X')"},
       "[0-9]+|x|[a-z]*|^.$|(?i)DEF|"},
      {{"'héllo'.indexOf('l', X)", "'héllo'.lastIndexOf('l', X)", "'héllo'.charAt(X)",
        "'héllo'.substring(X)", "'a,b,c'.split(',', X)", "'aaa'.replace('a', 'b', X)"},
       "-1|0|2|5"},
      {{"string(X)"},
       "1e6|123456.0|1e21|0.00001|-0.0|1.0/"
       "0.0|duration('1.5h')|duration('-1ns')|int(-9.9)|uint('7')|"
       "timestamp('2024-01-01T00:00:00.50+02:00') + duration('1h')|double('1e3')|int('+1')"},
      {{"[1, 2].sum()",
        "[0.5, 1.0].sum()",
        "string([duration('1s'), duration('1m')].sum())",
        "[[1, 2, 1].indexOf(1), [1, 2, 1].lastIndexOf(1), [1].indexOf(2)]",
        "[[1].first(), [1, 2].last()].unwrapOpt()",
        "[sets.contains([1, 2], [2, 2]), sets.equivalent([1], [1, 2]), sets.intersects([1], [2])]",
        "{'a': 1}.transformMapEntry(k, v, {k + k: v})",
        "[1, 2].transformMapEntry(i, v, {'a': v})",
        "['a'].transformMap(i, v, v + v)[0]",
        "[1, 2].map(i, i > 1, i * 2)",
        "quantity('1.5Gi').asApproximateFloat()",
        "quantity('1Ki') == quantity('1024')",
        "semver('1.0.0+a') == semver('1.0.0+b')",
        "url('/a') == url('/a')",
        "format.named('x').hasValue()",
        "format.dns1123Label().validate('a').hasValue()",
        "'%s: %d %x'.format(['a', 1, 255])",
        "duration('1.5s').getMilliseconds()",
        "timestamp('2024-01-01T00:00:00+02:00').getHours()",
        "timestamp('2024-07-01T00:00:00Z').getHours('-00:30')",
        "timestamp(0).getHours('No/Where')",
        "has(dyn(null).a)",
        "has(dyn('a').a)",
        "has(dyn([]).a)",
        "dyn(null).?a.hasValue()",
        "dyn(null).a",
        "dyn(null)[?'a'].hasValue()",
        "dyn(null).all(x, true)",
        "'a' in dyn(null)",
        "size(dyn(null))",
        "dyn([1]).orValue([2])",
        "dyn(1) < dyn(0.0 / 0.0)",
        "dyn(1) + dyn(1.0)",
        "{'null_key': dyn(null)}.?null_key.invalid.hasValue()",
        "{true: dyn(0)}[?true].absent.hasValue()",
        "ip('::ffff:c0a8:1') == ip('192.168.0.1')"}},
  };
}

std::vector<std::string> library_expressions() {
  std::vector<std::string> all;
  for (const Family& family : library_families()) {
    for (const std::string_view expression : family.expressions) {
      for (const std::string_view input : split(family.inputs, '|')) {
        all.push_back(expr::replace_text(expression, "X", input).value());
      }
    }
  }
  return all;
}

// As a literal; nothing for an error.
std::optional<std::string> our_answer(const std::string& expression) {
  const auto program = Program::compile(expression);
  EXPECT_TRUE(program) << program.error().message();
  const auto result = program ? program->evaluate() : program.error();
  if (!result) return std::nullopt;
  return to_json(result->to_json().value());
}

Value policy_object(std::string_view kind, const Value& spec) {
  return Value::map({{"apiVersion", "admissionregistration.k8s.io/v1"},
                     {"kind", kind},
                     {"metadata", Value::map({{"name", "libraries"}})},
                     {"spec", spec}});
}

// For a ConfigMap with an expression's number, the policy compares its result with ours.
void install_comparisons(testing::ControlPlane& cluster,
                         const std::vector<std::string>& expressions) {
  std::vector<Value> validations = {Value::map({{"expression", "object.data.n != 'ready'"}})};
  for (std::size_t i = 0; i < expressions.size(); ++i) {
    const std::string check =
        fmt::format("object.data.n != '{}' || dyn({}) == {}", i, expressions[i],
                    our_answer(expressions[i]).value_or("'an error'"));
    validations.push_back(Value::map({{"expression", check}}));
  }
  const Value constraints =
      parse_json(R"({"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"],
      "operations": ["CREATE"], "resources": ["configmaps"], "resourceNames": ["case"]}]})")
          .value();
  const std::string api = "/apis/admissionregistration.k8s.io/v1/validatingadmission";
  const auto policy =
      cluster.request("POST", api + "policies",
                      policy_object("ValidatingAdmissionPolicy",
                                    Value::map({{"matchConstraints", constraints},
                                                {"validations", Value::array(validations)}})));
  ASSERT_TRUE(policy.ok()) << policy.body["message"].as_string();
  const auto binding =
      cluster.request("POST", api + "policybindings",
                      policy_object("ValidatingAdmissionPolicyBinding",
                                    Value::map({{"policyName", "libraries"},
                                                {"validationActions", Value::array({"Deny"})}})));
  ASSERT_TRUE(binding.ok()) << binding.body["message"];
}

TEST(CelLibraries, AgreeWithTheApiServer) {
  auto cluster = testing::ControlPlane::start();
  ASSERT_TRUE(cluster) << cluster.error().message();
  const auto expressions = library_expressions();
  ASSERT_NO_FATAL_FAILURE(install_comparisons(*cluster, expressions));
  const auto submit = [&cluster](const std::string& number) {
    return cluster->request("POST", "/api/v1/namespaces/default/configmaps?dryRun=All",
                            Value().with({"metadata", "name"}, "case").with({"data", "n"}, number));
  };
  ASSERT_TRUE(testing::eventually([&submit] { return submit("ready").status == 422; }));
  for (std::size_t i = 0; i < expressions.size(); ++i) {
    const auto reply = submit(std::to_string(i));
    const std::string_view message = reply.body["message"].as_string();
    EXPECT_TRUE(our_answer(expressions[i]) ? reply.ok() : message.contains("resulted in error"))
        << message;
  }
  RecordProperty("expressions", static_cast<int>(expressions.size()));
}

}  // namespace
}  // namespace keelson::cel
