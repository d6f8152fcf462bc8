#include "commands/stack/item_order.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

std::uint64_t next_split_mix(std::uint64_t& state) {
  state += 0x9e3779b97f4a7c15;
  std::uint64_t bits = state;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// Fisher-Yates over the whole groups of `size` items, from the last one down, on SplitMix64. The
/// order for a seed is a promise to users: it is the same on every platform and in every version.
void shuffle_groups(std::span<std::uint32_t> order, std::size_t size, std::uint64_t seed) {
  for (std::size_t count = order.size() / size; count > 1; --count) {
    // The remainder's bias is below count / 2^64.
    if (const std::size_t other = next_split_mix(seed) % count; other != count - 1) {
      std::ranges::swap_ranges(order.subspan((count - 1) * size, size),
                               order.subspan(other * size, size));
    }
  }
}

std::int64_t element_total_of(const ItemField* field) {
  std::int64_t total = 0;
  for (const ItemBlock& block : field->column->blocks()) {
    total += std::min(block.values().element_count(), INT64_MAX - total);
  }
  return total;
}

/// Shortest first, by the largest ragged field; among equals by the next, and then as they came.
void sort_by_length(std::span<std::uint32_t> order, const ItemSet& items) {
  std::vector<const ItemField*> ragged;
  for (const ItemField& field : items.fields) {
    if (field.is_ragged()) {
      ragged.push_back(&field);
    }
  }
  std::ranges::stable_sort(ragged, std::greater{}, element_total_of);
  // A stable sort for each field, from the least significant one.
  std::vector<std::uint32_t> sizes(items.origins->size());
  for (auto field = ragged.rbegin(); field != ragged.rend(); ++field) {
    for (const ItemBlock& block : (*field)->column->blocks()) {
      const std::int64_t inner_count = block.inner_count();
      for (std::size_t row = 0; row < block.size(); ++row) {
        sizes[block.item(row)] = static_cast<std::uint32_t>(
            std::min<std::int64_t>(block.length(row) * inner_count, UINT32_MAX));
      }
    }
    const auto size_of = [&](std::uint32_t item) { return sizes[item]; };
    if (!std::ranges::is_sorted(order, {}, size_of)) {
      std::ranges::stable_sort(order, {}, size_of);
    }
  }
}

}  // namespace

ItemList stacking_order(const ItemSet& items, const StackRequest& request) {
  ItemList list{.count = items.origins->size()};
  const auto batch_size = static_cast<std::size_t>(request.batch_size.value_or(1));
  if (request.short_batch == ShortBatch::Dropped) {
    if (list.count < batch_size) {
      fail(ErrorKind::BadUsage,
           "dropping the short batch leaves no batch: the size {} is more than the {} (lower it)",
           batch_size, count_text(static_cast<std::int64_t>(list.count), "item"));
    }
    list.count -= list.count % batch_size;
  }
  const bool is_bucketed = request.grouping == Grouping::ByLength;
  if (!is_bucketed && !request.shuffle_seed) {
    return list;
  }
  // Buckets are made of the items that stay, or it would always be the longest that are dropped.
  std::vector<std::uint32_t> order(is_bucketed ? list.count : items.origins->size());
  std::iota(order.begin(), order.end(), std::uint32_t{0});
  if (is_bucketed) {
    sort_by_length(order, items);
  }
  if (request.shuffle_seed) {
    shuffle_groups(order, is_bucketed ? batch_size : 1, *request.shuffle_seed);
  }
  list.order = std::make_shared<const std::vector<std::uint32_t>>(std::move(order));
  return list;
}

}  // namespace tenspect
