#pragma once

#include "formats/hdf5/hdf5_library.hpp"
#include "formats/numpy/numpy_array.hpp"

namespace tenspect::hdf5 {

/// H5T_class_t.
enum class TypeClass : int {
  Integer,
  Float,
  Time,
  String,
  Bitfield,
  Opaque,
  Compound,
  Reference,
  Enum,
  Sequence,
  Array,
  Complex
};

[[nodiscard]] TypeClass class_of(Id type);

/// How h5py saves a bool.
[[nodiscard]] bool is_bool(Id type);

/// A type as NumPy would have it.
struct RecordType {
  /// Without a shape.
  NumpyArray records;
  /// Whether it has numbers with padding or unusual fields, which are listed as opaque.
  bool has_odd_numbers = false;
  /// Whether it has parts that take another size in the file than in memory.
  bool has_pointers = false;
};

[[nodiscard]] RecordType record_type_of(Id type);

}  // namespace tenspect::hdf5
