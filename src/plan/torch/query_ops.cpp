#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "layout/byte_strides.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"

namespace tenspect::op {
namespace {

Value extents(const OpCall& call) {
  if (call.has("dim")) {
    return Value::integer(call.shape()[call.axis("dim")]);
  }
  return call.is_numpy() ? call.heap().int_tuple(call.shape()) : call.heap().size(call.shape());
}

Value element_count(const OpCall& call) {
  return call.has("dim") ? extents(call) : Value::integer(call.input().layout().element_count());
}

Value length(const OpCall& call) {
  if (call.rank() == 0) {
    fail("a tensor of rank 0 has no length");
  }
  return Value::integer(call.shape().front());
}

Value steps(const OpCall& call) {
  Strides strides = call.input().layout().strides();
  for (std::int64_t& stride : strides) {
    stride =
        call.is_numpy() ? checked_multiply(stride, element_bytes_of(call.input().dtype)) : stride;
  }
  return call.has("dim") ? Value::integer(strides[call.axis("dim")])
                         : call.heap().int_tuple(strides);
}

Value is_contiguous(const OpCall& call) {
  const Layout& layout = call.input().layout();
  const std::string_view format = call.has("memory_format") ? call.word("memory_format") : "";
  if (format.starts_with("channels_last")) {
    return Value::boolean(call.rank() == (format == "channels_last" ? 4 : 5) &&
                          is_channels_last_contiguous(layout));
  }
  return Value::boolean(layout.is_contiguous());
}

Value array_flags(const OpCall& call) {
  const Layout& layout = call.input().layout();
  return call.apply("_native.Flags", {Value::boolean(layout.is_contiguous()),
                                      Value::boolean(is_column_major(layout))});
}

/// The Python number that an element of the input is. If not `number`, only its type is known.
Value element_of(const OpCall& call, std::optional<double> number) {
  const DType dtype = call.input().dtype;
  Kind kind = dtype == DType::Bool ? Kind::Bool : (is_inexact(dtype) ? Kind::Float : Kind::Int);
  kind = call.name() == "__bool__"
             ? Kind::Bool
             : (call.name() == "__float__" ? Kind::Float
                                           : (call.name().starts_with("__i") ? Kind::Int : kind));
  if (!number || (kind == Kind::Int && !(*number > -0x1p63 && *number < 0x1p63))) {
    const Value unknown = call.depends_on_values().unknown;
    unknown.as<python::Unknown>().type =
        kind_of(dtype) == DTypeKind::Complex ? Kind::Instance : kind;
    return unknown;
  }
  if (kind == Kind::Float) {
    return Value::real(*number);
  }
  return kind == Kind::Bool ? Value::boolean(*number != 0)
                            : Value::integer(static_cast<std::int64_t>(*number));
}

Value only_element(const OpCall& call) {
  if (call.input().layout().element_count() != 1) {
    fail("only a tensor of one element is a number or a truth value");
  }
  if (call.name() == "__index__" && is_inexact(call.input().dtype)) {
    fail("a {} tensor is no index", name_of(call.input().dtype));
  }
  const std::optional<Values> values = call.graph().values_of(call.self().as_node());
  return element_of(call, values ? std::optional(values->front()) : std::nullopt);
}

Value nested_list(const OpCall& call, const std::optional<Values>& values, std::size_t axis,
                  std::size_t& place) {
  if (axis == call.rank()) {
    return element_of(call, values ? std::optional((*values)[place++]) : std::nullopt);
  }
  std::vector<Value> items;
  for (std::int64_t index = 0; index < call.shape()[axis]; ++index) {
    items.push_back(nested_list(call, values, axis + 1, place));
  }
  return call.heap().list(std::move(items));
}

Value to_list(const OpCall& call) {
  if (const std::int64_t count = call.input().layout().element_count();
      count > kMostKnownElements || (count == 0 && call.rank() > 1)) {
    throw call.depends_on_values();
  }
  std::size_t place = 0;
  return nested_list(call, call.graph().values_of(call.self().as_node()), 0, place);
}

Value common_shape(const OpCall& call) {
  Shape shape;
  const Value shapes = call.value("shapes");
  for (const Value given : shapes.items()) {
    shape = broadcast_shapes(shape, given.is_sequence() ? given.as_ints() : Shape{given.as_int()});
  }
  return call.is_numpy() ? call.heap().int_tuple(shape) : call.heap().size(shape);
}

Value unknown_truth(const OpCall& call) {
  const Value unknown = call.depends_on_values().unknown;
  unknown.as<python::Unknown>().type = Kind::Bool;
  return unknown;
}

constexpr std::string_view kAnswer = "is a Python value";
constexpr std::string_view kValueAnswer =
    "is a Python value, known only if the tensor's values are";

// clang-format off
constexpr auto kQueryOps = std::to_array<Op>({
  {"x.,a.,np: shape", "input", Procedure{extents, kAnswer}},
  {"x: size", "input dim?", Procedure{extents, kAnswer}},
  {"x.,a.,np: ndim x: dim ndimension", "input", Procedure{[](const OpCall& call) { return Value::integer(std::ssize(call.shape())); }, kAnswer}},
  {"torch,x: numel x: nelement a.,np: size", "input dim?", Procedure{element_count, kAnswer}},
  {"x,a: __len__", "input", Procedure{length, kAnswer}},
  {"x: stride a.: strides", "input dim?", Procedure{steps, kAnswer}},
  {"x: storage_offset", "input", Procedure{[](const OpCall& call) { return Value::integer(call.input().layout().offset()); }, kAnswer}},
  {"x: is_contiguous", "input memory_format?", Procedure{is_contiguous, kAnswer}},
  {"a.: flags", "input", Procedure{array_flags, kAnswer}},
  {"x.,a.: dtype", "input", Procedure{[](const OpCall& call) { return Value::of(call.input().dtype); }, kAnswer}},
  {"np: dtype", "dtype", Procedure{[](const OpCall& call) { return Value::of(dtype_named(call, call.self())); }, kAnswer}},
  {"torch,np: promote_types", "type1 type2", Procedure{[](const OpCall& call) {
    return Value::of(promoted(call, dtype_named(call, call.self()), dtype_named(call, call.value("type2"))));
  }, kAnswer}},
  {"torch: result_type", "input|tensor other", Procedure{[](const OpCall& call) { return Value::of(common_dtype(call)); }, kAnswer}},
  {"x: element_size x.,a.: itemsize", "input", Procedure{[](const OpCall& call) { return Value::integer(element_bytes_of(call.input().dtype)); }, kAnswer}},
  {"x.,a.: nbytes", "input", Composite{"math.prod(input.shape) * input.itemsize", kAnswer}},
  {"torch,x: is_floating_point is_complex", "input", Procedure{[](const OpCall& call) {
    const DType dtype = call.input().dtype;
    return Value::boolean(is_inexact(dtype) && (kind_of(dtype) == DTypeKind::Complex) == (call.name() == "is_complex"));
  }, kAnswer}},
  {"x.: requires_grad", "input", Procedure{[](const OpCall& call) { return Value::boolean(requires_grad(call.self())); }, kAnswer}},
  {"torch,np: broadcast_shapes", "...shapes", Procedure{common_shape, kAnswer}},
  {"x,a: item __bool__ __int__ __float__ __index__", "input", Procedure{only_element, kValueAnswer}},
  {"x,a: tolist", "input", Procedure{to_list, kValueAnswer}},
  {"x,a: __contains__", "input other", Composite{"bool((input == other).any())", kValueAnswer}},
  {"torch,x: equal torch,x,np: allclose np: array_equal", "input other ...settings **", Procedure{unknown_truth, "is a bool that is not known"}},
});
// clang-format on

}  // namespace

std::span<const Op> query_ops() { return kQueryOps; }

}  // namespace tenspect::op
