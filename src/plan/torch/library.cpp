// Answers the interpreter's look-ups from the tables, and runs a row.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <map>
#include <mutex>
#include <numbers>
#include <string>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"
#include "plan/python/native.hpp"
#include "plan/torch/composites.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/layers.hpp"
#include "plan/torch/op_call.hpp"

namespace tenspect::op {
namespace {

struct RuleRunner {
  const OpCall& call;
  const Op& op;

  Value operator()(const LayoutRule& rule) const { return call.emit(rule.kind, rule.moves(call)); }
  Value operator()(const PartsRule& rule) const {
    const Parts parts = rule.parts(call);
    require_within(kNodeLimit, parts.count);
    std::vector<Value> views;
    for (std::int64_t index = 0; index < parts.count; ++index) {
      views.push_back(call.emit(OpKind::Slice, parts.moves_of(index), fmt::format("[{}]", index)));
    }
    const bool is_list = call.is_numpy() && call.name().ends_with("split");
    return is_list ? call.heap().list(std::move(views)) : call.heap().tuple(std::move(views));
  }
  Value operator()(const ComputeRule& rule) const { return call.emit(rule); }
  Value operator()(const Procedure& rule) const { return rule.run(call); }
  Value operator()(const Composite& rule) const {
    return folded(call, rule.phrase, rule.following, [this] { return run_body(call, op); });
  }
  Value operator()(const Shorthand& /*rule*/) const { return run_body(call, op); }
};

/// An unknown that may be a tensor. A number is left to the rule, which may not need its value.
std::optional<Value> unknown_among(const python::Call& call) {
  std::optional<Value> found;
  const auto look = [&](Value leaf) {
    if (!found && leaf.is_unknown()) {
      const Kind type = leaf.as<python::Unknown>().type;
      found = type == Kind::Int || type == Kind::Float || type == Kind::Bool ? found : leaf;
    }
  };
  for (const Value argument : call.arguments) {
    for_each_leaf(argument, look);
  }
  for (const python::Keyword& keyword : call.keywords) {
    for_each_leaf(keyword.name == "device" ? Value() : keyword.value, look);
  }
  return found;
}

/// `error`, after the call's text and the shape of its first tensor.
Error naming_call(const Error& error, const python::Call& call) {
  const std::string text = excerpt(call.site().text);
  if (error.message().starts_with(text) || error.kind() == ErrorKind::PastLimit) {
    return error;
  }
  const bool has_tensor = !call.arguments.empty() && call.arguments.front().is_tensor();
  const std::string shape =
      has_tensor ? " on " + list_text(call.graph[call.arguments.front().as_node()].shape()) : "";
  return with_message(error, fmt::format("{}{}: {}", text, shape, error.message()));
}

Value run_row(python::Call& call, std::span<const Value> positional, Writing writing) {
  const auto& spelling = *static_cast<const Spelling*>(call.row);
  // Whatever an op writes in place, its target keeps its layout.
  const bool keeps_target = writing == Writing::InPlace && !is_layout_op(*spelling.op);
  try {
    if (const std::optional<Value> unknown = unknown_among(call)) {
      throw python::Undecided{*unknown};
    }
    const OpCall op_call(call, spelling,
                         bind_arguments(spelling, positional, call.keywords, call.heap), writing);
    return std::visit(RuleRunner{op_call, *spelling.op}, spelling.op->rule);
  } catch (const python::Undecided&) {
    if (!keeps_target) {
      throw;
    }
  } catch (const Error& error) {
    if (!keeps_target || error.kind() != ErrorKind::Unsupported) {
      throw naming_call(error, call);
    }
  }
  python::Site site = call.site();
  NodeId& target = positional.front().as<python::TensorObject>().node;
  Node node;
  node.op = spelling.name;
  node.step.text = std::move(site.text);
  node.place = std::move(site.place);
  node.library = call.graph[target].library;
  node.inputs = {target};
  node.stride_rule = "is written in place";
  target = call.graph.add_in_place(std::move(node), target);
  call.graph.forget_values(target);
  return positional.front();
}

Value run_plainly(python::Call& call) { return run_row(call, call.arguments, Writing::NewTensor); }

Value run_in_place(python::Call& call) {
  const Value target = run_row(call, call.arguments, Writing::InPlace);
  return static_cast<const Spelling*>(call.row)->home == Home::Array ? Value() : target;
}

/// For the link `einsum('ab->ba')` of a chain, whose tensor is the last argument.
Value run_reversed(python::Call& call) {
  return run_row(call, std::vector(call.arguments.rbegin(), call.arguments.rend()),
                 Writing::NewTensor);
}

/// Outside NumPy's rules, `np.sqrt(64)` and `np.prod(shape)` are the Python numbers that they act
/// as.
Value run_numpy_function(python::Call& call) {
  const std::size_t older_nodes = call.graph.size();
  const Value result = run_plainly(call);
  const bool reads_tensor = !call.arguments.empty() && call.arguments.front().is_tensor();
  if (call.graph.rules() == Rules::NumPy || reads_tensor || !result.is_tensor() ||
      !call.graph[result.as_node()].shape().empty() || !call.graph.has_values(result.as_node()) ||
      call.name.ends_with("array") ||
      !static_cast<const Spelling*>(call.row)->op->parameters.starts_with("input")) {
    return result;
  }
  const Value number = call.invoke(call.attribute(result, "item").value(), {});
  call.graph.truncate(older_nodes);
  return number;
}

enum class OperatorForm : std::uint8_t { Plain, Reflected, InPlace };

template <OperatorForm Form>
Value run_operator(python::Call& call) {
  const Value other = call.arguments.back();
  const bool takes_lists = static_cast<const Spelling*>(call.row)->home == Home::NumPy;
  if (!other.is_tensor() && !other.is_number() && !other.is_unknown() &&
      !(takes_lists && other.is_sequence())) {
    return Value::not_implemented();
  }
  if (Form == OperatorForm::Reflected) {
    return run_reversed(call);
  }
  return run_row(call, call.arguments,
                 Form == OperatorForm::InPlace ? Writing::InPlace : Writing::NewTensor);
}

struct OperatorNames {
  std::string_view python;
  std::string_view in_torch;
  std::string_view in_numpy;
};

constexpr auto kOperatorNames = std::to_array<OperatorNames>({
    {"add", "add", "add"},
    {"sub", "sub", "subtract"},
    {"mul", "mul", "multiply"},
    {"truediv", "div", "divide"},
    {"floordiv", "floor_divide", "floor_divide"},
    {"mod", "remainder", "remainder"},
    {"pow", "pow", "power"},
    {"matmul", "matmul", "matmul"},
    {"and", "bitwise_and", "bitwise_and"},
    {"or", "bitwise_or", "bitwise_or"},
    {"xor", "bitwise_xor", "bitwise_xor"},
    {"lshift", "bitwise_left_shift", "left_shift"},
    {"rshift", "bitwise_right_shift", "right_shift"},
    {"eq", "eq", "equal"},
    {"ne", "ne", "not_equal"},
    {"lt", "lt", "less"},
    {"le", "le", "less_equal"},
    {"gt", "gt", "greater"},
    {"ge", "ge", "greater_equal"},
    {"neg", "neg", "negative"},
    {"pos", "positive", "positive"},
    {"abs", "abs", "abs"},
    {"invert", "bitwise_not", "invert"},
});

/// `name` is without its underscores.
std::optional<python::Native> find_operator(std::string_view name, bool is_numpy) {
  for (const OperatorNames& row : kOperatorNames) {
    const bool is_plain = name == row.python;
    if (!is_plain && name.substr(1) != row.python) {
      continue;
    }
    const Spelling* spelling =
        is_numpy ? find_op(Home::NumPy, row.in_numpy) : find_op(Home::Torch, row.in_torch);
    if (is_plain || name.front() == 'r') {
      return python::Native{
          is_plain ? run_operator<OperatorForm::Plain> : run_operator<OperatorForm::Reflected>,
          spelling, true};
    }
    // PyTorch has no `@=` of its own, so Python falls back on `@`.
    if (name.front() == 'i' && (is_numpy || row.python != "matmul")) {
      return python::Native{run_operator<OperatorForm::InPlace>, spelling, true};
    }
  }
  return std::nullopt;
}

std::optional<python::Native> native_of(const Spelling* spelling) {
  if (spelling == nullptr) {
    return std::nullopt;
  }
  const bool is_in_place = spelling->home == Home::TensorInPlace ||
                           spelling->name == "__setitem__" ||
                           (spelling->home == Home::Array && spelling->name == "fill");
  return python::Native{is_in_place ? run_in_place : run_plainly, spelling, true};
}

const Spelling* find_method(bool is_numpy, std::string_view name) {
  const Spelling* found = find_op(is_numpy ? Home::Array : Home::Tensor, name);
  if (found == nullptr && !is_numpy && name.ends_with('_')) {
    return find_op(Home::TensorInPlace, name.substr(0, name.size() - 1));
  }
  return found;
}

/// A layout op that a tensor of this library has no method for.
const Spelling* find_borrowed(bool is_numpy, std::string_view name) {
  const Home own = is_numpy ? Home::NumPy : Home::Torch;
  for (const Spelling* found :
       {find_op(own, name), find_method(!is_numpy, name), find_op(Home::NumPy, name),
        find_op(Home::NumPy, fmt::format("lib.stride_tricks.{}", name))}) {
    if (found != nullptr && is_layout_op(*found->op)) {
      return found;
    }
  }
  return nullptr;
}

/// In a chain such as `flip(0).t()`, which names no tensor, any layout op is a link.
bool is_in_bare_chain(const Graph& graph, NodeId id) {
  while (graph[id].is_layout_op()) {
    id = graph[id].inputs.front();
  }
  return graph[id].step.text.empty();
}

Value refuse_method(python::Call& call) {
  const bool is_numpy = python::is_numpy_array(call.graph, call.arguments.front().as_node());
  const std::string_view name = static_cast<const Spelling*>(call.row)->name;
  const std::string_view owner = is_numpy ? "a NumPy array" : "a PyTorch tensor";
  if (find_method(!is_numpy, name) != nullptr) {
    fail(ErrorKind::BadInput,
         Hint{"if it is the other kind, add {}", {{"rules", is_numpy ? "torch" : "numpy"}}},
         "{} has no method '{}'", owner, name);
  }
  fail("{} has no method '{}'; it is a function", owner, name);
}

/// An op in place that has no row may change the values.
Value run_unlisted_in_place(python::Call& call) {
  call.graph.forget_values(call.arguments.front().as_node());
  return call.unknown(fmt::format("Tensor.{} is not in the table of ops", call.name));
}

/// Removes `prefix` if `path` has it.
bool consume(std::string_view& path, std::string_view prefix) {
  const bool has_prefix = path.starts_with(prefix);
  path.remove_prefix(has_prefix ? prefix.size() : 0);
  return has_prefix;
}

}  // namespace
}  // namespace tenspect::op

