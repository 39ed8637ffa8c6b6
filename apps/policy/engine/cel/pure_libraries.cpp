#include <algorithm>
#include <cmath>

#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/cel/libraries.h"
#include "apps/policy/engine/functions/functions.h"
#include "apps/policy/engine/image_reference.h"

namespace keelson::policy {
namespace {

using cel::Datum;

bool is_image_word(std::string_view text, std::string_view extra, std::size_t least,
                   std::size_t most) {
  return text.size() >= least && text.size() <= most && std::ranges::all_of(text, [&](char c) {
           return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || extra.contains(c);
         });
}

// Laxer than the `images` of classic policies, and with Docker Hub's names spelt out.
std::optional<ImageReference> read_image(std::string_view text) {
  ImageReference image{.registry = "index.docker.io", .tag = "latest"};
  if (const std::size_t at = text.find('@'); at != std::string_view::npos) {
    image.digest = text.substr(at + 1);
    text = text.substr(0, at);
    if (!image.digest.starts_with("sha256:") || image.digest.size() != 71 ||
        image.digest.find_first_not_of("0123456789abcdef", 7) != std::string::npos) {
      return std::nullopt;
    }
  }
  if (const std::size_t at = text.find_last_of(":/"); at < text.size() && text[at] == ':') {
    if (at + 1 < text.size()) image.tag = text.substr(at + 1);
    text = text.substr(0, at);
  }
  if (const std::size_t at = text.find('/'); at < text.size() && text.find_first_of(".:") < at) {
    if (text.substr(0, at) != "docker.io") image.registry = text.substr(0, at);
    text.remove_prefix(at + 1);
  }
  if (!is_image_word(text, "_-./", 2, 255) || !is_image_word(to_lower(image.tag), "_-.", 1, 128) ||
      !is_image_word(to_lower(image.registry), "_-.:[]", 1, 255)) {
    return std::nullopt;
  }
  const bool is_official = image.registry == "index.docker.io" && !text.contains('/');
  image.path = fmt::format("{}{}", is_official ? "library/" : "", text);
  if (!image.digest.empty()) image.tag.clear();
  return image;
}

class CelImage : public cel::Opaque {
 public:
  explicit CelImage(ImageReference parts) : parts_(std::move(parts)) {}

  static const ImageReference& of(const cel::Call& call) {
    return call[0].as_opaque<CelImage>()->parts_;
  }
  std::string_view type_name() const override { return "kyverno.image"; }
  bool equals(const Opaque& other) const override {
    return parts_.reference() == static_cast<const CelImage&>(other).parts_.reference();
  }

