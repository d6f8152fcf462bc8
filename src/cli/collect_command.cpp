#include "base/fail.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "report/parts/collect.hpp"
#include "report/parts/json_access.hpp"

namespace tenspect {
namespace {

ExitCode run_collect(const Arguments& arguments, Console& console) {
  if (arguments.operands().empty()) {
    fail(ErrorKind::BadUsage, "collect needs the JSON reports of a run's parts");
  }
  const Collected& whole = console.keep(collect_parts(arguments.operands()));
  console.notes(whole.notes);
  console.skipped(whole.skipped);
  if (console.wants_json()) {
    JsonWriter json = console.json();
    json.begin_object().key("ok").boolean(whole.passes);
    for (const JsonTree& member : whole.keys.children) {
      write_tree(json.key(member.key), member);
    }
    if (!whole.errors.empty()) {
      write_errors(json, whole.errors);
    }
    json.end_object();
  }
  if (console.wants_text() && !whole.command.empty()) {
    write_collected_text(console.text(), whole);
  }
  for (const Error& error : whole.errors) {
    console.error(error);
  }
  if (!whole.errors.empty()) {
    return ExitCode::BadInput;
  }
  return whole.passes ? ExitCode::Fine : ExitCode::AnswerIsNo;
}

}  // namespace

Command collect_command() {
  return {"collect",
          "Merge the parts of a run into its answer and exit code",
          "PART.json...",
          {"tenspect collect part-*.json", "tenspect collect part-*.json --json > whole.json"},
          {},
          run_collect};
}

}  // namespace tenspect
