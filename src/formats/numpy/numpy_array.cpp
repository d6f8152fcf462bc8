#include "formats/numpy/numpy_array.hpp"

#include <algorithm>
#include <memory>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/shape.hpp"
#include "tensor/storage/computed_storage.hpp"

namespace tenspect {
namespace {

/// A field of packed records, whose elements do not lie a whole number of widths apart.
class UnalignedField final : public ComputedStorage {
 public:
  /// `first_bytes` places the first byte of each element in `records`.
  UnalignedField(const NumpyType& type, Layout first_bytes, const ByteRange& records)
      : ComputedStorage(type.dtype, first_bytes.shape()),
        first_bytes_(std::move(first_bytes)),
        bytes_(saved_storage(DType::UInt8, records)),
        byte_order_(type.byte_order),
        part_count_(kind_of(type.dtype) == DTypeKind::Complex ? 2 : 1),
        part_bytes_(type.width_bytes / part_count_) {}

  [[nodiscard]] Access access() const override { return bytes_->access(); }

 private:
  // Two more axes run over an element's parts and their bytes; backwards, the last one swaps.
  void fill(const Box& box, std::byte* out) const override {
    const Layout picked = fuse_axes(restricted(first_bytes_, box));
    const bool swaps = byte_order_ == ByteOrder::Big;
    Shape extents = picked.shape();
    Strides strides = picked.strides();
    extents.insert(extents.end(), {part_count_, part_bytes_});
    strides.insert(strides.end(), {part_bytes_, swaps ? -1 : 1});
    const std::int64_t offset = picked.offset() + (swaps ? part_bytes_ - 1 : 0);
    bytes_->gather(Layout(std::move(extents), std::move(strides), offset), out);
  }

  void prefetch_fill(const Box& box, ReadPlan& plan) const override {
    bytes_->prefetch(restricted(first_bytes_, box), plan);
  }

  [[nodiscard]] Strides fill_strides() const override {
    Strides strides = first_bytes_.strides();
    for (std::int64_t& stride : strides) {
      stride /= part_count_ * part_bytes_;
    }
    return strides;
  }

  Layout first_bytes_;
  std::shared_ptr<const Storage> bytes_;
  ByteOrder byte_order_;
  std::int64_t part_count_;
  std::int64_t part_bytes_;
};

bool is_field_aligned(const NumpyField& field, std::int64_t record_bytes) {
  const auto is_whole = [&](std::int64_t bytes) { return bytes % field.type.width_bytes == 0; };
  return field.type.dtype != DType::Opaque && is_whole(record_bytes) &&
         is_whole(field.offset_bytes) &&
         std::all_of(field.strides_bytes.begin(), field.strides_bytes.end(), is_whole);
}

/// Where a field's elements start, in units of `unit_bytes`.
Layout field_layout(const NumpyArray& array, const Layout& records, const NumpyField& field,
                    std::int64_t unit_bytes) {
  Shape shape = records.shape();
  Strides strides = records.strides();
  for (std::int64_t& stride : strides) {
    stride = checked_multiply(stride, array.record_bytes / unit_bytes);
  }
  shape.insert(shape.end(), field.shape.begin(), field.shape.end());
  for (const std::int64_t stride_bytes : field.strides_bytes) {
    strides.push_back(stride_bytes / unit_bytes);
  }
  require_within(kRankLimit, std::ssize(shape));
  const std::int64_t offset = element_count_of(shape) == 0 ? 0 : field.offset_bytes / unit_bytes;
  return {std::move(shape), std::move(strides), offset};
}

TensorDescriptor describe_unreadable_field(const NumpyArray& array, const NumpyField& field,
                                           ByteRange bytes, bool is_pickled) {
  Shape shape = array.shape;
  shape.insert(shape.end(), field.shape.begin(), field.shape.end());
  TensorDescriptor descriptor;
  descriptor.dtype = field.type.dtype;
  descriptor.dtype_name = field.type.name;
  descriptor.layout = array.order == NumpyOrder::Fortran ? Layout::column_major(std::move(shape))
                                                         : Layout::contiguous(std::move(shape));
  if (!is_pickled) {
    bytes.size_bytes = checked_multiply(descriptor.layout.element_count(), field.type.width_bytes);
  }
  if (field.type.dtype == DType::Opaque) {
    descriptor.bytes = std::move(bytes);
    descriptor.unreadable_reason = field.type.unreadable_reason;
  } else {
    descriptor.unreadable_reason = "records that hold Python objects are saved as a pickle";
  }
  return descriptor;
}

}  // namespace

void repeat_fields(std::span<NumpyField> fields, const Shape& shape, std::int64_t item_bytes) {
  Strides strides_bytes = Layout::contiguous(shape).strides();
  for (std::int64_t& stride : strides_bytes) {
    stride = checked_multiply(stride, item_bytes);
  }
  for (NumpyField& field : fields) {
    require_within(kRankLimit, std::ssize(field.shape) + std::ssize(shape));
    field.shape.insert(field.shape.begin(), shape.begin(), shape.end());
    field.strides_bytes.insert(field.strides_bytes.begin(), strides_bytes.begin(),
                               strides_bytes.end());
  }
}

bool NumpyArray::holds_objects() const {
  return std::any_of(fields.begin(), fields.end(),
                     [](const NumpyField& field) { return field.type.is_object(); });
}

std::int64_t NumpyArray::size_bytes() const {
  return checked_multiply(element_count_of(shape), record_bytes);
}

std::vector<TensorDescriptor> describe_fields(const NumpyArray& array, const ByteRange& bytes) {
  require_within(kRankLimit, std::ssize(array.shape));
  const Layout records = array.order == NumpyOrder::Fortran ? Layout::column_major(array.shape)
                                                            : Layout::contiguous(array.shape);
  const bool is_pickled = array.holds_objects();
  // Fields are views of one storage only if all can be, or the others' bytes would look unused.
  const bool are_views = std::all_of(
      array.fields.begin(), array.fields.end(),
      [&](const NumpyField& field) { return is_field_aligned(field, array.record_bytes); });

  std::vector<TensorDescriptor> descriptors;
  for (const NumpyField& field : array.fields) {
    if (is_pickled || field.type.dtype == DType::Opaque) {
      descriptors.push_back(describe_unreadable_field(array, field, bytes, is_pickled));
      continue;
    }
    TensorDescriptor& descriptor = descriptors.emplace_back();
    descriptor.dtype = field.type.dtype;
    if (are_views) {
      descriptor.layout = field_layout(array, records, field, field.type.width_bytes);
      descriptor.bytes = bytes;
      descriptor.encoding.byte_order = field.type.byte_order;
    } else {
      Layout first_bytes = field_layout(array, records, field, 1);
      if (first_bytes.element_count() > 0 &&
          first_bytes.storage_end() - 1 > bytes.size_bytes - field.type.width_bytes) {
        fail("field '{}' lies outside its record of {}", printable(field.name),
             count_text(array.record_bytes, "byte"));
      }
      descriptor.layout = Layout::contiguous(first_bytes.shape());
      descriptor.storage =
          std::make_shared<UnalignedField>(field.type, std::move(first_bytes), bytes);
    }
  }
  return descriptors;
}

}  // namespace tenspect
