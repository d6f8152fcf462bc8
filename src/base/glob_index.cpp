#include "base/glob_index.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <string_view>
#include <utility>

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
      std::size_t child = child_of(node, letter);
      if (child == kNoNode) {
        child = nodes_.size();
        nodes_.push_back(
            {kNoNode, std::exchange(nodes_[node].first_child, child), kNoText, letter});
      }
      node = child;
    }
    starts_text_[static_cast<unsigned char>(text.front())] = true;
    if (nodes_[node].text == kNoText) {
      nodes_[node].text = postings_.size();
      postings_.emplace_back();
    }
    return nodes_[node].text;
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

  [[nodiscard]] const NamePlaces& names_with(std::size_t text) const { return postings_[text]; }

 private:
  /// The root is no node's child or sibling.
  static constexpr std::size_t kNoNode = 0;
  static constexpr std::size_t kNoText = SIZE_MAX;

  struct Node {
    std::size_t first_child = kNoNode;
    std::size_t next_sibling = kNoNode;
    /// The one that ends here.
    std::size_t text = kNoText;
    char letter = 0;
  };

  [[nodiscard]] std::size_t child_of(std::size_t node, char letter) const {
    std::size_t child = nodes_[node].first_child;
    while (child != kNoNode && nodes_[child].letter != letter) {
      child = nodes_[child].next_sibling;
    }
    return child;
  }

  void post_prefixes_of(std::string_view rest, std::size_t place) {
    std::size_t node = 0;
    for (const char letter : rest) {
      node = child_of(node, letter);
      if (node == kNoNode) {
        return;
      }
      if (const std::size_t text = nodes_[node].text;
          text != kNoText && (postings_[text].empty() || postings_[text].back() != place)) {
        postings_[text].push_back(place);
      }
    }
  }

  std::vector<Node> nodes_{1};
  std::vector<NamePlaces> postings_;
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

/// At least the names, of `count`, that hold all of `texts`.
NamePlaces names_with_all(RequiredTexts texts, const TextPostings& postings, std::size_t count) {
  if (texts.empty()) {
    NamePlaces all(count);
    std::iota(all.begin(), all.end(), std::size_t{0});
    return all;
  }
  std::ranges::sort(texts, {}, [&](std::size_t text) { return postings.names_with(text).size(); });
  NamePlaces places = postings.names_with(texts.front());
  for (const std::size_t text : std::span(texts).subspan(1)) {
    // A text that most names hold, such as ".weight", would rule out too few to be worth it.
    if (2 * postings.names_with(text).size() > count) {
      break;
    }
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
