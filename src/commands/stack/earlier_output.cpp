#include "commands/stack/earlier_output.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/byte_order.hpp"
#include "base/checked.hpp"
#include "commands/renaming.hpp"
#include "commands/reruns.hpp"
#include "commands/stack/batch_entries.hpp"
#include "commands/stack/text_fields.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/cast_rules.hpp"
#include "tensor/part.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

using ItemNumbers = std::vector<std::size_t>;

/// Whether `slot` holds the item, or as much of its start as fits, and otherwise one pad value.
bool holds_item(const Tensor& slot, const Tensor& item, PadSide side) {
  const bool is_left = side == PadSide::Left;
  const Box all{Index(slot.rank()), slot.shape()};
  Box values = all;
  Index far_corner = all.start;
  for (std::size_t axis = 0; axis < slot.rank(); ++axis) {
    values.extent[axis] = std::min(item.shape()[axis], all.extent[axis]);
    values.start[axis] = is_left ? all.extent[axis] - values.extent[axis] : 0;
    far_corner[axis] = is_left ? 0 : all.extent[axis] - 1;
  }
  bool holds = is_written_from(part_of(slot, values), part_of(item, {all.start, values.extent}));
  for (std::size_t axis = 0; holds && axis < slot.rank(); ++axis) {
    Box padding = all;
    padding.extent[axis] -= values.extent[axis];
    padding.start[axis] = is_left ? 0 : values.extent[axis];
    holds = padding.extent[axis] == 0 ||
            is_written_from(part_of(slot, padding),
                            slot.with_layout({padding.extent, Strides(slot.rank()),
                                              slot.layout().position_of(far_corner)}));
  }
  return holds;
}

/// Finds each slot of an old tensor among one field's items, whatever their order was.
class SlotFinder {
 public:
  SlotFinder(const ItemField& field, const Padding& padding) : field_(field), padding_(padding) {
    for (const Tensor& sample : field.samples) {
      if (least_shape_.empty() && sample.element_count() > 0) {
        least_shape_ = sample.shape();
      }
      for (std::size_t axis = 0; is_probed(sample) && axis < sample.rank(); ++axis) {
        least_shape_[axis] = std::min(least_shape_[axis], kept_extent(sample, axis));
      }
    }
  }

  /// The items that make up all of `old`; empty if there are none. `guesses` are tried first.
  [[nodiscard]] ItemNumbers items_in(const Tensor& old, const ItemNumbers& guesses) {
    const bool is_readable = old.element_count() > 0 && old.unreadable_reason().empty();
    for (std::size_t axis = 0; is_readable && axis < old.rank(); ++axis) {
      for (const PadSide side : {PadSide::Right, PadSide::Left}) {
        if (ItemNumbers found = items_along(old, axis, side, guesses); !found.empty()) {
          return found;
        }
      }
    }
    return {};
  }

 private:
  ItemNumbers items_along(const Tensor& old, std::size_t axis, PadSide side,
                          const ItemNumbers& guesses) {
    ItemNumbers found;
    const std::int64_t end = old.shape()[axis];
    for (std::int64_t position = 0; position < end;) {
      // What a tensor of `rank` would take up: an index, or of its own axis `extent`.
      const auto slot = [&](std::size_t rank, std::int64_t extent) {
        return old.with_layout(rank < old.rank() ? old.layout().selected(axis, position)
                                                 : old.layout().sliced(axis, position, extent));
      };
      const auto take = [&](std::size_t item) {
        const ItemRun run = field_.column->find(item);
        const std::size_t rank = run.block == nullptr ? old.rank() + 1 : run.block->rank();
        const std::int64_t extent = rank == old.rank() ? run.block->extent(run.row, axis) : 1;
        if ((rank != old.rank() && rank + 1 != old.rank()) || extent == 0 ||
            extent > end - position ||
            !holds_item(slot(rank, extent), run.block->tensor(run.row), side)) {
          return false;
        }
        found.push_back(item);
        next_item_ = item + 1;
        position += extent;
        return true;
      };
      if ((found.size() < guesses.size() && take(guesses[found.size()])) || take(next_item_)) {
        continue;
      }
      if (old.rank() != least_shape_.size() && old.rank() != least_shape_.size() + 1) {
        return {};
      }
      const auto& items = items_by_probe(old.dtype(), side);
      const auto take_any = [&](std::size_t probe) {
        const auto alike = items.find(probe);
        return alike != items.end() && std::ranges::any_of(alike->second, take);
      };
      if (!take_any(probe_of(slot(least_shape_.size(), end - position), old.dtype(), side)) &&
          !take_any(kNoProbe)) {
        next_item_ = 0;
        return {};
      }
    }
    return found;
  }

