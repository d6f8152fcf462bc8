#include "report/check/check_report.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace tenspect {

void write_check_text(const TextOutput& out, const CheckResult& result) {
  const Style& style = out.style;
  for (const CheckFailure& failure : result.failures) {
    out.line(fmt::format("{}: {}: {}: {}", printable(failure.file),
                         style.painted(Tone::Strong, printable(failure.name)),
                         style.painted(Tone::Bad, name_of(failure.violation.rule)),
                         printable(failure.violation.message)));
  }
  std::vector<std::string> problems;
  if (!result.failures.empty()) {
    problems.push_back(count_text(std::ssize(result.failures), "failure"));
  }
  if (!result.errors.empty()) {
    problems.push_back(count_text(std::ssize(result.errors), "error"));
  }
  out.line(fmt::format("{} checked: {}", count_text(result.tensor_count, "tensor"),
                       result.passes() ? style.painted(Tone::Good, "ok")
                                       : style.painted(Tone::Bad, joined(problems, ", "))));
}

void write_check_keys(JsonWriter& json, const CheckResult& result) {
  json.key("ok").boolean(result.passes()).key("checked").integer(result.tensor_count);
  json.key("failures").begin_array();
  for (const CheckFailure& failure : result.failures) {
    const Violation& violation = failure.violation;
    json.begin_object().key("file").string(failure.file).key("name").string(failure.name);
    json.key("rule").string(name_of(violation.rule)).key("index");
    violation.index ? json.integers(*violation.index) : json.null();
    json.key("message").string(violation.message).end_object();
  }
  json.end_array();
}

}  // namespace tenspect
