#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/checked.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/formatting.hpp"
#include "plan/python/library/stand_ins.hpp"

namespace tenspect::python {
namespace {

struct OperatorNames {
  Operator op;
  std::string_view direct;
  std::string_view reflected;
  std::string_view in_place = {};
};

constexpr auto kOperatorNames = std::to_array<OperatorNames>({
    {Operator::Add, "__add__", "__radd__", "__iadd__"},
    {Operator::Subtract, "__sub__", "__rsub__", "__isub__"},
    {Operator::Multiply, "__mul__", "__rmul__", "__imul__"},
    {Operator::MatMultiply, "__matmul__", "__rmatmul__"},
    {Operator::Divide, "__truediv__", "__rtruediv__", "__itruediv__"},
    {Operator::FloorDivide, "__floordiv__", "__rfloordiv__", "__ifloordiv__"},
    {Operator::Modulo, "__mod__", "__rmod__", "__imod__"},
    {Operator::Power, "__pow__", "__rpow__", "__ipow__"},
    {Operator::LeftShift, "__lshift__", "__rlshift__", "__ilshift__"},
    {Operator::RightShift, "__rshift__", "__rrshift__", "__irshift__"},
    {Operator::BitOr, "__or__", "__ror__", "__ior__"},
    {Operator::BitXor, "__xor__", "__rxor__", "__ixor__"},
    {Operator::BitAnd, "__and__", "__rand__", "__iand__"},
    {Operator::Plus, "__pos__", ""},
    {Operator::Minus, "__neg__", ""},
    {Operator::Invert, "__invert__", ""},
    {Operator::Equal, "__eq__", "__eq__"},
    {Operator::NotEqual, "__ne__", "__ne__"},
    {Operator::Less, "__lt__", "__gt__"},
    {Operator::LessEqual, "__le__", "__ge__"},
    {Operator::Greater, "__gt__", "__lt__"},
    {Operator::GreaterEqual, "__ge__", "__le__"},
});

const OperatorNames& names_of(Operator op) {
  return *std::find_if(kOperatorNames.begin(), kOperatorNames.end(),
                       [&](const OperatorNames& names) { return names.op == op; });
}

bool is_comparison(Operator op) { return op >= Operator::Equal && op <= Operator::NotIn; }

template <class T>
bool holds(Operator op, const T& left, const T& right) {
  switch (op) {
    case Operator::Less:
      return left < right;
    case Operator::LessEqual:
      return left <= right;
    case Operator::Greater:
      return left > right;
    default:
      return left >= right;
  }
}

std::int64_t integer_power(std::int64_t base, std::int64_t exponent) {
  std::int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    result = exponent % 2 == 1 ? checked_multiply(result, base) : result;
    base = exponent > 1 ? checked_multiply(base, base) : base;
  }
  return result;
}

/// Empty where the result is a float. `right` is no zero divisor.
std::optional<std::int64_t> integer_arithmetic(Operator op, std::int64_t left, std::int64_t right) {
  switch (op) {
    case Operator::Add:
      return checked_add(left, right);
    case Operator::Subtract:
      return checked_subtract(left, right);
    case Operator::Multiply:
      return checked_multiply(left, right);
    case Operator::FloorDivide:
      return right == -1 ? checked_subtract(0, left)
                         : left / right - (left % right != 0 && (left < 0) != (right < 0) ? 1 : 0);
    case Operator::Modulo: {
      const std::int64_t rest = right == -1 ? 0 : left % right;
      return rest != 0 && (rest < 0) != (right < 0) ? rest + right : rest;
    }
    case Operator::Power:
      return right < 0 ? std::nullopt : std::optional(integer_power(left, right));
    case Operator::LeftShift:
      return right < 0 ? std::nullopt
                       : std::optional(checked_multiply(left, integer_power(2, right)));
    case Operator::RightShift:
      return right < 0 ? std::nullopt : std::optional(left >> std::min<std::int64_t>(right, 63));
    case Operator::BitOr:
      return left | right;
    case Operator::BitXor:
      return left ^ right;
    case Operator::BitAnd:
      return left & right;
    default:
      return std::nullopt;
  }
}

std::optional<double> float_arithmetic(Operator op, double left, double right) {
  const auto modulo = [&] {
    const double rest = std::fmod(left, right);
    return rest != 0 && (rest < 0) != (right < 0) ? rest + right : rest;
  };
  switch (op) {
    case Operator::Add:
      return left + right;
    case Operator::Subtract:
      return left - right;
    case Operator::Multiply:
      return left * right;
    case Operator::Divide:
      return left / right;
    case Operator::FloorDivide:
      return std::round((left - modulo()) / right);
    case Operator::Modulo:
      return modulo();
    case Operator::Power:
      return std::pow(left, right);
    default:
      return std::nullopt;
  }
}

/// What is known of the value's type.
Kind known_kind(Value value) {
  return value.is_unknown() ? value.as<Unknown>().type : value.kind();
}

bool is_keys(Value value) { return value.is(Kind::List) && value.as<Sequence>().is_keys; }

bool is_number_kind(Kind kind) {
  return kind == Kind::Bool || kind == Kind::Int || kind == Kind::Float;
}

}  // namespace

