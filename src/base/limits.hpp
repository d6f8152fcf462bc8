#pragma once

#include <cstdint>
#include <string_view>

namespace tenspect {

// The limits that several formats share. docs/limits.md lists all limits.

struct Limit {
  /// Completes "the limit on ...".
  std::string_view subject;
  std::int64_t maximum;
};

inline constexpr std::int64_t kKiB = 1024;
inline constexpr std::int64_t kMiB = 1024 * kKiB;
inline constexpr std::int64_t kGiB = 1024 * kMiB;

inline constexpr Limit kRankLimit{"rank", 64};
inline constexpr Limit kNestingLimit{"nesting", 128};
inline constexpr Limit kHeaderLimit{"header size in bytes", 128 * kMiB};
inline constexpr Limit kTensorCountLimit{"tensors in a file", 4'000'000};
inline constexpr Limit kNameLimit{"name length in bytes", 64 * kKiB};

/// Throws an `Error` that names `limit` if `value` is past it.
void require_within(const Limit& limit, std::int64_t value);

}  // namespace tenspect
