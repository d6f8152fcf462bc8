// Draws pairs of tensors, and holds each cause and each piece of advice to account. The judge
// knows which values it planted as outliers or fills, and does its own arithmetic on plain vectors.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/diff.hpp"

namespace tenspect::test {
namespace {

using DrawnValues = std::vector<double>;

/// To nearest even, by the bits of a float32.
double as_bfloat16(double value) {
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return std::bit_cast<float>((bits + 0x7fffU + ((bits >> 16U) & 1U)) & 0xffff0000U);
}

/// A matrix, or a vector as one row.
struct DrawnPair {
  Shape shape;
  std::size_t columns = 1;
  DType dtype = DType::Float32;
  DrawnValues expected;
  DrawnValues actual;
  /// Like `expected` in its outliers and fills, and drawn afresh elsewhere.
  DrawnValues unrelated;
  /// Where each side has an outlier or a fill.
  std::vector<bool> planted_in_expected;
  std::vector<bool> planted_in_actual;
  DiffOptions options;
};

class PairDrawer {
 public:
  explicit PairDrawer(std::uint64_t seed) : random_(seed) {}

  DrawnPair draw() {
    pair_.shape = one_of<Shape>({{},
                                 {2},
                                 {3},
                                 {5},
                                 {8},
                                 {2, 2},
                                 {4, 4},
                                 {3, 8},
                                 {8, 8},
                                 {200},
                                 {16, 16},
                                 {12, 40},
                                 {56, 56}});
    pair_.columns = pair_.shape.empty() ? 1 : static_cast<std::size_t>(pair_.shape.back());
    pair_.dtype = one_of({DType::Float32, DType::Float32, DType::BFloat16});
    const std::size_t count =
        pair_.columns * static_cast<std::size_t>(pair_.shape.size() == 2 ? pair_.shape[0] : 1);
    size_ = one_of({1.0, 1.0, 0.02, 3.0});
    kind_ = random_.between(0, 6);
    pair_.expected = ordinary_values(count);
    pair_.unrelated = ordinary_values(count);
    plant();
    change();
    for (DrawnValues* values : {&pair_.expected, &pair_.actual, &pair_.unrelated}) {
      for (double& value : *values) {
        value = pair_.dtype == DType::BFloat16 ? as_bfloat16(value) : static_cast<float>(value);
      }
    }
    pair_.options = one_of<DiffOptions>({{},
                                         {},
                                         {.atol = 1e-3 * size_},
                                         {.atol = 5 * size_},
                                         {.rtol = 0.01, .atol = 1e-4},
                                         {.max_rel_rmse = 0.01},
                                         {.max_rel_rmse = 0.1}});
    return pair_;
  }

 private:
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_.between(0, std::ssize(choices) - 1)];
  }

  DrawnValues ordinary_values(std::size_t count) {
    DrawnValues values(count);
    for (double& value : values) {
      const double normal = random_.normal();
      value = size_ * (kind_ == 0   ? 1
                       : kind_ == 1 ? 1 + 0.05 * normal
                       : kind_ == 2 ? std::max(normal, 0.0)
                                    : normal);
    }
    return values;
  }

  void plant() {
    const std::size_t count = pair_.expected.size();
    pair_.planted_in_expected.assign(count, false);
    const auto put = [&](std::size_t i, double value) {
      pair_.expected[i] = pair_.unrelated[i] = value;
      pair_.planted_in_expected[i] = true;
    };
    const std::int64_t kind = count < 3 ? 0 : random_.between(0, 4);
    if (kind == 1 || kind == 2) {
      for (std::size_t outlier = 0; outlier < (count < 16 ? 1U : kind == 1 ? 1U : 3U); ++outlier) {
        put(random_.bits() % count, size_ * one_of({300.0, -3000.0, 1e6}));
      }
    } else if (kind > 2) {
      const double fill = one_of({-1e4, -1e9, -1e37});
      const double share = one_of({0.1, 0.5, 0.85});
      for (std::size_t i = 2; i < count; ++i) {
        if (random_.uniform() < share) {
          put(i, kind == 3 ? fill : fill + pair_.expected[i]);
        }
      }
    }
  }

