#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "commands/diff/cause.hpp"
#include "commands/diff/pairing.hpp"

namespace tenspect {

/// The first that applies.
enum class DiffStatus : std::uint8_t {
  Missing,
  Extra,
  ShapeDiffers,
  Values,
  DTypeDiffers,
  Close,
  Equal
};
[[nodiscard]] std::string_view name_of(DiffStatus status);

enum class DiffDepth : std::uint8_t { Values, Structure };
enum class DTypeRule : std::uint8_t { MustMatch, Ignored };

struct DiffOptions {
  PairingOptions pairing;
  Tolerance tolerance;
  DiffDepth depth = DiffDepth::Values;
  DTypeRule dtypes = DTypeRule::MustMatch;
};

struct TensorDiff {
  TensorPair pair;
  DiffStatus status = DiffStatus::Equal;
  bool passes = true;
  /// Where values were compared.
  std::optional<Comparison> comparison;
  /// Where the status is `Values`: a few, in row-major order.
  std::vector<DifferingValue> first_mismatches;
  std::optional<DifferingValue> largest;
  std::optional<Cause> cause;
};

struct DiffResult {
  /// In the order of the report, without those that have an error.
  std::vector<TensorDiff> tensors;
  /// One for each pair whose values could not be read.
  std::vector<Error> errors;
  std::optional<std::string> suggested_rename;
  std::vector<std::string> notes;

  [[nodiscard]] bool passes() const;
};

/// Throws `Error` on a bad tolerance, and as `pair_tensors` does.
[[nodiscard]] DiffResult diff(const TensorFile& expected, const TensorFile& actual,
                              const DiffOptions& options);

/// The tensor whose errors are most worth a picture: the first that fails by its values, else the
/// first that is not equal, else the first with values. Null if no values were compared.
[[nodiscard]] const TensorDiff* tensor_to_draw(const DiffResult& result);

}  // namespace tenspect
