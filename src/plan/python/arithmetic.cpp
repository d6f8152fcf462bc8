#include <cmath>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "plan/python/value.hpp"

namespace tenspect {
namespace {

std::int64_t integer_power(std::int64_t base, std::int64_t exponent) {
  if (base >= -1 && base <= 1 && exponent > 2) {
    exponent = 2 - exponent % 2;
  }
  std::int64_t power = 1;
  for (std::int64_t done = 0; done < exponent; ++done) {
    if (__builtin_mul_overflow(power, base, &power)) {
      fail("{} ** {} does not fit 64 bits", base, exponent);
    }
  }
  return power;
}

std::int64_t integer_arithmetic(std::int64_t left, std::string_view operation, std::int64_t right) {
  if (operation == "+") {
    return checked_add(left, right);
  }
  if (operation == "-") {
    return checked_subtract(left, right);
  }
  if (operation == "*") {
    return checked_multiply(left, right);
  }
  if (operation == "**") {
    return integer_power(left, right);
  }
  if (right == -1) {
    return operation == "%" ? 0 : checked_subtract(0, left);
  }
  // Python rounds a quotient down, where C++ rounds it towards zero.
  const bool was_rounded_up = left % right != 0 && (left < 0) != (right < 0);
  return operation == "%" ? left % right + (was_rounded_up ? right : 0)
                          : left / right - (was_rounded_up ? 1 : 0);
}

double real_arithmetic(double left, std::string_view operation, double right) {
  if (operation == "+" || operation == "-") {
    return operation == "+" ? left + right : left - right;
  }
  if (operation == "*" || operation == "/") {
    return operation == "*" ? left * right : left / right;
  }
  if (operation == "**") {
    return std::pow(left, right);
  }
  const double quotient = std::floor(left / right);
  return operation == "%" ? left - quotient * right : quotient;
}

Value sequence_arithmetic(Sequence left, std::string_view operation, const Value& right) {
  if (const auto* tail = right.as<Sequence>(); tail != nullptr && operation == "+") {
    for (const Value& item : tail->items) {
      append(left, item);
    }
    return {std::move(left)};
  }
  if (operation != "*") {
    fail("cannot work out {} {} {}", value_text({left}), operation, value_text(right));
  }
  Sequence repeated{{}, left.brackets};
  for (std::int64_t times = integer_of(right); times > 0 && !left.items.empty(); --times) {
    for (const Value& item : left.items) {
      append(repeated, item);
    }
  }
  return {std::move(repeated)};
}

}  // namespace

Value arithmetic(const Value& left, std::string_view operation, const Value& right) {
  if (left.is<TensorId>() || right.is<TensorId>()) {
    fail("arithmetic on a tensor makes a new one; {}", kPlanApartAdvice);
  }
  if (const auto* sequence = left.as<Sequence>()) {
    return sequence_arithmetic(*sequence, operation, right);
  }
  if (const auto* sequence = right.as<Sequence>(); sequence != nullptr && operation == "*") {
    return sequence_arithmetic(*sequence, operation, left);
  }
  if ((operation == "/" || operation == "//" || operation == "%") && real_of(right) == 0) {
    fail("division by zero");
  }
  if (left.is<std::int64_t>() && right.is<std::int64_t>() && operation != "/" &&
      (operation != "**" || integer_of(right) >= 0)) {
    return {integer_arithmetic(integer_of(left), operation, integer_of(right))};
  }
  return {real_arithmetic(real_of(left), operation, real_of(right))};
}

}  // namespace tenspect
