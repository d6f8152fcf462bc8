#include "commands/diff/predictions.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <type_traits>

#include "commands/diff/boxes.hpp"
#include "commands/diff/rounding.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/storage/computed_storage.hpp"

namespace tenspect {
namespace {

/// Computed from one tensor of the same shape.
class DerivedStorage : public ComputedStorage {
 public:
  DerivedStorage(DType dtype, Tensor source)
      : ComputedStorage(dtype, source.shape()), source_(std::move(source)) {}

  [[nodiscard]] Access access() const override { return readable_storage(source_).access(); }

 protected:
  [[nodiscard]] const Tensor& source() const { return source_; }
  [[nodiscard]] Strides fill_strides() const final {
    return readable_storage(source_).access_strides(source_.layout());
  }

 private:
  void prefetch_fill(const Box& box, ReadPlan& plan) const override {
    prefetch_box(source_, box, plan);
  }

  Tensor source_;
};

class ValueMapStorage final : public DerivedStorage {
 public:
  ValueMapStorage(DType dtype, Tensor source, ValueMap map)
      : DerivedStorage(dtype, std::move(source)), map_(std::move(map)) {}

 private:
  void fill(const Box& box, std::byte* out) const override {
    const LoadedBox loaded(source(), box);
    const std::span values(reinterpret_cast<double*>(out),
                           loaded.size() * width_bytes() / sizeof(double));
    decode(part_dtype(loaded.dtype()), loaded.element(0), values);
    map_(box, values);
  }

  ValueMap map_;
};

class SliceOrderStorage final : public DerivedStorage {
 public:
  SliceOrderStorage(const Tensor& source, std::size_t axis, Index order)
      : DerivedStorage(source.dtype(), source), axis_(axis), order_(std::move(order)) {}

 private:
  /// Slices that lie close together in the source are read at once, a box's worth at most.
  void fill(const Box& box, std::byte* out) const override {
    // Copying 8 KiB in vain costs about as much as one more read.
    constexpr std::int64_t kCheapGapElements = 2048;
    const std::int64_t cheap_gap =
        1 + kCheapGapElements / std::max<std::int64_t>(std::abs(fill_strides()[axis_]), 1);
    const std::int64_t* const sources = order_.data() + box.start[axis_];
    Index slices(static_cast<std::size_t>(box.extent[axis_]));
    std::iota(slices.begin(), slices.end(), 0);
    // Sorting many short slices costs more than reading all that lies between them.
    constexpr std::int64_t kMostSpareElements = 1 << 18;
    const auto [least, most] = std::minmax_element(sources, sources + box.extent[axis_]);
    const std::int64_t spare = *most - *least + 1 - box.extent[axis_];
    if (spare <= (cheap_gap - 1) * box.extent[axis_] &&
        spare * (box.element_count() / box.extent[axis_]) <= kMostSpareElements) {
      copy_slices(box, slices, *least, *most, out);
      return;
    }
    std::sort(slices.begin(), slices.end(), [&](std::int64_t left, std::int64_t right) {
      return sources[left] < sources[right];
    });
    for (auto first = slices.begin(); first != slices.end();) {
      auto end = first + 1;
      while (end != slices.end() && sources[*end] - sources[end[-1]] <= cheap_gap &&
             sources[*end] - sources[*first] < box.extent[axis_]) {
        ++end;
      }
      copy_slices(box, {first, end}, sources[*first], sources[end[-1]], out);
      first = end;
    }
  }