  [[nodiscard]] bool is_probed(const Tensor& tensor) const {
    return tensor.rank() == least_shape_.size() && tensor.element_count() > 0;
  }

  [[nodiscard]] std::int64_t kept_extent(const Tensor& tensor, std::size_t axis) const {
    const std::int64_t extent = tensor.shape()[axis];
    return axis == 0 ? std::min(extent, padding_.length.value_or(extent)) : extent;
  }

  /// A hash of a few values from the middle of what every item covers, as edges are often blank.
  [[nodiscard]] std::size_t probe_of(const Tensor& tensor, DType dtype, PadSide side) const {
    constexpr std::int64_t kProbeElements = 32;
    if (!is_probed(tensor)) {
      return kNoProbe;
    }
    Box box{Index(tensor.rank()), least_shape_};
    std::int64_t room = kProbeElements;
    for (std::size_t axis = tensor.rank(); axis-- > 0;) {
      const std::int64_t spare = kept_extent(tensor, axis) - least_shape_[axis];
      if (spare < 0 || least_shape_[axis] == 0) {
        return kNoProbe;
      }
      box.extent[axis] = std::min(room, least_shape_[axis]);
      box.start[axis] =
          (least_shape_[axis] - box.extent[axis]) / 2 + (side == PadSide::Left ? spare : 0);
      room /= box.extent[axis];
    }
    std::vector<std::byte> values(box.element_count() * unpacked_width(dtype));
    try {
      read_box(tensor.cast(dtype), box, values.data());
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) {
        throw;
      }
      return kNoProbe;
    }
    return std::hash<std::string_view>{}(text_of(values));
  }

  const std::unordered_map<std::size_t, ItemNumbers>& items_by_probe(DType dtype, PadSide side) {
    const auto [items, is_new] = items_by_probe_.try_emplace({dtype, side});
    for (const ItemBlock& block : field_.column->blocks()) {
      for (std::size_t row = 0; is_new && row < block.size(); ++row) {
        items->second[probe_of(block.tensor(row), dtype, side)].push_back(block.item(row));
      }
    }
    return items->second;
  }

  static constexpr std::size_t kNoProbe = 0;

  const ItemField& field_;
  const Padding& padding_;
  /// On each axis, of the items that are not empty.
  Shape least_shape_;
  std::size_t next_item_ = 0;
  std::map<std::pair<DType, PadSide>, std::unordered_map<std::size_t, ItemNumbers>> items_by_probe_;
};

/// Judges the old files in the order of their batches.
class OldOutputJudge {
 public:
  OldOutputJudge(const ItemSet& items, const StackRequest& request)
      : items_(items), request_(request) {
    const auto spellings = [&](const std::string& name) {
      return std::array{name, renamed(request.renames, {name}).front()};
    };
    for (const ItemField& field : items.fields) {
      for (const std::string& name : spellings(field.stacked_name())) {
        fields_by_name_.emplace(name, finders_.size());
      }
      finders_.emplace_back(field, request.fields.padding);
      for (const std::string& added : {field.stacked_name() + kMaskSuffix,
                                       field.stacked_name() + kLengthsSuffix,
                                       {kIndexName}}) {
        std::ranges::copy(spellings(added), std::inserter(added_names_, added_names_.end()));
      }
    }
  }

