#include "src/controller/inputs.h"

namespace keelson::controller {
namespace {

// Keys that read the whole value are filed under this, which no part is named.
constexpr std::string_view kWholeInput("\0", 1);

}  // namespace

std::shared_ptr<const void> Inputs::read(Work& work, const std::shared_ptr<detail::Cell>& cell,
                                         std::string_view part, View::RevisionOf revision_of) {
  const auto [at, is_new] = inputs_.try_emplace(cell.get());
  Input& input = at->second;
  if (is_new) {
    input.id = ++last_id_;
    input.cell = cell;
    input.following.spawn(follow(&input));
  }
  // A version may have been published that the task has yet to hear of.
  refresh(input);
  if (revision_of != nullptr && !input.revisions.contains(part)) {
    input.revision_of = revision_of;
    input.revisions.emplace(part, revision_of(input.value.get(), part));
  }
  dependencies_->read_input(work, input.id, revision_of != nullptr ? part : kWholeInput);
  return input.value;
}

void Inputs::drop_unread() {
  std::erase_if(inputs_, [&](const auto& each) {
    const Input& input = each.second;
    const auto is_read = [&](const auto& part) {
      return dependencies_->is_input_read(input.id, part.first);
    };
    return !dependencies_->is_input_read(input.id, kWholeInput) &&
           std::ranges::none_of(input.revisions, is_read);
  });
}

Task<> Inputs::follow(Input* input) {
  while (true) {
    co_await detail::next_value(input->cell, input->value, Instant::max());
    refresh(*input);
  }
}

void Inputs::refresh(Input& input) {
  std::shared_ptr<const void> latest = detail::load(*input.cell);
  if (latest == input.value) return;
  input.value = std::move(latest);
  dependencies_->wake_input(input.id, kWholeInput);
  std::erase_if(input.revisions, [&](const auto& part) {
    return !dependencies_->is_input_read(input.id, part.first);
  });
  for (auto& [part, known] : input.revisions) {
    const std::size_t revision = input.revision_of(input.value.get(), part);
    if (std::exchange(known, revision) != revision) dependencies_->wake_input(input.id, part);
  }
}

}  // namespace keelson::controller
