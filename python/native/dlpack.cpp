#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "bindings.hpp"
#include "cuda_buffer.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/storage/saved_storage.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {
namespace {

using DLPackCode = nb::dlpack::dtype_code;
using ForeignArray = nb::ndarray<nb::ro>;

/// JAX takes a buffer without a copy only if it is aligned so.
constexpr std::align_val_t kExportAlignment{64};

/// The dtypes of whole bytes, whose width completes their DLPack type.
constexpr auto kDLPackCodes = std::to_array<std::pair<DType, DLPackCode>>({
    {DType::Bool, DLPackCode::Bool},
    {DType::Int8, DLPackCode::Int},
    {DType::Int16, DLPackCode::Int},
    {DType::Int32, DLPackCode::Int},
    {DType::Int64, DLPackCode::Int},
    {DType::UInt8, DLPackCode::UInt},
    {DType::UInt16, DLPackCode::UInt},
    {DType::UInt32, DLPackCode::UInt},
    {DType::UInt64, DLPackCode::UInt},
    {DType::Float16, DLPackCode::Float},
    {DType::Float32, DLPackCode::Float},
    {DType::Float64, DLPackCode::Float},
    {DType::BFloat16, DLPackCode::Bfloat},
    {DType::Complex32, DLPackCode::Complex},
    {DType::Complex64, DLPackCode::Complex},
    {DType::Complex128, DLPackCode::Complex},
    {DType::Float8E3M4, DLPackCode::Float8_E3M4},
    {DType::Float8E4M3, DLPackCode::Float8_E4M3},
    {DType::Float8E4M3B11FNUZ, DLPackCode::Float8_E4M3B11FNUZ},
    {DType::Float8E4M3FN, DLPackCode::Float8_E4M3FN},
    {DType::Float8E4M3FNUZ, DLPackCode::Float8_E4M3FNUZ},
    {DType::Float8E5M2, DLPackCode::Float8_E5M2},
    {DType::Float8E5M2FNUZ, DLPackCode::Float8_E5M2FNUZ},
    {DType::Float8E8M0FNU, DLPackCode::Float8_E8M0FNU},
});

std::optional<nb::dlpack::dtype> dlpack_type_of(DType dtype) {
  for (const auto& [known, code] : kDLPackCodes) {
    if (known == dtype) {
      return nb::dlpack::dtype{static_cast<std::uint8_t>(code),
                               static_cast<std::uint8_t>(8 * unpacked_width(dtype)), 1};
    }
  }
  return std::nullopt;
}

DType dtype_of_array(const ForeignArray& array) {
  const nb::dlpack::dtype type = array.dtype();
  for (const auto& [dtype, code] : kDLPackCodes) {
    if (dlpack_type_of(dtype) == type) {
      return dtype;
    }
  }
  fail(ErrorKind::Unsupported, "DLPack's type {} with {} bits and {} lanes is not supported",
       type.code, type.bits, type.lanes);
}

/// The same elements, with their strides, and no copy.
Tensor lent_tensor(const ForeignArray& array, DType dtype, const Encoding& encoding) {
  Layout layout = Layout::strided({array.shape_ptr(), array.shape_ptr() + array.ndim()},
                                  {array.stride_ptr(), array.stride_ptr() + array.ndim()});
  if (layout.element_count() == 0) {
    return Tensor::borrow(dtype, std::move(layout), {});
  }
  if (array.data_handle() == nullptr) {
    fail(ErrorKind::Unsupported, "the tensor has no memory to read");
  }
  // With a negative stride, the first element is not the lowest.
  const auto width_bytes = static_cast<std::int64_t>(unpacked_width(dtype));
  const auto* const start =
      static_cast<const std::byte*>(array.data()) - layout.offset() * width_bytes;
  const std::int64_t size_bytes = checked_multiply(layout.storage_end(), width_bytes);
  auto owner = std::make_shared<const ForeignArray>(array);
  switch (array.device_type()) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
    case nb::device::rocm_host::value: {
      const SourcePtr source =
          memory_source({start, static_cast<std::size_t>(size_bytes)}, std::move(owner));
      return {dtype, std::move(layout), Existing{saved_storage(dtype, whole(source), encoding)}};
    }
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value:
      return Tensor::on_device(
          dtype, std::move(layout),
          cuda_buffer(array.device_id(), reinterpret_cast<std::uintptr_t>(start), size_bytes,
                      std::move(owner)));
    default:
      fail(ErrorKind::Unsupported, "DLPack's device type {} cannot be read (move it to the CPU)",
           array.device_type());
  }
}

/// `dtype_name` is for elements that DLPack cannot name, and that `array` gives as unsigned ones.
/// The flags, which describe host memory only, are those of `Encoding`.
Tensor borrow_array(const ForeignArray& array, const std::optional<std::string>& dtype_name,
                    bool is_big_endian, bool is_conjugated, bool is_negated) {
  const DType dtype = dtype_name ? parse_dtype(*dtype_name) : dtype_of_array(array);
  if (unpacked_width(dtype) != array.itemsize()) {
    fail(ErrorKind::Unsupported, "{} in elements of {} bytes is not supported", name_of(dtype),
         array.itemsize());
  }
  const Encoding encoding{is_big_endian ? ByteOrder::Big : ByteOrder::Little, is_conjugated,
                          is_negated};
  if (!is_packed(dtype)) {
    return lent_tensor(array, dtype, encoding);
  }
  // One code to a byte is the unpacked form, which only a computed storage may have.
  const Tensor codes = lent_tensor(array, DType::UInt8, encoding).row_major_copy();
  return {dtype, codes.layout(), codes.handle()};
}

/// Reads the values into new row-major memory. A dtype that DLPack lacks becomes one that holds
/// every value of it.
nb::ndarray<nb::array_api> read_array(const Tensor& tensor) {
  if (const std::string reason = tensor.unreadable_reason(); !reason.empty()) {
    throw Error(ErrorKind::Unsupported, reason, {}, tensor.provenance().file);
  }
  const DTypeKind kind = kind_of(tensor.dtype());
  const Tensor values = dlpack_type_of(tensor.dtype()) ? tensor
                        : kind == DTypeKind::Signed    ? tensor.cast(DType::Int8)
                        : kind == DTypeKind::Unsigned  ? tensor.cast(DType::UInt8)
                                                       : tensor.cast(DType::Float32);
  const auto size_bytes = static_cast<std::size_t>(values.size_bytes());
  auto* const bytes = static_cast<std::byte*>(::operator new(size_bytes, kExportAlignment));
  const nb::capsule owner(
      bytes, [](void* memory) noexcept { ::operator delete(memory, kExportAlignment); });
  run_interruptibly([&] { values.copy_to({bytes, size_bytes}); });
  const std::vector<std::size_t> shape(values.shape().begin(), values.shape().end());
  return {bytes,
          shape.size(),
          shape.data(),
          owner,
          nullptr,
          *dlpack_type_of(values.dtype()),
          nb::device::cpu::value};
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  using namespace nb::literals;
  module.def("borrow_array", borrow_array, "array"_a.noconvert(), "dtype"_a = nb::none(),
             "is_big_endian"_a = false, "is_conjugated"_a = false, "is_negated"_a = false);
  module.def("read_array", read_array);
}

}  // namespace tenspect
