#include "cli/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/byte_order.hpp"
#include "base/text.hpp"
#include "io/spool.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kConsolePieceBytes = 1 << 16;

std::string_view environment_text(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Style style_of_stream(int descriptor, ColourChoice colour) {
  Style style;
  style.word_setting = as_flag;
  style.is_terminal = ::isatty(descriptor) != 0;
  style.has_colour = colour == ColourChoice::Always ||
                     (colour == ColourChoice::Auto && style.is_terminal &&
                      environment_text("NO_COLOR").empty() && environment_text("TERM") != "dumb");
  winsize size{};
  if (style.is_terminal && ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    style.columns = size.ws_col;
  }
  return style;
}

void write_standard_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail_system("write to standard output");
  }
}

void write_standard_error(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

std::string as_flag(const Setting& setting) {
  std::string flag = "--" + setting.name;
  std::replace(flag.begin(), flag.end(), '_', '-');
  return setting.value.empty() ? flag : flag + " " + shell_word(setting.value);
}

Console::Console(OutputMode mode, ColourChoice colour)
    : mode_(mode),
      colour_(colour),
      text_{style_of_stream(STDOUT_FILENO, colour),
            [this](std::string_view text) { write_text(text); }} {}

Console::Console(Transcript& transcript, ColourChoice colour, SettingWording wording)
    : transcript_(&transcript),
      mode_(OutputMode::Both),
      colour_(colour),
      text_{{.has_colour = colour == ColourChoice::Always, .word_setting = wording},
            [this](std::string_view text) { write_text(text); }} {}

Console::~Console() = default;

TextOutput Console::diagnostics() {
  flush_text();
  if (transcript_ != nullptr) {
    return {text_.style, [this](std::string_view text) { transcript_->error_details += text; }};
  }
  return {style_of_stream(STDERR_FILENO, colour_), write_standard_error};
}

JsonWriter Console::json() {
  document_ = std::make_unique<Spool>();
  return JsonWriter([this](std::string_view piece) { document_->append(bytes_of(piece)); });
}

void Console::note(std::string_view message) {
  flush_text();
  if (transcript_ != nullptr) {
    transcript_->notes.push_back(printable(message));
  } else {
    write_standard_error("tenspect: note: " + printable(message) + "\n");
  }
  notes_.emplace_back(message);
}

void Console::note_for_json(std::string_view message) {
  if (wants_text()) {
    notes_.emplace_back(message);
  } else {
    note(message);
  }
}

void Console::skipped(std::span<const Skipped> parts) {
  skipped_.insert(skipped_.end(), parts.begin(), parts.end());
}

void Console::notes(std::span<const std::string> messages) {
  for (const std::string& message : messages) {
    note(message);
  }
}

void Console::error(const Error& error) {
  flush_text();
  if (transcript_ != nullptr) {
    transcript_->errors.push_back(error);
    return;
  }
  // Not `what()`, which would end at a NUL in a name.
  write_standard_error("tenspect: " + printable(error.line(as_flag)) + "\n");
}

void Console::abort(const Error& error) {
  this->error(error);
  if (wants_json()) {
    JsonWriter document = json();
    document.begin_object().key("ok").boolean(false);
    write_errors(document, {&error, 1});
    document.end_object();
  }
  flush();
}

void Console::flush() {
  flush_text();
  if (const std::unique_ptr<Spool> document = std::move(document_)) {
    const std::int64_t end = document->size_bytes() - std::ssize(std::string_view("}\n"));
    for (std::int64_t at = 0; at < end; at += kConsolePieceBytes) {
      write_out(document->read_string(at, std::min(kConsolePieceBytes, end - at)),
                &Transcript::json);
    }
    write_common_keys();
  }
}

/// As an object of their own, whose opening brace becomes the comma after the document's keys.
void Console::write_common_keys() const {
  std::string text;
  JsonWriter keys([&](std::string_view piece) { text += piece; });
  keys.begin_object().key("skipped").begin_array();
  for (const Skipped& part : skipped_) {
    keys.begin_object().key("path").string(part.path).key("name");
    part.name.empty() ? keys.null() : keys.string(part.name);
    keys.key("reason").string(part.reason);
    keys.key("numbers").boolean(part.content == SkippedContent::Numbers).end_object();
  }
  keys.end_array().key("notes").begin_array();
  for (const std::string& message : notes_) {
    keys.string(message);
  }
  keys.end_array();
  if (transfer_) {
    keys.key("transfer").begin_object().key("requests").integer(transfer_->requests);
    keys.key("bytes").integer(transfer_->bytes).end_object();
  }
  keys.end_object();
  write_out(text.replace(0, 1, ", "), &Transcript::json);
}

void Console::write_out(std::string_view text, std::string Transcript::*part) const {
  if (transcript_ != nullptr) {
    transcript_->*part += text;
  } else {
    write_standard_output(text);
  }
}

void Console::write_text(std::string_view text) {
  pending_text_ += text;
  if (std::ssize(pending_text_) >= kConsolePieceBytes) {
    flush_text();
  }
}

void Console::flush_text() {
  if (!pending_text_.empty()) {
    write_out(std::exchange(pending_text_, {}), &Transcript::text);
  }
}

void write_errors(JsonWriter& json, std::span<const Error> errors) {
  const auto text_or_null = [&](const std::string& text) {
    text.empty() ? json.null() : json.string(text);
  };
  json.key("errors").begin_array();
  for (const Error& error : errors) {
    json.begin_object().key("file");
    text_or_null(error.file());
    json.key("name");
    text_or_null(error.name());
    json.key("message").string(error.message_and_hint(as_flag)).end_object();
  }
  json.end_array();
}

}  // namespace tenspect
