// `int`, `float`, `round` and the module `math`.

#include <array>
#include <cmath>
#include <numeric>

#include "base/digits.hpp"
#include "base/text.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/builtins.hpp"

namespace tenspect::python {
namespace {

Value to_float(Call& call) {
  const Value value = call.arguments.empty() ? Value::real(0) : plain(call.arguments[0]);
  if (value.is_unknown()) {
    return call.interpreter.derived(value, Kind::Float);
  }
  if (value.is_tensor() || value.is(Kind::Instance) || value.is(Kind::Foreign)) {
    return call.interpreter.call_method(value, "__float__", {});
  }
  if (!value.is(Kind::Str)) {
    return Value::real(value.as_float());
  }
  std::string_view text = trimmed(value.as_str());
  text.remove_prefix(text.starts_with('+') ? 1 : 0);
  const auto number = whole_text_as<double>(text);
  if (!number) {
    call.interpreter.raise("ValueError", "'{}' is not a number", excerpt(text));
  }
  return Value::real(*number);
}

Value whole_number(Call& call, double number) {
  if (!(std::abs(number) < 0x1p63)) {
    call.interpreter.raise("OverflowError", "{} does not fit an int of 64 bits", number);
  }
  return Value::integer(static_cast<std::int64_t>(number));
}

template <double (*Round)(double)>
Value rounded(Call& call) {
  const Value value = plain(argument(call, 0));
  if (value.is_int()) {
    return Value::integer(value.as_int());
  }
  const Value number = to_float(call);
  return number.is_unknown() ? call.interpreter.derived(number, Kind::Int)
                             : whole_number(call, Round(number.as_float()));
}

Value to_int(Call& call) {
  const Value value = call.arguments.empty() ? Value::integer(0) : plain(call.arguments[0]);
  if (call.arguments.size() > 1) {
    return call.unknown("int with a base is not evaluated", Kind::Int);
  }
  if (value.is_tensor() || value.is(Kind::Instance)) {
    return call.interpreter.call_method(value, "__int__", {});
  }
  if (!value.is(Kind::Str)) {
    return call.arguments.empty() ? value : rounded<std::trunc>(call);
  }
  const std::optional<std::int64_t> number = to_integer(trimmed(value.as_str()));
  if (!number) {
    call.interpreter.raise("ValueError", "'{}' is not an int", excerpt(value.as_str()));
  }
  return Value::integer(*number);
}

Value round_number(Call& call) {
  const Value digits = call.find(1, "ndigits").value_or(Value());
  if (digits.is_none()) {
    return rounded<std::nearbyint>(call);
  }
  const long double scale = std::pow(10.0L, digits.as_int());
  const auto number =
      static_cast<double>(std::nearbyint(to_float(call).as_float() * scale) / scale);
  return argument(call, 0).is_int() ? whole_number(call, number) : Value::real(number);
}

template <double (*Function)(double)>
Value real_function(Call& call) {
  const Value number = to_float(call);
  if (number.is_unknown()) {
    return number;
  }
  const double result = Function(number.as_float());
  if (!std::isfinite(result) && std::isfinite(number.as_float())) {
    call.interpreter.raise("ValueError", "{} is not defined for {}", call.name, number.as_float());
  }
  return Value::real(result);
}

constexpr auto kNumberFunctions = std::to_array<Builtin>({
    {"_native.int", to_int},
    {"_native.float", to_float},
    {"builtins.round", round_number},
    {"math.floor", rounded<std::floor>},
    {"math.ceil", rounded<std::ceil>},
    {"math.trunc", rounded<std::trunc>},
    {"math.sqrt", real_function<std::sqrt>},
    {"math.exp", real_function<std::exp>},
    {"math.expm1", real_function<std::expm1>},
    {"_native.log", real_function<std::log>},
    {"math.log2", real_function<std::log2>},
    {"math.log10", real_function<std::log10>},
    {"math.log1p", real_function<std::log1p>},
    {"math.sin", real_function<std::sin>},
    {"math.cos", real_function<std::cos>},
    {"math.tan", real_function<std::tan>},
    {"math.atan", real_function<std::atan>},
    {"math.tanh", real_function<std::tanh>},
    {"math.erf", real_function<std::erf>},
    {"math.fabs", real_function<std::fabs>},
});

}  // namespace

std::span<const Builtin> number_functions() { return kNumberFunctions; }

}  // namespace tenspect::python
