#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tenspect/compare.hpp"
#include "tenspect/container.hpp"
#include "tenspect/error.hpp"
#include "tenspect/file.hpp"
#include "tenspect/tensor_map.hpp"

namespace tenspect {

// Causes: what happened to EXPECTED to give ACTUAL. Each holds on every element within the
// tolerance, and on the bulk of the values whatever the tolerance.

struct AxesPermuted {
  static constexpr std::string_view kKind = "axes_permuted";
  /// Axis `i` of ACTUAL is axis `axes[i]` of EXPECTED.
  std::vector<std::size_t> axes;
  /// Whether the permuted tensor was then given ACTUAL's shape, its values staying in order.
  bool is_reshaped = false;
  /// Whether that only added or dropped axes of extent 1.
  bool differs_in_unit_axes = false;
};

/// The same values in the same order, under another shape.
struct Reshaped {
  static constexpr std::string_view kKind = "reshaped";
};

struct Reordered {
  static constexpr std::string_view kKind = "reordered";
  std::size_t axis = 0;
  /// ACTUAL's slice `i` along the axis is EXPECTED's slice `order[i]`.
  Index order;
};

/// `scale * EXPECTED + shift`, in the fewest digits that the values allow.
struct Affine {
  static constexpr std::string_view kKind = "affine";
  double scale = 1;
  double shift = 0;
  /// How far the true numbers may lie from those above.
  double scale_error = 0;
  double shift_error = 0;
};

/// Each slice along `axis` has a scale of its own, as after quantisation by channel.
struct SlicesScaled {
  static constexpr std::string_view kKind = "slices_scaled";
  std::size_t axis = 0;
  double min_scale = 1;
  double max_scale = 1;
};

/// Only a mask's fill, or another repeated value, differs.
struct FillChanged {
  static constexpr std::string_view kKind = "fill";
  double expected = 0;
  double actual = 0;
};

struct Rounded {
  static constexpr std::string_view kKind = "rounded";
  DType dtype;
};

struct NewNonFinite {
  static constexpr std::string_view kKind = "non_finite";
};

/// Only the indices from `start` up to `start + extent` differ.
struct Region {
  static constexpr std::string_view kKind = "region";
  Index start;
  Shape extent;
};

/// Given on a missing tensor whose values ACTUAL holds under `name`.
struct Renamed {
  static constexpr std::string_view kKind = "renamed";
  std::string name;
};

/// It grew or was cut, and is equal on the part that both have.
struct Resized {
  static constexpr std::string_view kKind = "resized";
  /// ACTUAL's.
  Shape shape;
  /// Whether that part ends each axis, as under left padding. Otherwise it starts them.
  bool is_at_end = false;
  /// Whether all that only one side has is zero.
  bool is_rest_zero = false;
};

/// Later releases add alternatives at the end.
using Cause = std::variant<AxesPermuted, Reshaped, Reordered, Affine, SlicesScaled, FillChanged,
                           Rounded, NewNonFinite, Region, Renamed, Resized>;

[[nodiscard]] std::string_view kind_of(const Cause& cause);

/// One side of a diff. Every constructor is implicit, so any two kinds can meet.
struct DiffOperand {
  // NOLINTBEGIN(google-explicit-constructor)
  /// It has no name, so it pairs with the other side's only tensor.
  DiffOperand(Tensor tensor);
  DiffOperand(NamedTensors tensors);
  DiffOperand(TensorFile opened);
  /// Opens "FILE", "FILE::NAME" or a whole folder, as the command does.
  DiffOperand(const std::string& operand, OpenOptions options = {});
  DiffOperand(const char* operand);
  // NOLINTEND(google-explicit-constructor)

  TensorFile file;
  /// Whether its one tensor pairs whatever the names: it has none, or "::NAME" picked it.
  bool pairs_with_any_name = false;
  /// Whether its headerless tensors were given no shape, and so take their partners'.
  bool borrows_shapes = false;
};

enum class DiffSort : std::uint8_t {
  Name,
  /// As EXPECTED saved them.
  Position,
  /// The largest `Comparison::rel_rmse` first, after the failing pairs that have no finite error.
  Error,
};

/// Each is the command's flag of that name; see docs/diff.md.
struct DiffOptions {
  /// As in `Tolerance`. With none of the three, every value must be the same number.
  double rtol = 0;
  double atol = 0;
  std::optional<double> max_rel_rmse{};
  bool ignore_dtype = false;
  /// Also passes what the dtypes, quantisation or printed digits explain. Implies `ignore_dtype`.
  bool allow_rounding = false;
  /// Compares names, shapes and dtypes, and reads no values.
  bool structure = false;
  /// Leaves out the tensors that have no partner.
  bool common = false;
  bool allow_skipped = false;
  /// Each "REGEX=NEW" in turn rewrites ACTUAL's names.
  std::vector<std::string> rename{};
  /// Globs, which see ACTUAL's names after `rename`.
  std::vector<std::string> only{};
  std::vector<std::string> exclude{};
  /// These names are reported first, and the others follow in natural order.
  std::vector<std::string> order{};
  /// Reports every pair in the order run, and finds where the error jumps. See docs/porting.md.
  bool table = false;
  /// Another order for that report. Implies `table`.
  std::optional<DiffSort> sort{};
  /// Pairs tensors by their values, whatever their names and layouts. With no tolerance it implies
  /// `allow_rounding`. The command also opens both sides with `dequantize`. See docs/match.md.
  bool match = false;
  /// Rules to apply to EXPECTED first. With them or `match`, the globs see the names of both sides.
  std::optional<TensorMap> map{};
  /// Compares this part of both sides of each pair, in NumPy's notation: ":, -1".
  std::optional<std::string> slice{};
  /// Compares only where it is not zero, in each pair that has its axes as the leading ones.
  std::optional<Tensor> mask{};
  /// Globs. The values of these pairs must differ, and those of the others must not.
  std::vector<std::string> expect_changed{};
  /// Fills `DiffResult::modules`, by this many parts of the names.
  std::optional<std::int64_t> depth{};
  /// Fails if `DiffCoverage::expected` is below it.
  std::optional<double> min_coverage{};

