#include "commands/match/embedding.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numbers>
#include <utility>

#include "commands/diff/quantiser_gain.hpp"

namespace tenspect::match {
namespace {

/// The `i`-th of a sequence that fills the range evenly and meets no period. Sequences of different
/// `strand` are unrelated.
std::int64_t scattered(std::int64_t i, std::int64_t range, std::size_t strand = 0) {
  const double step =
      strand == 0 ? std::numbers::phi : std::sqrt(static_cast<double>(strand * strand + 1));
  const double turn = static_cast<double>(i + 1) * step;
  return std::min(
      range - 1, static_cast<std::int64_t>((turn - std::floor(turn)) * static_cast<double>(range)));
}

class DigitSearch {
 public:
  DigitSearch(Probe& part, Probe& whole, std::int64_t offset, const Line& line)
      : part_(&part),
        whole_(&whole),
        line_(line),
        part_layout_(Layout::contiguous(part.subject().shape())),
        whole_layout_(Layout::contiguous(whole.subject().shape())),
        found_{offset, {}},
        done_(part_layout_.rank(), 1),
        reach_(offset) {}

  [[nodiscard]] std::optional<Embedding> run() {
    return extend() ? std::optional(found_) : std::nullopt;
  }

 private:
  struct Option {
    std::size_t axis;
    Digit digit;
    /// How many values other than the first bore it out.
    int evidence;
  };

  /// A matrix takes about a hundred readings, and one with a reordered axis about a thousand.
  static constexpr std::int64_t kMostReadings = 20'000;
  static constexpr int kTestedValues = 12;

  bool extend() {
    if (done_ == part_layout_.shape()) {
      const Readings readings = read_embedded(*part_, *whole_, found_, kCheckedValues);
      readings_ += kCheckedValues;
      return mostly_leads(line_, readings.part, readings.whole);
    }
    // An axis that lies along an axis needs no search.
    std::vector<Option> tried;
    for (const bool is_thorough : {false, true}) {
      std::vector<Option> options = options_for_next_digit(is_thorough);
      std::stable_sort(options.begin(), options.end(), [](const Option& left, const Option& right) {
        return std::pair(left.evidence, left.digit.radix) >
               std::pair(right.evidence, right.digit.radix);
      });
      // Digits of different axes commute, so trying more than the best few would only repeat them.
      constexpr std::size_t kMostOptions = 4;
      for (const Option& option : options) {
        const auto is_same = [&](const Option& other) {
          return other.axis == option.axis && other.digit.radix == option.digit.radix &&
                 other.digit.whole_stride == option.digit.whole_stride;
        };
        if (tried.size() < kMostOptions && std::none_of(tried.begin(), tried.end(), is_same)) {
          tried.push_back(option);
          if (extend_by(option)) {
            return true;
          }
        }
      }
    }
    return false;
  }

  bool extend_by(const Option& option) {
    const Digit& digit = option.digit;
    found_.digits.push_back(digit);
    done_[option.axis] *= digit.radix;
    reach_ += (digit.radix - 1) * digit.whole_stride;
    if (readings_ < kMostReadings && extend()) {
      return true;
    }
    reach_ -= (digit.radix - 1) * digit.whole_stride;
    done_[option.axis] /= digit.radix;
    found_.digits.pop_back();
    return false;
  }

  std::vector<Option> options_for_next_digit(bool is_thorough) {
    std::vector<Option> options;
    for (std::size_t axis = done_.size(); axis-- > 0;) {
      const std::int64_t rest = part_layout_.shape()[axis] / done_[axis];
      if (rest == 1) {
        continue;
      }
      const std::int64_t part_stride = part_layout_.strides()[axis] * done_[axis];
      for (const std::int64_t stride : strides_to_try(part_stride, is_thorough)) {
        if (readings_ >= kMostReadings || !evidence_for({2, part_stride, stride})) {
          continue;
        }
        for (const std::int64_t radix : is_thorough ? divisors_of(rest) : std::vector{rest}) {
          const Digit digit{radix, part_stride, stride};
          if (const std::optional<int> evidence = evidence_for(digit)) {
            options.push_back({axis, digit, *evidence});
            break;
          }
        }
        if (!is_thorough && !options.empty() && options.back().evidence >= kTestedValues * 2 / 3) {
          return {options.back()};
        }
      }
    }
    return options;
  }

