#include "plan/torch/op_call.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

std::vector<std::string_view> named_parameters(const Op& op) {
  std::vector<std::string_view> parameters = words_of(op.parameters);
  std::erase(parameters, "**");
  return parameters;
}

std::vector<std::string_view> keywords_of(std::string_view parameter) {
  return words_of(parameter.substr(parameter.starts_with('*') ? 1 : 0), '|');
}

std::string parameters_text(const Op& op) {
  std::vector<std::string> names;
  for (const std::string_view parameter : named_parameters(op)) {
    names.emplace_back(parameter.substr(parameter.starts_with('*') ? 1 : 0));
  }
  return names.empty() ? "no argument" : joined(names, ", ");
}

}  // namespace

OpCall::OpCall(const Op& op, OpContext context, std::vector<Argument> arguments)
    : context_(std::move(context)) {
  std::vector<Value> by_position;
  for (Argument& argument : arguments) {
    if (argument.keyword.empty()) {
      by_position.push_back(std::move(argument.value));
    }
  }
  bind_positions(op, std::move(by_position));
  for (Argument& argument : arguments) {
    if (!argument.keyword.empty()) {
      bind_keyword(op, std::move(argument));
    }
  }
}

void OpCall::bind_positions(const Op& op, std::vector<Value> values) {
  if (op.parameters.starts_with('*') && values.size() > 1 && !values.front().is<Sequence>() &&
      !values.back().is<std::string>()) {
    values = {tuple_of(integers_of({Sequence{std::move(values)}}))};
  }
  const std::vector<std::string_view> parameters = named_parameters(op);
  if (values.size() > parameters.size()) {
    fail("too many arguments; it takes {}", parameters_text(op));
  }
  for (std::size_t place = 0; place < values.size(); ++place) {
    values_.emplace(keywords_of(parameters[place]).front(), std::move(values[place]));
  }
}

void OpCall::bind_keyword(const Op& op, Argument argument) {
  NamedValues* bound = op.parameters.ends_with("**") ? &other_keywords_ : nullptr;
  std::string name = argument.keyword;
  for (const std::string_view parameter : named_parameters(op)) {
    const std::vector<std::string_view> keywords = keywords_of(parameter);
    if (std::find(keywords.begin(), keywords.end(), argument.keyword) != keywords.end()) {
      bound = &values_;
      name = keywords.front();
    }
  }
  if (bound == nullptr) {
    fail("unknown keyword '{}'; it takes {}", excerpt(name), parameters_text(op));
  }
  if (!bound->emplace(name, std::move(argument.value)).second) {
    fail("'{}' is given twice", excerpt(argument.keyword));
  }
}

bool OpCall::has(std::string_view parameter) const {
  const auto found = values_.find(parameter);
  return found != values_.end() && !found->second.is<NoneValue>();
}

const Value& OpCall::value(std::string_view parameter) const {
  if (!has(parameter)) {
    fail("the argument '{}' is missing", parameter);
  }
  return values_.find(parameter)->second;
}

std::int64_t OpCall::integer(std::string_view parameter,
                             std::optional<std::int64_t> fallback) const {
  return fallback && !has(parameter) ? *fallback : integer_of(value(parameter));
}

std::vector<std::int64_t> OpCall::integers(std::string_view parameter) const {
  return integers_of(value(parameter));
}

std::string OpCall::text(std::string_view parameter, std::optional<std::string> fallback) const {
  if (fallback && !has(parameter)) {
    return std::move(*fallback);
  }
  const auto* text = value(parameter).as<std::string>();
  if (text == nullptr) {
    fail("'{}' must be a string, not {}", parameter, value_text(value(parameter)));
  }
  return *text;
}

std::size_t OpCall::axis(std::string_view parameter, std::optional<std::int64_t> fallback) const {
  return resolve_axis(integer(parameter, fallback), rank());
}

std::vector<std::size_t> OpCall::axes(std::string_view parameter, std::size_t rank) const {
  std::vector<std::size_t> axes;
  for (const std::int64_t given : integers(parameter)) {
    const std::size_t axis = resolve_axis(given, rank);
    if (std::find(axes.begin(), axes.end(), axis) != axes.end()) {
      fail("axis {} is named twice", axis);
    }
    axes.push_back(axis);
  }
  return axes;
}

std::size_t OpCall::lenient_rank() const { return rank() == 0 && !is_numpy() ? 1 : rank(); }

std::optional<std::size_t> most_positions_of(const Op& op) {
  if (op.parameters.starts_with('*')) {
    return std::nullopt;
  }
  return named_parameters(op).size();
}

}  // namespace tenspect