/// What a tensor or an instance among the operands makes of them.
std::optional<Value> Interpreter::overloaded(Operator op, Value left, Value right) {
  const OperatorNames& names = names_of(op);
  const auto attempt = [&](Value self, std::string_view name, Value other) -> std::optional<Value> {
    if (self.is_tensor()) {
      const bool is_foreign =
          plain(other).is(Kind::Instance) || other.is_none() || other.is(Kind::Str);
      return is_foreign ? std::nullopt : std::optional(tensor_op(name, {self, other}));
    }
    const bool negates = name == "__ne__" && !special_method(self, name);
    const std::optional<Value> method = special_method(self, negates ? "__eq__" : name);
    const Value result = method ? call(*method, {other}) : Value::not_implemented();
    if (result.is(Kind::NotImplemented)) {
      return std::nullopt;
    }
    return negates ? Value::boolean(!is_true(result)) : result;
  };
  const std::optional<Value> result = attempt(left, names.direct, right);
  return result ? result : attempt(right, names.reflected, left);
}

/// `left op right`, where one is unknown and neither is a tensor.
Value Interpreter::unknown_operation(Operator op, Value left, Value right) {
  const auto is_free = [](Value value) {
    return value.is_unknown() && value.as<Unknown>().describe != nullptr;
  };
  if (op == Operator::MatMultiply && is_free(left) && is_free(right)) {
    const Value cause = unknown(fmt::format("the operands of {} are not known", site().text));
    if (const auto result = first_unknown_call({{left, right}, {}}, cause)) {
      return *result;
    }
  }
  if (const auto result = deferred({left, right}, [this, op, left, right] {
        const Value first = as_tensor(left);
        const Value second = as_tensor(right);
        return is_comparison(op) ? compare(op, first, second) : binary(op, first, second);
      })) {
    return *result;
  }
  const Value cause = left.is_unknown() ? left : right;
  const std::array kinds = {known_kind(left), known_kind(right)};
  if (std::all_of(kinds.begin(), kinds.end(), is_number_kind)) {
    const bool is_float =
        op == Operator::Divide || kinds[0] == Kind::Float || kinds[1] == Kind::Float;
    return derived(cause, is_comparison(op) ? Kind::Bool : is_float ? Kind::Float : Kind::Int);
  }
  const bool is_plain = std::all_of(kinds.begin(), kinds.end(), [](Kind kind) {
    return is_number_kind(kind) || kind == Kind::Str || kind == Kind::Instance;
  });
  return derived(cause, is_plain ? Kind::Instance : Kind::Unknown);
}

