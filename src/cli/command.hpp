#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenspect/file.hpp"

namespace tenspect {

class Console;

enum class ExitCode : std::uint8_t { Fine = 0, AnswerIsNo = 1, BadInput = 2 };

enum class Repetition : std::uint8_t { Once, Repeatable };

/// One definition feeds the parser, the help, the manual page and the completions.
struct Flag {
  /// "--stats", or "-o,--output" with a short form.
  std::string_view names;
  /// Empty for a switch. "FILE" completes to paths and "DTYPE" to dtypes; "a|b" takes only those
  /// words, in any letter case.
  std::string_view value_name;
  std::string_view help;
  Repetition repetition = Repetition::Once;
};

/// What was typed. Flags are looked up by their long name, such as "--output".
class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>, std::less<>>;

  using StandIn = decltype(OpenOptions::stand_in);

  Arguments(std::vector<std::string> operands, Values values);

  /// For a front end whose operands may be tensors in memory.
  void set_operands(std::vector<std::string> operands, StandIn stand_in);
  [[nodiscard]] const StandIn& stand_in() const { return stand_in_; }

  [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }
  [[nodiscard]] bool has(std::string_view flag) const;
  /// Every value of a repeatable flag.
  [[nodiscard]] std::vector<std::string> all(std::string_view flag) const;
  /// In lower case for a flag with a list of words, and then one of them.
  [[nodiscard]] std::optional<std::string> text(std::string_view flag) const;
  /// These throw an `Error` that names the flag if its value is not such a number.
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view flag) const;
  [[nodiscard]] std::optional<std::int64_t> integer_at_least(std::string_view flag,
                                                             std::int64_t minimum) const;
  [[nodiscard]] std::optional<double> number(std::string_view flag) const;

 private:
  std::vector<std::string> operands_;
  Values values_;
  StandIn stand_in_;
};

struct Command {
  std::string_view name;
  std::string_view summary;
  /// For the usage line, such as "EXPECTED ACTUAL". `run` checks their number.
  std::string_view operands;
  /// Whole command lines.
  std::vector<std::string_view> examples;
  /// Every command also takes `common_flags`.
  std::vector<Flag> flags;
  /// Throws `Error` on bad usage or input; the caller reports it, as JSON too, and exits with 2.
  ExitCode (*run)(const Arguments&, Console&);
};

/// `command.run`, after refusing an output that is a URL. The console learns what was transferred.
ExitCode run_command(const Command& command, const Arguments& arguments, Console& console);

[[nodiscard]] Command inspect_command();
[[nodiscard]] Command reshape_plan_command();
[[nodiscard]] Command stack_command();
[[nodiscard]] Command diff_command();
[[nodiscard]] Command check_command();
[[nodiscard]] Command convert_command();
[[nodiscard]] Command collect_command();

/// All of them, each with `common_flags` added.
[[nodiscard]] std::vector<Command> all_commands();

}  // namespace tenspect
