#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/limits.hpp"

namespace tenspect {

inline constexpr Limit kShardCountLimit{"shards in a checkpoint", 100'000};

/// A path such as "m/model-00002-of-00003.safetensors", taken apart.
struct ShardName {
  /// "m/model-".
  std::string before;
  /// Nearly always from 1.
  std::int64_t number = 0;
  std::size_t number_digits = 0;
  /// "-of-00003.safetensors".
  std::string after;
  std::int64_t count = 0;

  [[nodiscard]] std::string path_of(std::int64_t other_number) const;
};

[[nodiscard]] std::optional<ShardName> parse_shard_name(std::string_view path);

}  // namespace tenspect
