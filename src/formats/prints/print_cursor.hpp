#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/prints/printed_tensor.hpp"

namespace tenspect {

inline constexpr std::string_view kPrintSpace = " \t\r\n";

/// A place in printed text. To look ahead, copy it.
class PrintCursor {
 public:
  explicit PrintCursor(std::string_view text, std::size_t position = 0)
      : text_(text), position_(position) {}

  [[nodiscard]] std::string_view text() const noexcept { return text_; }
  [[nodiscard]] std::size_t position() const noexcept { return position_; }
  [[nodiscard]] std::string_view rest() const { return text_.substr(position_); }
  /// A zero at the end.
  [[nodiscard]] char peek() const { return position_ < text_.size() ? text_[position_] : '\0'; }
  /// Whether nothing but blanks is left of the line.
  [[nodiscard]] bool is_at_line_end() const;

  void advance(std::size_t count = 1) { position_ += count; }
  void skip_any_of(std::string_view characters);
  void skip_blanks() { skip_any_of(" \t"); }
  /// At a line's start: notes a launcher's mark such as "[rank0]:", "3:" or "web-1 |".
  void note_line_mark();
  /// Also C's comments, and the noted mark where a later line repeats it.
  void skip_space();
  /// To the line's end.
  void skip_line();

  // Each of these passes what it names, or else stays where it is.

  bool take(std::string_view wanted);
  /// Such as "torch.float32"; may be empty.
  std::string_view take_name();
  std::optional<std::int64_t> take_index();
  /// A bool, an integer, a float or a complex number, as Python, NumPy, PyTorch or C writes it.
  std::optional<Scalar> take_number(DigitTally& digits);
  /// Three dots, or the character for them.
  bool take_ellipsis();

  /// From 1. Slow.
  [[nodiscard]] std::int64_t line() const;
  /// These throw an `Error` that gives the line.
  [[noreturn]] void refuse(std::string_view cause) const;
  [[noreturn]] void refuse_ellipsis() const;

 private:
  void skip_white_space();
  [[nodiscard]] std::string_view take_numeral();
  [[nodiscard]] std::optional<Scalar> take_bare_number(DigitTally& digits);

  std::string_view text_;
  std::size_t position_;
  std::string_view line_mark_;
};

[[nodiscard]] bool is_name_character(char character);

}  // namespace tenspect