  [[nodiscard]] Tolerance tolerance() const { return {rtol, atol, max_rel_rmse}; }
};

/// The first that applies.
enum class DiffStatus : std::uint8_t {
  /// Only in EXPECTED.
  Missing,
  /// Only in ACTUAL.
  Extra,
  ShapeDiffers,
  Values,
  DTypeDiffers,
  Close,
  Equal
};
[[nodiscard]] std::string_view name_of(DiffStatus status);

/// A pair's error beside those of the pairs that ran before it.
struct Drift {
  /// `mean(abs(actual - expected)) / mean(abs(expected))`, without a mask's fill. Infinite where a
  /// NaN, an infinity or the number of elements differs.
  double rel_mae = 0;
  /// The most that rounding and the earlier errors explain.
  double limit = 0;
  /// Whether it is above that, or a few values are far off.
  bool jumps = false;
};

/// How `DiffOptions::match` chose a partner.
enum class Certainty : std::uint8_t {
  Settled,
  /// It equals another tensor of EXPECTED, and shares that one's partner.
  Tied,
  /// Other tensors have the same values, and no rule tells them apart.
  Ambiguous,
};

/// Where a tensor's values lie in ACTUAL, though its family's rule says otherwise.
struct FoundElsewhere {
  std::string name;
  std::string ops;
  /// Its place in `x`, if that is a list.
  std::optional<std::size_t> place;
};

/// What a map's rule makes of a tensor of EXPECTED.
struct AppliedRule {
  /// As its file has it. `TensorDiff::expected` holds the rule's result.
  Tensor original;
  /// The name that the rule gives. Of a tensor that is split, the first part that fails, or else
  /// the first.
  std::string to;
  std::string ops;
  Certainty certainty = Certainty::Settled;
  std::optional<FoundElsewhere> found{};
  /// Whether ACTUAL has only some of its values, and the others are not zeros.
  bool is_partly_missing = false;
};

/// How `DiffOptions::slice` and `mask` narrow a pair.
struct Narrowing {
  /// Both sides as they were before.
  Tensor expected;
  Tensor actual;
  /// The mask, if it applies, in the shape of `TensorDiff::expected`.
  std::optional<Tensor> mask{};
};

/// The indices of one axis at which no value of ACTUAL is finite, and some was gained.
struct FilledSlices {
  std::size_t axis = 0;
  std::int64_t count = 0;
  /// The first few of them.
  Index indices;
};

/// The NaNs and infinities that ACTUAL has where EXPECTED has something else.
struct GainedNonFinite {
  std::int64_t nan_count = 0;
  std::int64_t infinity_count = 0;
  /// In row-major order.
  DifferingValue first;
  /// The smallest box around them.
  Region hull;
  /// For each axis that has any. A slice of one element does not count.
  std::vector<FilledSlices> filled;
  /// How many runs along the last axis they fill: in hidden states, how many tokens.
  std::int64_t filled_rows = 0;
};

/// The leading indices that both sides of a tensor that grew or was cut have, or the last ones if
/// `Resized::is_at_end`.
struct SharedPart {
  Shape extent;
  Comparison comparison;
};

/// What an optimiser's `state.N.*` belongs to.
struct StateOwner {
  /// From the file's `param_names`.
  std::optional<std::string> parameter;
  /// Else, for a pair that fails: the tensors of that shape in the model beside it.
  std::shared_ptr<const std::vector<std::string>> candidates;
};

struct TensorDiff {
  /// EXPECTED's name, else ACTUAL's after the renames.
  std::string name;
  /// Each side is under its own file's name for it. At least one is there. Under a `narrowing`
  /// they are as compared: sliced, and NaN or zero where the mask hides them.
  std::optional<NamedTensors::Entry> expected;
  std::optional<NamedTensors::Entry> actual;
  /// Whether the pair comes from `TensorFile::numbers`.
  bool is_number = false;
  DiffStatus status = DiffStatus::Equal;
  bool passes = true;
  /// Where values were compared.
  std::optional<Comparison> comparison;
  /// Where the status is `Values`: a few, in row-major order.
  std::vector<DifferingValue> first_mismatches;
  std::optional<DifferingValue> largest;
  std::optional<Cause> cause;
  /// With `DiffOptions::table`, where values were compared or the number of elements differs.
  std::optional<Drift> drift{};
  /// Where a rule names it.
  std::optional<AppliedRule> conversion;
  /// Few pairs have this, `gained` or `shared`, so they are held apart, and null for the others.
  std::shared_ptr<const Narrowing> narrowing{};
  /// How many elements of each side were compared, and the Euclidean norm of their errors.
  std::int64_t compared_elements = 0;
  double error_norm = 0;
  /// Whether a glob of `DiffOptions::expect_changed` picks it.
  bool is_expected_to_change = false;
  std::shared_ptr<const GainedNonFinite> gained{};
  std::shared_ptr<const SharedPart> shared{};
  /// Where it is an optimiser's state, and the parameter or a candidate is known.
  std::optional<StateOwner> owner{};
};

/// How far the pairs moved whose names start with `prefix`. Only those of one shape count.
struct ModuleChange {
  std::string prefix;
  std::int64_t tensors = 0;
  /// Those whose values are outside the tolerance.
  std::int64_t changed = 0;
  std::int64_t elements = 0;
  std::int64_t non_finite_mismatches = 0;
  /// Euclidean, over the finite values. Integers and bools count only in a module without floats:
  /// a counter or a buffer of positions would outweigh the weights.
  double expected_norm = 0;
  double error_norm = 0;

