#include "commands/match/relation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "commands/diff/boxes.hpp"
#include "commands/diff/line_fit.hpp"
#include "commands/diff/precision.hpp"
#include "commands/diff/quantiser_gain.hpp"
#include "commands/diff/rounding.hpp"
#include "commands/diff/sample.hpp"

namespace tenspect::match {
namespace {

/// Chance then pairs one in a billion, where a thousand tensors make a million pairs.
constexpr double kFirmBits = 30;
/// With this many, four-bit noise leaves a scale within 0.3%.
constexpr std::int64_t kFittedValues = 16'384;

/// What a sample says about a line from EXPECTED's values to ACTUAL's.
class LineJudge {
 public:
  LineJudge(Readings readings, const Subject& part, const Subject& whole, Side part_side)
      : from_(std::move(readings.part)),
        to_(std::move(readings.whole)),
        expected_(&part),
        actual_(&whole) {
    if (part_side == Side::Actual) {
      std::swap(from_, to_);
      std::swap(expected_, actual_);
    }
    for (std::size_t i = 0; i < from_.size(); ++i) {
      if (std::isfinite(from_[i].value) && std::isfinite(to_[i].value)) {
        sample_.expected.push_back(from_[i].value);
        sample_.actual.push_back(to_[i].value);
        weights_.push_back(from_[i].slack + to_[i].slack);
      }
    }
    distinct_ = distinct_values(sample_.expected);
  }

  [[nodiscard]] bool holds(const Affine& line) const {
    return mostly_leads({line.scale, line.shift}, from_, to_);
  }

  /// By medians, which an outlier that both have does not move.
  [[nodiscard]] double misfit(const Affine& line) const {
    if (distinct_.size() < 2) {
      return std::numeric_limits<double>::infinity();
    }
    std::vector<double> misses;
    for (std::size_t i = 0; i < sample_.expected.size(); ++i) {
      if (sample_.expected[i] != 0 || sample_.actual[i] != 0) {
        misses.push_back(
            std::abs(sample_.actual[i] - line.scale * sample_.expected[i] - line.shift));
      }
    }
    // Of a Gaussian, two thirds of the errors are within one standard deviation, and the middle
    // half of the values spans 1.35.
    const auto typical = misses.begin() + std::ssize(misses) * 2 / 3;
    std::nth_element(misses.begin(), typical, misses.end());
    const double spread =
        (distinct_[distinct_.size() * 3 / 4] - distinct_[(distinct_.size() - 1) / 4]) / 1.35;
    return *typical / (std::abs(line.scale) * spread);
  }

  /// Against chance: each different value counts for how much closer it came than an unrelated one
  /// would. Where few values repeat, as in a random mask, each change between them is one bit.
  [[nodiscard]] double bits(const Affine& line) const {
    const double each = std::clamp(-std::log2(misfit(line)), 0.0, 8.0);
    const int fitted = (line.scale != 1 ? 1 : 0) + (line.shift != 0 ? 1 : 0);
    double changes = 0;
    for (std::size_t i = 1; i < sample_.expected.size(); ++i) {
      changes += sample_.expected[i] != sample_.expected[i - 1] ? 1 : 0;
    }
    return std::max((static_cast<double>(distinct_.size()) - 2 * fitted) * each,
                    fitted > 0 ? 0 : changes * std::min(each, 1.0) / 2);
  }

  /// The simplest first: a shift, a scale, then both, each in the fewest digits.
  [[nodiscard]] std::vector<Affine> fitted_lines() const {
    std::vector<double> weights = weights_;
    const auto typical = static_cast<double>(mean_of(weights));
    for (double& weight : weights) {
      weight = typical > 0 ? std::pow(typical / (weight + typical / 8), 2) : 1;
    }
    const PairPrecision precision = precision_of(expected_->tensor(), actual_->tensor(), sample_);
    std::vector<Affine> lines;
    for (const LineForm form : {LineForm::Shift, LineForm::Scale, LineForm::ScaleAndShift}) {
      if (form != LineForm::Scale && is_complex_valued(expected_->tensor())) {
        continue;
      }
      if (const std::optional<LineFit> fit = fit_line(sample_, weights, form, precision)) {
        if (const std::optional<Affine> line =
                form == LineForm::Scale ? scale_by_levels(fit->candidates.front()) : std::nullopt) {
          lines.push_back(*line);
        }
        // A factor such as 0.3 was itself rounded to float32, which a fit to many values can tell.
        if (Affine typed = fit->candidates.front(); typed.scale != 1) {
          constexpr std::size_t kLongestTyped = 6;
          typed.scale_error = 0x1p-23 * std::abs(typed.scale);
          typed.scale = roundest_near(typed.scale, typed.scale_error);
          if (typed.scale != fit->candidates.front().scale &&
              fmt::formatted_size("{}", typed.scale) <= kLongestTyped) {
            lines.push_back(typed);
          }
        }
        lines.insert(lines.end(), fit->candidates.begin(), fit->candidates.end());
      }
    }
    std::erase_if(lines, [](const Affine& line) {
      return line.scale == 0 || !std::isfinite(line.scale + line.shift);
    });
    return lines;
  }

