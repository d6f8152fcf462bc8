#include "plan/compile.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"
#include "plan/python/evaluator.hpp"
#include "plan/python/statements.hpp"

namespace tenspect {
namespace {

std::vector<std::int64_t> python_integers(std::string_view flag, std::string_view text,
                                          const NamedValues& names) {
  const Code code(flag, text);
  const Value value = Evaluator(code, names).evaluate(parse_expression(code), Role::Detail);
  return code.pointing_at(0, [&] { return integers_of(value); });
}

/// For the forms that are not Python, such as "2x3", "B 3 224" and "". Empty if it is none.
std::optional<std::vector<std::int64_t>> integers_by_entry(std::string_view text,
                                                           const NamedValues& names) {
  try {
    std::vector<std::int64_t> integers;
    for (const std::string& entry : split_shape(text)) {
      const auto named = names.find(entry);
      const auto integer = named == names.end() ? to_integer(entry) : integer_of(named->second);
      if (!integer) {
        return std::nullopt;
      }
      integers.push_back(*integer);
    }
    return integers;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

void define_names(std::string_view text, NamedValues& names) {
  const Code code("--let", text);
  for (const Expression& definition : parse_definitions(code)) {
    Value value = Evaluator(code, names).evaluate(definition.parts.front(), Role::Detail);
    names[definition.word] = std::move(value);
  }
}

std::vector<std::int64_t> evaluate_integers(std::string_view flag, std::string_view text,
                                            const NamedValues& names) {
  // Python comes second, since it reads "4 -1" as 3, and its errors point at a column.
  if (auto integers = integers_by_entry(text, names)) {
    return std::move(*integers);
  }
  return python_integers(flag, text, names);
}

CompiledChain compile_ops(std::string_view text, const ChainStart& start) {
  const Code code("--ops", text);
  Trail trail(start.input, start.rules);
  follow_statements(code, start, trail);
  CompiledChain compiled = std::move(trail).finish();
  if (compiled.chain.steps.empty()) {
    fail("--ops holds no op that leads to its result; {}",
         compiled.notes.empty() ? "write one such as 'transpose(0, 1).reshape(-1)'"
                                : compiled.notes.back());
  }
  return compiled;
}

Chain compile_reshape(const Shape& shape, const ChainStart& start) {
  Step step{call_text("reshape", shape),
            OpKind::Reshape,
            {ReshapeMove{resolve_shape(shape, start.input.layout.element_count())}}};
  return {start.input, start.rules, {std::move(step)}};
}

}  // namespace tenspect
