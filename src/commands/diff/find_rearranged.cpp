#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "commands/diff/boxes.hpp"
#include "commands/diff/bulk.hpp"
#include "commands/diff/finders.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

// With many equal extents and nearly constant values, a search could otherwise take rank! steps.
constexpr int kPermutationSearchSteps = 10'000;

/// Each may take a pass, so together they read about 2^32 elements: at most all 5! orders of five
/// equal axes, and at least the 3! of three with two to spare.
std::int64_t permutations_to_verify(const Tensor& tensor) {
  return std::clamp<std::int64_t>(
      (std::int64_t{1} << 32) / std::max<std::int64_t>(tensor.element_count(), 1), 8, 120);
}

/// Judges rearrangements of EXPECTED, all of which have its norm.
class RearrangementJudge {
 public:
  RearrangementJudge(const Tolerance& tolerance, Wide norm, std::int64_t count)
      : tolerance_(tolerance), norm_(norm), rms_(norm / std::sqrt(static_cast<Wide>(count))) {}

  /// Whether a few values leave it possible that all of them pass.
  [[nodiscard]] bool part_could_pass(const Tensor& predicted, const Tensor& actual) const {
    const DifferenceSums sums = measure(predicted, actual, tolerance_).sums;
    if (!tolerance_.max_rel_rmse || is_exact(tolerance_) || sums.non_finite_mismatches() > 0) {
      return passes(sums, tolerance_);
    }
    // The limit is on the whole norm, so a part may exceed it. Unrelated values have a relative
    // error of sqrt(2), so half, or 4 times the limit, still rules them out.
    const Wide typical_norm = rms_ * std::sqrt(static_cast<Wide>(actual.element_count()));
    return std::sqrt(sums.squared_error) <=
           std::max(0.5, 4 * *tolerance_.max_rel_rmse) *
               std::max(std::sqrt(sums.squared_expected), typical_norm);
  }

  [[nodiscard]] bool whole_passes(const Tensor& predicted, const Tensor& actual) const {
    const Box window = window_around(centre_of(actual.shape()), actual.shape(), kProbeElements);
    // Twice the norm leaves room for the rounding of sums in another order.
    return part_could_pass(part_of(predicted, window), part_of(actual, window)) &&
           (is_exact(tolerance_) || agree_on_bulk(predicted, actual)) &&
           sums_if_passing(predicted, actual, tolerance_, 2 * norm_);
  }

 private:
  Tolerance tolerance_;
  Wide norm_;
  Wide rms_;
};

/// The values along `axis` near the centre. No permutation of axes moves the centre.
Tensor central_line(const Tensor& tensor, std::size_t axis) {
  Box line{centre_of(tensor.shape()), Shape(tensor.rank(), 1)};
  line.extent[axis] = std::min(tensor.shape()[axis], kProbeElements);
  line.start[axis] -= line.extent[axis] / 2;
  const Layout layout = restricted(tensor.layout(), line);
  return tensor.with_layout(Layout({line.extent[axis]}, {layout.strides()[axis]}, layout.offset()));
}

/// Gives each of ACTUAL's axes in turn an axis of EXPECTED with a matching central line.
class PermutationSearch {
 public:
  using Verifier = std::function<bool(const Tensor& predicted)>;

  PermutationSearch(const Tensor& expected, const Tensor& actual, const RearrangementJudge& judge,
                    Verifier verify)
      : expected_(&expected), actual_(&actual), judge_(judge), verify_(std::move(verify)) {}

  std::optional<Cause> run() {
    const Shape& shape = expected_->shape();
    const bool is_found = std::is_permutation(shape.begin(), shape.end(), actual_->shape().begin(),
                                              actual_->shape().end()) &&
                          extend();
    return is_found ? std::optional<Cause>(AxesPermuted{axes_}) : std::nullopt;
  }

 private:
  bool extend() {
    if (axes_.size() == actual_->rank()) {
      return !std::is_sorted(axes_.begin(), axes_.end()) && verifications_left_-- > 0 &&
             verify_(expected_->with_layout(expected_->layout().permuted(axes_)));
    }
    const std::size_t axis = axes_.size();
    for (std::size_t source = 0; source < expected_->rank(); ++source) {
      if (expected_->shape()[source] != actual_->shape()[axis] ||
          std::find(axes_.begin(), axes_.end(), source) != axes_.end()) {
        continue;
      }
      if (steps_left_-- <= 0 || verifications_left_ <= 0) {
        return false;
      }
      axes_.push_back(source);
      if (lines_match(axis, source) && extend()) {
        return true;
      }
      axes_.pop_back();
      if (actual_->shape()[axis] == 1) {
        break;  // Unit axes are interchangeable.
      }
    }
    return false;
  }

