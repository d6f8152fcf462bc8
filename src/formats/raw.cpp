#include <algorithm>
#include <array>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/readers.hpp"
#include "formats/writers.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "tensor/passes/writing.hpp"

namespace tenspect {
namespace {

Hint raw_settings_hint() { return {"check {} and {}", {{"raw", ""}, {"raw_offset", ""}}}; }

Shape raw_shape(const RawFormat& format, std::int64_t size_bytes) {
  Shape shape = format.shape.value_or(Shape{-1});
  if (std::find(shape.begin(), shape.end(), -1) == shape.end()) {
    const std::int64_t needed = packed_bytes(format.dtype, element_count_of(shape));
    if (needed != size_bytes) {
      fail(ErrorKind::BadInput, raw_settings_hint(), "{} {} takes {}, but the data has {}",
           name_of(format.dtype), list_text(shape), count_text(needed, "byte"),
           count_text(size_bytes));
    }
    return shape;
  }
  const DTypeInfo& info = info_of(format.dtype);
  if (size_bytes % info.block_bytes != 0) {
    fail(ErrorKind::BadInput, raw_settings_hint(),
         "the data has {}, which is not a multiple of {} for {}", count_text(size_bytes, "byte"),
         info.block_bytes, info.name);
  }
  return resolve_shape(std::move(shape),
                       checked_multiply(size_bytes / info.block_bytes, info.block_elements));
}

}  // namespace

void read_raw(const Input& input, const RawFormat& format, FileIndex& index) {
  if (format.dtype == DType::Opaque) {
    fail("headerless data needs a numeric dtype");
  }
  if (format.offset_bytes < 0 || format.offset_bytes > input.source->size_bytes()) {
    fail(ErrorKind::BadInput, Hint{"check {}", {{"raw_offset", ""}}},
         "the offset {} is outside the file, which has {}", format.offset_bytes,
         count_text(input.source->size_bytes(), "byte"));
  }
  const std::int64_t size_bytes = input.source->size_bytes() - format.offset_bytes;
  index.add_unnamed(
      {.dtype = format.dtype,
       .layout = Layout::contiguous(raw_shape(format, size_bytes)),
       .bytes = {input.source, format.offset_bytes, size_bytes},
       .encoding = {format.byte_order == std::endian::big ? ByteOrder::Big : ByteOrder::Little}});
}

bool raw_holds(DType dtype) {
  return dtype != DType::Opaque && (!is_packed(dtype) || info_of(dtype).block_bytes == 1);
}

void write_raw(OutputFile& file, const NamedTensors& tensors, const Metadata& /*metadata*/) {
  append_packed(file, std::array{&*tensors.begin()});
}

}  // namespace tenspect