/// The operators of strings, sequences, sets and dicts.
std::optional<Value> Interpreter::combined(Operator op, Value left, Value right) {
  if (op == Operator::Multiply && (left.is_int() || right.is_int())) {
    const Value part = left.is_int() ? right : left;
    if (!part.is(Kind::Str) && !part.is_sequence()) {
      return std::nullopt;
    }
    const std::int64_t size = length(part);
    const std::int64_t times = size == 0 ? 0 : (left.is_int() ? left : right).as_int();
    heap_.charge(static_cast<std::size_t>(
        checked_multiply(std::max<std::int64_t>(times, 0),
                         part.is(Kind::Str) ? size : size * std::int64_t{sizeof(Value)})));
    std::string text;
    std::vector<Value> items;
    for (std::int64_t i = 0; i < times; ++i) {
      tick();
      if (part.is(Kind::Str)) {
        text += part.as_str();
      } else {
        items.insert(items.end(), part.items().begin(), part.items().end());
      }
    }
    return part.is(Kind::Str) ? heap_.str(std::move(text))
                              : Value(part.kind(), heap_.tuple(std::move(items)).object());
  }
  if (op == Operator::Modulo && left.is(Kind::Str)) {
    return heap_.str(percent_formatted(*this, left.as_str(), right));
  }
  const auto is_type = [](Value value) {
    return value.is(Kind::Class) || value.is(Kind::Foreign) || value.is_none();
  };
  if (op == Operator::BitOr && (is_type(left) || is_type(right))) {
    // A union of types, as `isinstance` takes it.
    return heap_.tuple({left, right});
  }
  if (left.kind() != right.kind()) {
    return std::nullopt;
  }
  if (op == Operator::Add && left.is(Kind::Str)) {
    return heap_.str(left.as<Str>().text + right.as<Str>().text);
  }
  if (op == Operator::Add && left.is_sequence()) {
    std::vector<Value> items = left.items();
    items.insert(items.end(), right.items().begin(), right.items().end());
    const Value result(left.kind(), heap_.tuple(std::move(items)).object());
    result.as<Sequence>().is_size = left.as<Sequence>().is_size || right.as<Sequence>().is_size;
    return result;
  }
  const bool is_set_operator = op >= Operator::BitOr || op == Operator::Subtract;
  if (!(left.is(Kind::Set) && is_set_operator) && !(left.is(Kind::Dict) && op == Operator::BitOr)) {
    return std::nullopt;
  }
  const Value result = dict(left.kind());
  for (const auto& [side, other] : {std::pair(left, right), std::pair(right, left)}) {
    for (const Dict::Entry& entry : std::vector(side.as<Dict>().entries)) {
      if (op == Operator::BitOr || contains(other, entry.key) == (op == Operator::BitAnd)) {
        put(result.as<Dict>(), entry.key, entry.value);
      }
    }
    if (op == Operator::Subtract) {
      break;
    }
  }
  return result;
}

Value Interpreter::binary(Operator op, Value left, Value right) {
  left = left.current();
  right = right.current();
  if (left.is_number() && right.is_number()) {
    const bool divides =
        op == Operator::Divide || op == Operator::FloorDivide || op == Operator::Modulo;
    if (divides && right.as_float() == 0) {
      raise("ZeroDivisionError", "division by zero");
    }
    if (left.is_int() && right.is_int()) {
      if (const auto number = integer_arithmetic(op, left.as_int(), right.as_int())) {
        const bool is_logic = op >= Operator::BitOr && left.is(Kind::Bool) && right.is(Kind::Bool);
        return is_logic ? Value::boolean(*number != 0) : Value::integer(*number);
      }
    }
    if (const auto number = float_arithmetic(op, left.as_float(), right.as_float())) {
      return Value::real(*number);
    }
  }
  if (const auto result = overloaded(op, left, right)) {
    return *result;
  }
  if (left.is_unknown() || right.is_unknown()) {
    return unknown_operation(op, left, right);
  }
  if (!plain(left).is_same(left) || !plain(right).is_same(right)) {
    return binary(op, plain(left), plain(right));
  }
  if (is_keys(left) || is_keys(right)) {
    return binary(op, as_set(left), as_set(right));
  }
  if (const auto result = combined(op, left, right)) {
    return *result;
  }
  if (left.is(Kind::Foreign) || right.is(Kind::Foreign)) {
    return unknown((left.is(Kind::Foreign) ? left : right).as<Foreign>().path + " is not known");
  }
  raise("TypeError", "{} does not take {} and {}", syntax::spelling(op), type_name(left),
        type_name(right));
}