  bool is_stack_of_items(const std::string& path) {
    if (store_for(path).stat(path).size_bytes == 0) {
      return true;
    }
    const bool is_stack =
        extension_of(path) == ".bin" ? is_raw_stack(path) : is_stack_in(open_if_readable(path));
    is_first_ = false;
    return is_stack;
  }

 private:
  bool is_stack_in(const std::optional<TensorFile>& file) {
    if (!file || !file->files.front().metadata.empty() || file->files.front().has_unread_content) {
      return false;
    }
    ItemNumbers found;
    for (const auto& [name, tensor] : file->tensors) {
      const auto field =
          file->naming == Naming::FromStem ? fields_by_name_.begin() : fields_by_name_.find(name);
      if (field == fields_by_name_.end()) {
        if (!added_names_.contains(name)) {
          return false;
        }
      } else if (tensor.element_count() > 0) {
        found = finders_[field->second].items_in(tensor, found);
        // A copy of one item is one more item, unless it follows a batch or has a batch's axis.
        const bool may_be_item = request_.items.open.raw.has_value() ||
                                 tensor.rank() == items_.fields[field->second].samples[0].rank();
        if (found.size() < (is_first_ && may_be_item ? 2 : 1)) {
          return false;
        }
      }
    }
    return !found.empty();
  }

  /// Headerless data is read as this run would have written it, with each item's shape in turn for
  /// that of its longest.
  bool is_raw_stack(const std::string& path) {
    const BatchOptions& options = request_.fields;
    const ItemField& field = items_.fields.front();
    const DType own = inferred_dtype_of(field).value_or(field.samples.front().dtype());
    const DType dtype =
        cast_target(options.casts, field.stacked_name(), own, CastScope::SingleTensor)
            .value_or(own);
    std::vector<Shape> shapes{field.samples.front().shape()};
    for (const Tensor& sample : field.samples) {
      for (std::size_t axis = 0; axis < std::min(sample.rank(), shapes[0].size()); ++axis) {
        shapes[0][axis] = std::max(shapes[0][axis], sample.shape()[axis]);
      }
      shapes.push_back(sample.shape());
    }
    return std::ranges::any_of(shapes, [&](Shape shape) {
      const Padding& padding = options.padding;
      if (!shape.empty()) {
        shape[0] = checked_multiply(
            divide_rounding_up(padding.length.value_or(shape[0]), padding.multiple),
            padding.multiple);
      }
      const bool is_new = options.joining == Joining::NewAxis;
      const std::int64_t rank = std::ssize(shape) + (is_new ? 1 : 0);
      const std::int64_t axis = options.axis + (options.axis < 0 ? rank : 0);
      if (axis < 0 || axis >= rank) {
        return false;
      }
      *shape.insert(shape.begin() + axis, is_new ? 1 : 0, 0) = -1;
      return is_stack_in(open_if_readable(path, {.raw = RawFormat{dtype, std::move(shape)}}));
    });
  }

  const ItemSet& items_;
  const StackRequest& request_;
  /// One for each field.
  std::vector<SlotFinder> finders_;
  /// Both hold the names from before and after renaming.
  std::map<std::string, std::size_t> fields_by_name_;
  std::unordered_set<std::string> added_names_;
  bool is_first_ = true;
};

}  // namespace

const OutputAmongInputs* first_unexplained_output(const ItemSet& items,
                                                  const StackRequest& request) {
  if (items.outputs_among_inputs.empty()) {
    return nullptr;
  }
  OldOutputJudge judge(items, request);
  const auto found = std::ranges::find_if_not(
      items.outputs_among_inputs,
      [&](const OutputAmongInputs& output) { return judge.is_stack_of_items(output.file.path); });
  return found == items.outputs_among_inputs.end() ? nullptr : &*found;
}

}  // namespace tenspect
