#include "apps/policy/serve/background/checkpoint_format.h"

#include <zlib.h>

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson::policy::serve {
namespace {

constexpr std::string_view kPlainKey = "ledger.json";
constexpr std::string_view kCompressedKey = "ledger.json.zlib";
// In the plain JSON, the size of the whole. A release that does not know the compressed form drops
// this when it writes, and so what it leaves behind of that form is never read.
constexpr std::string_view kWholeSizeField = "wholeSize";
constexpr std::int64_t kMaxWholeBytes = 256U << 20U;

// For zlib's compress() and uncompress(), which take the same arguments.
Result<std::string> through_zlib(decltype(&compress) convert, std::string_view input,
                                 std::size_t room) {
  std::string output(room, '\0');
  uLongf size = room;
  const int status = convert(reinterpret_cast<Bytef*>(output.data()), &size,
                             reinterpret_cast<const Bytef*>(input.data()), input.size());
  if (status != Z_OK) return Error(zError(status));
  output.resize(size);
  return output;
}

// Rules that mutate come first, since a patch that is made twice does the most harm.
Value progress_within(const Value& rules, std::size_t room) {
  std::vector<Member> kept;
  for (const std::string_view type : {"mutate/", "generate/"}) {
    for (const Member& rule : rules.members()) {
      if (!rule.name().starts_with(type)) continue;
      const Value record = Value::map({{"uid", rule.value["uid"]},
                                       {"since", rule.value["since"]},
                                       {"progress", rule.value["progress"]}});
      const std::size_t size = to_json(rule.key).size() + to_json(record).size() + 2;
      if (size > room) continue;
      room -= size;
      kept.push_back({rule.key, record});
    }
  }
  return Value::take_map(kept);
}

}  // namespace

Result<Object> with_checkpoint(const Object& config_map, const Checkpoint& checkpoint) {
  const Value whole = checkpoint.value();
  const std::string text = to_json(whole);
  if (text.size() <= kMaxCheckpointBytes) return config_map.with({"data", kPlainKey}, text);
  const Value frame =
      whole.without("rules").with(kWholeSizeField, static_cast<std::int64_t>(text.size()));
  const std::size_t room =
      kMaxCheckpointBytes - std::min(to_json(frame).size(), kMaxCheckpointBytes);
  const Result<std::string> compressed = through_zlib(&compress, text, room);
  if (!compressed) {
    return fail("its {} KiB do not fit in a ConfigMap, even compressed", text.size() >> 10U);
  }
  const Value rules = progress_within(whole["rules"], room - compressed->size());
  return config_map.with({"data", kPlainKey}, to_json(frame.with("rules", rules)))
      .with({"binaryData", kCompressedKey}, encode_base64(*compressed));
}

Checkpoint checkpoint_in(const Object& config_map) {
  const Value plain = parse_json(config_map["data"][kPlainKey].as_string()).value_or(Value());
  const std::int64_t size = plain[kWholeSizeField].as_integer();
  if (size <= 0 || size > kMaxWholeBytes) return Checkpoint::from_value(plain);
  const std::string compressed =
      decode_base64(config_map["binaryData"][kCompressedKey].as_string()).value_or("");
  const std::string text =
      through_zlib(&uncompress, compressed, static_cast<std::size_t>(size)).value_or("");
  return Checkpoint::from_value(parse_json(text).value_or(plain));
}

}  // namespace keelson::policy::serve
