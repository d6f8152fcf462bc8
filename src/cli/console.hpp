#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_writer.hpp"
#include "report/style.hpp"
#include "tenspect/error.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

class Spool;

enum class OutputMode : std::uint8_t { Text, Json };
enum class ColourChoice : std::uint8_t { Auto, Always, Never };

/// "--cast float16", quoted for a shell.
[[nodiscard]] std::string as_flag(const Setting& setting);

/// Standard output and standard error.
class Console {
 public:
  Console(OutputMode mode, ColourChoice colour);
  Console(const Console&) = delete;
  Console(Console&&) = delete;
  Console& operator=(const Console&) = delete;
  Console& operator=(Console&&) = delete;
  ~Console();

  [[nodiscard]] bool wants_json() const noexcept { return mode_ == OutputMode::Json; }

  [[nodiscard]] const TextOutput& text() const noexcept { return text_; }
  /// Standard error, for an error's details that take more than a line.
  [[nodiscard]] TextOutput diagnostics();
  /// The document, an object, is held back until `flush`, so that a late error can take its place.
  /// It then gains the keys "skipped" and "notes".
  [[nodiscard]] JsonWriter json();

  /// One line on standard error; made `printable` here.
  void note(std::string_view message);
  void notes(std::span<const std::string> messages);
  /// For the document's "skipped". Call it after selection.
  void skipped(std::span<const Skipped> parts);
  /// One line on standard error, for a command that carries on after an error.
  void error(const Error& error);

  /// Ends the run with `error`: its line, and under --json a document in place of any other.
  void abort(const Error& error);
  /// Throws `Error` if standard output cannot be written.
  void flush();

 private:
  void write_text(std::string_view text);
  void flush_text();
  void write_common_keys() const;

  OutputMode mode_;
  ColourChoice colour_;
  TextOutput text_;
  std::string pending_text_;
  std::unique_ptr<Spool> document_;
  std::vector<Skipped> skipped_;
  std::vector<std::string> notes_;
};

/// Writes the "errors" key and its list, which a document must have on exit 2.
void write_errors(JsonWriter& json, std::span<const Error> errors);

}  // namespace tenspect
