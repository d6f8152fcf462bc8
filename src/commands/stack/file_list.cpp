#include "commands/stack/file_list.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/text/text_file.hpp"
#include "io/codecs/utf16.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"
#include "io/url.hpp"

namespace tenspect {
namespace {

constexpr Limit kFileListLimit{"the size of a list of files in bytes", kGiB};

std::vector<std::string> split_file_list(std::string_view text) {
  const std::string_view separators =
      text.find('\0') == std::string_view::npos ? "\r\n" : std::string_view("\0", 1);
  std::vector<std::string> operands;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of(separators));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (has_binary_bytes(line) && !store_for(line).exists(std::string(line))) {
      fail("this is binary, not a list of paths (give tensor files as operands)");
    }
    // White space around a path is a slip, unless a file really has that name.
    const std::string_view bare = trimmed(line);
    if (!bare.empty()) {
      const bool is_literal =
          bare.size() != line.size() && store_for(line).exists(std::string(line));
      operands.push_back(key_of_operand(std::string(is_literal ? line : bare)));
    }
  }
  return operands;
}

/// As an index does, a remote list names files from its own folder, and none outside it.
std::vector<std::string> remote_operands(const std::string& list, std::string_view text) {
  std::vector<std::string> operands;
  for (const std::string_view written : words_of(text, '\n')) {
    const std::string_view line = trimmed(written);
    if (is_url(line)) {
      fail("a list that is a URL names files from its own folder, not by URLs (download the list)");
    }
    if (!line.empty()) {
      const std::size_t split = std::min(line.find("::"), line.size());
      std::string path = sibling_path(list, line.substr(0, split));
      operands.push_back(path.append(line.substr(split)));
    }
  }
  return operands;
}

}  // namespace

std::vector<std::string> read_file_list(const std::string& path) {
  return in_context(key_of_path(path), {}, [&] {
    const SourcePtr source = as_utf8(store_for(path).open(path));
    require_within(kFileListLimit, source->size_bytes());
    const std::string text = text_sample(*source, source->size_bytes());
    return is_url(path) ? remote_operands(key_of_path(path), text) : split_file_list(text);
  });
}

}  // namespace tenspect
