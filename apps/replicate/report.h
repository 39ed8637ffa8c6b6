#pragma once

#include <string>
#include <vector>

#include "keelson/controller/view.h"

#include "apps/replicate/decisions.h"

// What `explain` and `status` print.
namespace keelson::replicate {

// Where the object is copied to, and where it comes from. It need not exist. With `targets`, the
// names of namespaces, it says for each of those why it gets a copy or not.
std::string explanation(const Decisions& decisions, const std::vector<Object>& namespaces,
                        const Key& key, const std::vector<std::string>& targets);

// Whether the explanation of `key` needs the decision for `other`.
bool is_in_explanation(const Key& other, const Key& key, const View& view,
                       const Settings& settings);

// A table of sources and their copies, and one of problems.
std::string status(std::span<const Decisions> kinds, const std::vector<Object>& namespaces);

}  // namespace keelson::replicate
