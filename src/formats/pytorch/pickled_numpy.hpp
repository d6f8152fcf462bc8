#pragma once

#include <optional>
#include <vector>

#include "formats/numpy/npy.hpp"
#include "formats/pytorch/pickle.hpp"
#include "formats/pytorch/pickle_bytes.hpp"
#include "tenspect/metadata.hpp"
#include "tenspect/scalar.hpp"

namespace tenspect {

struct PickledTensor {
  /// Several only for a structured NumPy array.
  std::vector<NpyTensor> parts;
  /// Its Python attributes, or the items of an object array: more tensors may be inside.
  std::vector<PickleValue> attachments;
};

/// Whether `value` is a NumPy array or an `array.array`. An array is told by NumPy's recipe for it,
/// so it may be inside any library's call or state.
[[nodiscard]] bool is_pickled_array(PickleValue value);

/// An array of dtype `object`.
struct PickledObjects {
  /// What NumPy rebuilds it from.
  PickleValue state;
  PickleValue shape;
  /// In row-major order.
  PickleValue list;
};

[[nodiscard]] std::optional<PickledObjects> pickled_object_array(PickleValue value);

/// Throws `Error` on bad input.
[[nodiscard]] PickledTensor describe_pickled_array(PickleValue array, PickleBytes& bytes);

/// Empty unless `value` is a NumPy scalar such as `np.float32(0.5)`, of a dtype that is decoded.
[[nodiscard]] std::optional<Scalar> pickled_numpy_number(PickleValue value);
/// Whether `value` is a dtype, or a NumPy scalar that is text or a date.
[[nodiscard]] bool is_pickled_numpy_label(PickleValue value);

/// The value of a NumPy scalar such as `np.float64(0.5)`, or the name of a dtype; empty for
/// anything else.
[[nodiscard]] std::optional<MetadataValue> pickled_numpy_scalar(PickleValue value);

}  // namespace tenspect
