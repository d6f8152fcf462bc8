#include <algorithm>
#include <functional>
#include <map>

#include "ops/diff/boxes.hpp"
#include "ops/diff/finders.hpp"

namespace tenspect {
namespace {

// With many equal extents and nearly constant values, a search could otherwise take rank! steps.
constexpr int kPermutationSearchSteps = 10'000;
constexpr int kPermutationsVerified = 120;

/// Whether a few values leave it possible that all of them pass.
bool part_could_pass(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance) {
  const DifferenceSums sums = measure(expected, actual, tolerance).sums;
  if (!tolerance.max_rel_rmse || is_exact(tolerance) || sums.non_finite_mismatches() > 0) {
    return passes(sums, tolerance);
  }
  // A part may have more than its share of the error, and a very small part any amount.
  const double limit = std::max(0.5, 4 * *tolerance.max_rel_rmse);
  return actual.element_count() < 8 || passes(sums, {0, 0, limit});
}

/// The values along `axis` near the centre. No permutation of axes moves the centre.
Tensor central_line(const Tensor& tensor, std::size_t axis) {
  Box line{centre_of(tensor.shape()), Shape(tensor.rank(), 1)};
  line.extent[axis] = std::min(tensor.shape()[axis], kProbeElements);
  line.start[axis] -= line.extent[axis] / 2;
  const Layout layout = restricted(tensor.layout(), line);
  return tensor.with_layout(Layout({line.extent[axis]}, {layout.strides()[axis]}, layout.offset()));
}

bool passes_as_a_whole(const Tensor& predicted, const Tensor& actual, const Tolerance& tolerance) {
  const Box window = window_around(centre_of(actual.shape()), actual.shape(), kProbeElements);
  return part_could_pass(part_of(predicted, window), part_of(actual, window), tolerance) &&
         sums_if_passing(predicted, actual, tolerance, std::nullopt);
}

/// Gives each of ACTUAL's axes in turn an axis of EXPECTED with a matching central line.
class PermutationSearch {
 public:
  using Verifier = std::function<bool(const Tensor& predicted)>;

  PermutationSearch(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance,
                    Verifier verify)
      : expected_(&expected), actual_(&actual), tolerance_(tolerance), verify_(std::move(verify)) {}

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
      known->second = part_could_pass(central_line(*expected_, source),
                                      central_line(*actual_, axis), tolerance_);
    }
    return known->second;
  }

  const Tensor* expected_;
  const Tensor* actual_;
  Tolerance tolerance_;
  Verifier verify_;
  std::vector<std::size_t> axes_;
  std::map<std::pair<std::size_t, std::size_t>, bool> lines_match_;
  int steps_left_ = kPermutationSearchSteps;
  int verifications_left_ = kPermutationsVerified;
};

}  // namespace

std::optional<Cause> find_axes_permuted(const Evidence& evidence) {
  if (!evidence.could_be_rearranged()) {
    return std::nullopt;
  }
  return PermutationSearch(
             evidence.expected(), evidence.actual(), evidence.tolerance(),
             [&](const Tensor& predicted) { return evidence.is_explained_by(predicted); })
      .run();
}

std::optional<Cause> find_axes_permuted(const Tensor& expected, const Tensor& actual,
                                        const Tolerance& tolerance) {
  return PermutationSearch(expected, actual, tolerance,
                           [&](const Tensor& predicted) {
                             return passes_as_a_whole(predicted, actual, tolerance);
                           })
      .run();
}

std::optional<Cause> find_reshaped(const Tensor& expected, const Tensor& actual,
                                   const Tolerance& tolerance) {
  // Where one side is a view under the other's shape, nothing needs copying.
  const bool holds = actual.layout().is_contiguous()
                         ? passes_as_a_whole(expected, actual.reshaped(expected.shape()), tolerance)
                         : passes_as_a_whole(expected.reshaped(actual.shape()), actual, tolerance);
  return holds ? std::optional<Cause>(Reshaped{}) : std::nullopt;
}

}  // namespace tenspect
