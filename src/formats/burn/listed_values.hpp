#pragma once

#include <memory>
#include <optional>

#include "formats/token_reader.hpp"
#include "io/spool.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

/// An array of numbers or booleans, which is how records up to Burn 0.13 hold values.
struct ListedValues {
  PackedToken array;
  bool has_floats = false;
  bool has_booleans = false;
  /// Whether they could be the bit patterns of 16-bit floats.
  bool fits_uint16 = true;
};

/// Passes over the rest of `array`. Empty, and then at any place, if it holds anything else.
[[nodiscard]] std::optional<ListedValues> scan_listed_values(TokenReader& reader,
                                                             PackedToken array);

/// Appends the values to `spool` as `dtype`, and returns where they are. For a 16-bit float they
/// are its bit patterns. Throws `Error` if one does not fit. Moves `reader` to their end.
[[nodiscard]] ByteRange spool_listed_values(TokenReader& reader, PackedToken array, DType dtype,
                                            const std::shared_ptr<Spool>& spool);

}  // namespace tenspect
