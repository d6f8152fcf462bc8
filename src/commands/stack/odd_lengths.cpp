#include "commands/stack/odd_lengths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/text.hpp"

namespace tenspect {
namespace {

/// Each field is compared with one of each kind of length, and no real dataset has more kinds.
constexpr std::size_t kMostKindsOfLength = 16;

/// The items in which the lengths differ; nothing if they are too many to be slips, which is more
/// than one, and more than one in twenty.
std::optional<std::vector<std::size_t>> items_of_odd_length(const ItemField& first,
                                                            const ItemField& second) {
  const std::size_t count = first.column->size();
  const ItemList left{first.column, nullptr, 0, count};
  const ItemList right{second.column, nullptr, 0, count};
  std::vector<std::size_t> odd;
  for (std::size_t item = 0; item < count;) {
    const ItemRun one = left.run_at(item, count);
    const ItemRun other = right.run_at(item, item + one.count);
    for (std::size_t i = 0; i < other.count; ++i, ++item) {
      if (one.block->length(one.row + i) != other.block->length(other.row + i)) {
        odd.push_back(item);
      }
      if (odd.size() > std::max<std::size_t>(count / 20, 1)) {
        return std::nullopt;
      }
    }
  }
  return odd;
}

std::string odd_length_note(const ItemSet& items, const ItemField& first, const ItemField& second,
                            const std::vector<std::size_t>& odd) {
  const std::int64_t more = std::ssize(odd) - 1;
  return fmt::format(
      "{}: '{}' has length {} and '{}' has {}, but their lengths agree in the other {}{}",
      origin_text(items.origins->of(odd[0])), excerpt(second.stacked_name()),
      second.column->tensor(odd[0]).shape()[0], excerpt(first.stacked_name()),
      first.column->tensor(odd[0]).shape()[0],
      count_text(static_cast<std::int64_t>(items.origins->size() - odd.size()), "item"),
      more == 0 ? ""
                : fmt::format(" ({} more like it, from {})", count_text(more),
                              origin_text(items.origins->of(odd[1]))));
}

}  // namespace

std::vector<std::string> odd_length_notes(const ItemSet& items) {
  std::vector<std::string> notes;
  // Of two items, neither is the odd one.
  if (items.origins->size() < 3 || std::ranges::none_of(items.fields, &ItemField::is_ragged)) {
    return notes;
  }
  std::vector<const ItemField*> kinds;
  for (const ItemField& field : items.fields) {
    if (field.samples.front().rank() == 0) {
      continue;
    }
    const auto is_like = [&](const ItemField* kind) {
      const auto odd = items_of_odd_length(*kind, field);
      if (odd && !odd->empty()) {
        notes.push_back(odd_length_note(items, *kind, field, *odd));
      }
      return odd.has_value();
    };
    if (std::ranges::none_of(kinds, is_like) && kinds.size() < kMostKindsOfLength) {
      kinds.push_back(&field);
    }
  }
  return notes;
}

}  // namespace tenspect
