#include "keelson/http/message.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::http {
namespace {

bool is_named(const Headers::Field& field, std::string_view name) {
  return field.name.size() == name.size() && equal_ignoring_case(field.name, name);
}

Task<Result<std::string_view>> at_once(std::string_view bytes) { co_return bytes; }

class WholeSource final : public Body::Source {
 public:
  explicit WholeSource(std::string bytes) : bytes_(std::move(bytes)) {}

  Task<Result<std::string_view>> read() override {
    return at_once(std::exchange(unread_, std::string_view()));
  }

 private:
  std::string bytes_;
  std::string_view unread_ = bytes_;
};

Error body_too_large(std::size_t max_bytes) {
  return Error(fmt::format("the body is larger than {} bytes", max_bytes), "TooLarge");
}

}  // namespace

Headers::Headers(std::initializer_list<Field> fields) {
  for (const Field& field : fields) add(field.name, field.value);
}

std::string_view Headers::get(std::string_view name) const {
  for (const Field& field : fields_) {
    if (is_named(field, name)) return field.value;
  }
  return {};
}

std::vector<std::string_view> Headers::all(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const Field& field : fields_) {
    if (is_named(field, name)) values.emplace_back(field.value);
  }
  return values;
}

bool Headers::contains(std::string_view name) const {
  return std::ranges::any_of(fields_, [&](const Field& field) { return is_named(field, name); });
}

void Headers::add(std::string_view name, std::string_view value) {
  constexpr std::size_t kUsualCount = 8;
  if (fields_.empty()) fields_.reserve(kUsualCount);
  fields_.push_back({to_lower(name), std::string(value)});
}

void Headers::set(std::string_view name, std::string_view value) {
  // Both are copied first, since either may point into a header that is about to be removed.
  Field field{to_lower(name), std::string(value)};
  remove(field.name);
  fields_.push_back(std::move(field));
}

void Headers::remove(std::string_view name) {
  std::erase_if(fields_, [key = to_lower(name)](const Field& field) { return field.name == key; });
}

Body::Body(std::string whole) : length_(whole.size()) {
  if (!whole.empty()) source_ = std::make_unique<WholeSource>(std::move(whole));
}

Body::Body(std::unique_ptr<Source> source, std::optional<std::size_t> length)
    : source_(std::move(source)), length_(length) {}

Task<Result<std::string_view>> Body::read() { return source_ ? source_->read() : at_once({}); }

Task<Result<std::string>> Body::read_all(std::size_t max_bytes) {
  // The declared length is only the peer's claim, so little memory is reserved on its word.
  constexpr std::size_t kMostReserved = 256U << 10U;
  if (length_.value_or(0) > max_bytes) co_return body_too_large(max_bytes);
  std::string whole;
  whole.reserve(std::min(length_.value_or(0), kMostReserved));
  while (true) {
    KEELSON_CO_TRY(const std::string_view piece, co_await read());
    if (piece.empty()) co_return whole;
    if (piece.size() > max_bytes - whole.size()) co_return body_too_large(max_bytes);
    whole += piece;
  }
}

}  // namespace keelson::http
