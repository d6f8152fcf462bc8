#include "plan/python/library/formatting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/python/interpreter.hpp"

namespace tenspect::python {
namespace {

/// It has room for "*>+#010.10f", and for no width that would fill the memory.
constexpr std::size_t kMostSpecDigits = 5;

[[noreturn]] void fail_text(Interpreter& interpreter, Value value) {
  throw Undecided{interpreter.unknown(
      fmt::format("the text of a {} is not evaluated", type_name(value)), Kind::Str)};
}

std::string float_repr(double number) {
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string string_repr(std::string_view text) {
  const bool has_only_single =
      text.find('\'') != std::string::npos && text.find('"') == std::string::npos;
  const char quote = has_only_single ? '"' : '\'';
  std::string result(1, quote);
  for (const char letter : text) {
    result += letter == quote || letter == '\\' || letter == '\n' ? "\\" : "";
    result += letter == '\n' ? 'n' : letter;
  }
  return result + quote;
}

std::string container_repr(Interpreter& interpreter, Value value) {
  std::vector<std::string> parts;
  for (const Value member : interpreter.collect(value)) {
    parts.push_back(repr_of(interpreter, member));
    if (value.is(Kind::Dict)) {
      parts.back() += ": " + repr_of(interpreter, interpreter.item(value, member));
    }
    interpreter.heap().charge(parts.back().size());
  }
  const std::string text = joined(parts, ", ");
  if (!value.is_sequence()) {
    return value.is(Kind::Set) && parts.empty() ? "set()" : "{" + text + "}";
  }
  if (value.as<Sequence>().is_size) {
    return "torch.Size([" + text + "])";
  }
  return value.is(Kind::List) ? "[" + text + "]" : "(" + text + (parts.size() == 1 ? ",)" : ")");
}

}  // namespace

std::string repr_of(Interpreter& interpreter, Value value) {
  interpreter.tick();
  value = known(value);
  if (const auto method = interpreter.special_method(value, "__repr__")) {
    return std::string(interpreter.call(*method, {}).as_str());
  }
  value = plain(value);
  switch (value.kind()) {
    case Kind::None:
      return "None";
    case Kind::Ellipsis:
      return "Ellipsis";
    case Kind::Bool:
      return value.as_bool() ? "True" : "False";
    case Kind::Int:
      return std::to_string(value.as_int());
    case Kind::Float:
      return float_repr(value.as_float());
    case Kind::DType:
      return fmt::format("{}{}", interpreter.graph().rules() == Rules::NumPy ? "" : "torch.",
                         name_of(value.as_dtype()));
    case Kind::Str:
      return string_repr(value.as_str());
    case Kind::Tuple:
    case Kind::List:
    case Kind::Dict:
    case Kind::Set:
      return container_repr(interpreter, value);
    case Kind::Class: {
      const std::string_view module = interpreter.attribute(value, "__module__").as_str();
      return module == "builtins" ? fmt::format("<class '{}'>", class_name(value))
                                  : fmt::format("<class '{}.{}'>", module, class_name(value));
    }
    default:
      fail_text(interpreter, value);
  }
}

std::string str_of(Interpreter& interpreter, Value value) {
  value = known(value);
  if (const auto method = interpreter.special_method(value, "__str__")) {
    return std::string(interpreter.call(*method, {}).as_str());
  }
  return plain(value).is(Kind::Str) ? std::string(plain(value).as_str())
                                    : repr_of(interpreter, value);
}

std::string formatted(Interpreter& interpreter, Value value, std::string_view conversion,
                      std::string_view spec) {
  value = known(value);
  const auto text = [&] {
    return conversion == "r" || conversion == "a" ? repr_of(interpreter, value)
                                                  : str_of(interpreter, value);
  };
  if (spec.empty()) {
    return text();
  }
  const auto digits = static_cast<std::size_t>(std::count_if(
      spec.begin(), spec.end(), [](char letter) { return letter >= '0' && letter <= '9'; }));
  const std::string pattern = fmt::format("{{:{}}}", spec);
  try {
    if (digits > kMostSpecDigits) {
      fail_text(interpreter, value);
    }
    if (!conversion.empty() || !value.is_number()) {
      return fmt::format(fmt::runtime(pattern), text());
    }
    return value.is_int() && std::string_view("eEfFgG").find(spec.back()) == std::string_view::npos
               ? fmt::format(fmt::runtime(pattern), value.as_int())
               : fmt::format(fmt::runtime(pattern), value.as_float());
  } catch (const fmt::format_error&) {
    // Python has a few forms that fmt lacks, such as "," and "%".
    fail_text(interpreter, value);
  }
}

std::string percent_formatted(Interpreter& interpreter, std::string_view pattern, Value values) {
  const std::vector<Value> items = values.is(Kind::Tuple) ? values.items() : std::vector{values};
  std::string text;
  std::size_t used = 0;
  for (std::size_t start = pattern.find('%'); start != std::string_view::npos;
       start = pattern.find('%')) {
    const std::size_t end = pattern.find_first_not_of("0123456789.+", start + 1);
    const char type = end == std::string_view::npos ? ' ' : pattern[end];
    text += pattern.substr(0, start);
    const std::string spec(pattern.substr(start + 1, end - start - 1));
    if (type == '%') {
      text += '%';
    } else if (std::string_view("srdifegx").find(type) == std::string_view::npos) {
      fail_text(interpreter, values);
    } else if (used == items.size()) {
      fail("too few values for the format");
    } else if (type == 's' || type == 'r') {
      text += formatted(interpreter, items[used++], std::string(1, type),
                        spec.empty() ? "" : ">" + spec);
    } else if (type == 'd' || type == 'i') {
      const Value whole = interpreter.call(interpreter.resolve("builtins.int"), {items[used++]});
      text += formatted(interpreter, whole, "", spec + "d");
    } else {
      text += formatted(interpreter, items[used++], "", spec + type);
    }
    interpreter.tick(text.size() / 256);
    pattern.remove_prefix(end + 1);
  }
  return text + std::string(pattern);
}

}  // namespace tenspect::python