 private:
  ImageReference parts_;
};

Result<Datum> parse_image(const cel::Call& call) {
  std::optional<ImageReference> parts = read_image(call.text(0));
  if (!parts) return fail("could not parse reference: {}", quote(call.text(0)));
  return Datum(std::make_shared<const CelImage>(*std::move(parts)));
}

Result<Datum> is_image(const cel::Call& call) {
  return Value(read_image(call.text(0)).has_value());
}

template <std::string ImageReference::* Part>
Result<Datum> image_part(const cel::Call& call) {
  return Value(CelImage::of(call).*Part);
}

Result<Datum> image_identifier(const cel::Call& call) {
  const ImageReference& image = CelImage::of(call);
  return Value(image.digest.empty() ? image.tag : image.digest);
}

Result<Datum> contains_digest(const cel::Call& call) {
  return Value(!CelImage::of(call).digest.empty());
}

Result<Datum> parse_service_account(const cel::Call& call) {
  constexpr std::string_view kPrefix = "system:serviceaccount:";
  const std::string_view user = call.text(0);
  const std::size_t colon = user.find(':', kPrefix.size());
  const bool fits = user.starts_with(kPrefix) && colon != std::string_view::npos;
  return Value::map({{"Namespace", fits ? user.substr(kPrefix.size(), colon - kPrefix.size()) : ""},
                     {"Name", fits ? user.substr(colon + 1) : ""}});
}

// Go reads every JSON number as a double.
Value with_real_numbers(const Value& value) {
  if (value.is_integer()) return value.as_real();
  std::vector<Value> items;
  for (const Value& item : value.items()) items.push_back(with_real_numbers(item));
  std::vector<Member> members;
  for (const Member& one : value.members())
    members.push_back({one.key, with_real_numbers(one.value)});
  if (value.is_array()) return Value::take_array(items);
  return value.is_map() ? Value::take_map(members) : value;
}

Result<Datum> call_classic_function(std::string_view name, const Value& argument) {
  const auto function = std::ranges::find(kyverno_functions(), name, &jmespath::Function::name);
  KEELSON_TRY(const Value result, function->call({.name = name, .arguments = {&argument, 1}}));
  return with_real_numbers(result);
}

Result<Datum> hash_text(const cel::Call& call) {
  return call_classic_function(call.name.substr(call.name.find('.') + 1), call.text(0));
}

Result<Datum> random_by_pattern(const cel::Call& call) {
  return call_classic_function("random", call.arguments.empty() ? "[0-9a-z]{8}" : call.text(0));
}

Result<Datum> decode_certificate(const cel::Call& call) {
  return call_classic_function("x509_decode", call.text(0));
}

Result<Datum> unmarshal_json(const cel::Call& call) {
  KEELSON_TRY(const Value value, parse_json(call.text(0)));
  return with_real_numbers(value);
}

Result<Datum> marshal_json(const cel::Call& call) {
  KEELSON_TRY(const Value value, call[0].to_json());
  return Value(to_json(value));
}

Result<Datum> unmarshal_yaml(const cel::Call& call) {
  KEELSON_TRY(const auto documents, parse_yaml_documents({call.text(0)}));
  return documents.empty() ? Value() : with_real_numbers(documents[0].value);
}

Result<Datum> current_time(const cel::Call& /*call*/) {
  return Datum::timestamp(expr::Moment::now());
}

// Rounds down to a multiple of the duration, counted from the year 1 as in Go.
Result<Datum> truncate_time(const cel::Call& call) {
  const expr::Moment moment = call[0].as_timestamp();
  const std::int64_t step = call[1].as_duration().count();
  if (step <= 0) return call[0];
  const __int128_t elapsed =
      (static_cast<__int128_t>(moment.seconds - expr::Moment::kFirstSecond) * 1'000'000'000) +
      moment.nanoseconds;
  return Datum::timestamp(moment.plus(-static_cast<std::int64_t>(elapsed % step)));
}

Result<Datum> time_as_cron(const cel::Call& call) {
  const expr::CivilTime time = call[0].as_timestamp().civil();
  return Value(
      fmt::format("{} {} {} {} {}", time.minute, time.hour, time.day, time.month, time.weekday));
}

Result<Datum> round_to_places(const cel::Call& call) {
  const double scale = std::pow(10.0, call[1].as_real());
  return Value(std::round(call[0].as_real() * scale) / scale);
}

// Keys from the objects of one list, and values from those of the other.
Result<Datum> zip_objects(const cel::Call& call) {
  if (call[0].size() != call[1].size()) return fail("listObjToMap needs lists of one length");
  KEELSON_TRY(const Value keys, call[0].to_json());
  KEELSON_TRY(const Value values, call[1].to_json());
  std::vector<Member> members;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Value& key = keys[i][call.text(2)];
    if (!key.is_string()) return fail("listObjToMap: the key of item {} is not a string", i);
    members.push_back({key, values[i][call.text(3)]});
  }
  return Value::take_map(members);
}

}  // namespace

void add_pure_libraries(std::vector<cel::Function>& functions) {
  functions.insert(functions.end(),
                   {
                       {"image", "string", parse_image},
                       {"parseImageReference", "string", parse_image},
                       {"isImage", "string", is_image},
                       {".registry", "kyverno.image", image_part<&ImageReference::registry>},
                       {".repository", "kyverno.image", image_part<&ImageReference::path>},
                       {".tag", "kyverno.image", image_part<&ImageReference::tag>},
                       {".digest", "kyverno.image", image_part<&ImageReference::digest>},
                       {".identifier", "kyverno.image", image_identifier},
                       {".containsDigest", "kyverno.image", contains_digest},
                       {"parseServiceAccount", "string", parse_service_account},
                       {"md5", "string", hash_text},
                       {"sha1", "string", hash_text},
                       {"sha256", "string", hash_text},
                       {"hash.md5", "string", hash_text},
                       {"hash.sha1", "string", hash_text},
                       {"hash.sha256", "string", hash_text},
                       {"user.parseServiceAccount", "string", parse_service_account},
                       {"random.random", "", random_by_pattern, false},
                       {"random.random", "string", random_by_pattern, false},
                       {"random", "", random_by_pattern, false},
                       {"random", "string", random_by_pattern, false},
                       {"x509.decode", "string", decode_certificate},
                       {"json.unmarshal", "string|bytes", unmarshal_json},
                       {"json.marshal", "dyn", marshal_json},
                       {"json.encode", "dyn", marshal_json},
                       {"yaml.parse", "string", unmarshal_yaml},
                       {"time.now", "", current_time, false},
                       {"time.truncate", "timestamp, duration", truncate_time},
                       {"time.toCron", "timestamp", time_as_cron},
                       {"math.round", "double, int", round_to_places},
                       {"listObjToMap", "list, list, string, string", zip_objects},
                       {"transform.listObjToMap", "list, list, string, string", zip_objects},
                   });
}

}  // namespace keelson::policy
