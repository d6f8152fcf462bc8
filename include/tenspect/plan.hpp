#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenspect/error.hpp"
#include "tenspect/reshape.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// A value for a name that the code reads.
struct Definition {
  std::string name;
  /// A Python expression, which may use the definitions before it.
  std::string value;
  /// If not empty, `value` is the JSON of this file instead.
  std::string json_file;
};

/// Of "B=8, qkv=nn.Linear(768, 2304), config=@config.json". Reads the files named.
[[nodiscard]] std::vector<Definition> parse_definitions(std::string_view text);

/// PyTorch, NumPy or einops code, which is read and never executed. See docs/reshape-plan.md.
struct PlanRequest {
  /// Such as "x.t().reshape(-1)". Without it, the last of `code_files` is the program.
  std::optional<std::string> ops;
  /// What each tensor is that the code reads and never makes. It may be `NotInit`.
  std::optional<Tensor> input;
  /// Paths of Python source, with "-" for standard input.
  std::vector<std::string> code_files;
  std::vector<Definition> definitions;
  Rules rules = Rules::Torch;
};

/// What code does to the layouts of its tensors.
struct Plan {
  struct Result {
    DType dtype;
    Layout layout;
  };

  /// A layout op that copies, or that is refused because it would have to.
  struct Copy {
    /// Empty for `PlanRequest::ops`.
    std::string file;
    std::int64_t line = 0;
    std::string op;
    std::int64_t size_bytes = 0;
    bool is_refused = false;
    std::string reason;
    /// What to change, as sentences; each was planned. May be empty.
    std::string cure;
  };

  struct Remark {
    std::string file;
    std::int64_t line = 0;
    std::string message;
    Hint hint;
  };

  /// The tensors in the last statement's value, in order; empty where unknown.
  std::vector<std::optional<Result>> results;
  /// In the order run.
  std::vector<Copy> copies;
  /// What was taken to be so, though neither the code nor the request settles it.
  std::vector<Remark> assumed;
  /// Why ops that run are missing from the plan, and what to supply.
  std::vector<Remark> unknowns;
  std::vector<std::string> notes;

  /// Every step, for the reports. Opaque to users.
  struct Detail;
  std::shared_ptr<const Detail> detail;

  [[nodiscard]] bool is_complete() const { return unknowns.empty(); }
  [[nodiscard]] bool is_refused() const;
};

/// Reads no values. Throws `Error` on bad syntax, on an op that is invalid for its operands, and if
/// nothing could be planned.
[[nodiscard]] Plan make_plan(const PlanRequest& request);

/// The first result, at the input's location. Lazy: values move when it is read or saved.
/// Throws `Error` if a view is refused, or unless layout ops alone lead to it from the input.
[[nodiscard]] Tensor carry_out(const Plan& plan);

/// `carry_out` of the plan for `ops` on `tensor`.
[[nodiscard]] Tensor apply_ops(const Tensor& tensor, std::string ops, Rules rules = Rules::Torch);

/// As `tenspect reshape-plan` prints it.
[[nodiscard]] std::string to_text(const Plan& plan);

}  // namespace tenspect
