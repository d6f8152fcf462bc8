#include "commands/stack/text_fields.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <memory>
#include <utility>

#include "base/fail.hpp"
#include "commands/stack/metadata_numbers.hpp"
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

void take_non_finite_values(std::vector<BadValue>& values, std::vector<ItemBlock>& blocks) {
  if (!std::ranges::all_of(blocks, [](const ItemBlock& block) {
        return has_inferred_dtype(block.values()) && block.rank() == 0;
      })) {
    return;
  }
  std::erase_if(values, [&](const BadValue& value) {
    if (value.non_finite) {
      blocks.push_back(ItemBlock::whole(*python_numbers({*value.non_finite}, {}), value.item));
    }
    return value.non_finite.has_value();
  });
}

void widen_empty_lists(ItemField& field) {
  std::optional<Shape> shared;
  for (const Tensor& tensor : field.samples) {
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
  if (!shared || shared->size() < 2 || std::ranges::none_of(field.samples, is_empty_list)) {
    return;
  }
  std::vector<ItemBlock> blocks = field.column->blocks();
  for (ItemBlock& block : blocks) {
    if (!block.is_ragged() && is_empty_list(block.tensor(0))) {
      block = block.emptied(*shared);
    }
  }
  field.hold(std::move(blocks));
}

std::optional<DType> inferred_dtype_of(const ItemField& field) {
  // Readers infer one dtype of each kind, and the kinds are declared from narrow to wide.
  std::optional<DType> widest;
  for (const Tensor& tensor : field.samples) {
    if (has_inferred_dtype(tensor) && tensor.element_count() > 0 &&
        (!widest || kind_of(tensor.dtype()) > kind_of(*widest))) {
      widest = tensor.dtype();
    }
  }
  return widest;
}

void require_integers_fit(const ItemSet& items, const ItemField& field, DType dtype) {
  for (const ItemBlock& block : field.column->blocks()) {
    const Tensor& values = block.values();
    if (values.dtype() == dtype || !is_integer(values.dtype()) || !has_inferred_dtype(values) ||
        !values.unreadable_reason().empty()) {
      continue;
    }
    const std::size_t width = unpacked_width(values.dtype());
    // The row of the next value, and how many of its values came before.
    std::size_t row = 0;
    std::int64_t count = 0;
    try {
      read_in_order(values, [&](std::span<const std::byte> run) {
        for (std::size_t at = 0; at < run.size(); at += width, ++count) {
          for (; count == block.length(row) * block.inner_count(); count = 0) {
            ++row;
          }
          require_integer_fits(decode_scalar(values.dtype(), &run[at]), dtype);
        }
      });
    } catch (const Error& error) {
      const ItemOrigin origin = items.origins->of(block.item(row), field.name);
      throw with_context(error, origin.file, origin.name);
    }
  }
}

}  // namespace tenspect