  /// The likeliest first: no change, then on from a digit, then along an axis of the whole, then a
  /// factor of some extent along one.
  std::vector<std::int64_t> strides_to_try(std::int64_t part_stride, bool is_thorough) {
    std::vector<std::int64_t> strides;
    const auto add = [&](std::int64_t stride) {
      if (std::find(strides.begin(), strides.end(), stride) == strides.end()) {
        strides.push_back(stride);
      }
    };
    add(part_stride);
    for (const Digit& digit : found_.digits) {
      add(digit.radix * digit.whole_stride);
    }
    std::for_each(whole_layout_.strides().rbegin(), whole_layout_.strides().rend(), add);
    add(1);
    if (!is_thorough) {
      return strides;
    }
    if (factor_strides_.empty()) {
      list_factor_strides();
    }
    const std::size_t likely = strides.size();
    for (const std::int64_t stride : factor_strides_) {
      if (const auto end = strides.begin() + static_cast<std::ptrdiff_t>(likely);
          std::find(strides.begin(), end, stride) == end) {
        strides.push_back(stride);
      }
    }
    return strides;
  }

  void list_factor_strides() {
    for (std::size_t axis = 0; axis < whole_layout_.rank(); ++axis) {
      const std::int64_t extent = whole_layout_.shape()[axis];
      Shape multiples = part_layout_.shape();
      multiples.push_back(extent);
      for (const std::int64_t multiple : multiples) {
        for (const std::int64_t factor : divisors_of(multiple)) {
          if (factor < extent) {
            factor_strides_.push_back(factor * whole_layout_.strides()[axis]);
          }
        }
      }
    }
    std::sort(factor_strides_.begin(), factor_strides_.end());
    factor_strides_.erase(std::unique(factor_strides_.begin(), factor_strides_.end()),
                          factor_strides_.end());
  }

  /// Those above 1, the largest first.
  const std::vector<std::int64_t>& divisors_of(std::int64_t number) {
    const auto [known, is_new] = divisors_.try_emplace(number);
    std::vector<std::int64_t>& divisors = known->second;
    for (std::int64_t small = 1; is_new && small <= number / small; ++small) {
      if (number % small == 0) {
        divisors.insert(divisors.end(), {small, number / small});
      }
    }
    if (is_new) {
      std::sort(divisors.begin(), divisors.end(), std::greater());
      divisors.erase(std::unique(divisors.begin(), divisors.end()) - 1, divisors.end());
    }
    return divisors;
  }

  [[nodiscard]] bool has_room_for(const Digit& digit) const {
    const std::int64_t room = whole_layout_.element_count() - 1 - reach_;
    return digit.radix - 1 <= room / digit.whole_stride &&
           std::all_of(found_.digits.begin(), found_.digits.end(), [&](const Digit& other) {
             return digit.whole_stride >= other.radix * other.whole_stride ||
                    other.whole_stride >= digit.radix * digit.whole_stride;
           });
  }

  /// Empty if values contradict it.
  std::optional<int> evidence_for(const Digit& digit) {
    if (!has_room_for(digit)) {
      return std::nullopt;
    }
    const std::int64_t points =
        std::min<std::int64_t>(kTestedValues, found_.count() * (digit.radix - 1));
    const double first = part_->at(0).value;
    int evidence = 0;
    int misses = 0;
    for (std::int64_t point = 0; point < points; ++point) {
      const std::int64_t step =
          point == 0 ? digit.radix - 1 : 1 + scattered(point, digit.radix - 1);
      std::int64_t part_position = step * digit.part_stride;
      std::int64_t whole_position = found_.offset + step * digit.whole_stride;
      for (std::size_t i = 0; i < found_.digits.size(); ++i) {
        const Digit& known = found_.digits[i];
        const std::int64_t place = scattered(point, known.radix, i + 1);
        part_position += place * known.part_stride;
        whole_position += place * known.whole_stride;
      }
      const Reading reading = part_->at(part_position);
      ++readings_;
      if (line_.leads(reading, whole_->at(whole_position))) {
        evidence += reading.value != first && reading.value != 0 ? 1 : 0;
      } else if (++misses > (points == kTestedValues && line_.noise > 0 ? 1 : 0)) {
        return std::nullopt;
      }
    }
    return evidence - 2 * misses;
  }

