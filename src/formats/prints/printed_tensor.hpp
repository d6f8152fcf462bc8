#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/file_index.hpp"
#include "tenspect/scalar.hpp"

namespace tenspect {

/// Whether a printer gives every value the same number of decimals, as PyTorch's does.
enum class Padding : std::uint8_t { Unknown, Always };

/// What the digits of numbers that were printed together say of their rounding.
class DigitTally {
 public:
  /// `nearest` is the value of `decimal`.
  void add(std::string_view decimal, double nearest);

  /// Whole numbers, or a few short ones such as 0.5 and 0.25, with no zeros to show a format.
  [[nodiscard]] bool looks_exact(Padding padding) const;
  /// The distance between the printed numbers around `value`.
  [[nodiscard]] double step_at(double value) const;

 private:
  std::int64_t count_ = 0;
  /// The most that any value shows. "%.4f" fixes the first, and "%.4g" the second.
  std::optional<std::int64_t> decimals_;
  std::int64_t significant_ = 0;
  /// The digits after the point, while all have as many; then -1.
  std::int64_t common_fraction_ = 0;
  bool has_trailing_zero_ = false;
  bool is_dyadic_ = true;
};

struct PrintedTensor {
  /// The words before it; may be empty.
  std::string label;
  Shape shape;
  /// Row-major.
  std::vector<Scalar> values;
  /// For each value, as in `Rounding`; or none.
  std::vector<float> steps;
  /// Empty if the print does not tell it.
  std::optional<DType> dtype;
  std::string device;

  /// Gives steps to the values that have none yet. They were printed divided by `scale`.
  void add_steps(const DigitTally& digits, Padding padding, double scale = 1);
};

/// Its storage has the `Rounding` of the printed digits.
[[nodiscard]] TensorDescriptor describe_printed(const PrintedTensor& tensor);

}  // namespace tenspect
