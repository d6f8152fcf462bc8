#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/graph/graph.hpp"
#include "plan/python/value.hpp"

namespace tenspect::python {

// The contract between the interpreter and the functions that are written in C++.
//
// A native function ends in one of these ways:
//   - It returns its result. For a refused `view`, that is a node which the graph marks as refused.
//   - `fail(...)`: Python would raise, as on a shape error. The interpreter adds the line.
//   - `fail(ErrorKind::Unsupported, ...)`, or `return call.unknown(...)`: the call may be sound,
//     but its result is unknown.

class Interpreter;
struct Call;

struct Keyword {
  std::string_view name;
  Value value;
};

/// The innermost place in the user's code.
struct Site {
  Place place;
  /// The op as it is written there, on one line: "view(2, 3)", "self.qkv(x)", "[1:]", "a @ b".
  std::string text;
};

struct Native {
  Value (*run)(Call&) = nullptr;
  /// For `run`'s own use: its row of a table.
  const void* row = nullptr;
  /// Unless this is set, a call with an unknown argument, also inside a tuple, a list or a slice,
  /// is unknown, and `run` is not called.
  bool accepts_unknown = false;
};

struct Call {
  Interpreter& interpreter;
  Heap& heap;
  Graph& graph;
  /// What it was looked up by: "torch.cat", "view", "__add__", "torch.nn.Linear".
  std::string_view name;
  /// `Native::row`.
  const void* row;
  /// A method's receiver comes first. A range has become a tuple.
  std::span<const Value> arguments;
  std::span<const Keyword> keywords;

  [[nodiscard]] Site site() const;
  /// False under `torch.no_grad()` and `torch.inference_mode()`.
  [[nodiscard]] bool is_grad_enabled() const;

  /// The argument at `position` or by `keyword`, if it was given.
  [[nodiscard]] std::optional<Value> find(std::size_t position, std::string_view keyword) const;
  /// `type` is the value's kind, if that much is known.
  [[nodiscard]] Value unknown(std::string cause, Kind type = Kind::Unknown) const;
  /// Adds an entry to the answer's `assumed`.
  void assume(std::string message) const;

  /// `object.name`; empty if it has none.
  [[nodiscard]] std::optional<Value> attribute(Value object, std::string_view attribute) const;
  /// `object.name = value`. The name must outlive the heap, as a literal does.
  void set_attribute(Value object, std::string_view attribute, Value value) const;
  [[nodiscard]] Value invoke(Value callee, std::vector<Value> positional,
                             std::vector<Keyword> named = {}) const;
  /// What a dotted name such as "torch.nn.Linear" means.
  [[nodiscard]] Value resolve(std::string_view path) const;
};

// The tables of plan/torch define the rest. A path is dotted, with aliases resolved:
// "torch.nn.functional.gelu", "numpy.transpose", "einops.layers.torch.Rearrange". What they do not
// know becomes a `Foreign`, so namespaces and constants such as `torch.channels_last` need no row.

[[nodiscard]] std::optional<Native> find_function(std::string_view path);
/// Such as "torch.float32", "torch.pi" and "numpy.newaxis".
[[nodiscard]] std::optional<Value> find_constant(std::string_view path, Heap& heap);

/// `tensor.name(...)`. Operators come by their Python names, with the tensor first: `__add__`,
/// `__radd__`, `__iadd__`, `__matmul__`, `__neg__`, `__invert__`, `__eq__`, `__lt__`,
/// `__getitem__(tensor, index)` and `__setitem__(tensor, index, value)`; and so do `__len__`,
/// `__iter__` (to a tuple), `__bool__`, `__int__`, `__float__` and `__abs__`.
[[nodiscard]] std::optional<Native> find_tensor_method(std::string_view name, const Graph& graph,
                                                       NodeId tensor);
/// `tensor.name`, such as `shape`, `T` and `dtype`. It is called with the tensor alone.
[[nodiscard]] std::optional<Native> find_tensor_attribute(std::string_view name, const Graph& graph,
                                                          NodeId tensor);
/// Whether it is an `np.ndarray` rather than a `torch.Tensor`.
[[nodiscard]] bool is_numpy_array(const Graph& graph, NodeId tensor);

/// Python source for what is composed of other rows, such as `nn.MultiheadAttention`: the text that
/// defines `path`'s last name, or empty. It sees what code needs no import for. Its ops are
/// placed at the line that calls it.
[[nodiscard]] std::string_view find_definition(std::string_view path);

}  // namespace tenspect::python
