#include "tensor/storage/dequantised.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "layout/small_float.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/block_rounding.hpp"
#include "tensor/storage/computed_storage.hpp"
#include "tensor/storage/stated_rounding.hpp"

namespace tenspect {
namespace {

void read_floats(const Tensor& tensor, const Box& box, std::span<float> out) {
  const Scratch elements(out.size() * unpacked_width(tensor.dtype()));
  read_box(tensor, box, elements.data());
  decode(tensor.dtype(), elements.data(), out);
}

/// The scales, zeros and biases of a box of the grid.
class LoadedGrid {
 public:
  LoadedGrid(const Quantised& parts, const Box& box)
      : size_(static_cast<std::size_t>(box.element_count())),
        entries_(3 * size_ * sizeof(float)),
        first_{load(parts.scales, box, 0), parts.zeros ? load(*parts.zeros, box, 1) : nullptr,
               parts.biases ? load(*parts.biases, box, 2) : nullptr, parts.zero_offset,
               parts.scale_use} {
    if (parts.ambiguous_zero &&
        std::count(first_.zeros, first_.zeros + size_, *parts.ambiguous_zero) > 0) {
      fail(ErrorKind::Unsupported,
           "a stored zero point is {}, which stands for 0 in GPTQ's version 1: its writers then "
           "spoil the neighbouring ones, each in its own way (save the model as gptq_v2)",
           *parts.ambiguous_zero);
    }
  }

  /// The entries from row-major position `position` on.
  [[nodiscard]] GroupRun from(std::int64_t position) const {
    GroupRun run = first_;
    for (const float** entries : {&run.scales, &run.zeros, &run.biases}) {
      *entries = *entries == nullptr ? nullptr : *entries + position;
    }
    return run;
  }

 private:
  [[nodiscard]] const float* load(const Tensor& grid, const Box& box, std::size_t slot) const {
    const std::span<float> out = entries_.as<float>().subspan(slot * size_, size_);
    read_floats(grid, box, out);
    return out.data();
  }

  std::size_t size_;
  Scratch entries_;
  GroupRun first_;
};

/// For each code, the distance to the further of its two neighbours in value.
std::vector<float> gaps_of(const std::vector<float>& book) {
  std::vector<float> levels;
  std::copy_if(book.begin(), book.end(), std::back_inserter(levels),
               [](float level) { return std::isfinite(level); });
  std::sort(levels.begin(), levels.end());
  std::vector<float> gaps;
  for (const float level : book) {
    const auto [below, above] = std::equal_range(levels.begin(), levels.end(), level);
    gaps.push_back(std::max(below == levels.begin() ? 0 : level - below[-1],
                            above == levels.end() ? 0 : *above - level));
  }
  return gaps;
}

enum class Yield : std::uint8_t { Values, Steps };

class Dequantised final : public ComputedStorage {
 public:
  Dequantised(Quantised parts, Yield yield)
      : ComputedStorage(DType::Float32, parts.codes.shape()),
        parts_(std::move(parts)),
        yield_(yield) {}

  [[nodiscard]] Access access() const override {
    return parts_.codes.handle().is_existing() ? parts_.codes.handle().get()->access()
                                               : Access::Random;
  }

  [[nodiscard]] std::string unreadable_reason() const override {
    std::string reason = parts_.codes.unreadable_reason();
    for (const Tensor* part : {&parts_.scales, parts_.zeros ? &*parts_.zeros : nullptr,
                               parts_.biases ? &*parts_.biases : nullptr,
                               parts_.index ? &parts_.index->groups : nullptr}) {
      reason = reason.empty() && part != nullptr ? part->unreadable_reason() : reason;
    }
    return reason;
  }

  [[nodiscard]] std::optional<Rounding> rounding() const override {
    Quantised steps = parts_;
    const DType dtype = steps.codes.dtype();
    if (steps.book.empty() && is_small_float(dtype) && unpacked_width(dtype) == 1) {
      const int codes = is_packed(dtype) ? 16 : 256;
      for (int code = 0; code < codes; ++code) {
        steps.book.push_back(decode_small_float(dtype, static_cast<std::uint16_t>(code)));
      }
    }
    steps.book = gaps_of(steps.book);
    steps.zeros = steps.biases = std::nullopt;
    steps.ambiguous_zero = std::nullopt;
    steps.zero_offset = 0;
    Rounding rounding = parts_.rounding;
    // Quantisers work in float16 or in the scales' dtype: this is a unit in its last place.
    rounding.relative = parts_.scales.dtype() == DType::BFloat16 ? 0x1p-7 : 0x1p-10;
    rounding.steps = std::make_shared<Dequantised>(std::move(steps), Yield::Steps);
    return rounding;
  }

