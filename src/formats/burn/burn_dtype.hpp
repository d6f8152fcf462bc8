#pragma once

#include <string>
#include <string_view>

#include "formats/file_index.hpp"
#include "formats/token_reader.hpp"
#include "io/source.hpp"
#include "tenspect/dtype.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

/// A dtype as Burn serialises it: `"F32"`, or an object of one key such as `{"Bool": "U8"}`.
struct BurnDType {
  /// "F32", "Bool", "QFloat".
  std::string name;
  /// The key's value where that is a string, such as "U8"; else empty.
  std::string detail;
};

/// Describes the row-major values in `bytes`. A quantised or unknown dtype is listed as unreadable.
/// Throws `Error` if the number of bytes is not what the dtype and the shape need.
[[nodiscard]] TensorDescriptor describe_burn_tensor(const BurnDType& dtype, Shape shape,
                                                    ByteRange bytes);

/// For a record's `metadata.float` and `metadata.int`, such as "f32" or "half::binary16::f16",
/// which give the dtypes up to Burn 0.13. `Opaque` for an unknown name.
[[nodiscard]] DType dtype_of_rust_type(std::string_view type_name);

/// Adds a field that is no tensor as metadata and, if it is a float, as one of the file's numbers.
void add_burn_scalar(const std::string& name, MetadataValue value, FileIndex& index);

// The fields that a burnpack and a record share. Each reads the next value.

[[nodiscard]] BurnDType read_burn_dtype(TokenReader& reader);
/// `[2, 3]`, or `{"dims": [2, 3]}`.
[[nodiscard]] Shape read_burn_shape(TokenReader& reader);

}  // namespace tenspect