  /// Whether `line` leaves little more squared error than the best of `lines`. A quantiser with
  /// relative noise r shrinks values by up to 3 r^2, so the true line may leave 9 r^2 more. The
  /// least margin is for chance, which adds about 2 / n, and more where errors vary in size.
  [[nodiscard]] bool rivals(const Affine& line, const std::vector<Affine>& lines) const {
    const Wide misses = squared_misses(sample_, line);
    const Wide margin = std::clamp(9 * std::pow(misfit(line), 2), 0.1, 0.5);
    return std::all_of(lines.begin(), lines.end(), [&](const Affine& other) {
      return misses <= (1 + margin) * squared_misses(sample_, other);
    });
  }

 private:
  /// A quantiser shrinks values, by a tenth at two bits, and so the scale that was `fitted`.
  [[nodiscard]] std::optional<Affine> scale_by_levels(Affine fitted) const {
    const bool is_reversed = !actual_->is_quantised();
    if (is_reversed && !expected_->is_quantised()) {
      return std::nullopt;
    }
    std::vector<double> original = is_reversed ? sample_.actual : sample_.expected;
    // With two bits, a scale that is 0.5% off moves about six of these to another level.
    original.resize(std::min<std::size_t>(original.size(), 4096));
    const double sign = std::copysign(1, fitted.scale);
    std::ranges::for_each(original, [&](double& value) { value *= sign; });
    const std::optional<Affine> gain = gain_by_levels(
        original, std::span(is_reversed ? sample_.expected : sample_.actual).first(original.size()),
        {rounding_of(expected_->tensor()).relative + rounding_of(actual_->tensor()).relative});
    if (!gain) {
      return std::nullopt;
    }
    const double scale = sign * (is_reversed ? 1 / gain->scale : gain->scale);
    fitted.scale = roundest_scale_near(scale, std::abs(scale) * gain->scale_error / gain->scale);
    return fitted;
  }

  std::vector<Reading> from_;
  std::vector<Reading> to_;
  const Subject* expected_;
  const Subject* actual_;
  /// The finite pairs, and the slack of each.
  PairSample sample_;
  std::vector<double> weights_;
  std::vector<double> distinct_;
};

std::optional<Relation> judge_embedding(Probe& part, Probe& whole, Embedding embedding,
                                        Side part_side) {
  const auto judge_by = [&](std::int64_t count) {
    return LineJudge(read_embedded(part, whole, embedding, count), part.subject(), whole.subject(),
                     part_side);
  };
  const Affine unchanged;
  const bool is_quantised = part.subject().is_quantised() || whole.subject().is_quantised();
  // Four-bit noise leaves the scale of 512 values within 0.4%, so one of 1.05 shows.
  if (const LineJudge quick = judge_by(is_quantised ? 8 * kCheckedValues : kCheckedValues);
      quick.holds(unchanged) && quick.bits(unchanged) >= kFirmBits &&
      (!is_quantised || quick.rivals(unchanged, quick.fitted_lines()))) {
    return Relation{std::move(embedding), unchanged, Bond::Firm, quick.misfit(unchanged)};
  }
  const LineJudge judge = judge_by(is_quantised ? kFittedValues : kFittedValues / 16);
  std::vector<Affine> lines = judge.fitted_lines();
  lines.insert(lines.begin(), unchanged);
  // A quantiser's slack has room for a wrong scale, so there a line must also fit about as well as
  // any.
  for (const Affine& line : lines) {
    if (judge.holds(line) && (!is_quantised || judge.rivals(line, lines))) {
      const bool is_firm = judge.bits(line) >= kFirmBits;
      if (is_firm || &line == &lines.front()) {
        return Relation{std::move(embedding), line, is_firm ? Bond::Firm : Bond::Weak,
                        judge.misfit(line)};
      }
    }
  }
  constexpr double kMostNearMisfit = 0.3;
  for (const Affine& line : lines) {
    if (judge.rivals(line, lines) && judge.misfit(line) <= kMostNearMisfit &&
        judge.bits(line) >= kFirmBits) {
      return Relation{std::move(embedding), line, Bond::Near, judge.misfit(line)};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Relation> relate(Viewpoint part, Viewpoint whole, std::int64_t offset,
                               Side part_side) {
  const Reading& from = part.corner->origin;
  const Reading& to = whole.corner->origin;
  std::vector<Line> lines;
  if (Line{}.leads(from, to)) {
    lines.emplace_back();
  }
  if (const std::optional<RunFit> fit = fit_between(*part.corner, *whole.corner)) {
    lines.push_back(fit->line);
  } else if (part.probe->subject().shape().size() == 1 && lines.empty() &&
             std::isfinite(from.value * to.value)) {
    // A reordered vector may have no run intact, and then its first value must give the line.
    lines.push_back({1, to.value - from.value, from.slack + to.slack});
    if (from.value != 0 && to.value != 0) {
      lines.push_back({to.value / from.value, 0});
    }
  }
  for (const Line& line : lines) {
    if (std::optional<Embedding> embedding = embed(*part.probe, *whole.probe, offset, line)) {
      if (std::optional<Relation> relation =
              judge_embedding(*part.probe, *whole.probe, *std::move(embedding), part_side)) {
        return relation;
      }
    }
  }
  return std::nullopt;
}

bool agree(const Affine& first, const Affine& second) {
  return std::abs(first.scale - second.scale) <= first.scale_error + second.scale_error &&
         std::abs(first.shift - second.shift) <= first.shift_error + second.shift_error;
}

}  // namespace tenspect::match
