#include "commands/inspect/ordering.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <tuple>
#include <unordered_map>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "layout/scalar_text.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

struct SortKeyName {
  std::string_view name;
  SortKey key;
};

constexpr auto kSortKeyNames = std::to_array<SortKeyName>({
    {"name", SortKey::Name},
    {"position", SortKey::Position},
    {"offset", SortKey::Position},
    {"file", SortKey::Position},
    {"size", SortKey::Size},
    {"bytes", SortKey::Size},
    {"elements", SortKey::Elements},
    {"min", SortKey::Min},
    {"max", SortKey::Max},
    {"absmax", SortKey::AbsMax},
    {"mean", SortKey::Mean},
    {"std", SortKey::Std},
    {"nan", SortKey::NaN},
    {"inf", SortKey::Infinity},
    {"zeros", SortKey::Zeros},
});

constexpr Wide kLacksSortNumber = -std::numeric_limits<Wide>::infinity();

Wide sort_number_of(const Statistics& statistics, SortKey key) {
  const std::optional<FiniteSummary>& finite = statistics.finite;
  switch (key) {
    case SortKey::Min:
      return finite ? -exact_value(finite->min) : kLacksSortNumber;
    case SortKey::Max:
      return finite ? exact_value(finite->max) : kLacksSortNumber;
    case SortKey::AbsMax:
      return finite ? largest_magnitude(*finite) : kLacksSortNumber;
    case SortKey::Mean:
      return finite ? finite->mean : kLacksSortNumber;
    case SortKey::Std:
      return finite ? finite->standard_deviation : kLacksSortNumber;
    case SortKey::NaN:
      return static_cast<Wide>(statistics.nan_count);
    case SortKey::Infinity:
      return static_cast<Wide>(statistics.infinity_count);
    default:
      return static_cast<Wide>(statistics.zero_count);
  }
}

using TensorOrder = std::vector<std::size_t>;

/// An archive's members have no offsets in common, so they rank as their first tensors do.
void order_by_position(const std::vector<InspectedTensor>& tensors, TensorOrder& order) {
  std::unordered_map<const Source*, std::size_t> source_ranks;
  std::vector<std::tuple<std::size_t, std::size_t, std::int64_t, std::int64_t>> positions;
  for (const InspectedTensor& inspected : tensors) {
    std::size_t rank = positions.size();
    std::int64_t offset_bytes = 0;
    if (const ByteRange* saved = saved_bytes_of(inspected.tensor()); saved && saved->source) {
      rank = source_ranks.emplace(saved->source.get(), rank).first->second;
      offset_bytes = saved->offset_bytes;
    }
    positions.emplace_back(inspected.input, rank, offset_bytes,
                           inspected.tensor().layout().storage_begin());
  }
  std::stable_sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
    return positions[left] < positions[right];
  });
}

void order_by_name(const std::vector<InspectedTensor>& tensors, TensorOrder& order) {
  const auto is_before = [&](std::size_t left, std::size_t right) {
    return tensors[left].input != tensors[right].input
               ? tensors[left].input < tensors[right].input
               : natural_less(tensors[left].name(), tensors[right].name());
  };
  if (!std::is_sorted(order.begin(), order.end(), is_before)) {
    std::stable_sort(order.begin(), order.end(), is_before);
  }
}

void order_by_number(const std::vector<InspectedTensor>& tensors, SortKey key, TensorOrder& order) {
  std::vector<Wide> numbers;
  numbers.reserve(tensors.size());
  for (const InspectedTensor& inspected : tensors) {
    numbers.push_back(sort_score(inspected, key));
  }
  std::stable_sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
    return numbers[left] > numbers[right];
  });
}

}  // namespace

SortKey parse_sort_key(std::string_view text) {
  const std::string wanted = lower_case(trimmed(text));
  std::vector<std::string> known;
  std::optional<SortKey> previous;
  for (const SortKeyName& each : kSortKeyNames) {
    if (each.name == wanted) {
      return each.key;
    }
    if (each.key != previous) {
      known.emplace_back(each.name);
    }
    previous = each.key;
  }
  fail(ErrorKind::BadUsage, "'{}' is not a key to sort by; use one of {}", excerpt(text),
       joined(known, ", "));
}

Wide sort_score(const InspectedTensor& inspected, SortKey key) {
  if (is_statistic(key)) {
    return inspected.findings ? sort_number_of(inspected.findings->statistics, key)
                              : kLacksSortNumber;
  }
  const Tensor& tensor = inspected.tensor();
  return static_cast<Wide>(key == SortKey::Size ? tensor.size_bytes() : tensor.element_count());
}

void sort_tensors(Inspection& inspection, SortKey key) {
  std::vector<InspectedTensor>& tensors = inspection.tensors;
  TensorOrder order(tensors.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  if (key == SortKey::Position) {
    order_by_position(tensors, order);
  } else {
    order_by_name(tensors, order);
  }
  if (!keeps_inputs_apart(key)) {
    order_by_number(tensors, key, order);
  }
  std::vector<InspectedTensor> sorted;
  sorted.reserve(tensors.size());
  for (const std::size_t place : order) {
    sorted.push_back(std::move(tensors[place]));
  }
  tensors = std::move(sorted);
}

}  // namespace tenspect
