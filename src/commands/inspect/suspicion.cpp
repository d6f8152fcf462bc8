#include "commands/inspect/suspicion.hpp"

#include <algorithm>
#include <cmath>

#include "commands/repeats.hpp"
#include "kernels/decode.hpp"
#include "kernels/moments.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/small_float.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kSuspectSearchChunk = 2048;

/// `wanted` is `FP_NAN` or `FP_INFINITE`.
std::optional<Index> find_first_of_class(const Tensor& tensor, int wanted) {
  const std::size_t width = unpacked_width(tensor.dtype());
  return find_first(tensor, [&](std::span<const std::byte> run) -> std::optional<std::size_t> {
    const std::size_t size = run.size() / width;
    const Moments moments = moments_of(tensor.dtype(), run.data(), size);
    if ((wanted == FP_NAN ? moments.nan_count : moments.infinity_count) == 0) {
      return std::nullopt;
    }
    const Scratch decoded(kSuspectSearchChunk * sizeof(double));
    for (std::size_t first = 0; first < size; first += kSuspectSearchChunk) {
      const auto chunk = decoded.as<double>().first(std::min(kSuspectSearchChunk, size - first));
      decode(tensor.dtype(), run.data() + first * width, chunk);
      const auto hit = std::find_if(chunk.begin(), chunk.end(),
                                    [&](double value) { return std::fpclassify(value) == wanted; });
      if (hit != chunk.end()) {
        return first + static_cast<std::size_t>(hit - chunk.begin());
      }
    }
    return std::nullopt;
  });
}

std::optional<Index> locate_first(const Tensor& tensor, int wanted,
                                  const std::optional<Box>& tile) {
  const Layout& layout = tensor.layout();
  std::optional<Index> index = find_first_of_class(
      tensor.with_layout(tile ? restricted(layout, *tile) : without_broadcast(layout)), wanted);
  for (std::size_t axis = 0; index && tile && axis < layout.rank(); ++axis) {
    (*index)[axis] += tile->start[axis];
  }
  return index;
}

}  // namespace

std::vector<Suspicion> suspicions_of(const Tensor& tensor, const StatisticsPass& pass) {
  const Statistics& statistics = pass.statistics;
  std::vector<Suspicion> suspicions;
  if (statistics.nan_count > 0) {
    suspicions.push_back({SuspicionKind::NaN, locate_first(tensor, FP_NAN, pass.first_nan_tile)});
  }
  if (statistics.infinity_count > 0) {
    suspicions.push_back(
        {SuspicionKind::Infinity, locate_first(tensor, FP_INFINITE, pass.first_infinity_tile)});
  }
  if (!statistics.finite) {
    return suspicions;
  }
  const FiniteSummary& finite = *statistics.finite;
  // A lone value, such as a step counter, is constant by nature.
  if (suspicions.empty() && tensor.element_count() > 1 && finite.min == finite.max) {
    const bool is_zero = statistics.zero_count == tensor.element_count();
    suspicions.push_back({is_zero ? SuspicionKind::AllZeros : SuspicionKind::Constant});
  }
  if (is_real_float(tensor.dtype()) &&
      !encode_small_float(DType::Float16, largest_magnitude(finite))) {
    suspicions.push_back({SuspicionKind::OverflowsFloat16});
  }
  return suspicions;
}

double largest_magnitude(const FiniteSummary& summary) {
  return std::max(std::abs(to_double(summary.min)), std::abs(to_double(summary.max)));
}

}  // namespace tenspect
