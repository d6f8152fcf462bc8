#include "commands/stack/text_fields.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <memory>
#include <utility>

#include "base/fail.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

bool has_inferred_dtype(const Tensor& tensor) {
  return tensor.provenance().dtype_basis == DTypeBasis::Inferred;
}

bool is_empty_list(const Tensor& tensor) {
  return tensor.rank() == 1 && tensor.element_count() == 0 && tensor.handle().is_existing();
}

bool fits_float64_exactly(std::uint64_t magnitude) {
  return magnitude == 0 || magnitude >> std::countr_zero(magnitude) <
                               std::uint64_t{1} << std::numeric_limits<double>::digits;
}

/// `dtype` is uint64, or has float64 parts.
void require_integer_fits(const Scalar& value, DType dtype) {
  const auto* signed_value = std::get_if<std::int64_t>(&value);
  const bool is_negative = signed_value != nullptr && *signed_value < 0;
  const std::uint64_t bits = signed_value != nullptr ? static_cast<std::uint64_t>(*signed_value)
                                                     : std::get<std::uint64_t>(value);
  const std::uint64_t magnitude = is_negative ? 0 - bits : bits;
  if (dtype == DType::UInt64 ? is_negative : !fits_float64_exactly(magnitude)) {
    fail("other items need {}, which cannot hold {}{} (only a cast rounds it)", name_of(dtype),
         is_negative ? "-" : "", magnitude);
  }
}

}  // namespace

bool holds_no_written_number(const Tensor& tensor) {
  return is_empty_list(tensor) || (has_inferred_dtype(tensor) && tensor.element_count() == 0);
}

void merge_non_finite_values(ItemField& field, std::vector<FieldValue> values) {
  const bool has_written_scalars = std::all_of(
      field.tensors.begin(), field.tensors.end(),
      [](const Tensor& tensor) { return has_inferred_dtype(tensor) && tensor.rank() == 0; });
  if (!has_written_scalars) {
    return;
  }
  for (std::size_t row = 0; row < field.items.size(); ++row) {
    values.push_back({field.items[row], {}, std::move(field.tensors[row])});
  }
  std::sort(values.begin(), values.end(),
            [](const FieldValue& left, const FieldValue& right) { return left.item < right.item; });
  field.items.clear();
  field.tensors.clear();
  for (FieldValue& value : values) {
    field.items.push_back(value.item);
    field.tensors.push_back(std::move(value.tensor));
  }
}

void widen_empty_lists(ItemField& field) {
  std::optional<Shape> shared;
  for (const Tensor& tensor : field.tensors) {
    if (is_empty_list(tensor)) {
      continue;
    }
    if (!shared) {
      shared = tensor.shape();
    }
    for (std::size_t axis = 0; axis < shared->size() && tensor.rank() == shared->size(); ++axis) {
      if (axis == 0 || (*shared)[axis] != tensor.shape()[axis]) {
        (*shared)[axis] = 0;
      }
    }
  }
  if (!shared || shared->size() < 2) {
    return;
  }
  for (Tensor& tensor : field.tensors) {
    if (is_empty_list(tensor)) {
      // As an inferred dtype, its own keeps having no say.
      Provenance provenance = tensor.provenance();
      provenance.dtype_basis = DTypeBasis::Inferred;
      tensor = Tensor(tensor.dtype(), Layout::contiguous(*shared), tensor.handle(),
                      tensor.location(), std::make_shared<const Provenance>(std::move(provenance)));
    }
  }
}

std::optional<DType> inferred_dtype_of(const ItemField& field) {
  // Readers infer one dtype of each kind, and the kinds are declared from narrow to wide.
  std::optional<DType> widest;
  for (const Tensor& tensor : field.tensors) {
    if (has_inferred_dtype(tensor) && tensor.element_count() > 0 &&
        (!widest || kind_of(tensor.dtype()) > kind_of(*widest))) {
      widest = tensor.dtype();
    }
  }
  return widest;
}

void require_integers_fit(const ItemSet& items, const ItemField& field, DType dtype) {
  for (std::size_t row = 0; row < field.tensors.size(); ++row) {
    const Tensor& tensor = field.tensors[row];
    if (tensor.dtype() == dtype || !is_integer(tensor.dtype()) || !has_inferred_dtype(tensor) ||
        !tensor.unreadable_reason().empty()) {
      continue;
    }
    const ItemOrigin origin = items.origin_of(field, row);
    const std::size_t width = unpacked_width(tensor.dtype());
    in_context(origin.file, origin.name, [&] {
      read_in_order(tensor, [&](std::span<const std::byte> run) {
        for (std::size_t at = 0; at < run.size(); at += width) {
          require_integer_fits(decode_scalar(tensor.dtype(), &run[at]), dtype);
        }
      });
    });
  }
}

}  // namespace tenspect
