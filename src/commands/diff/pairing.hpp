#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/operand.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

class MappedDiff;

struct Pairing {
  /// Not yet judged, in the order of the report. Plain numbers follow the tensors.
  std::vector<TensorDiff> pairs;
  /// The tensors without a partner that `DiffOptions::common` dropped.
  std::int64_t left_out = 0;
  /// One more rename to try, if the names without a partner differ by a prefix.
  std::optional<std::string> prefix_rule;
  std::vector<std::string> notes;
};

/// Throws `Error` on a bad rename, on a glob that matches nothing, or as `narrow_pairs` does.
/// With `mapped`, its pairs take the place of those by name.
[[nodiscard]] Pairing pair_tensors(const DiffOperand& expected, const DiffOperand& actual,
                                   const DiffOptions& options, const MappedDiff* mapped = nullptr);

/// As `DiffOptions::order` asks. Returns a note if that names none of them.
std::optional<std::string> put_in_order(std::vector<TensorDiff>& pairs,
                                        const std::vector<std::string>& order);

/// The names in a file: one a line, blank lines aside.
[[nodiscard]] std::vector<std::string> read_order(const std::string& path);

}  // namespace tenspect
