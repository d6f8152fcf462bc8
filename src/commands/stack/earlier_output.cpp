#include "commands/stack/earlier_output.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>

#include "commands/reruns.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"
#include "layout/tiling.hpp"
#include "tensor/cast_rules.hpp"

namespace tenspect {
namespace {

/// An old file's tensor, and the field that it may be a stack of.
struct StackCandidate {
  Tensor tensor;
  const ItemField* field;
};

std::optional<StackCandidate> candidate_in(const TensorFile& old, const ItemSet& items) {
  if (old.naming == Naming::FromStem && old.tensors.size() == 1) {
    return StackCandidate{old.tensors.begin()->tensor, &items.fields.front()};
  }
  for (const ItemField& field : items.fields) {
    if (const Tensor* const tensor = old.tensors.get(field.stacked_name())) {
      return StackCandidate{*tensor, &field};
    }
  }
  return std::nullopt;
}

std::string without_digits(std::string_view path) {
  std::string name(file_name_of(path));
  std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  return name;
}

/// As "frame_7.npy" is among "frame_1.npy" and "frame_2.npy".
bool is_named_like_an_item(const std::string& path, const ItemSet& items) {
  const std::string name = without_digits(path);
  return std::ranges::any_of(
      items.origins, [&](const ItemOrigin& item) { return without_digits(item.file) == name; });
}

bool is_ragged(const ItemField& field) {
  return std::ranges::any_of(field.tensors, [&](const Tensor& tensor) {
    return tensor.shape() != field.tensors.front().shape();
  });
}

/// Whether the tensor has one axis more than the items, and otherwise their shape or a padded one.
bool has_shape_of_stack(const StackCandidate& old, const BatchOptions& options) {
  const Shape& item = old.field->tensors.front().shape();
  if (old.tensor.rank() != item.size() + 1) {
    return false;
  }
  for (std::ptrdiff_t axis = 0; axis <= std::ssize(item); ++axis) {
    Shape rest = old.tensor.shape();
    rest.erase(rest.begin() + axis);
    if (rest == item) {
      return true;
    }
  }
  return !options.pads.empty() || is_ragged(*old.field);
}

enum class StackEnd : std::uint8_t { First, Last };

/// Whether `item` lies at that end of `stack`, stacked on `axis` or concatenated with others.
bool lies_at(StackEnd end, const Tensor& stack, std::size_t axis, Tensor item, PadSide side) {
  if (item.rank() + 1 == stack.rank()) {
    Shape shape = item.shape();
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), 1);
    item = item.reshaped(shape);
  } else if (item.rank() != stack.rank() || item.shape()[axis] >= stack.shape()[axis]) {
    return false;
  }
  Box box{Index(stack.rank(), 0), item.shape()};
  for (std::size_t i = 0; i < stack.rank(); ++i) {
    box.extent[i] = std::min(box.extent[i], stack.shape()[i]);
    if (i == axis ? end == StackEnd::Last : side == PadSide::Left) {
      box.start[i] = stack.shape()[i] - box.extent[i];
    }
  }
  return box.element_count() > 0 &&
         is_written_from(
             stack.with_layout(restricted(stack.layout(), box)),
             item.with_layout(restricted(item.layout(), {Index(stack.rank(), 0), box.extent})));
}

bool begins_and_ends_with_items(const StackCandidate& old, const BatchOptions& options) {
  const auto rank = static_cast<std::int64_t>(old.tensor.rank());
  const auto lies_along = [&](std::int64_t axis) {
    const auto has_item_at = [&](StackEnd end) {
      return std::ranges::any_of(old.field->tensors, [&](const Tensor& item) {
        return lies_at(end, old.tensor, static_cast<std::size_t>(axis), item, options.padding.side);
      });
    };
    return axis >= 0 && axis < rank && has_item_at(StackEnd::First) && has_item_at(StackEnd::Last);
  };
  const std::int64_t asked = options.axis + (options.axis < 0 ? rank : 0);
  return lies_along(asked) || (asked != 0 && lies_along(0));
}

/// Headerless data shows only its size: a whole number of items, and where the items are
/// headerless too, more than any one of them.
bool has_size_of_stack(std::int64_t size_bytes, const ItemField& field, const BatchOptions& options,
                       const OpenOptions& open) {
  const Tensor& largest = *std::ranges::max_element(field.tensors, {}, &Tensor::element_count);
  const std::int64_t item_bytes = packed_bytes(
      cast_target(options.casts, field.stacked_name(), largest.dtype(), CastScope::SingleTensor)
          .value_or(largest.dtype()),
      largest.element_count());
  return (!open.raw || size_bytes > item_bytes) &&
         (is_ragged(field) || !options.pads.empty() ||
          (item_bytes > 0 && size_bytes % item_bytes == 0));
}

}  // namespace

const OutputAmongInputs* first_unexplained_output(const ItemSet& items, const BatchOptions& options,
                                                  const OpenOptions& open) {
  // The first batch must give full proof. The others need only have its rank.
  std::optional<std::size_t> proven_rank;
  const auto is_explained = [&](const OutputAmongInputs& output) {
    const std::string& path = output.file.path;
    const std::int64_t size_bytes = store_for(path).stat(path).size_bytes;
    if (size_bytes == 0) {
      return true;
    }
    if (extension_of(path) == ".bin") {
      if (!proven_rank && !is_named_like_an_item(path, items) &&
          has_size_of_stack(size_bytes, items.fields.front(), options, open)) {
        proven_rank = 1;
      }
      return proven_rank.has_value();
    }
    const std::optional<TensorFile> file = open_if_readable(path);
    const std::optional<StackCandidate> old = file ? candidate_in(*file, items) : std::nullopt;
    if (!old || proven_rank) {
      return old && old->tensor.rank() == proven_rank;
    }
    proven_rank = old->tensor.rank();
    if (has_shape_of_stack(*old, options)) {
      // A folder's items may have changed since, so there the shape is enough.
      return (!output.is_named && !is_named_like_an_item(path, items)) ||
             begins_and_ends_with_items(*old, options);
    }
    return !is_named_like_an_item(path, items) && begins_and_ends_with_items(*old, options);
  };
  const auto found = std::ranges::find_if_not(items.outputs_among_inputs, is_explained);
  return found == items.outputs_among_inputs.end() ? nullptr : &*found;
}

}  // namespace tenspect
