#pragma once

#include <memory>
#include <span>

#include "tenspect/tensor.hpp"
#include "tenspect/tensor_map.hpp"

namespace tenspect {

/// What ops do to errors that their inputs have, and which they add.
struct OpsError {
  /// The most by which an input's absolute error is multiplied.
  double gain = 1;
  /// The largest total that is added to a value, in the result's units.
  double shift = 0;
  bool has_arithmetic = false;
};

/// A rule's ops, planned for inputs of certain shapes and dtypes. Each op runs as a lazy storage.
class TensorOps {
 public:
  /// Throws `Error` if the code fails as it would in PyTorch, or does not give one tensor.
  TensorOps(const MapRule& rule, std::span<const Tensor> inputs);

  /// Throws `Error` on an op other than a layout op, a join, constant padding, a cast, or
  /// arithmetic with a number. Quantised inputs are read as float32.
  [[nodiscard]] Tensor run(std::span<const Tensor> inputs) const;
  /// Only moves the float32 `inputs` as `run` would: no arithmetic, no casts, and 0 as padding.
  [[nodiscard]] Tensor move(std::span<const Tensor> inputs) const;
  [[nodiscard]] OpsError error() const;

 private:
  struct Planned;
  std::shared_ptr<const Planned> planned_;
};

/// `value` at every index, in no memory.
[[nodiscard]] Tensor filled(DType dtype, const Shape& shape, double value);

}  // namespace tenspect
