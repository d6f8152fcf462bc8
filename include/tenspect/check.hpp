#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tenspect/container.hpp"
#include "tenspect/error.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// What is checked. Every constructor is implicit.
struct CheckOperand {
  /// "FILE", "FILE::NAME" or a whole folder, which `check` opens as the command does.
  struct Unopened {
    std::string text;
    OpenOptions options;
  };

  // NOLINTBEGIN(google-explicit-constructor)
  /// It has no name, so it is called "(tensor)".
  CheckOperand(Tensor tensor);
  CheckOperand(NamedTensors tensors);
  CheckOperand(TensorFile opened);
  CheckOperand(std::string operand, OpenOptions options = {});
  CheckOperand(const char* operand);
  // NOLINTEND(google-explicit-constructor)

  std::variant<TensorFile, Unopened> source;
};

/// Each is the command's flag of that name; see docs/check.md.
struct CheckOptions {
  bool finite = false;
  /// A pattern, such as "B, T<=512, *, ...".
  std::optional<std::string> shape{};
  /// In any usual spelling, such as "f32".
  std::optional<std::string> dtype{};
  std::optional<Scalar> min{};
  std::optional<Scalar> max{};
  bool contiguous = false;
  std::optional<TensorLocation> location{};
  /// The path of a spec, which applies to each operand on its own.
  std::optional<std::string> spec{};
  /// Where to record the one operand's spec, if the check passes.
  std::optional<std::string> write_spec{};
  bool allow_skipped = false;
  /// Globs. A tensor that they leave out is not checked, and is neither missing nor extra.
  std::vector<std::string> only{};
  std::vector<std::string> exclude{};
  /// The path of an ONNX model, whose inputs the tensors of each operand must be.
  std::optional<std::string> fits{};
};

enum class CheckRule : std::uint8_t {
  ShapeFits,
  DTypeIs,
  Contiguous,
  Location,
  Finite,
  Min,
  Max,
  // Only a spec and `fits` have these.
  Missing,
  Extra,
};
/// The option's name, which is also the key in a spec.
[[nodiscard]] std::string_view name_of(CheckRule rule);

struct CheckFailure {
  /// Empty for a tensor in memory.
  std::string file;
  /// The spec's glob for `CheckRule::Missing`.
  std::string name;
  CheckRule rule = CheckRule::Finite;
  std::string message;
  /// For a rule on values: the first offender in row-major order.
  std::optional<Index> index;
};

struct CheckResult {
  std::int64_t tensor_count = 0;
  /// How many of `TensorFile::numbers` were looked at for NaN.
  std::int64_t number_count = 0;
  /// Operand by operand: the tensors in natural order, then what is missing, then plain numbers.
  std::vector<CheckFailure> failures;
  /// What could not be opened or read, or else the skipped numbers that prevent a pass.
  std::vector<Error> errors;
  std::vector<Skipped> skipped;
  /// The operands' notes, and the check's own.
  std::vector<std::string> notes;

  [[nodiscard]] bool passes() const { return failures.empty() && errors.empty(); }
  explicit operator bool() const { return passes(); }
  /// The command's report, then a line for each error and note.
  [[nodiscard]] std::string text() const;
};

/// Writes `text()`, which a test framework then shows when `CHECK(check(...))` fails.
std::ostream& operator<<(std::ostream& stream, const CheckResult& result);

/// Reports every failure, in flat memory:
///
///     CHECK(tenspect::check(probabilities, {.finite = true, .shape = "B, 1000", .min = 0.0}));
///
/// An operand that cannot be opened is among the result's errors, and hides no other's failures.
/// Throws `Error` on a bad option, if there is no rule, or if the selection leaves no tensor.
[[nodiscard]] CheckResult check(CheckOperand operand, const CheckOptions& options);
[[nodiscard]] CheckResult check_all(std::vector<CheckOperand> operands,
                                    const CheckOptions& options);

}  // namespace tenspect
