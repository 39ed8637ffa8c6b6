#include "apps/policy/sigstore/cose.h"

#include <cbor.h>

#include <array>

#include "apps/policy/sigstore/openssl.h"

namespace keelson::policy::sigstore {
namespace {

constexpr int kMaxCborDepth = 16;
constexpr std::size_t kMaxCborItems = 4096;

// What one call of libcbor's streaming decoder found. Its cbor_load() is not used, because that
// allocates whatever length an array claims to have.
struct CborHead {
  enum class Kind : std::uint8_t { unsupported, scalar, array, map, tag };

  Kind kind = Kind::unsupported;
  Value scalar;
  std::uint64_t size = 0;
};

void set_head(void* head, CborHead found) { *static_cast<CborHead*>(head) = std::move(found); }

template <bool kNegative, class Number>
void on_cbor_integer(void* head, Number number) {
  if (!std::in_range<std::int64_t>(number)) return;
  const auto value = static_cast<std::int64_t>(number);
  set_head(head, {CborHead::Kind::scalar, kNegative ? -1 - value : value});
}

template <class Size>
void on_cbor_string(void* head, cbor_data data, Size size) {
  set_head(head, {CborHead::Kind::scalar, view_of(data, size)});
}

template <CborHead::Kind kKind, class Size>
void on_cbor_container(void* head, Size size) {
  set_head(head, {.kind = kKind, .size = size});
}

cbor_callbacks head_callbacks() {
  cbor_callbacks on = cbor_empty_callbacks;
  on.uint8 = on_cbor_integer<false>;
  on.uint16 = on_cbor_integer<false>;
  on.uint32 = on_cbor_integer<false>;
  on.uint64 = on_cbor_integer<false>;
  on.negint8 = on_cbor_integer<true>;
  on.negint16 = on_cbor_integer<true>;
  on.negint32 = on_cbor_integer<true>;
  on.negint64 = on_cbor_integer<true>;
  on.byte_string = on_cbor_string;
  on.string = on_cbor_string;
  on.array_start = on_cbor_container<CborHead::Kind::array>;
  on.map_start = on_cbor_container<CborHead::Kind::map>;
  on.tag = on_cbor_container<CborHead::Kind::tag>;
  on.boolean = [](void* head, bool value) { set_head(head, {CborHead::Kind::scalar, value}); };
  on.null = [](void* head) { set_head(head, {CborHead::Kind::scalar}); };
  return on;
}

class CborReader {
 public:
  explicit CborReader(std::string_view bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }

  Result<Value> read(int depth) {
    if (depth > kMaxCborDepth || ++items_ > kMaxCborItems) return Error("the CBOR is too complex");
    if (rest_.empty()) return Error("the CBOR is cut short");
    CborHead head;
    const cbor_decoder_result decoded =
        cbor_stream_decode(unsigned_data(rest_), rest_.size(), &callbacks_, &head);
    if (decoded.status != CBOR_DECODER_FINISHED) return Error("the CBOR is malformed");
    rest_.remove_prefix(decoded.read);
    switch (head.kind) {
      case CborHead::Kind::scalar:
        return head.scalar;
      case CborHead::Kind::tag:
        return read(depth + 1);
      case CborHead::Kind::array:
        return read_array(head.size, depth + 1);
      case CborHead::Kind::map:
        return read_map(head.size, depth + 1);
      default:
        return Error("the CBOR has a type that is not supported");
    }
  }

 private:
  Result<Value> read_array(std::uint64_t size, int depth) {
    std::vector<Value> items;
    while (items.size() < size) {
      KEELSON_TRY(items.emplace_back(), read(depth));
    }
    return Value::array(std::move(items));
  }

  Result<Value> read_map(std::uint64_t size, int depth) {
    std::vector<Member> members;
    while (members.size() < size) {
      KEELSON_TRY(const Value key, read(depth));
      if (!key.is_integer() && (!key.is_string() || key.as_string().starts_with('#'))) {
        return Error("the CBOR has a key that is not supported");
      }
      KEELSON_TRY(Value value, read(depth));
      members.push_back(
          {key.is_integer() ? Value(fmt::format("#{}", key.as_integer())) : key, std::move(value)});
    }
    Value map = Value::map(std::move(members));
    if (map.size() != size) return Error("the CBOR has one key twice");
    return map;
  }

  std::string_view rest_;
  std::size_t items_ = 0;
  cbor_callbacks callbacks_ = head_callbacks();
};

std::string cbor_bytes(std::string_view bytes) {
  std::array<unsigned char, 9> head{};
  const std::size_t size = cbor_encode_bytestring_start(bytes.size(), head.data(), head.size());
  return std::string(view_of(head.data(), size)).append(bytes);
}

}  // namespace

Result<Value> parse_cbor(std::string_view bytes) {
  CborReader reader(bytes);
  KEELSON_TRY(Value value, reader.read(0));
  if (!reader.at_end()) return Error("the CBOR has bytes after its end");
  return value;
}

std::string cose_signed_bytes(std::string_view protected_headers, std::string_view payload) {
  // An array of four, and a text of ten bytes.
  return "\x84\x6aSignature1" + cbor_bytes(protected_headers) + cbor_bytes("") +
         cbor_bytes(payload);
}

}  // namespace keelson::policy::sigstore
