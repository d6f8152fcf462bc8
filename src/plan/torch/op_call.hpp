#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/python/native.hpp"
#include "plan/torch/arguments.hpp"
#include "plan/torch/op_table.hpp"

namespace tenspect::op {

/// A tensor that an op computes.
struct Computed {
  Layout layout;
  DType dtype = DType::Float32;
  std::string_view stride_rule;
  std::optional<Values> values;
  /// As `Node::axis`.
  std::size_t axis = 0;
  /// Of its storage; 0 if that ends where `layout` does.
  std::int64_t storage_elements = 0;
};

enum class Writing : std::uint8_t { NewTensor, InPlace };

/// One call of an op: its arguments by name, and the means to add its results to the graph.
/// Whatever asks for an argument of another kind throws `Error`, or `Undecided` if it is unknown.
class OpCall {
 public:
  OpCall(python::Call& call, const Spelling& spelling, std::vector<Argument> arguments,
         Writing writing);

  [[nodiscard]] python::Call& python() const { return call_; }
  [[nodiscard]] python::Heap& heap() const { return call_.heap; }
  [[nodiscard]] Graph& graph() const { return call_.graph; }
  [[nodiscard]] std::string_view name() const { return spelling_.name; }
  [[nodiscard]] const Op& row() const { return *spelling_.op; }
  [[nodiscard]] Home home() const { return spelling_.home; }
  [[nodiscard]] bool is_numpy() const { return library_ == Library::NumPy; }
  [[nodiscard]] bool is_in_place() const { return writing_ == Writing::InPlace; }

  [[nodiscard]] const std::vector<Argument>& arguments() const { return arguments_; }
  /// `None` also if the row has no such parameter.
  [[nodiscard]] Value value(std::string_view parameter) const;
  [[nodiscard]] bool has(std::string_view parameter) const { return !value(parameter).is_none(); }
  [[nodiscard]] bool flag(std::string_view parameter) const { return value(parameter).as_bool(); }
  [[nodiscard]] std::int64_t integer(std::string_view parameter) const;
  [[nodiscard]] double real(std::string_view parameter) const;
  /// An integer counts as a list of one.
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view parameter) const;
  /// As `integers`, where PyTorch takes no lone integer.
  [[nodiscard]] std::vector<std::int64_t> list(std::string_view parameter) const;
  /// `count` integers, or one that stands for them all.
  [[nodiscard]] std::vector<std::int64_t> each(std::string_view parameter, std::size_t count) const;
  /// A string, or the last word of a constant such as `torch.channels_last`.
  [[nodiscard]] std::string_view word(std::string_view parameter) const;
  [[nodiscard]] std::size_t axis(std::string_view parameter) const;
  /// Distinct axes of a tensor of `rank`.
  [[nodiscard]] AxisOrder axes(std::string_view parameter, std::size_t rank) const;
  [[nodiscard]] const Node& tensor(std::string_view parameter) const;
  /// A tuple or list of at least one.
  [[nodiscard]] std::vector<Value> tensors(std::string_view parameter) const;

  /// The first parameter.
  [[nodiscard]] Value self() const { return arguments_.front().value; }
  [[nodiscard]] const Node& input() const { return node_of(self()); }
  [[nodiscard]] const Shape& shape() const { return input().shape(); }
  [[nodiscard]] std::size_t rank() const { return shape().size(); }
  /// `rank()`, but 1 for a PyTorch scalar, whose axes 0 and -1 most ops accept.
  [[nodiscard]] std::size_t lenient_rank() const;

  [[nodiscard]] const Node& node_of(Value tensor) const { return graph()[tensor.as_node()]; }
  /// An int, or a tensor that holds one.
  [[nodiscard]] std::int64_t integer_of(Value number) const;
  /// A number, or a tensor that holds one.
  [[nodiscard]] double real_of(Value number) const;
  /// Throws `Undecided` unless they are known.
  [[nodiscard]] Values values_of(Value tensor) const;
  /// Of a tensor or a number, broadcast to `shape`.
  [[nodiscard]] Values values_of(Value operand, const Shape& shape) const;
  /// The tensors among the arguments, also inside tuples and lists.
  [[nodiscard]] std::vector<Value> all_tensors() const;
  /// Whether autograd records this call.
  [[nodiscard]] bool tracks_gradient() const;
  /// Nested lists or a number as a new tensor; a tensor as it is.
  [[nodiscard]] Value as_tensor(Value data, std::optional<DType> dtype = {}) const;

  /// Adds the result. In place, it is written into the first argument.
  [[nodiscard]] Value emit(const Computed& result) const;
  [[nodiscard]] Value emit(const ComputeRule& rule) const;
  /// Adds a layout op on the first argument. `suffix` follows the call's text, as "[1]" does.
  [[nodiscard]] Value emit(OpKind kind, Moves moves, std::string_view suffix = {}) const;
  [[nodiscard]] Value emit_on(Value tensor, OpKind kind, Moves moves,
                              std::string_view suffix = {}) const;
  /// What to throw where the result's shape needs values that are not known.
  [[nodiscard]] python::Undecided depends_on_values() const;
  /// Calls another op, such as "torch.cat".
  [[nodiscard]] Value apply(std::string_view path, std::vector<Value> positional,
                            std::vector<python::Keyword> keywords = {}) const;

 private:
  [[nodiscard]] Node new_node() const;
  [[nodiscard]] Value write_into(Value target, const Computed& result) const;

  python::Call& call_;
  const Spelling& spelling_;
  std::vector<Argument> arguments_;
  Writing writing_;
  Library library_;
};

[[nodiscard]] inline bool requires_grad(Value tensor) {
  return tensor.is_tensor() && tensor.as<python::TensorObject>().requires_grad;
}

/// Calls `visit` on each item of nested tuples and lists, or on `value` if it is neither.
template <class Visit>
void for_each_leaf(Value value, const Visit& visit, std::int64_t depth = 0) {
  if (!value.is_sequence()) {
    visit(value);
    return;
  }
  require_within(kRankLimit, depth);
  for (const Value item : value.items()) {
    for_each_leaf(item, visit, depth + 1);
  }
}

}  // namespace tenspect::op
