#include "plan/torch/op_table.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <unordered_map>

#include "base/text.hpp"

namespace tenspect::op {
namespace {

/// In the order of `Home`.
constexpr std::array<std::string_view, 9> kHomeWords{"torch", "F", "x",  "x_",    "x.",
                                                     "np",    "a", "a.", "einops"};

using SpellingsByName = std::unordered_map<std::string_view, Spelling>;

}  // namespace

std::span<const OpGroup> op_groups() {
  static const auto groups = std::to_array<OpGroup>({
      {"Reshaping", reshaping_ops()},
      {"Reordering", reordering_ops()},
      {"Slicing", slicing_ops()},
      {"Other views", striding_ops()},
      {"Copies and casts", copying_ops()},
      {"einops", einops_ops()},
      {"Factories", factory_ops()},
      {"Elementwise", elementwise_ops()},
      {"Reductions, scans and sorts", reducing_ops()},
      {"Joining, repeating and padding", joining_ops()},
      {"Indexing", indexing_ops()},
      {"Products and attention", product_ops()},
      {"Convolutions, pools, norms and losses", network_ops()},
      {"Questions", query_ops()},
  });
  return groups;
}

std::vector<Spelling> spellings_of(const Op& op) {
  std::vector<Spelling> spellings;
  std::vector<std::string_view> homes;
  for (const std::string_view word : words_of(op.names)) {
    if (word.ends_with(':')) {
      homes = words_of(word.substr(0, word.size() - 1), ',');
      continue;
    }
    for (const std::string_view home : homes) {
      const auto place = std::find(kHomeWords.begin(), kHomeWords.end(), home) - kHomeWords.begin();
      spellings.push_back({&op, static_cast<Home>(place), word});
    }
  }
  return spellings;
}

const Spelling* find_op(Home home, std::string_view name) {
  static const auto by_home = [] {
    std::array<SpellingsByName, kHomeWords.size()> index;
    for (const OpGroup& group : op_groups()) {
      for (const Op& op : group.ops) {
        for (const Spelling& spelling : spellings_of(op)) {
          index.at(static_cast<std::size_t>(spelling.home)).emplace(spelling.name, spelling);
        }
      }
    }
    return index;
  }();
  const SpellingsByName& spellings = by_home.at(static_cast<std::size_t>(home));
  const auto found = spellings.find(name);
  return found == spellings.end() ? nullptr : &found->second;
}

bool is_layout_op(const Op& op) {
  return std::holds_alternative<LayoutRule>(op.rule) || std::holds_alternative<PartsRule>(op.rule) ||
         std::holds_alternative<Shorthand>(op.rule);
}

}  // namespace tenspect::op
