#pragma once

#include <stdexcept>
#include <string>

namespace tenspect {

/// Bad input or bad usage. `what()` is one line: "FILE: NAME: MESSAGE", less the parts not known.
class Error : public std::runtime_error {
 public:
  explicit Error(std::string message, std::string file = {}, std::string name = {});

  [[nodiscard]] const std::string& message() const noexcept { return message_; }
  /// As `what()`, but whole even if a name holds a NUL.
  [[nodiscard]] std::string line() const;
  /// The file at fault, or empty.
  [[nodiscard]] const std::string& file() const noexcept { return file_; }
  /// The tensor at fault, or empty.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

 private:
  std::string message_;
  std::string file_;
  std::string name_;
};

}  // namespace tenspect
