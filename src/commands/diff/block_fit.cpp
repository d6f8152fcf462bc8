#include "commands/diff/block_fit.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <utility>

#include "base/checked.hpp"
#include "layout/shape.hpp"
#include "runtime/parallel.hpp"
#include "tensor/passes/compare_pass.hpp"

namespace tenspect {
namespace {

/// A box of values that are judged together. The limits lie between what ggml's quantisers left, on
/// weights of three models and on made-up ones under importances spread over e^±9, and what a
/// tripled row or wrong columns leave in IQ1_S.
struct PatchKind {
  std::int64_t rows;
  std::int64_t columns;
  /// Of its values, the share that may be far off: by more than a step.
  float most_far_share;
  /// See `PatchSums::is_wrong`.
  float most_lean_steps;
};

/// A block has scales of its own.
constexpr PatchKind kBlockPatch{1, 256, 0.25F, 0.25F};
/// As wide as a point of a lattice, in which a quantiser may give up on some columns but not on
/// all. Columns of tiny values take whichever level is nearest to zero.
constexpr PatchKind kStripPatch{32, 8, 0.5F, 0.55F};

/// Of rounded values q, their originals x and their steps.
struct PatchSums {
  float count = 0;
  float far_count = 0;
  /// q (q - x), which a fit by least squares makes 0.
  float lean = 0;
  float squares = 0;
  /// |q| times the step.
  float steps = 0;

  void add(const PatchSums& other) {
    count += other.count;
    far_count += other.far_count;
    lean += other.lean;
    squares += other.squares;
    steps += other.steps;
  }

  /// Below 3 bits even unrelated values are seldom far off, so there the slope tells: the originals
  /// do not bear out most of q, and that is not for want of a nearer level.
  [[nodiscard]] bool is_wrong(const PatchKind& kind, QuantisedSide side) const {
    // ggml left up to 0.52 in a block. Tripled values leave 0.67, and unrelated ones 1.
    const float most_lean_share = side == QuantisedSide::Both ? 0.8F : 0.6F;
    return 2 * count >= static_cast<float>(kind.rows * kind.columns) &&
           (far_count > kind.most_far_share * count ||
            (lean > most_lean_share * squares && lean > kind.most_lean_steps * steps));
  }
};

/// A box of a matrix, whose corner is that of a patch of either kind.
class PatchedTile {
 public:
  PatchedTile(const QuantisedPair& matrices, const Box& box)
      : box_(box),
        original_(matrices.original, box),
        rounded_(matrices.rounded, box),
        side_(matrices.side),
        blocks_(place_of(kBlockPatch, box.extent[0] - 1, box.extent[1] - 1) + 1),
        strips_(place_of(kStripPatch, box.extent[0] - 1, box.extent[1] - 1) + 1) {
    const Scratch steps(rounded_.size() * sizeof(float));
    read_steps(matrices.steps, box, steps.as<float>());
    const auto rtol = static_cast<float>(matrices.tolerance.rtol);
    const auto atol = static_cast<float>(matrices.tolerance.atol);
    // For a noisy quantiser a step counts as 2.4 times its rms, which Gaussian errors pass once
    // in 60.
    const auto unit_steps = static_cast<float>(std::max(2.4 * matrices.rms_steps, 1.0));
    for_each_cell([&](std::int64_t first, std::int64_t end, std::size_t block, std::size_t strip) {
      PatchSums sums{static_cast<float>(end - first)};
      for (std::int64_t i = first; i < end; ++i) {
        const float x = values_of(original_)[i];
        const float q = values_of(rounded_)[i];
        const float step = unit_steps * steps.as<float>()[i];
        const float slack = atol + rtol * std::abs(x);
        sums.far_count += std::abs(q - x) > step + slack ? 1.0F : 0.0F;
        sums.lean += q * (q - x) - std::abs(q) * slack;
        sums.squares += q * q;
        sums.steps += std::abs(q) * step;
      }
      blocks_[block].add(sums);
      strips_[strip].add(sums);
    });
  }