  /// The ordinary values and the planted ones each go their own way, or both the same.
  void change() {
    const std::size_t count = pair_.expected.size();
    const std::size_t columns = pair_.columns;
    const std::int64_t kind = random_.between(0, 9);
    const double scale = one_of({1.0, 0.5, 0.3, -2.0, 1.37});
    const double shift = size_ * one_of({0.0, 0.0, 0.5, -1.0});
    const double noise = size_ * one_of({0.0, 0.0, 1e-6, 1e-4, 0.02});
    const bool is_bulk_unrelated = random_.between(0, 3) == 0;
    const std::optional<double> planted_factor =
        one_of<std::optional<double>>({std::nullopt, std::nullopt, 1.0, 0.5, 0.7, 1.05});
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t row = i / columns;
      const std::size_t column = i % columns;
      std::size_t source = i;
      if (kind == 0 && count == columns * columns) {
        source = column * columns + row;
      } else if (kind == 1) {
        source = row * columns + columns - 1 - column;
      }
      const bool is_planted = pair_.planted_in_expected[source];
      double value = is_bulk_unrelated ? pair_.unrelated[source] : pair_.expected[source];
      if (is_planted && planted_factor) {
        value *= *planted_factor;
      } else if (kind == 2 || kind == 3) {
        value = scale * value + shift;
      } else if (kind == 4) {
        value *= 1 + static_cast<double>(row % 5);
      } else if (kind == 5) {
        value = as_bfloat16(value);
      } else if (kind == 6 && i + 1 == count) {
        value = scale > 1 ? std::numeric_limits<double>::quiet_NaN() : value + 9 * size_;
      }
      pair_.actual.push_back(value + noise * random_.normal());
      pair_.planted_in_actual.push_back(is_planted || (kind == 6 && i + 1 == count));
    }
  }

  Random random_;
  DrawnPair pair_;
  double size_ = 1;
  std::int64_t kind_ = 0;
};

/// What a cause says that ACTUAL is; NaN where it says nothing.
class CauseReader {
 public:
  explicit CauseReader(const DrawnPair& pair) : pair_(&pair) {}

  [[nodiscard]] double at(const Cause& cause, std::size_t i) const {
    const DrawnValues& expected = pair_->expected;
    const std::size_t columns = pair_->columns;
    if (std::holds_alternative<AxesPermuted>(cause)) {
      const std::size_t rows = expected.size() / columns;
      return expected[i % rows * columns + i / rows];
    }
    if (const auto* moved = std::get_if<Reordered>(&cause)) {
      const auto source = static_cast<std::size_t>(moved->order.at(place(i, moved->axis)));
      return expected[is_last(moved->axis) ? i - i % columns + source
                                           : source * columns + i % columns];
    }
    if (const auto* line = std::get_if<Affine>(&cause)) {
      return line->scale * expected[i] + line->shift;
    }
    if (const auto* scaled = std::get_if<SlicesScaled>(&cause)) {
      return scale_of_slice(scaled->axis, place(i, scaled->axis)) * expected[i];
    }
    if (const auto* fill = std::get_if<FillChanged>(&cause)) {
      return expected[i] == fill->expected ? fill->actual : expected[i];
    }
    if (const auto* region = std::get_if<Region>(&cause)) {
      bool is_inside = true;
      for (std::size_t axis = 0; axis < pair_->shape.size(); ++axis) {
        const std::int64_t offset = static_cast<std::int64_t>(place(i, axis)) - region->start[axis];
        is_inside &= offset >= 0 && offset < region->extent[axis];
      }
      return is_inside ? std::numeric_limits<double>::quiet_NaN() : expected[i];
    }
    const auto* rounded = std::get_if<Rounded>(&cause);
    return rounded != nullptr && rounded->dtype == DType::BFloat16 ? as_bfloat16(expected[i])
                                                                   : expected[i];
  }

 private:
  [[nodiscard]] bool is_last(std::size_t axis) const { return axis + 1 == pair_->shape.size(); }
  [[nodiscard]] std::size_t place(std::size_t i, std::size_t axis) const {
    return is_last(axis) ? i % pair_->columns : i / pair_->columns;
  }

  [[nodiscard]] double scale_of_slice(std::size_t axis, std::size_t slice) const {
    const auto [known, is_new] = scales_.try_emplace(slice, 0);
    double squares = 0;
    for (std::size_t i = 0; is_new && i < pair_->expected.size(); ++i) {
      if (place(i, axis) == slice && !pair_->planted_in_actual[i]) {
        known->second += pair_->expected[i] * pair_->actual[i];
        squares += pair_->expected[i] * pair_->expected[i];
      }
    }
    return known->second /= squares > 0 ? squares : 1;
  }

  const DrawnPair* pair_;
  mutable std::map<std::size_t, double> scales_;
};