  /// `slices` count from the start of `box`, and their sources are from `least` to `most`.
  void copy_slices(const Box& box, std::span<const std::int64_t> slices, std::int64_t least,
                   std::int64_t most, std::byte* out) const {
    const std::int64_t* const sources = order_.data() + box.start[axis_];
    Box span = box;
    span.start[axis_] = least;
    span.extent[axis_] = most - least + 1;
    const LoadedBox loaded(source(), span);
    const AxisSplit split = split_at(box.extent, axis_);
    const auto copy_runs = [&](auto run_bytes) {
      for (std::int64_t outer = 0; outer < split.outer; ++outer) {
        const std::byte* const from = loaded.element(0) + outer * span.extent[axis_] * run_bytes;
        std::byte* const to = out + outer * box.extent[axis_] * run_bytes;
        for (const std::int64_t slice : slices) {
          std::memcpy(to + slice * run_bytes, from + (sources[slice] - least) * run_bytes,
                      run_bytes);
        }
      }
    };
    // A constant size makes the copy of one element a move.
    switch (const std::size_t run_bytes = split.inner * width_bytes()) {
      case 1:
        return copy_runs(std::integral_constant<std::size_t, 1>());
      case 2:
        return copy_runs(std::integral_constant<std::size_t, 2>());
      case 4:
        return copy_runs(std::integral_constant<std::size_t, 4>());
      case 8:
        return copy_runs(std::integral_constant<std::size_t, 8>());
      default:
        return copy_runs(run_bytes);
    }
  }

  std::size_t axis_;
  Index order_;
};

class MaskedStorage final : public DerivedStorage {
 public:
  MaskedStorage(const Tensor& source, Tensor mask, std::vector<std::byte> filler)
      : DerivedStorage(source.dtype(), source),
        mask_(std::move(mask)),
        filler_(std::move(filler)) {}

  [[nodiscard]] std::optional<Rounding> rounding() const override {
    Rounding rounding = rounding_of(source());
    if (const std::optional<Tensor> steps = steps_of(source(), rounding)) {
      rounding.steps = steps->row_major_copy().handle().get();
    }
    return rounding;
  }

 private:
  void fill(const Box& box, std::byte* out) const override {
    in_context(source().provenance().file, {}, [&] { read_box(source(), box, out); });
    // Along the last axes, over which the mask is spread, one flag serves a whole run.
    Box flagged = box;
    for (std::size_t axis = box.extent.size(); axis-- > 0 && mask_.layout().strides()[axis] == 0;) {
      flagged.extent[axis] = 1;
    }
    const LoadedBox flags(mask_, flagged);
    const std::size_t run_bytes =
        static_cast<std::size_t>(box.element_count()) / flags.size() * filler_.size();
    std::array<double, 1024> piece{};
    for (std::size_t first = 0; first < flags.size(); first += piece.size()) {
      const std::size_t count = std::min(piece.size(), flags.size() - first);
      decode(flags.dtype(), flags.element(first), std::span(piece).first(count));
      for (std::size_t i = 0; i < count; ++i) {
        if (piece[i] == 0) {
          hide({out + (first + i) * run_bytes, run_bytes});
        }
      }
    }
  }

  void hide(std::span<std::byte> run) const {
    std::memcpy(run.data(), filler_.data(), filler_.size());
    for (std::size_t done = filler_.size(); done < run.size(); done *= 2) {
      std::memcpy(&run[done], run.data(), std::min(done, run.size() - done));
    }
  }

  Tensor mask_;
  std::vector<std::byte> filler_;
};

Tensor tensor_over(std::shared_ptr<const Storage> storage, DType dtype, const Shape& shape) {
  return {dtype, Layout::contiguous(shape), Existing{std::move(storage)}};
}

}  // namespace

Tensor mapped(const Tensor& source, ValueMap map) {
  const DType dtype = is_complex_valued(source) ? DType::Complex128 : DType::Float64;
  return tensor_over(std::make_shared<ValueMapStorage>(dtype, source, std::move(map)), dtype,
                     source.shape());
}

Tensor masked(const Tensor& source, const Tensor& mask, std::vector<std::byte> filler) {
  return {source.dtype(), Layout::contiguous(source.shape()),
          Existing<std::shared_ptr<const Storage>>{
              std::make_shared<MaskedStorage>(source, mask, std::move(filler))},
          source.location(), std::make_shared<Provenance>(source.provenance())};
}

Tensor with_slices_in_order(const Tensor& source, std::size_t axis, Index order) {
  return tensor_over(std::make_shared<SliceOrderStorage>(source, axis, std::move(order)),
                     source.dtype(), source.shape());
}

}  // namespace tenspect
