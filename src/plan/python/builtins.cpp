#include "plan/python/builtins.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "layout/byte_strides.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

const Value& sole_argument(const std::vector<Value>& arguments) {
  if (arguments.size() != 1) {
    fail("expected 1 argument, not {}", arguments.size());
  }
  return arguments.front();
}

/// `max(a, b)` and `max((a, b))` alike.
std::vector<std::int64_t> integer_arguments(const std::vector<Value>& arguments) {
  std::vector<std::int64_t> integers =
      integers_of(arguments.size() == 1 ? arguments.front() : Value{Sequence{arguments}});
  if (integers.empty()) {
    fail("expected at least one integer");
  }
  return integers;
}

Value python_int(const std::vector<Value>& arguments) {
  const Value& number = sole_argument(arguments);
  if (number.is<std::int64_t>()) {
    return number;
  }
  if (!(std::abs(real_of(number)) < 0x1p63)) {
    fail("{} does not fit a 64-bit integer", value_text(number));
  }
  return {static_cast<std::int64_t>(real_of(number))};
}

Value python_sqrt(const std::vector<Value>& arguments) {
  return {std::sqrt(real_of(sole_argument(arguments)))};
}

Value python_ceil(const std::vector<Value>& arguments) {
  const auto* real = sole_argument(arguments).as<double>();
  return python_int({real == nullptr ? arguments.front() : Value{std::ceil(*real)}});
}

Value python_floor(const std::vector<Value>& arguments) {
  const auto* real = sole_argument(arguments).as<double>();
  return python_int({real == nullptr ? arguments.front() : Value{std::floor(*real)}});
}

Value python_len(const std::vector<Value>& arguments) {
  const auto* sequence = sole_argument(arguments).as<Sequence>();
  if (sequence == nullptr) {
    fail("{} has no length", value_text(arguments.front()));
  }
  return {std::ssize(sequence->items)};
}

Value python_tuple(const std::vector<Value>& arguments) {
  return tuple_of(integers_of(sole_argument(arguments)));
}

Value python_list(const std::vector<Value>& arguments) {
  return {Sequence{python_tuple(arguments).as<Sequence>()->items, Brackets::List}};
}

Value python_range(const std::vector<Value>& arguments) {
  const std::vector<std::int64_t> given = integer_arguments(arguments);
  const std::int64_t stop = given[given.size() == 1 ? 0 : 1];
  const std::int64_t step = given.size() > 2 ? given[2] : 1;
  if (step == 0 || given.size() > 3) {
    fail("range takes a start, a stop and a step other than 0");
  }
  Sequence items{{}, Brackets::List};
  for (std::int64_t item = given.size() == 1 ? 0 : given[0]; step > 0 ? item < stop : item > stop;
       item = checked_add(item, step)) {
    append(items, {item});
  }
  return {std::move(items)};
}

Value python_prod(const std::vector<Value>& arguments) {
  const std::vector<std::int64_t> factors = integers_of(sole_argument(arguments));
  return {std::accumulate(factors.begin(), factors.end(), std::int64_t{1}, checked_multiply)};
}

Value python_min(const std::vector<Value>& arguments) {
  const std::vector<std::int64_t> integers = integer_arguments(arguments);
  return {*std::min_element(integers.begin(), integers.end())};
}

Value python_max(const std::vector<Value>& arguments) {
  const std::vector<std::int64_t> integers = integer_arguments(arguments);
  return {*std::max_element(integers.begin(), integers.end())};
}

struct NamedBuiltin {
  std::string_view name;
  Builtin function;
};

constexpr std::array<NamedBuiltin, 12> kBuiltins{{
    {"int", python_int},
    {"ceil", python_ceil},
    {"floor", python_floor},
    {"sqrt", python_sqrt},
    {"len", python_len},
    {"tuple", python_tuple},
    {"Size", python_tuple},
    {"list", python_list},
    {"range", python_range},
    {"prod", python_prod},
    {"min", python_min},
    {"max", python_max},
}};

constexpr std::array<std::string_view, 5> kQueryAttributes{"shape", "size", "ndim", "strides",
                                                           "itemsize"};
constexpr std::array<std::string_view, 6> kQueryMethods{
    "size", "dim", "numel", "stride", "storage_offset", "element_size"};

}  // namespace

Builtin find_builtin(std::string_view name) {
  const auto* found = std::find_if(kBuiltins.begin(), kBuiltins.end(),
                                   [&](const NamedBuiltin& each) { return each.name == name; });
  return found == kBuiltins.end() ? nullptr : found->function;
}

bool is_query_attribute(std::string_view name) {
  return std::find(kQueryAttributes.begin(), kQueryAttributes.end(), name) !=
         kQueryAttributes.end();
}

bool is_query_method(std::string_view name) {
  return std::find(kQueryMethods.begin(), kQueryMethods.end(), name) != kQueryMethods.end();
}

Value answer_query(std::string_view name, const Layout& layout, DType dtype,
                   const std::optional<std::vector<Value>>& arguments) {
  const bool has_argument = arguments && !arguments->empty();
  // PyTorch's `size()` is the shape, and NumPy's `size` the element count.
  if (name == "stride" || (name == "size" && arguments)) {
    const std::vector<std::int64_t>& list = name == "size" ? layout.shape() : layout.strides();
    if (!has_argument) {
      return tuple_of(list);
    }
    return {list[resolve_axis(integer_of(sole_argument(*arguments)), list.size())]};
  }
  if (has_argument) {
    fail("{} takes no argument", name);
  }
  if (name == "shape" || name == "strides") {
    return tuple_of(name == "shape" ? layout.shape() : strides_in_bytes(layout.strides(), dtype));
  }
  if (name == "ndim" || name == "dim") {
    return {std::ssize(layout.shape())};
  }
  if (name == "size" || name == "numel") {
    return {layout.element_count()};
  }
  return {name == "storage_offset" ? layout.offset() : element_bytes_of(dtype)};
}

}  // namespace tenspect