/// On the ordinary values a cause must leave under half of their spread, but for rounding and the
/// noise on a constant; and a line must not miss values that did not change.
bool holds_on_ordinary_values(const DrawnPair& pair, const Cause& cause) {
  const CauseReader reader(pair);
  double count = 0;
  double sum = 0;
  double squares = 0;
  double misses = 0;
  double errors = 0;
  for (std::size_t i = 0; i < pair.actual.size(); ++i) {
    const double predicted = reader.at(cause, i);
    if (!pair.planted_in_actual[i] && !std::isnan(predicted)) {
      count += 1;
      sum += pair.actual[i];
      squares += pair.actual[i] * pair.actual[i];
      misses += std::pow(pair.actual[i] - predicted, 2);
      errors += std::pow(pair.actual[i] - pair.expected[i], 2);
    }
  }
  if (std::holds_alternative<Affine>(cause) && misses > errors) {
    return false;
  }
  return count == 0 ||
         std::sqrt(misses) <=
             std::sqrt(std::max(squares - sum * sum / count, 0.0)) / 2 + std::sqrt(squares) / 50;
}

bool is_within(const Tolerance& tolerance, const DrawnValues& expected, const DrawnValues& actual) {
  long double errors = 0;
  long double squares = 0;
  bool is_each_close = true;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double error = std::abs(actual[i] - expected[i]);
    is_each_close &= error <= tolerance.atol + tolerance.rtol * std::abs(expected[i]);
    errors += static_cast<long double>(error) * error;
    squares += static_cast<long double>(expected[i]) * expected[i];
  }
  return tolerance.max_rel_rmse ? std::sqrt(errors) <= *tolerance.max_rel_rmse * std::sqrt(squares)
                                : is_each_close;
}

void check_advised_tolerance(const DrawnPair& pair, const Tolerance& tolerance) {
  CHECK(is_within(tolerance, pair.expected, pair.actual));
  DrawnValues zeros = pair.expected;
  std::size_t redrawn = 0;
  for (std::size_t i = 0; i < zeros.size(); ++i) {
    zeros[i] = pair.planted_in_expected[i] ? zeros[i] : 0;
    redrawn += pair.unrelated[i] != pair.expected[i] ? 1 : 0;
  }
  CHECK((zeros == pair.expected || !is_within(tolerance, pair.expected, zeros)));
  // Fewer values may come close by chance.
  CHECK((redrawn < 8 || !is_within(tolerance, pair.expected, pair.unrelated)));
}

/// Returns how often each kind of cause, and advice, came up.
std::map<std::string, int> check_drawn_pairs(std::uint64_t draws) {
  std::map<std::string, int> seen;
  for (std::uint64_t seed = 1; seed <= draws; ++seed) {
    const DrawnPair pair = PairDrawer(seed).draw();
    const Tensor expected = tensor_of(pair.dtype, pair.shape, pair.expected);
    const Tensor actual = tensor_of(pair.dtype, pair.shape, pair.actual);
    const DiffResult result = diff(expected, actual, pair.options);
    INFO("seed " << seed << ", atol " << pair.options.atol << ", max_rel_rmse "
                 << pair.options.max_rel_rmse.value_or(0) << "\n"
                 << result);
    if (const std::optional<Cause>& cause = result.tensors.at(0).cause) {
      ++seen[std::string(kind_of(*cause))];
      CHECK(holds_on_ordinary_values(pair, *cause));
    }
    if (result.advice) {
      ++seen["advice"];
      const Tolerance tolerance = result.advice->tolerance.value();
      check_advised_tolerance(pair, tolerance);
      CHECK(diff(expected, actual, {tolerance.rtol, tolerance.atol, tolerance.max_rel_rmse}));
    }
  }
  return seen;
}

}  // namespace

TEST_CASE("no cause fails on the bulk, and no advice fails or hides a fault", "[diff]") {
  std::map<std::string, int> seen = check_drawn_pairs(1000);
  for (const char* kind : {"advice", "affine", "axes_permuted", "fill", "non_finite", "region",
                           "reordered", "rounded", "slices_scaled"}) {
    INFO(kind);
    CHECK(seen[kind] > 0);
  }
}

TEST_CASE("no cause and no advice is false in many more draws", "[.diff_draws]") {
  for (const auto& [kind, count] : check_drawn_pairs(30'000)) {
    WARN(kind << ": " << count);
  }
}

}  // namespace tenspect::test
