#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/limits.hpp"
#include "formats/file_index.hpp"
#include "formats/numpy/numpy_type.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

inline constexpr Limit kNumpyFieldNameLimit{"NumPy field name length in bytes", kKiB};
inline constexpr Limit kNumpyFieldLimit{"fields in a NumPy dtype", 16'384};

/// A member of each record. An array that is not structured has one, with no name.
struct NumpyField {
  /// Nested names are joined with ".".
  std::string name;
  NumpyType type;
  std::int64_t offset_bytes = 0;
  /// The axes of subarrays, which follow the array's own.
  Shape shape;
  Strides strides_bytes;
};

/// Makes `fields`, which take `item_bytes` together, the items of a subarray of `shape`.
void repeat_fields(std::span<NumpyField> fields, const Shape& shape, std::int64_t item_bytes);

enum class NumpyOrder : std::uint8_t { C, Fortran };

/// What a .npy header or a pickle says about an array.
struct NumpyArray {
  Shape shape;
  NumpyOrder order = NumpyOrder::C;
  std::int64_t record_bytes = 0;
  std::vector<NumpyField> fields;

  [[nodiscard]] bool holds_objects() const;
  /// Unless it holds objects. Throws `Error` on a bad shape.
  [[nodiscard]] std::int64_t size_bytes() const;
};

/// One descriptor for each field. `bytes` must be `array.size_bytes()` long, or the pickle of an
/// array that holds objects.
[[nodiscard]] std::vector<TensorDescriptor> describe_fields(const NumpyArray& array,
                                                            const ByteRange& bytes);

}  // namespace tenspect
