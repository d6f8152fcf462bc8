#include "checkpoint/shard_name.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "io/paths.hpp"

namespace tenspect {

std::string ShardName::path_of(std::int64_t other_number) const {
  return fmt::format("{}{:0{}}{}", before, other_number, number_digits, after);
}

std::optional<ShardName> parse_shard_name(std::string_view path) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr std::string_view kOf = "-of-";
  const std::size_t of = path.rfind(kOf);
  if (of == std::string_view::npos || of <= folder_of(path).size()) {
    return std::nullopt;
  }
  const std::size_t number_start = path.find_last_not_of(kDigits, of - 1) + 1;
  const std::string_view digits = path.substr(number_start, of - number_start);
  const std::string_view rest = path.substr(of + kOf.size());
  const auto number = to_integer(digits);
  const auto count = to_integer(rest.substr(0, rest.find_first_not_of(kDigits)));
  if (!number || !count || *number > *count) {
    return std::nullopt;
  }
  return ShardName{std::string(path.substr(0, number_start)), *number, digits.size(),
                   std::string(path.substr(of)), *count};
}

}  // namespace tenspect