Value Interpreter::in_place(Operator op, Value left, Value right) {
  const std::string_view name = names_of(op).in_place;
  if (const auto result = deferred({left, right}, [this, op, left, right] {
        const Value target = as_tensor(left);
        return in_place(op, target, as_tensor(right));
      })) {
    return *result;
  }
  if (left.is_unknown() && right.is_tensor()) {
    Arguments operands{{right, left}, {}};
    static_cast<void>(describe_operands(names_of(op).reflected, operands));
    left = left.current();
  }
  if (left.is_tensor() && !name.empty()) {
    const Value result = tensor_op(name, {left, right});
    // Whatever it is combined with, the tensor keeps its layout.
    return result.is_unknown() ? left : result;
  }
  if (const auto method = special_method(left, name)) {
    return call(*method, {right});
  }
  if (op == Operator::Add && plain(left).is(Kind::List)) {
    call_method(left, "extend", {right});
    return left.current();
  }
  if (op == Operator::BitOr && (left.is(Kind::Dict) || left.is(Kind::Set))) {
    call_method(left, "update", {right});
    return left.current();
  }
  return binary(op, left, right);
}

Value Interpreter::unary(Operator op, Value operand) {
  operand = operand.current();
  if (operand.is_tensor()) {
    return tensor_op(names_of(op).direct, {operand});
  }
  if (const auto method = special_method(operand, names_of(op).direct)) {
    return call(*method, {});
  }
  if (operand.is_unknown()) {
    return deferred({operand}, [this, op, operand] { return unary(op, as_tensor(operand)); })
        .value_or(derived(operand, operand.as<Unknown>().type));
  }
  if (op == Operator::Invert) {
    return Value::integer(~plain(operand).as_int());
  }
  return binary(Operator::Multiply, Value::integer(op == Operator::Minus ? -1 : 1),
                plain(operand).is_int() || operand.is(Kind::Foreign)
                    ? operand
                    : Value::real(plain(operand).as_float()));
}

bool Interpreter::is_ordered(Operator op, Value left, Value right) {
  tick();
  if (left.is_number() && right.is_number()) {
    return left.is_int() && right.is_int() ? holds(op, left.as_int(), right.as_int())
                                           : holds(op, left.as_float(), right.as_float());
  }
  if (left.is(Kind::Str) && right.is(Kind::Str)) {
    return holds(op, left.as_str(), right.as_str());
  }
  if (left.is_sequence() && left.kind() == right.kind()) {
    for (std::size_t i = 0; i < std::min(left.items().size(), right.items().size()); ++i) {
      const Value first = left.items()[i];
      const Value second = right.items()[i];
      if (!are_equal(first, second)) {
        return is_true(compare(op, first, second));
      }
    }
    return holds(op, left.items().size(), right.items().size());
  }
  if (left.is(Kind::Set) && right.is(Kind::Set)) {
    const std::int64_t common = length(binary(Operator::BitAnd, left, right));
    return common == std::min(length(left), length(right)) &&
           holds(op, length(left), length(right));
  }
  if (left.is(Kind::Foreign) || right.is(Kind::Foreign)) {
    known(binary(Operator::Subtract, left, right));
  }
  raise("TypeError", "{} does not take {} and {}", syntax::spelling(op), type_name(left),
        type_name(right));
}

Value Interpreter::compare(Operator op, Value left, Value right) {
  left = left.current();
  right = right.current();
  if ((is_unread(left) || is_unread(right)) && !left.is_same(right)) {
    return unknown((is_unread(left) ? left : right).as<Foreign>().path + " is not known");
  }
  try {
    if (op == Operator::Is || op == Operator::IsNot) {
      for (const auto& [side, other] : {std::pair(left, right), std::pair(right, left)}) {
        const Kind kind = known_kind(side);
        if (side.is_unknown() &&
            (!other.is_none() || kind == Kind::Unknown || kind == Kind::Instance)) {
          return derived(side, Kind::Bool);
        }
      }
      const bool is_same = left.is_same(right) || (left.is(Kind::Str) && are_equal(left, right));
      return Value::boolean(is_same == (op == Operator::Is));
    }
    if (op == Operator::In || op == Operator::NotIn) {
      return Value::boolean(contains(right, left) == (op == Operator::In));
    }
    if (const auto result = overloaded(op, left, right)) {
      return *result;
    }
    if (left.is_unknown() || right.is_unknown()) {
      return unknown_operation(op, left, right);
    }
    if ((is_keys(left) || left.is(Kind::Set)) && (is_keys(right) || right.is(Kind::Set))) {
      left = as_set(left);
      right = as_set(right);
    }
    if (op != Operator::Equal && op != Operator::NotEqual) {
      return Value::boolean(is_ordered(op, plain(left), plain(right)));
    }
    const bool has_content = !plain(left).is(Kind::Instance) && !plain(right).is(Kind::Instance);
    const bool is_equal = has_content && !left.is_tensor() && !right.is_tensor()
                              ? are_equal(plain(left), plain(right))
                              : left.is_same(right);
    return Value::boolean(is_equal == (op == Operator::Equal));
  } catch (const Undecided& undecided) {
    return derived(undecided.unknown, Kind::Bool);
  }
}