 private:
  void fill(const Box& box, std::byte* out) const override {
    const auto count = static_cast<std::size_t>(box.element_count());
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(out) % alignof(float) == 0;
    const Scratch aligned(is_aligned ? 0 : count * sizeof(float));
    const std::span values(reinterpret_cast<float*>(is_aligned ? out : aligned.data()), count);
    read_levels(box, values);
    if (!parts_.index) {
      scale_box(box, grid_box(box), values);
    } else if (parts_.index->axis + 1 == shape().size()) {
      scale_listed_columns(box, values);
    } else {
      scale_listed_rows(box, values);
    }
    if (yield_ == Yield::Steps) {
      std::transform(values.begin(), values.end(), values.begin(),
                     [](float step) { return std::abs(step); });
    }
    if (!is_aligned) {
      std::memcpy(out, values.data(), values.size_bytes());
    }
  }

  void prefetch_fill(const Box& box, ReadPlan& plan) const override {
    if (yield_ == Yield::Values || !parts_.book.empty()) {
      prefetch_box(parts_.codes, box, plan);
    }
    Box grid = grid_box(box);
    if (parts_.index) {
      const auto& [list, axis] = *parts_.index;
      tenspect::prefetch(list, plan);
      grid.start[axis] = 0;
      grid.extent[axis] = parts_.scales.shape()[axis];
    }
    for (const Tensor* part : {&parts_.scales, parts_.zeros ? &*parts_.zeros : nullptr,
                               parts_.biases ? &*parts_.biases : nullptr}) {
      if (part != nullptr) {
        prefetch_box(*part, grid, plan);
      }
    }
  }

  void read_levels(const Box& box, std::span<float> out) const {
    if (!parts_.book.empty()) {
      const Scratch codes(out.size());
      read_box(parts_.codes, box, codes.data());
      look_up_codes(parts_.book, codes.as<std::uint8_t>().data(), out);
    } else if (yield_ == Yield::Steps) {
      std::fill(out.begin(), out.end(), 1.0F);
    } else {
      read_floats(parts_.codes, box, out);
    }
  }

  /// The groups that `box` touches.
  [[nodiscard]] Box grid_box(Box box) const {
    for (std::size_t axis = 0; axis < shape().size(); ++axis) {
      const std::int64_t last = (box.start[axis] + box.extent[axis] - 1) / parts_.group[axis];
      box.start[axis] /= parts_.group[axis];
      box.extent[axis] = last + 1 - box.start[axis];
    }
    return box;
  }

  /// Where the groups of row number `row` of `box` start in `grid`.
  [[nodiscard]] std::int64_t grid_position(const Box& box, const Box& grid,
                                           std::int64_t row) const {
    std::int64_t position = 0;
    std::int64_t stride = grid.extent.back();
    for (std::size_t axis = shape().size() - 1; axis-- > 0;) {
      if (grid.extent[axis] > 1) {
        const std::int64_t index = box.start[axis] + row % box.extent[axis];
        position += (index / parts_.group[axis] - grid.start[axis]) * stride;
      }
      stride *= grid.extent[axis];
      row /= box.extent[axis];
    }
    return position;
  }

  void scale_box(const Box& box, const Box& grid, std::span<float> values) const {
    const LoadedGrid entries(parts_, grid);
    const auto columns = static_cast<std::size_t>(box.extent.back());
    for (std::size_t row = 0; row < values.size() / columns; ++row) {
      GroupRun run = entries.from(grid_position(box, grid, static_cast<std::int64_t>(row)));
      run.group_elements = static_cast<std::size_t>(parts_.group.back());
      run.lead_elements = static_cast<std::size_t>(box.start.back() % parts_.group.back());
      scale_groups(run, values.subspan(row * columns, columns));
    }
  }

  /// The group of each index of `box` along the listed axis.
  [[nodiscard]] std::vector<std::int64_t> listed_groups(const Box& box) const {
    const auto& [list, axis] = *parts_.index;
    std::vector<std::int64_t> groups(static_cast<std::size_t>(box.extent[axis]));
    const Scratch elements(groups.size() * unpacked_width(list.dtype()));
    read_box(list, {{box.start[axis]}, {box.extent[axis]}}, elements.data());
    decode(list.dtype(), elements.data(), groups);
    const std::int64_t group_count = parts_.scales.shape()[axis];
    for (std::size_t i = 0; i < groups.size(); ++i) {
      if (groups[i] < 0 || groups[i] >= group_count) {
        fail("the file is damaged: g_idx[{}] is {}, but the scales have {}",
             box.start[axis] + static_cast<std::int64_t>(i), groups[i],
             count_text(group_count, "group"));
      }
    }
    return groups;
  }

  /// For a matrix. Neighbouring rows of one group share a read of its entries.
  void scale_listed_rows(const Box& box, std::span<float> values) const {
    const std::vector<std::int64_t> groups = listed_groups(box);
    Box grid = grid_box(box);
    grid.extent[0] = 1;
    for (auto first = groups.begin(); first != groups.end();) {
      const auto end = std::find_if(first, groups.end(), [&](auto next) { return next != *first; });
      const Box band{{box.start[0] + (first - groups.begin()), box.start[1]},
                     {end - first, box.extent[1]}};
      grid.start[0] = *first;
      scale_box(band, grid, values.first(static_cast<std::size_t>(band.element_count())));
      values = values.subspan(static_cast<std::size_t>(band.element_count()));
      first = end;
    }
  }

