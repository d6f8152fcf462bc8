#include "report/inspect/lines.hpp"

#include <algorithm>
#include <memory>
#include <string_view>

namespace tenspect {
namespace {

/// Of the word at `start`, together with the numbers after it.
std::size_t end_of_phrase(const std::string& text, std::size_t start) {
  std::size_t end = text.find(' ', start + 1);
  while (end != std::string::npos && text[end - 1] != ',' &&
         std::string_view("-0123456789").find(text[end + 1]) != std::string_view::npos) {
    end = text.find(' ', end + 1);
  }
  return std::min(end, text.size());
}

}  // namespace

void write_wrapped(const TextOutput& out, const std::string& text, std::size_t indent) {
  std::string line;
  std::size_t width = 0;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = end_of_phrase(text, start);
    std::string_view word = std::string_view(text).substr(start, end - start);
    if (out.style.is_terminal && width > indent &&
        width + display_width(word) > out.style.columns) {
      out.line(line);
      line.assign(indent, ' ');
      width = indent;
      word.remove_prefix(1);
    }
    line += word;
    width += display_width(word);
    start = end;
  }
  out.line(line);
}

void write_fact(const TextOutput& out, std::string_view label, const std::string& text) {
  constexpr std::size_t kLabelColumns = 11;
  const std::string padding(kLabelColumns - label.size(), ' ');
  write_wrapped(out, out.style.painted(Tone::Faint, label) + padding + text, kLabelColumns);
}

TextOutput as_commentary(const TextOutput& out) {
  if (out.style.is_terminal) {
    return out;
  }
  const auto is_line_begun = std::make_shared<bool>(false);
  return {out.style, [&out, is_line_begun](std::string_view text) {
            while (!text.empty()) {
              const std::string_view piece =
                  text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
              text.remove_prefix(piece.size());
              if (*is_line_begun || piece != "\n") {
                out.write(*is_line_begun ? "" : "# ");
                out.write(piece);
                *is_line_begun = !piece.ends_with('\n');
              }
            }
          }};
}

}  // namespace tenspect
