#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/fail.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"

namespace tenspect::op {
namespace {

Shape given_size(const OpCall& call) { return call.has("size") ? call.integers("size") : Shape{}; }

Shape model_shape(const OpCall& call) {
  if (call.has("shape")) {
    fail(ErrorKind::Unsupported, "'shape' is not planned here");
  }
  return call.shape();
}

DType fill_dtype(const OpCall& call) {
  const Value fill = call.value("fill_value");
  return fill.is_tensor() ? call.node_of(fill).dtype : dtype_of_number(call, fill);
}

std::optional<Values> filled(const OpCall& call, const Shape& shape) {
  if (call.has("fill_value")) {
    return call.values_of(call.value("fill_value"), shape);
  }
  const bool is_ones = call.name().find("ones") != std::string_view::npos;
  if (!is_ones && call.name().find("zero") == std::string_view::npos) {
    return std::nullopt;
  }
  return call.values_of(Value::integer(is_ones ? 1 : 0), shape);
}

/// A factory reads no tensor's values, so it must ask whether those of a fill are known.
std::optional<Values> filled_if_known(const OpCall& call, const Shape& shape) {
  const Value fill = call.value("fill_value");
  return fill.is_tensor() && !call.graph().has_values(fill.as_node()) ? std::nullopt
                                                                      : filled(call, shape);
}

Shape overwritten_shape(const OpCall& call) {
  if (call.value("fill_value").is_tensor()) {
    require_broadcast(call.tensor("fill_value").shape(), call.shape());
  }
  return call.shape();
}

struct Progression {
  double start = 0;
  double step = 1;
  std::int64_t count = 0;
};

Progression progression_of(const OpCall& call) {
  if (call.name() != "arange") {
    const std::int64_t count = call.integer("steps");
    const std::int64_t gaps = count - (call.has("endpoint") && !call.flag("endpoint") ? 0 : 1);
    const double start = call.real("start");
    return {start, gaps > 0 ? (call.real("end") - start) / static_cast<double>(gaps) : 0, count};
  }
  const bool has_both = call.has("start") && call.has("end");
  const double start = has_both ? call.real("start") : 0;
  const double end = call.real(call.has("end") ? "end" : "start");
  const double step = call.real("step");
  const double count = std::ceil((end - start) / step);
  if (!(std::abs(count) < 0x1p62) || (!call.is_numpy() && (end - start) * step < 0)) {
    fail("a step of {} does not lead from {} to {}", step, start, end);
  }
  return {start, step, std::max<std::int64_t>(static_cast<std::int64_t>(count), 0)};
}

Shape progression_shape(const OpCall& call) {
  return {call.name() == "arange" ? progression_of(call).count : call.integer("steps")};
}

DType arange_dtype(const OpCall& call) {
  for (const std::string_view parameter : {"start", "end", "step"}) {
    const Value given = call.value(parameter);
    if (given.is(Kind::Float) || (given.is_tensor() && is_inexact(call.node_of(given).dtype))) {
      return default_float(call);
    }
  }
  return DType::Int64;
}

std::optional<Values> progression_values(const OpCall& call, const Shape& /*shape*/) {
  for (const Value tensor : call.all_tensors()) {
    if (!call.graph().has_values(tensor.as_node())) {
      return std::nullopt;
    }
  }
  const Progression progression = progression_of(call);
  Values values;
  for (std::int64_t index = 0; index < progression.count; ++index) {
    values.push_back(progression.start + static_cast<double>(index) * progression.step);
  }
  if (call.name() == "linspace" && values.size() > 1 &&
      (!call.has("endpoint") || call.flag("endpoint"))) {
    values.back() = call.real("end");
  }
  return values;
}

Shape eye_shape(const OpCall& call) {
  return {call.integer("n"), call.integer(call.has("m") ? "m" : "n")};
}

/// `torch.randint(high, size)` or `torch.randint(low, high, size)`.
Shape randint_shape(const OpCall& call) {
  return call.integers(call.has("size") ? "size" : "high");
}

Shape sampled_shape(const OpCall& call) {
  require_rank(call, 1, 2);
  return with_axes_replaced(call.shape(), call.rank() - 1, call.rank(),
                            {call.integer("num_samples")});
}

Shape drawn_shape(const OpCall& call) {
  return call.has("size") ? call.integers("size") : broadcast_shape(call);
}

DType drawn_dtype(const OpCall& call) {
  return call.has("size") ? default_float(call) : common_dtype(call);
}

constexpr StrideRule kRequestedFormat{
    "is row-major, or in the format asked for", [](const OpCall& call, const Shape& shape) {
      return requested_format(call, shape.size())(Layout::contiguous(shape));
    }};

constexpr StrideRule kGivenStrides{
    "has the strides asked for", [](const OpCall& call, const Shape& shape) {
      const Strides strides = call.list("stride");
      if (strides.size() != shape.size() ||
          std::any_of(strides.begin(), strides.end(), [](auto step) { return step < 0; })) {
        fail("the strides {} do not fit the shape {}", list_text(strides), list_text(shape));
      }
      return Layout(shape, strides, 0);
    }};

// clang-format off
constexpr auto kFactoryOps = std::to_array<Op>({
  {"torch: empty zeros ones rand randn", "*size OPTIONS", ComputeRule{given_size, default_float, &kRequestedFormat, filled}},
  {"np: empty zeros ones", "size|shape dtype? order?", ComputeRule{given_size, default_float, &kRequestedFormat, filled}},
  {"torch: full", "size fill_value OPTIONS", ComputeRule{given_size, fill_dtype, &kRowMajor, filled_if_known}},
  {"np: full", "size|shape fill_value dtype? order?", ComputeRule{given_size, fill_dtype, &kRequestedFormat, filled}},
  {"torch: scalar_tensor", "fill_value OPTIONS", ComputeRule{given_size, default_float, &kRowMajor, filled_if_known}},
  {"torch: empty_strided", "size stride OPTIONS", ComputeRule{given_size, default_float, &kGivenStrides}},
  {"x: new_empty_strided", "input size stride OPTIONS", ComputeRule{given_size, same_dtype, &kGivenStrides}},
  {"x: new_empty new_zeros new_ones", "input *size OPTIONS", ComputeRule{given_size, same_dtype, &kRowMajor, filled}},
  {"x: new_full", "input size fill_value OPTIONS", ComputeRule{given_size, same_dtype, &kRowMajor, filled_if_known}},
  {"x: new_tensor", "input data dtype? **", Composite{"torch.tensor(data, dtype=input.dtype if dtype is None else dtype)", "is that of tensor"}},
  {"x: new torch: FloatTensor DoubleTensor HalfTensor LongTensor IntTensor ByteTensor BoolTensor", "...given **", Composite{R"(
if name == 'new':
  dtype, given = given[0].dtype, given[1:]
else:
  dtype = getattr(torch, name[:-6].lower().replace('byte', 'uint8'))
if len(given) == 1 and isinstance(given[0], torch.Tensor):
  return given[0]
if len(given) == 1 and not isinstance(given[0], (int, torch.Size)):
  return torch.tensor(given[0], dtype=dtype)
return torch.empty(*(given or [0]), dtype=dtype))", "is row-major"}},
  {"torch: empty_like zeros_like ones_like rand_like randn_like", "input OPTIONS", ComputeRule{same_shape, same_dtype, &kInputOrder, filled}},
  {"torch: full_like", "input fill_value OPTIONS", ComputeRule{same_shape, same_dtype, &kInputOrder, filled_if_known}},
  {"torch: randint_like", "input low? high? OPTIONS", ComputeRule{same_shape, same_dtype, &kInputOrder}},
  {"np: empty_like zeros_like ones_like", "input dtype? order? subok? shape? OPTIONS", ComputeRule{model_shape, same_dtype, &kInputOrder, filled}},
  {"np: full_like", "input fill_value dtype? order? subok? shape? OPTIONS", ComputeRule{model_shape, same_dtype, &kInputOrder, filled_if_known}},
  {"torch,np: arange", "start? end|stop? step=1 dtype? OPTIONS", ComputeRule{progression_shape, arange_dtype, &kRowMajor, progression_values}},
  {"torch,np: linspace", "start end|stop steps|num=50 endpoint? OPTIONS", ComputeRule{progression_shape, default_float, &kRowMajor, progression_values}},
  {"torch,np: logspace", "start end|stop steps|num=50 base? OPTIONS", ComputeRule{progression_shape, default_float, &kRowMajor}},
  {"torch,np: eye np: identity", "n|N m|M? k? dtype? order? OPTIONS", ComputeRule{eye_shape, default_float, &kRequestedFormat}},
  {"torch: hann_window hamming_window blackman_window bartlett_window kaiser_window", "size|window_length periodic? beta? OPTIONS",
   ComputeRule{given_size, default_float, &kRowMajor}},
  {"torch: randint", "low? high? size? OPTIONS", ComputeRule{randint_shape, always<DType::Int64>, &kRowMajor}},
  {"torch: randperm", "size|n OPTIONS", ComputeRule{given_size, always<DType::Int64>, &kRowMajor}},
  {"torch: normal", "mean std? size? OPTIONS", ComputeRule{drawn_shape, drawn_dtype, &kRowMajor}},
  {"torch,x: bernoulli", "input p? * generator?", ComputeRule{same_shape, same_dtype, &kRowMajor}},
  {"torch,x: multinomial", "input num_samples replacement? * generator?", ComputeRule{sampled_shape, always<DType::Int64>, &kRowMajor}},
  {"np: random.rand random.randn", "...size", ComputeRule{given_size, default_float, &kRowMajor}},
  {"np: random.random random.random_sample random.standard_normal", "size?", ComputeRule{given_size, default_float, &kRowMajor}},
  {"np: random.normal random.uniform", "loc|low? scale|high? size?", ComputeRule{drawn_shape, default_float, &kRowMajor}},
  {"np: random.randint", "low high? size? dtype?", ComputeRule{drawn_shape, always<DType::Int64>, &kRowMajor}},
  {"x_: zero normal uniform bernoulli random exponential log_normal cauchy geometric", "input ...settings **",
   ComputeRule{same_shape, same_dtype, &kInputOrder, filled}},
  {"x_: fill copy a: fill", "input fill_value|value|src|other non_blocking?", ComputeRule{overwritten_shape, same_dtype, &kInputOrder, filled}},
});
// clang-format on

}  // namespace

std::span<const Op> factory_ops() { return kFactoryOps; }

}  // namespace tenspect::op
