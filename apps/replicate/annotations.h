#pragma once

#include <array>
#include <string_view>

namespace keelson::replicate::annotation {

// The annotations of kubernetes-replicator that users write.
inline constexpr std::string_view kPeerPrefix = "replicator.v1.mittwald.de/";
inline constexpr std::string_view kTo = "replicator.v1.mittwald.de/replicate-to";
inline constexpr std::string_view kToMatching = "replicator.v1.mittwald.de/replicate-to-matching";
inline constexpr std::string_view kFrom = "replicator.v1.mittwald.de/replicate-from";
inline constexpr std::string_view kAllowed = "replicator.v1.mittwald.de/replication-allowed";
inline constexpr std::string_view kAllowedNamespaces =
    "replicator.v1.mittwald.de/replication-allowed-namespaces";
inline constexpr std::string_view kStripLabels = "replicator.v1.mittwald.de/strip-labels";
inline constexpr std::string_view kKeepOwners = "replicator.v1.mittwald.de/keep-owner-references";

// The annotations of keelson's own that users write.
inline constexpr std::string_view kOwnPrefix = "keelson.dev/replic";
inline constexpr std::string_view kAs = "keelson.dev/replicate-as";
inline constexpr std::string_view kNotTo = "keelson.dev/replicate-not-to";
inline constexpr std::string_view kKeys = "keelson.dev/replicate-keys";
inline constexpr std::string_view kFromKeys = "keelson.dev/replicate-from-keys";
inline constexpr std::string_view kAnnotations = "keelson.dev/replicate-annotations";
inline constexpr std::string_view kCleanup = "keelson.dev/replicate-cleanup";

// Bookkeeping on replicas: kubernetes-replicator's three, and keelson's two.
inline constexpr std::string_view kReplicatedAt = "replicator.v1.mittwald.de/replicated-at";
inline constexpr std::string_view kVersion = "replicator.v1.mittwald.de/replicated-from-version";
inline constexpr std::string_view kReplicatedKeys = "replicator.v1.mittwald.de/replicated-keys";
inline constexpr std::string_view kSource = "keelson.dev/replicated-from";
inline constexpr std::string_view kRecord = "keelson.dev/replica";
inline constexpr std::array kBookkeeping = {kReplicatedAt, kVersion, kReplicatedKeys, kSource,
                                            kRecord};

inline constexpr std::string_view kLastApplied = "kubectl.kubernetes.io/last-applied-configuration";

inline bool is_about_replication(std::string_view name) {
  return name.starts_with(kPeerPrefix) || name.starts_with(kOwnPrefix);
}

}  // namespace keelson::replicate::annotation
