#include "plan/torch/op_table.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <mutex>
#include <unordered_map>

#include "base/text.hpp"
#include "plan/word_list.hpp"

namespace tenspect::op {
namespace {

/// In the order of `Home`.
constexpr std::array<std::string_view, 9> kHomeWords{"torch", "F", "x",  "x_",    "x.",
                                                     "np",    "a", "a.", "einops"};

using SpellingsByName = std::unordered_map<std::string_view, Spelling>;

std::string_view take_word(std::string_view& words, char separator) {
  const std::string_view word = words.substr(0, words.find(separator));
  words.remove_prefix(std::min(word.size() + 1, words.size()));
  return word;
}

/// Calls `visit` with the homes, such as "torch,x", and each name that lives there.
template <class Visit>
void for_each_name(const Op& op, const Visit& visit) {
  std::string_view homes;
  for (std::string_view rest = op.names; !rest.empty();) {
    if (const std::string_view word = take_word(rest, ' '); word.ends_with(':')) {
      homes = word.substr(0, word.size() - 1);
    } else {
      visit(homes, word);
    }
  }
}

}  // namespace

std::string_view word_for(Home home) { return kHomeWords.at(static_cast<std::size_t>(home)); }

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
      {"Products, attention and recurrence", product_ops()},
      {"Transforms and inverses", algebra_ops()},
      {"Convolutions, pools and resampling", window_ops()},
      {"Norms, dropout and losses", network_ops()},
      {"Questions", query_ops()},
  });
  return groups;
}

std::vector<Spelling> spellings_of(const Op& op) {
  std::vector<Spelling> spellings;
  for_each_name(op, [&](std::string_view homes, std::string_view name) {
    for (const std::string_view home : words_of(homes, ',')) {
      const auto place = std::find(kHomeWords.begin(), kHomeWords.end(), home) - kHomeWords.begin();
      spellings.push_back({&op, static_cast<Home>(place), name});
    }
  });
  return spellings;
}

const Spelling* find_op(Home home, std::string_view name) {
  // Each home is indexed when it is first asked for, so a short chain pays for only two.
  static std::array<std::once_flag, kHomeWords.size()> indexed;
  static std::array<SpellingsByName, kHomeWords.size()> by_home;
  const auto place = static_cast<std::size_t>(home);
  SpellingsByName& spellings = by_home.at(place);
  std::call_once(indexed.at(place), [&] {
    for (const OpGroup& group : op_groups()) {
      for (const Op& op : group.ops) {
        for_each_name(op, [&](std::string_view homes, std::string_view own) {
          if (is_word_of(homes, kHomeWords.at(place), ',')) {
            spellings.emplace(own, Spelling{&op, home, own});
          }
        });
      }
    }
  });
  const auto found = spellings.find(name);
  return found == spellings.end() ? nullptr : &found->second;
}

bool is_layout_op(const Op& op) {
  return std::holds_alternative<LayoutRule>(op.rule) ||
         std::holds_alternative<PartsRule>(op.rule) || std::holds_alternative<Shorthand>(op.rule);
}

}  // namespace tenspect::op