bool Interpreter::are_equal(Value left, Value right) {
  tick();
  left = known(left);
  right = known(right);
  if (left.is_number() && right.is_number()) {
    return left.is_int() && right.is_int() ? left.as_int() == right.as_int()
                                           : left.as_float() == right.as_float();
  }
  if (left.is_same(right)) {
    return true;
  }
  for (const auto& [side, other] : {std::pair(left, right), std::pair(right, left)}) {
    if (side.is(Kind::Instance) || side.is_tensor()) {
      return is_true(compare(Operator::Equal, left, right));
    }
    if (side.is(Kind::Foreign) && (other.is_number() || other.is(Kind::Str))) {
      throw Undecided{unknown(side.as<Foreign>().path + " is not known")};
    }
  }
  if (left.kind() != right.kind()) {
    return false;
  }
  switch (left.kind()) {
    case Kind::Str:
      tick(left.as_str().size() / 256);
      return left.as_str() == right.as_str();
    case Kind::Tuple:
    case Kind::List:
    case Kind::Range: {
      if (length(left) != length(right)) {
        return false;
      }
      const std::vector<Value> first = collect(left);
      const std::vector<Value> second = collect(right);
      return std::equal(first.begin(), first.end(), second.begin(),
                        [&](Value a, Value b) { return are_equal(a, b); });
    }
    case Kind::Dict:
    case Kind::Set: {
      const std::vector<Dict::Entry> entries = left.as<Dict>().entries;
      return length(left) == length(right) &&
             std::all_of(entries.begin(), entries.end(), [&](const Dict::Entry& entry) {
               const auto position = find_key(right.as<Dict>(), entry.key);
               return position && are_equal(entry.value, right.as<Dict>().entries[*position].value);
             });
    }
    case Kind::Slice: {
      const auto& first = left.as<Slice>();
      const auto& second = right.as<Slice>();
      return are_equal(first.start, second.start) && are_equal(first.stop, second.stop) &&
             are_equal(first.step, second.step);
    }
    case Kind::Method:
      return left.as<Method>().self.is_same(right.as<Method>().self) &&
             left.as<Method>().function.is_same(right.as<Method>().function);
    default:
      return false;
  }
}

bool Interpreter::is_true(Value value) {
  value = known(value);
  switch (value.kind()) {
    case Kind::None:
    case Kind::Bool:
    case Kind::Int:
    case Kind::Float:
      return value.as_bool();
    case Kind::Str:
    case Kind::Tuple:
    case Kind::List:
    case Kind::Dict:
    case Kind::Set:
    case Kind::Range:
      return length(value) > 0;
    case Kind::Tensor:
      return tensor_op("__bool__", {value}).as_bool();
    case Kind::Foreign:
      throw Undecided{unknown(value.as<Foreign>().path + " is not known")};
    case Kind::Instance:
      for (const std::string_view name : {"__bool__", "__len__"}) {
        if (const auto method = special_method(value, name)) {
          return call(*method, {}).as_bool();
        }
      }
      return plain(value).is(Kind::Instance) || is_true(plain(value));
    default:
      return true;
  }
}

std::int64_t Interpreter::index_of(Value value) {
  value = value.current();
  if (const auto method = special_method(value, "__index__")) {
    return call(*method, {}).as_int();
  }
  return (value.is_tensor() ? tensor_op("__index__", {value}) : plain(value)).as_int();
}

}  // namespace tenspect::python