  /// For a matrix. Each row's entries are first spread out to one for each column.
  void scale_listed_columns(const Box& box, std::span<float> values) const {
    const std::vector<std::int64_t> groups = listed_groups(box);
    const auto [least, greatest] = std::minmax_element(groups.begin(), groups.end());
    Box grid = grid_box(box);
    grid.start[1] = *least;
    grid.extent[1] = *greatest + 1 - *least;
    const LoadedGrid entries(parts_, grid);
    const Scratch spread(3 * groups.size() * sizeof(float));
    for (std::int64_t row = 0; row < box.extent[0]; ++row) {
      GroupRun run = entries.from(grid_position(box, grid, row));
      float* out = spread.as<float>().data();
      for (const float** part : {&run.scales, &run.zeros, &run.biases}) {
        if (const float* const from = *part) {
          *part = out;
          out = std::transform(groups.begin(), groups.end(), out,
                               [&](std::int64_t group) { return from[group - grid.start[1]]; });
        }
      }
      scale_groups(run, values.subspan(row * groups.size(), groups.size()));
    }
  }

  [[nodiscard]] Strides fill_strides() const override {
    return Layout::contiguous(shape()).strides();
  }

  Quantised parts_;
  Yield yield_;
};

}  // namespace

Shape grid_shape(const Shape& shape, const Shape& group) {
  Shape grid;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (group[axis] < 1) {
      fail("a group or block cannot have {} elements", group[axis]);
    }
    grid.push_back(divide_rounding_up(shape[axis], group[axis]));
  }
  return grid;
}

Shape whole_group(Shape shape) {
  std::replace(shape.begin(), shape.end(), 0, 1);
  return shape;
}

Tensor dequantised(Quantised parts) {
  const Shape shape = parts.codes.shape();
  const DType dtype = parts.codes.dtype();
  if (shape.empty() || shape.size() != parts.group.size() ||
      !(is_integer(dtype) || is_real_float(dtype)) || unpacked_width(dtype) > sizeof(float)) {
    fail("{} {} cannot be quantised codes", parts.codes.dtype_name(), list_text(shape));
  }
  Shape grid = grid_shape(shape, parts.group);
  if (parts.index) {
    const auto& [groups, axis] = *parts.index;
    if (shape.size() != 2 || parts.scales.rank() != 2 || !is_integer(groups.dtype()) ||
        groups.shape() != Shape{shape[axis]}) {
      fail(
          "g_idx is {} {}, but must have an integer for each index along axis {} of codes of shape "
          "{}",
          groups.dtype_name(), list_text(groups.shape()), axis, list_text(shape));
    }
    grid[axis] = parts.scales.shape()[axis];
  }
  const auto fit = [&](std::string_view what, Tensor& part) {
    if (!is_real_float(part.dtype()) && (&part == &parts.scales || !is_integer(part.dtype()))) {
      fail(ErrorKind::Unsupported, "{} of dtype {} are not decoded", what, part.dtype_name());
    }
    // One scale for many groups is damage, but a zero point or a bias may be shared.
    if (part.element_count() == 1 &&
        (&part != &parts.scales || Layout::contiguous(grid).element_count() <= 1)) {
      part = part.with_layout({grid, Strides(grid.size(), 0), part.layout().offset()});
    } else if (part.shape() != grid) {
      fail("the {} have shape {}, but codes of shape {} in groups of {} need {}", what,
           list_text(part.shape()), list_text(shape), list_text(parts.group), list_text(grid));
    }
    part = part.dtype() == DType::Float64 ? part.cast(DType::Float32) : part;
  };
  fit("scales", parts.scales);
  if (parts.zeros) {
    fit("zero points", *parts.zeros);
  }
  if (parts.biases) {
    fit("biases", *parts.biases);
  }
  const std::shared_ptr<const Storage> storage =
      std::make_shared<Dequantised>(std::move(parts), Yield::Values);
  return {DType::Float32, Layout::contiguous(shape), Existing{storage}};
}

Tensor dequantised_per_tensor(const Tensor& codes, Tensor scale, std::optional<Tensor> zero) {
  return dequantised({codes.reshaped({codes.element_count()}), std::move(scale),
                      whole_group({codes.element_count()}), std::move(zero)})
      .reshaped(codes.shape());
}

Tensor with_last_axes_swapped(const Tensor& weight) {
  return weight.with_layout(weight.layout().transposed(weight.rank() - 2, weight.rank() - 1))
      .row_major_copy();
}

Tensor dequantised_blocks(const Tensor& blocks) {
  // Blocks are gathered as float32 already. This hides their saved bytes, which writers would copy.
  const std::shared_ptr<const Storage> storage =
      std::make_shared<StatedRounding>(blocks.handle().get(), block_rounding(blocks));
  return {DType::Float32, blocks.layout(), Existing{storage}};
}

}  // namespace tenspect