  bool lines_match(std::size_t axis, std::size_t source) {
    const Shape& shape = expected_->shape();
    if (shape[source] == 1 || std::count(shape.begin(), shape.end(), shape[source]) == 1) {
      return true;
    }
    const auto [known, is_new] = lines_match_.try_emplace({axis, source});
    if (is_new) {
      known->second =
          judge_.part_could_pass(central_line(*expected_, source), central_line(*actual_, axis));
    }
    return known->second;
  }

  const Tensor* expected_;
  const Tensor* actual_;
  RearrangementJudge judge_;
  Verifier verify_;
  std::vector<std::size_t> axes_;
  std::map<std::pair<std::size_t, std::size_t>, bool> lines_match_;
  int steps_left_ = kPermutationSearchSteps;
  std::int64_t verifications_left_ = permutations_to_verify(*expected_);
};

/// Whether ACTUAL's values, whatever its shape, follow one another as those of EXPECTED with its
/// axes in another order: a dump in NHWC read as NCHW, or a matrix written column-major.
std::optional<Cause> find_permuted_then_reshaped(const Tensor& expected, const Tensor& actual,
                                                 const RearrangementJudge& judge) {
  std::vector<std::size_t> axes(expected.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::vector<std::size_t> places = axes;
  std::erase_if(places, [&](std::size_t axis) { return expected.shape()[axis] == 1; });
  std::vector<std::size_t> order = places;
  for (std::int64_t left = permutations_to_verify(expected);
       left > 0 && std::next_permutation(order.begin(), order.end()); --left) {
    for (std::size_t i = 0; i < places.size(); ++i) {
      axes[places[i]] = order[i];
    }
    const Tensor permuted = expected.with_layout(expected.layout().permuted(axes));
    if (judge.whole_passes(permuted, actual.reshaped(permuted.shape()))) {
      const bool is_reshaped = permuted.shape() != actual.shape();
      return AxesPermuted{
          axes, is_reshaped,
          is_reshaped && without_unit_axes(permuted.shape()) == without_unit_axes(actual.shape())};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Cause> find_axes_permuted(const Evidence& evidence) {
  if (!evidence.could_be_rearranged()) {
    return std::nullopt;
  }
  const RearrangementJudge judge(evidence.tolerance(), std::sqrt(evidence.sums().squared_expected),
                                 evidence.expected().element_count());
  return PermutationSearch(
             evidence.expected(), evidence.actual(), judge,
             [&](const Tensor& predicted) { return evidence.is_explained_by(predicted); })
      .run();
}

std::optional<Cause> find_stored_in_another_order(const Evidence& evidence) {
  if (!evidence.could_be_rearranged()) {
    return std::nullopt;
  }
  const RearrangementJudge judge(evidence.tolerance(), std::sqrt(evidence.sums().squared_expected),
                                 evidence.expected().element_count());
  // Tensors that agree on the bulk as they stand would also agree after a harmless permutation.
  return agree_on_bulk(evidence.expected(), evidence.actual())
             ? std::nullopt
             : find_permuted_then_reshaped(evidence.expected(), evidence.actual(), judge);
}

std::optional<Cause> cause_of_shape(const Tensor& expected, const Tensor& actual,
                                    const Tolerance& tolerance) {
  if (expected.element_count() != actual.element_count() || expected.element_count() == 0) {
    return std::nullopt;
  }
  // Only this gate needs the norm, which takes a pass.
  const Wide norm =
      tolerance.max_rel_rmse ? std::sqrt(measure(expected, expected, {}).sums.squared_expected) : 0;
  const RearrangementJudge judge(tolerance, norm, expected.element_count());
  // Where one side is a view under the other's shape, nothing needs copying.
  if (actual.layout().is_contiguous()
          ? judge.whole_passes(expected, actual.reshaped(expected.shape()))
          : judge.whole_passes(expected.reshaped(actual.shape()), actual)) {
    return Reshaped{};
  }
  const std::optional<Cause> permuted =
      PermutationSearch(expected, actual, judge, [&](const Tensor& predicted) {
        return judge.whole_passes(predicted, actual);
      }).run();
  return permuted ? permuted : find_permuted_then_reshaped(expected, actual, judge);
}

}  // namespace tenspect
