#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string_view>

#include "base/fail.hpp"
#include "layout/dtype_table.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"
#include "plan/word_list.hpp"

namespace tenspect::op {
namespace {

double truth(bool holds) { return holds ? 1 : 0; }

/// The ops whose values are followed: those with which code works out sizes, indices and masks.
struct Formula {
  std::string_view names;
  double (*of)(double, double);
};

// clang-format off
constexpr auto kFormulas = std::to_array<Formula>({
  {"add", [](double a, double b) { return a + b; }},
  {"sub subtract", [](double a, double b) { return a - b; }},
  {"mul multiply", [](double a, double b) { return a * b; }},
  {"div divide true_divide", [](double a, double b) { return a / b; }},
  {"floor_divide", [](double a, double b) { return std::round((a - std::fmod(a, b)) / b) - truth(std::fmod(a, b) * b < 0); }},
  {"trunc_divide", [](double a, double b) { return std::trunc(a / b); }},
  {"fmod", [](double a, double b) { return std::fmod(a, b); }},
  {"remainder mod", [](double a, double b) { return std::fmod(a, b) + (std::fmod(a, b) * b < 0 ? b : 0); }},
  {"pow power", [](double a, double b) { return std::pow(a, b); }},
  {"maximum max", [](double a, double b) { return a > b || std::isnan(a) ? a : b; }},
  {"minimum min", [](double a, double b) { return a < b || std::isnan(a) ? a : b; }},
  {"eq equal", [](double a, double b) { return truth(a == b); }},
  {"ne not_equal", [](double a, double b) { return truth(a != b); }},
  {"lt less", [](double a, double b) { return truth(a < b); }},
  {"le less_equal", [](double a, double b) { return truth(a <= b); }},
  {"gt greater", [](double a, double b) { return truth(a > b); }},
  {"ge greater_equal", [](double a, double b) { return truth(a >= b); }},
  {"logical_and", [](double a, double b) { return truth(a != 0 && b != 0); }},
  {"logical_or", [](double a, double b) { return truth(a != 0 || b != 0); }},
  {"logical_xor", [](double a, double b) { return truth((a != 0) != (b != 0)); }},
  {"logical_not", [](double a, double) { return truth(a == 0); }},
  {"neg negative", [](double a, double) { return -a; }},
  {"abs absolute", [](double a, double) { return std::abs(a); }},
  {"square", [](double a, double) { return a * a; }},
  {"floor", [](double a, double) { return std::floor(a); }},
  {"ceil", [](double a, double) { return std::ceil(a); }},
  {"trunc", [](double a, double) { return std::trunc(a); }},
  {"round rint", [](double a, double) { return std::nearbyint(a); }},
  {"sqrt", [](double a, double) { return std::sqrt(a); }},
  {"exp", [](double a, double) { return std::exp(a); }},
  {"log", [](double a, double) { return std::log(a); }},
  {"log2", [](double a, double) { return std::log2(a); }},
});
// clang-format on

std::string_view formula_name(const OpCall& call) {
  if (call.has("rounding_mode")) {
    return call.word("rounding_mode") == "floor" ? "floor_divide" : "trunc_divide";
  }
  if (common_dtype(call) == DType::Bool) {
    constexpr auto kOnBools =
        std::to_array<std::array<std::string_view, 2>>({{"bitwise_and", "logical_and"},
                                                        {"bitwise_or", "logical_or"},
                                                        {"bitwise_xor", "logical_xor"},
                                                        {"bitwise_not invert", "logical_not"}});
    for (const auto& [names, meaning] : kOnBools) {
      if (is_word_of(names, call.name())) {
        return meaning;
      }
    }
  }
  return call.has("alpha") || call.has("decimals") ? "" : call.name();
}

std::optional<Values> formula_values(const OpCall& call, const Shape& shape) {
  const std::string_view name = formula_name(call);
  const auto* formula = std::find_if(kFormulas.begin(), kFormulas.end(), [&](const Formula& row) {
    return is_word_of(row.names, name);
  });
  if (formula == kFormulas.end()) {
    return std::nullopt;
  }
  Values values = call.values_of(call.self(), shape);
  const Value second = call.value(call.has("exponent") ? "exponent" : "other");
  const Values others = second.is_none() ? values : call.values_of(second, shape);
  // A negative number wraps round beside an unsigned tensor.
  if (second.is_number() && second.as_float() < 0 &&
      kind_of(common_dtype(call)) == DTypeKind::Unsigned) {
    return std::nullopt;
  }
  // A Python number is first rounded to the tensors' dtype.
  const bool is_single = common_dtype(call) == DType::Float32;
  const auto rounded = [&](double number) {
    return is_single ? static_cast<float>(number) : number;
  };
  for (std::size_t place = 0; place < values.size(); ++place) {
    values[place] = formula->of(rounded(values[place]), rounded(others[place]));
  }
  return values;
}

std::optional<Values> clamped_values(const OpCall& call, const Shape& shape) {
  Values values = call.values_of(call.self(), shape);
  for (const std::string_view bound : {"min", "max"}) {
    const Values bounds = call.has(bound) ? call.values_of(call.value(bound), shape) : values;
    for (std::size_t place = 0; place < values.size(); ++place) {
      values[place] = bound == "min" ? std::max(values[place], bounds[place])
                                     : std::min(values[place], bounds[place]);
    }
  }
  return values;
}

std::optional<Values> chosen_values(const OpCall& call, const Shape& shape) {
  const bool is_where = call.name() == "where";
  const Values mask = call.values_of(call.value("condition"), shape);
  const Values chosen = call.values_of(call.value(is_where ? "input" : "value"), shape);
  Values values = call.values_of(call.value(is_where ? "other" : "input"), shape);
  for (std::size_t place = 0; place < values.size(); ++place) {
    values[place] = mask[place] != 0 ? chosen[place] : values[place];
  }
  return values;
}

DType division_dtype(const OpCall& call) {
  return call.has("rounding_mode") ? common_dtype(call) : quotient_dtype(call);
}

DType absolute_dtype(const OpCall& call) { return part_dtype(same_dtype(call)); }

DType paired_dtype(const OpCall& call) { return complex_dtype(matching_dtype(call)); }

DType bitwise_dtype(const OpCall& call) {
  const DType common = common_dtype(call);
  if (is_inexact(common)) {
    fail("it needs integers or bools, not {}", name_of(common));
  }
  return common == DType::Bool && call.name().ends_with("shift") ? DType::Int8 : common;
}

/// For an op that has no loop for bools: NumPy takes the next dtype that has one.
DType numeric_dtype(const OpCall& call) {
  const DType common = common_dtype(call);
  if (common != DType::Bool) {
    return common;
  }
  return call.is_numpy() ? DType::Int8 : (call.name() == "square" ? DType::Int64 : common);
}

DType signed_dtype(const OpCall& call) {
  const DType common = common_dtype(call);
  if (common == DType::Bool) {
    fail("bools have no minus; use ~ or ^");
  }
  return common;
}

constexpr StrideRule kBaseOrder{kOperandOrderPhrase, [](const OpCall& call, const Shape& shape) {
                                  return call.self().is_tensor() ? kOperandOrder.layout(call, shape)
                                                                 : Layout::contiguous(shape);
                                }};

constexpr ComputeRule elementwise(DTypeRule dtype, ValueRule values = formula_values) {
  return {broadcast_shape, dtype, &kOperandOrder, values};
}

Value where(const OpCall& call) {
  if (call.has("input")) {
    return call.emit(elementwise(common_dtype, chosen_values));
  }
  return call.is_numpy()
             ? call.apply("numpy.nonzero", {call.self()})
             : call.apply("torch.nonzero", {call.self()}, {{"as_tuple", Value::boolean(true)}});
}

constexpr ComputeRule kTest = elementwise(always<DType::Bool>);
constexpr ComputeRule kActivation{same_shape, same_dtype, &kOperandOrder};
constexpr ComputeRule kIntoLikeInput{same_shape, same_dtype, &kInputOrder};

// clang-format off
constexpr auto kElementwiseOps = std::to_array<Op>({
  {"torch,x,x_,np: add", "input other * alpha? dtype?", elementwise(common_dtype)},
  {"torch,x,x_: sub torch,x,x_,np: subtract", "input other * alpha? dtype?", elementwise(signed_dtype)},
  {"torch,x,x_: mul torch,x,x_,np: multiply torch,x,np: maximum minimum fmax fmin", "input other * dtype?", elementwise(common_dtype)},
  {"torch,x,x_,np: floor_divide remainder fmod np: mod power", "input other * dtype?", elementwise(numeric_dtype)},
  {"torch,x,x_: div torch,x,x_,np: divide true_divide", "input other * rounding_mode? dtype?", elementwise(division_dtype)},
  {"torch,x,x_: pow", "input exponent", ComputeRule{broadcast_shape, common_dtype, &kBaseOrder, formula_values}},
  {"torch,x,np: atan2 arctan2 hypot copysign logaddexp torch,x: xlogy", "input other", elementwise(float_dtype)},
  {"torch,x,x_,np: bitwise_and bitwise_or bitwise_xor torch,x,x_: bitwise_left_shift bitwise_right_shift np: left_shift right_shift",
   "input other", elementwise(bitwise_dtype)},
  {"torch,x,x_,np: bitwise_not np: invert", "input", elementwise(bitwise_dtype)},
  {"torch,x,x_: eq ne lt le gt ge np: equal torch,x,x_,np: not_equal less less_equal greater greater_equal logical_and logical_or logical_xor",
   "input other", kTest},
  {"torch,x,x_,np: logical_not torch,x,np: isnan signbit np: isinf isfinite", "input", kTest},
  {"torch,x: isinf", "input", Composite{"input.abs() == 1 if input.is_floating_point() else torch.empty_like(input, dtype=torch.bool)", kOperandOrderPhrase, Following::Layouts}},
  {"torch,x: isfinite", "input", Composite{"(input == input) * (input.abs() != 1) if input.is_floating_point() else torch.empty_like(input, dtype=torch.bool)", kOperandOrderPhrase, Following::Layouts}},
  {"torch,x,x_: neg torch,x,x_,np: negative", "input", elementwise(signed_dtype)},
  {"torch,x,x_,np: sign floor ceil trunc torch,x,x_: sgn frac np: positive", "input", elementwise(same_dtype)},
  {"torch,x,x_,np: square np: conj conjugate", "input", elementwise(numeric_dtype)},
  {"torch,x,x_: round", "input * decimals?", elementwise(same_dtype)},
  {"np,a: round np: around", "input decimals?", Composite{R"(
if np.issubdtype(input.dtype, np.integer) and (decimals or 0) >= 0:
  return input.copy('K')
return np.empty_like(input, order='A') if decimals else np.rint(input))", kOperandOrderPhrase}},
  {"torch,x,x_,np: abs absolute", "input", elementwise(absolute_dtype)},
  {"torch,x,x_,np: sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh "
   "arcsin arccos arctan torch,x,x_: rsqrt reciprocal sigmoid erf erfc erfinv sinc lgamma digamma F: sigmoid tanh "
   "torch: special.expit special.erf special.expm1 special.log1p np: rint fabs cbrt deg2rad rad2deg",
   "input", elementwise(float_dtype)},
  {"torch,x,x_: logit torch: special.logit", "input eps?", elementwise(float_dtype)},
  {"torch,x: deg2rad rad2deg", "input", ComputeRule{same_shape, float_dtype, &kInputOrder}},
  {"torch,x,x_,np: nan_to_num", "input nan? posinf? neginf?", kIntoLikeInput},
  {"torch,x,x_: clamp torch,x,x_,np,a: clip", "input min|a_min? max|a_max?", elementwise(common_dtype, clamped_values)},
  {"torch,x,x_: clamp_min", "input min", elementwise(common_dtype, clamped_values)},
  {"torch,x,x_: clamp_max", "input max", elementwise(common_dtype, clamped_values)},
  {"torch,x,x_: lerp", "input end weight", elementwise(common_dtype)},
  {"torch,x,x_: addcmul addcdiv", "input tensor1 tensor2 * value?", elementwise(common_dtype)},
  {"torch: complex polar", "input|real|abs other|imag|angle", elementwise(paired_dtype)},
  {"torch,x: angle", "input", elementwise(magnitude_dtype)},
  {"torch,np: where", "condition input? other|y?", Procedure{where, "keeps its operands' order of axes, the mask's first"}},
  {"x: where", "input condition other", Composite{"torch.where(condition, input, other)", "keeps its operands' order of axes, the mask's first"}},
  {"torch,x,x_: masked_fill", "input condition|mask value", ComputeRule{broadcast_shape, same_dtype, &kRowMajor, chosen_values}},
  {"torch,x,x_,F: relu F: silu mish selu hardswish hardsigmoid torch: selu", "input inplace?", kActivation},
  {"F: leaky_relu elu celu", "input alpha|negative_slope? inplace?", kActivation},
  {"F: gelu", "input approximate?", kActivation},
  {"F: softplus softshrink hardshrink", "input beta|lambd? threshold?", kActivation},
  {"F: threshold", "input threshold value inplace?", kActivation},
  {"F: relu6", "input inplace?", kIntoLikeInput},
  {"F: hardtanh", "input min_val? max_val? inplace?", kIntoLikeInput},
  {"F: logsigmoid", "input", ComputeRule{same_shape, inexact_dtype, &kRowMajor}},
  {"F: softsign", "input", Composite{"input / (input.abs() + 1)", kOperandOrderPhrase}},
  {"F: tanhshrink", "input", Composite{"input - input.tanh()", kOperandOrderPhrase}},
  {"torch,F: prelu", "input weight", Composite{R"(
if weight.numel() not in (1, *input.shape[1:2]):
  raise ValueError(f'a weight of shape {list(weight.shape)} does not fit the channels of shape {list(input.shape)}')
return torch.empty_like(input))", kInputOrderPhrase}},
  {"F: glu", "input dim=-1", Composite{R"(
half, odd = divmod(input.shape[dim], 2)
if odd:
  raise ValueError(f'glu halves axis {dim}, which is odd in {list(input.shape)}')
return input.narrow(dim, 0, half) * input.narrow(dim, half, half))", kOperandOrderPhrase, Following::Layouts}},
});
// clang-format on

}  // namespace

std::span<const Op> elementwise_ops() { return kElementwiseOps; }

}  // namespace tenspect::op
