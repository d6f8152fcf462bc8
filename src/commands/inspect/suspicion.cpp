#include "commands/inspect/suspicion.hpp"

#include <algorithm>
#include <cmath>

#include "commands/repeats.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/small_float.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

std::optional<Index> locate_first(const Tensor& tensor, NonFinite wanted,
                                  const std::optional<Box>& tile) {
  const Layout& layout = tensor.layout();
  std::optional<Index> index = find_first_non_finite(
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
    suspicions.push_back(
        {SuspicionKind::NaN, locate_first(tensor, NonFinite::NaN, pass.first_nan_tile)});
  }
  if (statistics.infinity_count > 0) {
    suspicions.push_back({SuspicionKind::Infinity,
                          locate_first(tensor, NonFinite::Infinity, pass.first_infinity_tile)});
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
