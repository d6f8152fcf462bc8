#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/detail.hpp"

namespace tenspect::test {

/// Plans `code` on a float32 tensor without data. `names` is as for `--let`.
[[nodiscard]] Plan plan_of(const Layout& input, const std::string& code, Rules rules = Rules::Torch,
                           const std::string& names = {});
/// The same, from a row-major input under PyTorch's rules.
[[nodiscard]] Plan plan_code(const Shape& shape, const std::string& code,
                             const std::string& names = {});

/// The first result's or, if that is unknown, the last one planned.
[[nodiscard]] const Layout& layout_of(const Plan& plan);
/// The name of the whole plan's action.
[[nodiscard]] std::string action_of(const Plan& plan);

/// With 0 on each axis that is never stepped along, where libraries differ to no effect.
[[nodiscard]] Strides strides_that_matter(const Shape& shape, Strides strides);

/// What a library did with a reshape.
struct RecordedReshape {
  std::string line;
  Layout from;
  Shape to;
  std::string action;
  Strides result_strides;
  /// Burn's verdict, where it has one.
  std::optional<std::string> burn_action;
};

[[nodiscard]] std::vector<RecordedReshape> recorded_reshapes(const std::string& path);

/// Plans and carries out one line of a file of recorded chains, each run on
/// `arange(n).reshape(shape)`. Gives the first field that disagrees, or "".
[[nodiscard]] std::string disagreement_with_chain(const std::string& line);

}  // namespace tenspect::test
