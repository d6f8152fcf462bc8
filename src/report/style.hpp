#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "tenspect/error.hpp"

namespace tenspect {

enum class Tone : std::uint8_t { Plain, Strong, Faint, Good, Warning, Bad };

/// What a stream can show.
struct Style {
  bool is_terminal = false;
  bool has_colour = false;
  /// The terminal's width, or 100 where there is none.
  std::size_t columns = 100;
  /// How advice spells a setting.
  SettingWording word_setting = as_keyword;

  /// `text` in its colour, if there is colour.
  [[nodiscard]] std::string painted(Tone tone, std::string_view text) const;
};

/// Where a text report goes. Text from a file must pass through `printable` first.
struct TextOutput {
  Style style;
  std::function<void(std::string_view)> write;

  void line(std::string_view text = {}) const;
};

/// For the library's callers: what `write` reports, then a line for each error and note.
[[nodiscard]] std::string report_text(const std::function<void(const TextOutput&)>& write,
                                      std::span<const Error> errors,
                                      std::span<const std::string> notes);

/// The columns that `text` takes on a terminal, not counting colour codes.
[[nodiscard]] std::size_t display_width(std::string_view text);

}  // namespace tenspect
