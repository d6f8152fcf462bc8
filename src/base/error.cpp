#include "tenspect/error.hpp"

#include <algorithm>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

std::string with_hint(const std::string& message, const Hint& hint, SettingWording wording) {
  return hint.pattern.empty() ? message : message + " (" + hint.text(wording) + ")";
}

std::string error_line(const std::string& message, const std::string& file,
                       const std::string& name) {
  return (file.empty() ? "" : file + ": ") + (name.empty() ? "" : excerpt(name, 200) + ": ") +
         message;
}

}  // namespace

std::string as_keyword(const Setting& setting) {
  return setting.value.empty() ? setting.name : setting.name + "=" + setting.value;
}

std::string Hint::text(SettingWording wording) const {
  std::string result;
  std::string_view rest = pattern;
  for (const Setting& setting : settings) {
    const std::size_t place = std::min(rest.find("{}"), rest.size());
    const std::string word = wording(setting);
    // Flags follow one another after a space, and keywords after a comma.
    const bool needs_comma =
        &setting != settings.data() && rest.substr(0, place) == " " && !word.starts_with('-');
    result.append(needs_comma ? "," : "").append(rest.substr(0, place)).append(word);
    rest.remove_prefix(std::min(place + 2, rest.size()));
  }
  return result.append(rest);
}

Error::Error(std::string message, std::string file, std::string name)
    : Error(ErrorKind::BadInput, std::move(message), {}, std::move(file), std::move(name)) {}

Error::Error(ErrorKind kind, std::string message, Hint hint, std::string file, std::string name)
    : std::runtime_error(error_line(with_hint(message, hint, as_keyword), file, name)),
      kind_(kind),
      message_(std::move(message)),
      hint_(std::move(hint)),
      file_(std::move(file)),
      name_(std::move(name)) {}

std::string Error::message_and_hint(SettingWording wording) const {
  return with_hint(message_, hint_, wording);
}

std::string Error::line(SettingWording wording) const {
  return error_line(message_and_hint(wording), file_, name_);
}

void throw_error(ErrorKind kind, std::string message, Hint hint) {
  throw Error(kind, std::move(message), std::move(hint));
}

Error with_context(const Error& error, const std::string& file, const std::string& name) {
  return {error.kind(), error.message(), error.hint(), error.file().empty() ? file : error.file(),
          error.name().empty() ? name : error.name()};
}

Error with_message(const Error& error, std::string message) {
  return {error.kind(), std::move(message), error.hint(), error.file(), error.name()};
}

void fail_overflow(std::int64_t left, char operation, std::int64_t right) {
  fail("a size is too large: {} {} {} overflows 64 bits", left, operation, right);
}

void fail_overflow(std::uint64_t value) {
  fail("a size is too large: {} overflows 63 bits", value);
}

void require_within(const Limit& limit, std::int64_t value) {
  if (value > limit.maximum) {
    fail(ErrorKind::PastLimit, "{} is past the limit on {}, which is {}", count_text(value),
         limit.subject, count_text(limit.maximum));
  }
}

}  // namespace tenspect
