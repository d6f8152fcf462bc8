#include "report/check/check_report.hpp"

#include <fmt/format.h>

#include <ostream>

#include "base/text.hpp"
#include "commands/unread.hpp"

namespace tenspect {

void write_check_text(const TextOutput& out, const CheckResult& result) {
  const Style& style = out.style;
  for (const CheckFailure& failure : result.failures) {
    out.line(fmt::format("{}{}: {}: {}", failure.file.empty() ? "" : printable(failure.file) + ": ",
                         style.painted(Tone::Strong, printable(failure.name)),
                         style.painted(Tone::Bad, name_of(failure.rule)),
                         printable(failure.message)));
  }
  std::vector<std::string> problems;
  if (!result.failures.empty()) {
    problems.push_back(count_text(std::ssize(result.failures), "failure"));
  }
  if (!result.errors.empty()) {
    problems.push_back(count_text(std::ssize(result.errors), "error"));
  }
  out.line(fmt::format(
      "{}{} checked: {}{}", count_text(result.tensor_count, "tensor"),
      result.number_count > 0 ? " and " + count_text(result.number_count, "plain number") : "",
      result.passes() ? style.painted(Tone::Good, "ok")
                      : style.painted(Tone::Bad, joined(problems, ", ")),
      skipped_count_text(result.skipped)));
}

void write_check_keys(JsonWriter& json, const CheckResult& result) {
  json.key("ok").boolean(result.passes()).key("checked").integer(result.tensor_count);
  json.key("failures").begin_array();
  for (const CheckFailure& failure : result.failures) {
    json.begin_object().key("file").string(failure.file).key("name").string(failure.name);
    json.key("rule").string(name_of(failure.rule)).key("index");
    failure.index ? json.integers(*failure.index) : json.null();
    json.key("message").string(failure.message).end_object();
  }
  json.end_array();
}

std::string CheckResult::text() const {
  return report_text([&](const TextOutput& out) { write_check_text(out, *this); }, errors, notes);
}

std::ostream& operator<<(std::ostream& stream, const CheckResult& result) {
  return stream << result.text();
}

}  // namespace tenspect
