#include "base/glob_index.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <string_view>
#include <unordered_map>

#include "base/names.hpp"

namespace tenspect {
namespace {

/// Longer text is indexed in pieces, which bounds the work at each byte of a name.
constexpr std::size_t kLongestIndexedText = 48;
/// A glob with more is tried on every name.
constexpr std::size_t kMostIndexedChoices = 256;

/// Runs of text that every name holds which `glob`, without braces, matches.
std::vector<std::string> plain_runs_of(std::string_view glob) {
  std::vector<std::string> runs(1);
  for (std::size_t at = 0; at < glob.size(); ++at) {
    if (glob[at] == '[') {
      const bool is_negated =
          glob.substr(at).starts_with("[!") || glob.substr(at).starts_with("[^");
      const std::size_t close = glob.find(']', at + (is_negated ? 3 : 2));
      // Where a set with a class or an escape in it ends is left to fnmatch.
      if (close == std::string_view::npos || glob.find_first_of("[\\", at + 1) < close) {
        break;
      }
      at = close;
      runs.emplace_back();
    } else if (glob[at] == '*' || glob[at] == '?') {
      runs.emplace_back();
    } else {
      if (runs.back().size() == kLongestIndexedText) {
        runs.emplace_back();
      }
      runs.back() += glob[at] == '\\' && at + 1 < glob.size() ? glob[++at] : glob[at];
    }
  }
  std::erase(runs, "");
  return runs;
}

using NamePlaces = std::vector<std::size_t>;

/// An inverted index: a trie of texts, each with the names that hold it.
class TextPostings {
 public:
  /// The number under which `names_with` knows `text`.
  std::size_t add(std::string_view text) {
    std::size_t node = 0;
    for (const char letter : text) {
      const auto [edge, is_new] = edges_.try_emplace(edge_key(node, letter), nodes_.size());
      if (is_new) {
        nodes_.emplace_back();
      }
      node = edge->second;
    }
    starts_text_[static_cast<unsigned char>(text.front())] = true;
    nodes_[node].ends_text = true;
    return node;
  }

  void find_in(std::span<const std::string> names) {
    for (std::size_t place = 0; place < names.size(); ++place) {
      for (std::string_view rest = names[place]; !rest.empty(); rest.remove_prefix(1)) {
        if (starts_text_[static_cast<unsigned char>(rest.front())]) {
          post_prefixes_of(rest, place);
        }
      }
    }
  }

  [[nodiscard]] const NamePlaces& names_with(std::size_t text) const { return nodes_[text].names; }

 private:
  struct Node {
    bool ends_text = false;
    NamePlaces names;
  };

  static std::size_t edge_key(std::size_t node, char letter) {
    return node << 8U | static_cast<unsigned char>(letter);
  }

  void post_prefixes_of(std::string_view rest, std::size_t place) {
    std::size_t at = 0;
    for (const char letter : rest) {
      const auto edge = edges_.find(edge_key(at, letter));
      if (edge == edges_.end()) {
        return;
      }
      at = edge->second;
      Node& node = nodes_[at];
      if (node.ends_text && (node.names.empty() || node.names.back() != place)) {
        node.names.push_back(place);
      }
    }
  }

  std::vector<Node> nodes_{1};
  std::unordered_map<std::size_t, std::size_t> edges_;
  std::array<bool, 256> starts_text_{};
};

/// The texts of one way to read a glob. A name must hold all of them.
using RequiredTexts = std::vector<std::size_t>;

/// Its braces as plain text, and each of their choices.
std::vector<RequiredTexts> readings_of(const std::string& glob, TextPostings& postings) {
  std::vector<std::string> spellings;
  if (glob.find('{') != std::string::npos) {
    spellings = expand_braces(glob, kMostIndexedChoices).value_or(std::vector<std::string>{"*"});
  }
  spellings.push_back(glob);
  std::vector<RequiredTexts> readings;
  for (const std::string& spelling : spellings) {
    RequiredTexts& texts = readings.emplace_back();
    for (const std::string& run : plain_runs_of(spelling)) {
      texts.push_back(postings.add(run));
    }
  }
  return readings;
}

NamePlaces names_with_all(RequiredTexts texts, const TextPostings& postings, std::size_t count) {
  if (texts.empty()) {
    NamePlaces all(count);
    std::iota(all.begin(), all.end(), std::size_t{0});
    return all;
  }
  std::ranges::sort(texts, {}, [&](std::size_t text) { return postings.names_with(text).size(); });
  NamePlaces places = postings.names_with(texts.front());
  for (const std::size_t text : std::span(texts).subspan(1)) {
    std::erase_if(places, [&](std::size_t place) {
      return !std::ranges::binary_search(postings.names_with(text), place);
    });
  }
  return places;
}

}  // namespace

std::vector<std::vector<std::size_t>> match_globs(std::span<const std::string> globs,
                                                  std::span<const std::string> names) {
  TextPostings postings;
  std::vector<std::vector<RequiredTexts>> readings;
  for (const std::string& glob : globs) {
    readings.push_back(readings_of(glob, postings));
  }
  postings.find_in(names);
  std::vector<NamePlaces> matches(globs.size());
  for (std::size_t glob = 0; glob < globs.size(); ++glob) {
    NamePlaces& places = matches[glob];
    for (const RequiredTexts& texts : readings[glob]) {
      std::ranges::copy(names_with_all(texts, postings, names.size()), std::back_inserter(places));
    }
    std::ranges::sort(places);
    places.erase(std::unique(places.begin(), places.end()), places.end());
    std::erase_if(places,
                  [&](std::size_t place) { return !glob_matches(globs[glob], names[place]); });
  }
  return matches;
}

}  // namespace tenspect