  Probe* part_;
  Probe* whole_;
  Line line_;
  Layout part_layout_;
  Layout whole_layout_;
  Embedding found_;
  /// For each axis of the part, the product of the radixes found so far.
  Shape done_;
  /// The last position in the whole that those reach.
  std::int64_t reach_;
  std::int64_t readings_ = 0;
  std::vector<std::int64_t> factor_strides_;
  std::map<std::int64_t, std::vector<std::int64_t>> divisors_;
};

}  // namespace

std::int64_t Embedding::count() const {
  std::int64_t count = 1;
  for (const Digit& digit : digits) {
    count *= digit.radix;
  }
  return count;
}

std::int64_t Embedding::position_of(std::int64_t part_position) const {
  std::int64_t position = offset;
  for (const Digit& digit : digits) {
    position += part_position / digit.part_stride % digit.radix * digit.whole_stride;
  }
  return position;
}

std::vector<Digit> Embedding::runs() const {
  std::vector<Digit> sorted = digits;
  std::sort(sorted.begin(), sorted.end(), [](const Digit& left, const Digit& right) {
    return left.whole_stride < right.whole_stride;
  });
  std::vector<Digit> merged;
  for (const Digit& digit : sorted) {
    if (!merged.empty() && merged.back().radix * merged.back().whole_stride == digit.whole_stride) {
      merged.back().radix *= digit.radix;
    } else {
      merged.push_back(digit);
    }
  }
  return merged;
}

bool Embedding::covers(std::int64_t whole_position) const {
  std::int64_t rest = whole_position - offset;
  if (rest < 0 || whole_position > position_of(count() - 1)) {
    return false;
  }
  const std::vector<Digit> all = runs();
  for (auto run = all.rbegin(); run != all.rend(); ++run) {
    rest -= std::min(rest / run->whole_stride, run->radix - 1) * run->whole_stride;
  }
  return rest == 0;
}

std::optional<Embedding> embed(Probe& part, Probe& whole, std::int64_t offset, const Line& line) {
  if (part.subject().count() > whole.subject().count() - offset) {
    return std::nullopt;
  }
  return DigitSearch(part, whole, offset, line).run();
}

Readings read_embedded(Probe& part, Probe& whole, const Embedding& embedding, std::int64_t count) {
  const std::int64_t size = part.subject().count();
  // A large sample is read in runs, which share pages. They follow the quantised side, so that they
  // share its levels too.
  const std::int64_t run = count > kCheckedValues && size > count ? kLevelRunElements : 1;
  std::vector<Digit> digits = embedding.digits;
  std::ranges::sort(digits, {},
                    whole.subject().is_quantised() ? &Digit::whole_stride : &Digit::part_stride);
  Readings readings;
  for (std::int64_t i = 0; i < std::min(count, size); ++i) {
    std::int64_t rest = size <= count ? i : scattered(i / run, size / run) * run + i % run;
    std::int64_t part_position = 0;
    std::int64_t whole_position = embedding.offset;
    for (const Digit& digit : digits) {
      part_position += rest % digit.radix * digit.part_stride;
      whole_position += rest % digit.radix * digit.whole_stride;
      rest /= digit.radix;
    }
    readings.part.push_back(part.at(part_position));
    readings.whole.push_back(whole.at(whole_position));
  }
  return readings;
}

bool mostly_leads(const Line& line, const std::vector<Reading>& from,
                  const std::vector<Reading>& to) {
  std::size_t misses = 0;
  std::size_t telling = 0;
  for (std::size_t i = 0; i < from.size(); ++i) {
    misses += line.leads(from[i], to[i]) ? 0 : 1;
    telling += from[i].value != 0 ? 1 : 0;
  }
  return 32 * misses <= telling;
}

}  // namespace tenspect::match
