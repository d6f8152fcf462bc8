#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json_writer.hpp"
#include "report/style.hpp"
#include "tenspect/context.hpp"
#include "tenspect/error.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

class Spool;

enum class OutputMode : std::uint8_t { Text, Json, Both };
enum class ColourChoice : std::uint8_t { Auto, Always, Never };

/// "--cast float16", quoted for a shell.
[[nodiscard]] std::string as_flag(const Setting& setting);

/// All that a command says, for a front end other than the terminal.
struct Transcript {
  std::string text;
  std::string json;
  std::vector<std::string> notes;
  std::vector<Error> errors;
  /// What `Console::diagnostics` was given.
  std::string error_details;
};

/// Where a command's words go.
class Console {
 public:
  /// To standard output and standard error.
  Console(OutputMode mode, ColourChoice colour);
  /// To `transcript`, as both text and JSON.
  Console(Transcript& transcript, ColourChoice colour, SettingWording wording);
  Console(const Console&) = delete;
  Console(Console&&) = delete;
  Console& operator=(const Console&) = delete;
  Console& operator=(Console&&) = delete;
  ~Console();

  /// Both may be true, so a command asks for each.
  [[nodiscard]] bool wants_json() const noexcept { return mode_ != OutputMode::Text; }
  [[nodiscard]] bool wants_text() const noexcept { return mode_ != OutputMode::Json; }

  [[nodiscard]] const TextOutput& text() const noexcept { return text_; }
  /// Standard error, for an error's details that take more than a line.
  [[nodiscard]] TextOutput diagnostics();
  /// The document, an object, is held back until `flush`, so that a late error can take its place.
  /// It then gains the keys "skipped" and "notes".
  [[nodiscard]] JsonWriter json();

  /// One line on standard error; made `printable` here.
  void note(std::string_view message);
  /// A note that the text report has among its own lines.
  void note_for_json(std::string_view message);
  void notes(std::span<const std::string> messages);
  /// For the document's "skipped". Call it after selection.
  void skipped(std::span<const Skipped> parts);
  /// For the document's "transfer", in a run that has read a URL.
  void transferred(const Transfer& transfer) { transfer_ = transfer; }
  /// One line on standard error, for a command that carries on after an error.
  void error(const Error& error);

  /// Keeps a result for as long as the console lives. The tool exits without freeing it, since
  /// freeing 100,000 tensors one by one would take a fifth of its time.
  template <class Result>
  Result& keep(Result result) {
    const auto kept = std::make_shared<Result>(std::move(result));
    results_.push_back(kept);
    return *kept;
  }

  /// Ends the run with `error`: its line, and under --json a document in place of any other.
  void abort(const Error& error);
  /// Throws `Error` if standard output cannot be written.
  void flush();

 private:
  void write_out(std::string_view text, std::string Transcript::*part) const;
  void write_text(std::string_view text);
  void flush_text();
  void write_common_keys() const;

  /// Null for the standard streams.
  Transcript* transcript_ = nullptr;
  OutputMode mode_;
  ColourChoice colour_;
  TextOutput text_;
  std::string pending_text_;
  std::unique_ptr<Spool> document_;
  std::vector<Skipped> skipped_;
  std::vector<std::string> notes_;
  std::optional<Transfer> transfer_;
  std::vector<std::shared_ptr<void>> results_;
};

/// Writes the "errors" key and its list, which a document must have on exit 2.
void write_errors(JsonWriter& json, std::span<const Error> errors);

}  // namespace tenspect
