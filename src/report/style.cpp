#include "report/style.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace tenspect {
namespace {

/// fmt knows which characters are wide, and shows it in how much it pads.
std::size_t uncoloured_width(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), [](unsigned char letter) { return letter < 0x80; })) {
    return text.size();
  }
  return text.size() - (fmt::formatted_size("{:<{}}", text, text.size()) - text.size());
}

}  // namespace

std::string Style::painted(Tone tone, std::string_view text) const {
  constexpr std::array kCodes{"", "1", "2", "32", "33", "1;31"};
  if (!has_colour || tone == Tone::Plain || text.empty()) {
    return std::string(text);
  }
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(tone)), text);
}

void TextOutput::line(std::string_view text) const {
  write(text);
  write("\n");
}

std::string report_text(const std::function<void(const TextOutput&)>& write,
                        std::span<const Error> errors, std::span<const std::string> notes) {
  std::string report;
  const TextOutput out{{}, [&](std::string_view piece) { report += piece; }};
  write(out);
  for (const Error& error : errors) {
    out.line("error: " + printable(error.line()));
  }
  for (const std::string& note : notes) {
    out.line("note: " + printable(note));
  }
  return report;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  for (std::size_t code = 0; (code = text.find('\x1b')) != std::string_view::npos;) {
    width += uncoloured_width(text.substr(0, code));
    text.remove_prefix(std::min(text.find('m', code), text.size() - 1) + 1);
  }
  return width + uncoloured_width(text);
}

}  // namespace tenspect
