#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace tenspect {

enum class ErrorKind : std::uint8_t {
  /// A file is damaged, or values do not allow what was asked.
  BadInput,
  /// The call or its options are wrong, whatever the files hold.
  BadUsage,
  /// No such file or tensor.
  NotFound,
  /// The input may be sound, but tenspect cannot read or write its kind.
  Unsupported,
  /// See docs/limits.md.
  PastLimit,
  /// The operating system or a device refused, as with a full disk.
  System,
  /// By `Context::cancel`.
  Cancelled,
};

/// An option of a call, such as `{"cast", "float16"}` or `{"allow_skipped"}`.
struct Setting {
  std::string name;
  /// Empty for a switch.
  std::string value;
};

/// How a front end spells a setting.
using SettingWording = std::string (*)(const Setting&);
/// "cast=float16".
[[nodiscard]] std::string as_keyword(const Setting& setting);

/// A remedy that takes other settings.
struct Hint {
  /// Such as "add {}": each "{}" stands for the next setting. It holds no text from a file.
  std::string pattern;
  std::vector<Setting> settings;

  [[nodiscard]] std::string text(SettingWording wording = as_keyword) const;
};

/// Bad input or bad usage. `what()` is one line: "FILE: NAME: MESSAGE (HINT)", less the parts not
/// known.
class Error : public std::runtime_error {
 public:
  explicit Error(std::string message, std::string file = {}, std::string name = {});
  Error(ErrorKind kind, std::string message, Hint hint = {}, std::string file = {},
        std::string name = {});

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }
  [[nodiscard]] const std::string& message() const noexcept { return message_; }
  /// Its pattern is empty if there is none.
  [[nodiscard]] const Hint& hint() const noexcept { return hint_; }
  /// "MESSAGE (HINT)".
  [[nodiscard]] std::string message_and_hint(SettingWording wording = as_keyword) const;
  /// As `what()`, but whole even if a name holds a NUL.
  [[nodiscard]] std::string line(SettingWording wording = as_keyword) const;
  /// The file at fault, or empty.
  [[nodiscard]] const std::string& file() const noexcept { return file_; }
  /// The tensor at fault, or empty.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

 private:
  ErrorKind kind_;
  std::string message_;
  Hint hint_;
  std::string file_;
  std::string name_;
};

}  // namespace tenspect
