#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "plan/graph/graph.hpp"
#include "plan/python/value.hpp"

/// What the ops of PyTorch, NumPy and einops do to shapes, dtypes and strides.
namespace tenspect::op {

using python::Kind;
using python::Value;

class OpCall;

// Each kind of rule checks the call's arguments, and throws `Error` where the library would.

/// An op that only moves elements.
struct LayoutRule {
  OpKind kind;
  Moves (*moves)(const OpCall&);
};

struct Parts {
  std::int64_t count = 0;
  std::function<Moves(std::int64_t index)> moves_of;
};

/// An op that gives a tuple of views, such as `split`.
struct PartsRule {
  Parts (*parts)(const OpCall&);
};

struct StrideRule {
  /// Completes "the result ...".
  std::string_view phrase;
  Layout (*layout)(const OpCall&, const Shape&);
};

using ShapeRule = Shape (*)(const OpCall&);
/// A `dtype` argument overrides it.
using DTypeRule = DType (*)(const OpCall&);
/// Called only for a small result, and only if the values of every input are known.
using ValueRule = std::optional<Values> (*)(const OpCall&, const Shape&);

/// An op that computes one tensor.
struct ComputeRule {
  ShapeRule shape;
  DTypeRule dtype;
  const StrideRule* strides;
  ValueRule values = nullptr;
};

/// An op that chooses among results, or gives something other than one tensor.
struct Procedure {
  Value (*run)(const OpCall&);
  /// Completes "the result ...".
  std::string_view phrase;
};

/// What a body has in common with the op that it stands for.
enum class Following : std::uint8_t { LayoutsAndValues, Layouts };

/// An op that the library builds from others: a Python expression over its parameters, or several
/// lines that return. It also sees `name`, and `library`, which is `torch` or `np`. Only its
/// results join the graph, unless they are views of its arguments.
struct Composite {
  std::string_view body;
  /// Completes "the result ...".
  std::string_view phrase;
  Following following = Following::LayoutsAndValues;
};

/// A `Composite` of layout ops, each of which joins the graph.
struct Shorthand {
  std::string_view body;
};

struct Op {
  /// With spaces between. A word such as "torch,x:" says where the names after it live: see `Home`.
  std::string_view names;
  /// With spaces between, the tensor included:
  ///   - `dim=0` has a default, and `dim?` defaults to None.
  ///   - `size|shape` has two keywords, and is asked for by the first.
  ///   - `*size` is a list that may be spread over the arguments, as in `x.view(2, 3)`.
  ///   - `...tensors` takes the other positional arguments, and `**` any other keyword.
  ///   - What follows `*` alone is given only by keyword.
  ///   - `OPTIONS` stands for `dtype`, `device` and the other keywords of a factory.
  /// `input`, `other`, `dim` and `keepdim` also answer to NumPy's words for them.
  std::string_view parameters;
  std::variant<LayoutRule, PartsRule, ComputeRule, Procedure, Composite, Shorthand> rule;
};

enum class Home : std::uint8_t {
  /// "torch": `torch.name`
  Torch,
  /// "F": `torch.nn.functional.name`
  Functional,
  /// "x": `tensor.name()`
  Tensor,
  /// "x_": `tensor.name_()`
  TensorInPlace,
  /// "x.": `tensor.name`
  TensorAttribute,
  /// "np": `numpy.name`
  NumPy,
  /// "a": `array.name()`
  Array,
  /// "a.": `array.name`
  ArrayAttribute,
  /// "einops": `einops.name`
  Einops,
};

/// The word in its comment.
[[nodiscard]] std::string_view word_for(Home home);

/// One way to call an op.
struct Spelling {
  const Op* op;
  Home home;
  std::string_view name;
};

struct OpGroup {
  std::string_view title;
  std::span<const Op> ops;
};

[[nodiscard]] std::span<const OpGroup> op_groups();
[[nodiscard]] std::vector<Spelling> spellings_of(const Op& op);
/// Null if there is none. The result lives for ever.
[[nodiscard]] const Spelling* find_op(Home home, std::string_view name);
/// Whether the op only moves elements.
[[nodiscard]] bool is_layout_op(const Op& op);

// The rows, each in the file of its name.
[[nodiscard]] std::span<const Op> reshaping_ops();
[[nodiscard]] std::span<const Op> reordering_ops();
[[nodiscard]] std::span<const Op> slicing_ops();
[[nodiscard]] std::span<const Op> striding_ops();
[[nodiscard]] std::span<const Op> copying_ops();
[[nodiscard]] std::span<const Op> einops_ops();
[[nodiscard]] std::span<const Op> factory_ops();
[[nodiscard]] std::span<const Op> elementwise_ops();
[[nodiscard]] std::span<const Op> reducing_ops();
[[nodiscard]] std::span<const Op> joining_ops();
[[nodiscard]] std::span<const Op> indexing_ops();
[[nodiscard]] std::span<const Op> product_ops();
[[nodiscard]] std::span<const Op> algebra_ops();
[[nodiscard]] std::span<const Op> window_ops();
[[nodiscard]] std::span<const Op> network_ops();
[[nodiscard]] std::span<const Op> query_ops();

}  // namespace tenspect::op