  /// With indices into the matrix.
  [[nodiscard]] WrongPatches wrong() const {
    WrongPatches found;
    for_each_cell([&](std::int64_t first, std::int64_t end, std::size_t block, std::size_t strip) {
      if (!blocks_[block].is_wrong(kBlockPatch, side_) &&
          !strips_[strip].is_wrong(kStripPatch, side_)) {
        return;
      }
      for (std::int64_t i = first; i < end; ++i) {
        if (values_of(original_)[i] != values_of(rounded_)[i] &&
            std::cmp_less(found.value_count++, kMismatchesKept)) {
          found.first.push_back(box_.index_of(i));
        }
      }
    });
    return found;
  }

 private:
  [[nodiscard]] static const float* values_of(const LoadedBox& loaded) {
    return reinterpret_cast<const float*>(loaded.element(0));
  }

  [[nodiscard]] std::size_t place_of(const PatchKind& kind, std::int64_t row,
                                     std::int64_t column) const {
    return static_cast<std::size_t>(
        row / kind.rows * divide_rounding_up(box_.extent[1], kind.columns) + column / kind.columns);
  }

  /// A cell is where a block and a strip cross.
  template <class Visit>
  void for_each_cell(const Visit& visit) const {
    const std::int64_t columns = box_.extent[1];
    for (std::int64_t row = 0; row < box_.extent[0]; ++row) {
      for (std::int64_t column = 0; column < columns; column += kStripPatch.columns) {
        visit(row * columns + column,
              row * columns + std::min(column + kStripPatch.columns, columns),
              place_of(kBlockPatch, row, column), place_of(kStripPatch, row, column));
      }
    }
  }

  Box box_;
  LoadedBox original_;
  LoadedBox rounded_;
  QuantisedSide side_;
  std::vector<PatchSums> blocks_;
  std::vector<PatchSums> strips_;
};

/// Whole patches, in about the shape and size of `tile`.
Shape tile_of_patches(const Shape& tile) {
  const auto rounded_up = [](std::int64_t extent, std::int64_t unit) {
    return divide_rounding_up(extent, unit) * unit;
  };
  const std::int64_t rows = rounded_up(tile[0], kStripPatch.rows);
  // Shorter reads spend more time in the system call than in copying.
  constexpr std::int64_t kFewestColumns = 2048;
  const std::int64_t columns =
      std::min(tile[1], std::max(tile[0] * tile[1] / rows, kFewestColumns));
  return {rows, rounded_up(columns, kBlockPatch.columns)};
}

}  // namespace

void read_steps(std::span<const Tensor> steps, const Box& box, std::span<float> out) {
  read_box(steps.front(), box, std::as_writable_bytes(out).data());
  if (steps.size() > 1) {
    const Scratch more(out.size_bytes());
    read_box(steps.back(), box, more.data());
    std::transform(out.begin(), out.end(), more.as<float>().begin(), out.begin(), std::plus());
  }
}

WrongPatches find_wrong_patches(const QuantisedPair& pair) {
  const Shape& shape = pair.rounded.shape();
  QuantisedPair matrices = pair;
  for (Tensor* tensor :
       {&matrices.original, &matrices.rounded, &matrices.steps.front(), &matrices.steps.back()}) {
    *tensor = tensor->cast(DType::Float32).reshaped({-1, shape.back()});
  }
  const Pass pass = plan_pass(matrices.original, matrices.rounded);
  const Tiling tiling(matrices.rounded.shape(), tile_of_patches(pass.tiling.tile()));
  WrongPatches found;
  map_then_fold(
      tiling.size(), [&](std::int64_t tile) { return PatchedTile(matrices, tiling[tile]).wrong(); },
      [&](const WrongPatches& part) {
        found.value_count += part.value_count;
        for (const Index& place : part.first) {
          Index& index =
              found.first.emplace_back(unravel(place[0] * shape.back() + place[1], shape));
          std::swap(index[pair.block_axis], index.back());
        }
        std::ranges::sort(found.first);
        found.first.resize(std::min(found.first.size(), kMismatchesKept));
      },
      pass.max_workers);
  return found;
}

}  // namespace tenspect