  /// `error_norm / expected_norm`; 0 where there is no error.
  [[nodiscard]] double rel_change() const {
    return error_norm > 0 ? error_norm / expected_norm : 0;
  }
};

/// The share of each operand's elements that was compared, from 0 to 1.
struct DiffCoverage {
  double expected = 1;
  double actual = 1;
};

/// Options that were tried: with all of them the diff passes, while zeros or unrelated values in
/// place of ACTUAL would still fail.
struct DiffAdvice {
  /// One more rule for `DiffOptions::rename`.
  std::optional<std::string> rename;
  std::optional<Tolerance> tolerance;
  bool ignore_dtype = false;
  bool allow_rounding = false;
  /// More globs for `DiffOptions::exclude`: whole modules that ACTUAL lacks.
  std::vector<std::string> exclude{};

  [[nodiscard]] std::vector<Setting> settings() const;
};

/// A rule that pairs names which differ by a prefix, after which the diff still fails.
struct RenameTrial {
  std::string rule;
  std::int64_t paired = 0;
  std::int64_t failing = 0;
};

/// Where the order run comes from.
enum class RunOrder : std::uint8_t {
  Saved,
  /// From the names, since EXPECTED has them sorted.
  Inferred,
  /// By `DiffOptions::order`.
  Given,
};

struct RunSummary {
  RunOrder order = RunOrder::Saved;
  /// The first pair whose error jumps; empty where it only drifts. It changes no verdict.
  std::optional<std::string> first_divergence;
  /// The largest `Drift::rel_mae` before that.
  double largest_drift = 0;
};

struct DiffResult {
  DiffOptions options;
  /// In the order of the report, without those that have an error. Plain numbers are listed only
  /// if they fail or are expected to change.
  std::vector<TensorDiff> tensors;
  /// How many plain numbers, or lists of them, both sides have.
  std::int64_t numbers_compared = 0;
  /// How many pairs have values that could not be read.
  std::int64_t unreadable_pairs = 0;
  /// One for each of those, or else one for the skipped numbers that prevent a pass.
  std::vector<Error> errors;
  DiffCoverage coverage;
  /// With `DiffOptions::table`.
  std::optional<RunSummary> run;
  std::vector<Skipped> skipped;
  /// With `DiffOptions::match`: the rules that some tensor follows. If the diff passes, null rules
  /// name the rest, so that the diff also passes with this as its map.
  std::optional<TensorMap> rules;
  std::optional<DiffAdvice> advice;
  std::optional<RenameTrial> failed_rename;
  /// The operands' notes, and the diff's own.
  std::vector<std::string> notes;
  /// With `DiffOptions::depth`, in natural order.
  std::vector<ModuleChange> modules;

  /// Whether less was compared than `DiffOptions::min_coverage` asks.
  [[nodiscard]] bool lacks_coverage() const {
    return coverage.expected < options.min_coverage.value_or(0);
  }
  [[nodiscard]] bool passes() const;
  explicit operator bool() const { return passes(); }
  /// The command's report, then a line for each error and note.
  [[nodiscard]] std::string text() const;
};

/// Writes `text()`, which a test framework then shows when `CHECK(diff(...))` fails.
std::ostream& operator<<(std::ostream& stream, const DiffResult& result);

/// Compares in flat memory, and says why tensors differ:
///
///     CHECK(tenspect::diff("reference.npz::attention", output, {.rtol = 1e-4, .atol = 1e-6}));
///
/// Throws `Error` on a bad option, or if there is nothing to compare.
[[nodiscard]] DiffResult diff(const DiffOperand& expected, const DiffOperand& actual,
                              const DiffOptions& options = {});

}  // namespace tenspect
