#include "tenspect/tensor.hpp"

#include <algorithm>
#include <array>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/passes/writing.hpp"
#include "tensor/storage/lazy_cast.hpp"
#include "tensor/storage/lazy_copy.hpp"
#include "tensor/storage/saved_storage.hpp"
#include "tenspect/reshape.hpp"

namespace tenspect {

Tensor::Tensor(DType dtype, Layout layout, StorageHandle handle, TensorLocation location,
               std::shared_ptr<const Provenance> provenance)
    : layout_(std::move(layout)),
      handle_(std::move(handle)),
      provenance_(std::move(provenance)),
      location_(location),
      dtype_(dtype) {
  if (handle_.is_not_init()) {
    return;
  }
  const std::int64_t available = handle_.get() ? handle_.get()->element_count() : -1;
  if (layout_.storage_end() > available) {
    fail("the shape {} with strides {} and offset {} needs a storage of {}, but it has {}",
         list_text(shape()), list_text(layout_.strides()), layout_.offset(),
         count_text(layout_.storage_end(), "element"),
         available < 0 ? "none" : count_text(available));
  }
  if (const std::size_t width = handle_.get()->width_bytes();
      width != 0 && width != unpacked_width(dtype_)) {
    fail("{} cannot view a storage of {}-byte elements (cast the tensor)", name_of(dtype_), width);
  }
}

Tensor Tensor::from_bytes(DType dtype, Shape shape, std::span<const std::byte> bytes) {
  Layout layout = Layout::contiguous(std::move(shape));
  const std::int64_t needed = packed_bytes(dtype, layout.element_count());
  if (std::ssize(bytes) != needed) {
    fail("{} {} takes {}, not {}", name_of(dtype), list_text(layout.shape()),
         count_text(needed, "byte"), count_text(std::ssize(bytes)));
  }
  return {dtype, std::move(layout),
          Existing{saved_storage(dtype, whole(memory_source(std::string(text_of(bytes)))))}};
}

Tensor Tensor::borrow(DType dtype, Layout layout, std::span<const std::byte> bytes) {
  return borrow(dtype, std::move(layout), bytes, nullptr);
}

Tensor Tensor::borrow(DType dtype, Layout layout, std::span<const std::byte> bytes,
                      std::shared_ptr<const void> owner) {
  return {dtype, std::move(layout),
          Existing{saved_storage(dtype, whole(memory_source(bytes, std::move(owner))))}};
}

std::string_view Tensor::dtype_name() const {
  return dtype_ == DType::Opaque && !provenance().dtype_name.empty() ? provenance().dtype_name
                                                                     : name_of(dtype_);
}

std::int64_t Tensor::size_bytes() const {
  const ByteRange* const saved = dtype_ == DType::Opaque ? saved_bytes_of(*this) : nullptr;
  return saved != nullptr ? saved->size_bytes : packed_bytes(dtype_, element_count());
}

const Provenance& Tensor::provenance() const noexcept {
  static const Provenance none;
  return provenance_ ? *provenance_ : none;
}

std::string Tensor::unreadable_reason() const {
  return handle_.is_not_init() ? "it has a shape but no data (state not_init)"
                               : handle_.get()->unreadable_reason();
}

Tensor Tensor::with_layout(Layout layout) const {
  return {dtype_, std::move(layout), handle_, location_, provenance_};
}

Tensor Tensor::with_location(TensorLocation location) const {
  Tensor result = *this;
  result.location_ = location;
  if (location != location_ && !provenance().device.empty()) {
    Provenance moved = provenance();
    moved.device.clear();
    result.provenance_ = std::make_shared<const Provenance>(std::move(moved));
  }
  return result;
}

Tensor Tensor::row_major_copy() const {
  return {dtype_, Layout::contiguous(shape()),
          handle_.is_existing() ? StorageHandle(Existing{lazy_copy(*this)}) : NotInit{}, location_,
          provenance_};
}

Tensor Tensor::reshaped(const Shape& shape) const {
  const ReshapeAction action = plan_reshape(layout_, shape);
  Shape resolved = resolve_shape(shape, element_count());
  if (const auto* view = std::get_if<UpdateStrides>(&action)) {
    return with_layout({std::move(resolved), view->strides, layout_.offset()});
  }
  return std::holds_alternative<NoChange>(action)
             ? *this
             : row_major_copy().with_layout(Layout::contiguous(std::move(resolved)));
}

Tensor Tensor::cast(DType dtype) const { return cast(dtype, nullptr); }

Tensor Tensor::cast(DType dtype, std::shared_ptr<CastCounter> counter) const {
  if (dtype == dtype_) {
    return *this;
  }
  if (kind_of(dtype) == DTypeKind::Quantised || dtype == DType::Opaque) {
    fail("cannot cast to {}: tenspect reads such types but does not make them", name_of(dtype));
  }
  return {dtype, layout_,
          handle_.is_existing()
              ? StorageHandle(Existing{lazy_cast(*this, dtype, std::move(counter))})
              : NotInit{},
          location_, provenance_};
}

std::vector<Scalar> Tensor::values() const {
  std::vector<Scalar> values;
  const std::size_t width = unpacked_width(dtype_);
  read_in_order(*this, [&](std::span<const std::byte> elements) {
    for (std::size_t at = 0; at < elements.size(); at += width) {
      values.push_back(decode_scalar(dtype_, &elements[at]));
    }
  });
  return values;
}

Scalar Tensor::at(const Index& index) const {
  alignas(Complex) std::array<std::byte, sizeof(Complex)> element{};
  readable_storage(*this).gather(Layout({}, {}, layout_.position_of(index)), element.data());
  return decode_scalar(dtype_, element.data());
}

void Tensor::copy_to(std::span<std::byte> out) const {
  if (std::ssize(out) != size_bytes()) {
    fail(ErrorKind::BadUsage, "{} {} takes {}, but the buffer has {}", dtype_name(),
         list_text(shape()), count_text(size_bytes(), "byte"), count_text(std::ssize(out)));
  }
  if (!is_packed(dtype_) && dtype_ != DType::Opaque) {
    read_whole(*this, out.data());
    return;
  }
  stream_packed_or_blocks(*this, [&](std::span<const std::byte> bytes) {
    std::copy(bytes.begin(), bytes.end(), out.begin());
    out = out.subspan(bytes.size());
  });
}

void Storage::read_blocks(std::int64_t /*first*/, std::span<std::byte> /*out*/) const {
  fail(ErrorKind::Unsupported, Hint{"add {}", {{"cast", "float32"}}},
       "the quantised values are no longer in whole blocks");
}

const Storage& readable_storage(const Tensor& tensor) {
  if (const std::string reason = tensor.unreadable_reason(); !reason.empty()) {
    throw Error("cannot read the values: " + reason, tensor.provenance().file);
  }
  return *tensor.handle().get();
}

const ByteRange* saved_bytes_of(const Tensor& tensor) {
  return tensor.handle().is_existing() ? tensor.handle().get()->saved_bytes() : nullptr;
}

}  // namespace tenspect