namespace tenspect::python {

using op::Home;

std::optional<Native> find_function(std::string_view path) {
  if (op::consume(path, "numpy.")) {
    const op::Spelling* spelling = op::find_op(Home::NumPy, path);
    return spelling == nullptr ? std::nullopt
                               : std::optional(Native{op::run_numpy_function, spelling, true});
  }
  if (op::consume(path, "einops.")) {
    op::consume(path, "einops.");
    return op::native_of(op::find_op(Home::Einops, path));
  }
  if (op::consume(path, "torch.nn.functional.")) {
    return op::native_of(op::find_op(Home::Functional, path));
  }
  if (op::consume(path, "torch.ops.aten.")) {
    // As in an exported graph, with or without the overload's name.
    const op::Spelling* spelling = op::find_method(false, path.substr(0, path.find('.')));
    return op::native_of(spelling != nullptr && op::is_layout_op(*spelling->op) ? spelling
                                                                                : nullptr);
  }
  if (op::consume(path, "torch.Tensor.")) {
    return op::native_of(op::find_method(false, path));
  }
  return op::consume(path, "torch.") ? op::native_of(op::find_op(Home::Torch, path)) : std::nullopt;
}

std::optional<Value> find_constant(std::string_view path, Heap& /*heap*/) {
  const bool is_numpy = op::consume(path, "numpy.");
  if (!is_numpy && !op::consume(path, "torch.")) {
    return std::nullopt;
  }
  if (const auto dtype = op::dtype_constant(is_numpy ? Library::NumPy : Library::Torch, path)) {
    return Value::of(*dtype);
  }
  using Limits = std::numeric_limits<double>;
  constexpr auto kNumbers =
      std::to_array<std::pair<std::string_view, double>>({{"pi", std::numbers::pi},
                                                          {"e", std::numbers::e},
                                                          {"inf", Limits::infinity()},
                                                          {"nan", Limits::quiet_NaN()}});
  for (const auto& [name, number] : kNumbers) {
    if (name == path) {
      return Value::real(number);
    }
  }
  return path == "newaxis" ? std::optional(Value()) : std::nullopt;
}

std::optional<Native> find_tensor_method(std::string_view name, const Graph& graph, NodeId tensor) {
  const bool is_numpy = is_numpy_array(graph, tensor);
  if (const op::Spelling* own = op::find_method(is_numpy, name)) {
    return op::native_of(own);
  }
  if (name.starts_with("__")) {
    return name.size() > 4 ? op::find_operator(name.substr(2, name.size() - 4), is_numpy)
                           : std::nullopt;
  }
  if (name == "rearrange" || name == "Rearrange") {
    return op::native_of(op::find_op(Home::Einops, "rearrange"));
  }
  if (name == "einsum") {
    return Native{op::run_reversed, op::find_op(is_numpy ? Home::NumPy : Home::Torch, name), true};
  }
  if (const op::Spelling* borrowed = op::find_borrowed(is_numpy, name)) {
    return op::is_in_bare_chain(graph, tensor) ? op::native_of(borrowed)
                                               : Native{op::refuse_method, borrowed};
  }
  const bool is_in_place = name.ends_with('_') && !name.starts_with('_');
  return is_in_place ? std::optional(Native{op::run_unlisted_in_place, nullptr, true})
                     : std::nullopt;
}

std::optional<Native> find_tensor_attribute(std::string_view name, const Graph& graph,
                                            NodeId tensor) {
  return op::native_of(op::find_op(
      is_numpy_array(graph, tensor) ? Home::ArrayAttribute : Home::TensorAttribute, name));
}

bool is_numpy_array(const Graph& graph, NodeId tensor) {
  return graph[tensor].library == Library::NumPy;
}

std::string_view find_definition(std::string_view path) {
  static std::mutex mutex;
  static std::map<std::string, std::string, std::less<>> written;
  const std::scoped_lock lock(mutex);
  auto found = written.find(path);
  if (found == written.end()) {
    std::string text = op::body_definition(path);
    text = text.empty() ? op::layer_definition(path) : text;
    if (text.empty()) {
      return {};
    }
    found = written.emplace(path, std::move(text)).first;
  }
  return found->second;
}

}  // namespace tenspect::python
