#include "layout/byte_strides.hpp"

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {

std::int64_t element_bytes_of(DType dtype) {
  if (is_packed(dtype)) {
    fail("{} packs several elements together, so its strides cannot be counted in bytes",
         name_of(dtype));
  }
  return packed_bytes(dtype, 1);
}

Strides strides_from_bytes(Strides byte_strides, DType dtype) {
  const std::int64_t width = element_bytes_of(dtype);
  for (std::int64_t& stride : byte_strides) {
    if (stride % width != 0) {
      fail("a stride of {} bytes is not a whole number of {} elements, which take {} bytes each",
           stride, name_of(dtype), width);
    }
    stride /= width;
  }
  return byte_strides;
}

Strides strides_in_bytes(Strides strides, DType dtype) {
  for (std::int64_t& stride : strides) {
    stride = checked_multiply(stride, element_bytes_of(dtype));
  }
  return strides;
}

}  // namespace tenspect
