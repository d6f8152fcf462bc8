#pragma once

#include <cstddef>
#include <string_view>

namespace tenspect {

/// Whether `word` is one of `words`, which have a single `separator` between them.
[[nodiscard]] inline bool is_word_of(std::string_view words, std::string_view word,
                                     char separator = ' ') {
  if (word.empty() || word.find(separator) != std::string_view::npos) {
    return false;
  }
  for (std::size_t at = words.find(word); at != std::string_view::npos;
       at = words.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == separator) &&
        (end == words.size() || words[end] == separator)) {
      return true;
    }
  }
  return false;
}

}  // namespace tenspect
