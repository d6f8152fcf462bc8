#include "tensor/passes/quantiles.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <list>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "layout/scalar_text.hpp"
#include "runtime/progress.hpp"
#include "tensor/passes/statistics_pass.hpp"
#include "tensor/passes/value_walk.hpp"
#include "tenspect/distribution.hpp"

// A radix selection on keys. The first pass counts the keys in equal bins from the least to the
// greatest, which tells the bin that each wanted rank lies in. Each later pass looks only at those
// bins: it keeps the keys of a small one, and cuts a large one into finer bins.

namespace tenspect {
namespace {

constexpr Limit kQuantileCountLimit{"quantiles", 10'001};

/// The bins of a first pass, which settle a key of 16 bits.
constexpr std::size_t kMostCoarseBins = 1 << 16;
/// All the bins of a later pass, and the keys that it keeps: 2 MiB and 4 MiB at most.
constexpr std::size_t kMostFineBins = 1 << 18;
constexpr std::int64_t kMostKeptKeys = 1 << 19;
/// Each thread has bins and keys of its own.
constexpr std::size_t kQuantileWorkers = 8;
/// Up to here, selecting among all the keys is faster than counting them first.
constexpr std::int64_t kFewKeys = 256;

template <class Key>
std::uint64_t key_distance(Key from, Key to) {
  return static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
}

/// Keys among which some wanted ranks lie.
template <class Key>
struct KeyInterval {
  KeyRange<Key> range;
  /// The keys in it, and those below it.
  std::int64_t count = 0;
  std::int64_t count_below = 0;
  /// In rising order.
  std::span<const std::int64_t> ranks;

  /// A pass counts its keys in bins of `1 << shift`. With no bins, it keeps them.
  std::size_t first_bin = 0;
  std::size_t bin_count = 0;
  int shift = 0;

  /// Into about `most` bins, of which there are at least two.
  void cut(std::size_t most) {
    const std::uint64_t span = key_distance(range.low, range.high);
    const int bits = static_cast<int>(std::bit_width(std::max<std::size_t>(most, 2))) - 1;
    shift = std::max(static_cast<int>(std::bit_width(span)) - bits, 0);
    bin_count = (span >> shift) + 1;
  }
};

/// What one thread gathers in a pass.
template <class Key>
struct KeyTally {
  std::vector<std::int64_t> bins;
  std::vector<Key> kept;
  /// Of each interval: the keys that it really holds, which settles a tie at once.
  std::vector<KeyRange<Key>> met;
};

[[noreturn]] void fail_on_changed_values() { fail("the values changed while they were read"); }

template <class Key>
class RankSelection {
 public:
  using Interval = KeyInterval<Key>;
  using Tally = KeyTally<Key>;

  /// `all` holds the finite keys of the walk's view, of which `zero_count` are those of zeros.
  RankSelection(const ValueWalk& walk, Interval all, std::int64_t zero_count)
      : walk_(walk),
        all_(all),
        zero_(Keys<Key>::first_from(walk.view().dtype(), 0)),
        zero_count_(zero_count) {
    // Bins cost about as much to clear and add up as keys do to count.
    all_.cut(std::min(kMostCoarseBins, static_cast<std::size_t>(all_.count / 4)));
  }

  /// The key at each of the ranks.
  std::map<std::int64_t, Key> run() && {
    std::vector<Interval> open;
    if (all_.count <= kFewKeys || all_.range.low == all_.range.high) {
      settle_or_open(all_, open);
    } else {
      narrow(all_, count_coarsely(), all_.range, open);
    }
    while (!open.empty()) {
      open = refine(std::move(open));
    }
    return std::move(found_);
  }

 private:
  /// One pass, which hands `take` some keys and a tally that no other thread has.
  template <class Take>
  std::list<Tally> gather(const Tally& empty, const Take& take) const {
    std::mutex mutex;
    std::list<Tally> idle;
    const auto visit = [&](const Box& box, const std::byte* elements) {
      std::list<Tally> own;
      std::unique_lock lock(mutex);
      if (!idle.empty()) {
        own.splice(own.begin(), idle, idle.begin());
      }
      lock.unlock();
      Tally& tally = own.empty() ? own.emplace_back(empty) : own.front();
      walk_.take_keys<Key>(box, elements, [&](std::span<Key> keys) { take(keys, tally); });
      lock.lock();
      idle.splice(idle.begin(), own);
    };
    walk_.visit_all(visit, kQuantileWorkers);
    return idle;
  }

  std::vector<std::int64_t> count_coarsely() const {
    // Two tables, so that a run of one value does not wait on one counter. Each has a bin for
    // what is not finite, and a spare cache line so that they do not lie 4 KiB apart.
    const std::size_t table_size = all_.bin_count + 8;
    const auto count = [&](std::span<const Key> keys, Tally& tally) {
      alignas(64) std::array<std::uint32_t, kKeyChunk> bins;
      Keys<Key>::to_bins(keys, all_.range, all_.shift, bins.data());
      std::int64_t* const even = tally.bins.data();
      std::int64_t* const odd = even + table_size;
      std::size_t i = 0;
      for (; i + 4 <= keys.size(); i += 4) {
        ++even[bins[i]];
        ++odd[bins[i + 1]];
        ++even[bins[i + 2]];
        ++odd[bins[i + 3]];
      }
      for (; i < keys.size(); ++i) {
        ++even[bins[i]];
      }
    };
    std::vector<std::int64_t> counts(all_.bin_count);
    for (const Tally& tally : gather({std::vector<std::int64_t>(2 * table_size), {}, {}}, count)) {
      for (std::size_t bin = 0; bin < counts.size(); ++bin) {
        counts[bin] += tally.bins[bin] + tally.bins[table_size + bin];
      }
    }
    return counts;
  }

  /// Decides which of `open` are kept and how the others are cut. Returns the number of bins.
  static std::size_t plan(std::vector<Interval>& open) {
    std::vector<Interval*> to_cut;
    std::int64_t room = kMostKeptKeys;
    for (Interval& interval : open) {
      interval.bin_count = 0;
      // Counting is cheaper, where there are more keys than there are different ones.
      if (interval.count <= room &&
          static_cast<std::uint64_t>(interval.count) <=
              std::max<std::uint64_t>(kFewKeys,
                                      key_distance(interval.range.low, interval.range.high))) {
        room -= interval.count;
      } else {
        to_cut.push_back(&interval);
      }
    }
    std::size_t bin_count = 0;
    for (Interval* interval : to_cut) {
      interval->cut(std::min(kMostFineBins / to_cut.size(), kMostCoarseBins));
      interval->first_bin = std::exchange(bin_count, bin_count + interval->bin_count);
    }
    return bin_count;
  }

  /// Moves the keys whose coarse bin is wanted to the front. Mostly none of a group is, or most
  /// are, so one branch for each group is well predicted.
  std::span<const Key> wanted_among(std::span<Key> keys, const std::uint8_t* is_wanted) const {
    constexpr std::size_t kGroup = 8;
    alignas(64) std::array<std::uint32_t, kKeyChunk + kGroup> bins;
    Keys<Key>::to_bins(keys, all_.range, all_.shift, bins.data());
    std::fill_n(&bins[keys.size()], kGroup, static_cast<std::uint32_t>(all_.bin_count));
    std::size_t size = 0;
    for (std::size_t first = 0; first < keys.size(); first += kGroup) {
      unsigned is_any_wanted = 0;
      for (std::size_t i = 0; i < kGroup; ++i) {
        is_any_wanted |= is_wanted[bins[first + i]];
      }
      for (std::size_t i = first; is_any_wanted != 0 && i < std::min(first + kGroup, keys.size());
           ++i) {
        keys[size] = keys[i];
        size += is_wanted[bins[i]];
      }
    }
    return keys.first(size);
  }

  [[nodiscard]] std::size_t coarse_bin_of(Key key) const {
    return key_distance(all_.range.low, key) >> all_.shift;
  }

  /// `starts` has, for each coarse bin and one more, the first of `open` that does not end before
  /// it.
  void tally_keys(std::span<const Key> keys, std::span<const Interval> open,
                  std::span<const std::uint16_t> starts, Tally& tally) const {
    for (std::size_t i = 0; i < keys.size();) {
      const Key key = keys[i];
      const std::size_t first = i;
      while (++i < keys.size() && keys[i] == key) {
      }
      const std::size_t coarse = coarse_bin_of(key);
      const auto interval =
          std::partition_point(open.begin() + starts[coarse], open.begin() + starts[coarse + 1],
                               [&](const Interval& each) { return each.range.high < key; });
      if (interval == open.end() || key < interval->range.low) {
        continue;
      }
      if (interval->bin_count == 0) {
        tally.kept.insert(tally.kept.end(), i - first, key);
        continue;
      }
      const std::size_t bin = key_distance(interval->range.low, key) >> interval->shift;
      tally.bins[interval->first_bin + bin] += static_cast<std::int64_t>(i - first);
      tally.met[static_cast<std::size_t>(interval - open.begin())].include({key, key});
    }
  }

  /// One pass over `open`, which is in rising order. Returns what is still open.
  std::vector<Interval> refine(std::vector<Interval> open) {
    std::vector<std::uint8_t> is_wanted(all_.bin_count + 1);
    static_assert(2 * kQuantileCountLimit.maximum <= UINT16_MAX);
    std::vector<std::uint16_t> starts(all_.bin_count + 1);
    for (const Interval& interval : open) {
      const std::size_t last = coarse_bin_of(interval.range.high);
      std::fill(&is_wanted[coarse_bin_of(interval.range.low)], &is_wanted[last + 1], 1);
      ++starts[last + 1];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    Tally total{std::vector<std::int64_t>(plan(open)), {}, std::vector<KeyRange<Key>>(open.size())};
    const auto take = [&](std::span<Key> keys, Tally& tally) {
      tally_keys(wanted_among(keys, is_wanted.data()), open, starts, tally);
    };
    for (const Tally& tally : gather(total, take)) {
      std::ranges::transform(total.bins, tally.bins, total.bins.begin(), std::plus{});
      total.kept.insert(total.kept.end(), tally.kept.begin(), tally.kept.end());
      for (std::size_t i = 0; i < open.size(); ++i) {
        total.met[i].include(tally.met[i]);
      }
    }

    std::vector<Interval> still_open;
    std::vector<std::int64_t> places;
    std::vector<std::int64_t> ranks;
    std::int64_t kept_count = 0;
    for (std::size_t i = 0; i < open.size(); ++i) {
      const Interval& interval = open[i];
      if (interval.bin_count > 0) {
        narrow(interval, std::span(total.bins).subspan(interval.first_bin, interval.bin_count),
               total.met[i], still_open);
        continue;
      }
      for (const std::int64_t rank : interval.ranks) {
        ranks.push_back(rank);
        places.push_back(kept_count + rank - interval.count_below);
      }
      kept_count += interval.count;
    }
    if (kept_count != std::ssize(total.kept)) {
      fail_on_changed_values();
    }
    put_in_place(total.kept, 0, places);
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      found_[ranks[i]] = total.kept[static_cast<std::size_t>(places[i])];
    }
    return still_open;
  }

  /// Gives each of `places`, which rise and count from `first`, the key that sorting would.
  static void put_in_place(std::span<Key> keys, std::int64_t first,
                           std::span<const std::int64_t> places) {
    if (!places.empty()) {
      const std::size_t half = places.size() / 2;
      const auto middle = keys.begin() + (places[half] - first);
      std::ranges::nth_element(keys, middle);
      put_in_place({keys.begin(), middle}, first, places.first(half));
      put_in_place({middle + 1, keys.end()}, places[half] + 1, places.subspan(half + 1));
    }
  }

  /// Makes an interval of each bin that holds a rank.
  void narrow(const Interval& whole, std::span<const std::int64_t> counts, KeyRange<Key> met,
              std::vector<Interval>& open) {
    std::span<const std::int64_t> ranks = whole.ranks;
    std::int64_t below = whole.count_below;
    for (std::size_t bin = 0; bin < counts.size(); below += counts[bin++]) {
      if (ranks.empty() || ranks.front() >= below + counts[bin]) {
        continue;
      }
      const auto inside = static_cast<std::size_t>(
          std::ranges::lower_bound(ranks, below + counts[bin]) - ranks.begin());
      const auto start_of = [&](std::uint64_t number) {
        return static_cast<std::uint64_t>(whole.range.low) + (number << whole.shift);
      };
      const Key high =
          bin + 1 == counts.size() ? met.high : static_cast<Key>(start_of(bin + 1) - 1);
      settle_or_open(
          {{std::max(static_cast<Key>(start_of(bin)), met.low), std::min(high, met.high)},
           counts[bin],
           below,
           ranks.first(inside)},
          open);
      ranks = ranks.subspan(inside);
    }
    if (below != whole.count_below + whole.count) {
      fail_on_changed_values();
    }
  }

  void settle_or_open(const Interval& interval, std::vector<Interval>& open) {
    const auto [low, high] = interval.range;
    // The commonest tie, in sparse or rectified values, is known without another pass.
    const bool is_all_zeros = low <= zero_ && zero_ <= high && interval.count == zero_count_;
    if (low < high && !is_all_zeros) {
      open.push_back(interval);
      return;
    }
    for (const std::int64_t rank : interval.ranks) {
      found_[rank] = is_all_zeros ? zero_ : low;
    }
  }

  const ValueWalk& walk_;
  Interval all_;
  Key zero_;
  std::int64_t zero_count_;
  std::map<std::int64_t, Key> found_;
};

/// The two ranks that a quantile lies between, by NumPy's method "linear".
struct QuantilePlace {
  std::int64_t lower = 0;
  std::int64_t upper = 0;
  double weight = 0;

  QuantilePlace(double fraction, std::int64_t count) {
    const double place = static_cast<double>(count - 1) * fraction;
    weight = place - std::floor(place);
    lower = place < static_cast<double>(count - 1) ? static_cast<std::int64_t>(place) : count - 1;
    upper = weight == 0 ? lower : lower + 1;
  }

  /// NumPy's own arithmetic, so that the last bit agrees.
  [[nodiscard]] double between(double low, double high) const {
    const double step = high - low;
    if (std::isinf(step)) {
      return std::lerp(low, high, weight);
    }
    return weight < 0.5 ? low + step * weight : high - step * (1 - weight);
  }
};

}  // namespace

void require_valid_fractions(std::span<const double> fractions) {
  require_within(kQuantileCountLimit, std::ssize(fractions));
  for (const double fraction : fractions) {
    if (!(fraction >= 0 && fraction <= 1)) {
      fail(ErrorKind::BadUsage, "a quantile is from 0 to 1, as 0.5 is the median, not {}",
           fraction);
    }
  }
}

std::vector<double> quantiles_given(const Tensor& tensor, const Statistics& statistics,
                                    std::span<const double> fractions) {
  require_valid_fractions(fractions);
  std::vector<double> values(fractions.size(), std::numeric_limits<double>::quiet_NaN());
  if (!statistics.finite || fractions.empty()) {
    return values;
  }
  const std::int64_t count =
      tensor.element_count() - statistics.nan_count - statistics.infinity_count;
  const ValueWalk walk(tensor, ValueWalk::Axes::Any);
  const std::int64_t copies = walk.copies();
  std::vector<std::int64_t> ranks;
  for (const double fraction : fractions) {
    const QuantilePlace place(fraction, count);
    ranks.insert(ranks.end(), {place.lower / copies, place.upper / copies});
  }
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  const DType dtype = tensor.dtype();
  with_key_type(dtype, [&]<class Key>(Key) {
    const KeyRange<Key> range{Keys<Key>::first_from(dtype, exact_value(statistics.finite->min)),
                              Keys<Key>::first_from(dtype, exact_value(statistics.finite->max))};
    const auto keys =
        RankSelection<Key>(walk, {range, count / copies, 0, ranks}, statistics.zero_count / copies)
            .run();
    const auto value_at = [&](std::int64_t rank) {
      return static_cast<double>(Keys<Key>::value_of(dtype, keys.at(rank / copies)));
    };
    std::ranges::transform(fractions, values.begin(), [&](double fraction) {
      const QuantilePlace place(fraction, count);
      return place.between(value_at(place.lower), value_at(place.upper));
    });
  });
  return values;
}

std::vector<double> quantiles(const Tensor& tensor, std::span<const double> fractions) {
  require_valid_fractions(fractions);
  expect_work_if_idle(2 * tensor.size_bytes());
  return quantiles_given(tensor, distinct_statistics_pass(tensor).statistics, fractions);
}

}  // namespace tenspect
