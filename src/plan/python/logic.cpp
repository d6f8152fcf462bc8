#include <algorithm>
#include <array>
#include <compare>

#include "plan/python/value.hpp"

namespace tenspect {
namespace {

constexpr std::array<std::string_view, 8> kComparisons{
    "==", "!=", "<", "<=", ">", ">=", "is", "in"};

std::partial_ordering order_of_values(const Value& left, const Value& right) {
  if (left.is<NoneValue>() || right.is<NoneValue>()) {
    return left.data.index() == right.data.index() ? std::partial_ordering::equivalent
                                                   : std::partial_ordering::unordered;
  }
  if (left.is<std::string>() && right.is<std::string>()) {
    return *left.as<std::string>() <=> *right.as<std::string>();
  }
  if (left.is<bool>() && right.is<bool>()) {
    return *left.as<bool>() <=> *right.as<bool>();
  }
  if (left.is<double>() || right.is<double>()) {
    return real_of(left) <=> real_of(right);
  }
  if (left.is<Sequence>() != right.is<Sequence>()) {
    return std::partial_ordering::unordered;
  }
  return integers_of(left) <=> integers_of(right);
}

}  // namespace

bool is_comparison(std::string_view symbol) {
  return std::find(kComparisons.begin(), kComparisons.end(), symbol) != kComparisons.end();
}

bool comparison_holds(const Value& left, std::string_view symbol, const Value& right) {
  if (symbol == "in") {
    const std::vector<std::int64_t> items = integers_of(right);
    return std::find(items.begin(), items.end(), integer_of(left)) != items.end();
  }
  const std::partial_ordering order = order_of_values(left, right);
  if (symbol == "<" || symbol == "<=") {
    return symbol == "<" ? std::is_lt(order) : std::is_lteq(order);
  }
  if (symbol == ">" || symbol == ">=") {
    return symbol == ">" ? std::is_gt(order) : std::is_gteq(order);
  }
  return std::is_eq(order) == (symbol != "!=");
}

bool truth_of(const Value& value) {
  if (const auto* truth = value.as<bool>()) {
    return *truth;
  }
  if (const auto* sequence = value.as<Sequence>()) {
    return !sequence->items.empty();
  }
  return !value.is<NoneValue>() && real_of(value) != 0;
}

}  // namespace tenspect
