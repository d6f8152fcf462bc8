#include "plan/python/statements.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/python/builtins.hpp"
#include "plan/python/evaluator.hpp"
#include "plan/torch/op_functions.hpp"

namespace tenspect {
namespace {

bool mentions_name(const Expression& expression, const std::string& name) {
  return any_part_of(expression, [&](const Expression& part) {
    return part.syntax == Syntax::Name && part.word == name;
  });
}

/// The tokens of `k = k.view(...)`, with `k` left blank. None unless it reshapes a tensor under its
/// own name.
std::vector<Token> line_without_name(const Code& code, const Statement& statement) {
  const Expression& value = statement.value;
  const bool reshapes = any_part_of(value, [](const Expression& part) {
    return part.syntax == Syntax::Call &&
           (part.word == "view" || part.word == "reshape" || part.word == "rearrange");
  });
  if (!reshapes || statement.targets.size() != 1 ||
      !mentions_name(value, statement.targets.front().word)) {
    return {};
  }
  std::vector<Token> tokens;
  for (std::size_t token = value.first; token < value.last; ++token) {
    tokens.push_back(code[token].text == statement.targets.front().word ? Token{} : code[token]);
  }
  return tokens;
}

/// One argument's name may differ, as `num_heads` and `num_key_value_heads` do.
bool are_twin_lines(const std::vector<Token>& first, const std::vector<Token>& second) {
  if (first.empty() || first.size() != second.size()) {
    return false;
  }
  int other_names = 0;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const bool are_arguments = first[i].kind == TokenKind::Name &&
                               second[i].kind == TokenKind::Name && i + 1 < first.size() &&
                               first[i + 1].text != "(" && first[i + 1].text != ".";
    if (first[i].text != second[i].text && (!are_arguments || ++other_names > 1)) {
      return false;
    }
  }
  return true;
}

/// The `x.t()` of `x.t().shape` or `x.t().stride()`; else null.
const Expression* object_asked_about(const Expression& expression) {
  const bool is_call = expression.syntax == Syntax::Call;
  const Expression& question = is_call ? expression.parts.front() : expression;
  const bool is_question = is_call
                               ? is_query_method(question.word) || question.word == "is_contiguous"
                               : is_query_attribute(question.word);
  return is_question && question.syntax == Syntax::Attribute ? &question.parts.front() : nullptr;
}

/// `self.patch_size[0]` is far more often a number than a row of a tensor.
bool is_item_of_setting(const Code& code, const Expression& expression) {
  return expression.syntax == Syntax::Subscript && code[expression.first].text == "self" &&
         !dotted_name(expression.parts[0]).empty() &&
         expression.parts[1].literal.is<std::int64_t>();
}

class StatementFollower {
 public:
  StatementFollower(const Code& code, const ChainStart& start, Trail& trail)
      : code_(code),
        given_(start.names),
        values_(start.names),
        trail_(trail),
        evaluator_(code, values_, trail, start.dtype, start.rules) {}

  /// A `return` counts only inside a branch: elsewhere the next statement goes on from it.
  void follow_all(const std::vector<Statement>& statements) {
    bool has_returned = false;
    for (const Statement& statement : statements) {
      has_returned = has_returned && statement.kind != StatementKind::Function;
      has_returned = has_returned || (follow(statement) == Flow::Returned &&
                                      statement.kind == StatementKind::Choice);
    }
  }

 private:
  enum class Flow : std::uint8_t { GoesOn, Returned };

  Flow follow(const Statement& statement) {
    if (statement.kind == StatementKind::Choice) {
      return follow_choice(statement.branches);
    }
    if (statement.kind != StatementKind::Function && !repeats_last_line(statement)) {
      follow_simple(statement);
    }
    last_ = &statement;
    return statement.kind == StatementKind::Return ? Flow::Returned : Flow::GoesOn;
  }

  Flow follow_choice(const std::vector<Branch>& branches) {
    // A guard that only raises is left out like an `assert`, whatever names it uses.
    if (std::all_of(branches.begin(), branches.end(),
                    [](const Branch& branch) { return branch.body.empty(); })) {
      return Flow::GoesOn;
    }
    const auto taken = std::find_if(branches.begin(), branches.end(), [&](const Branch& branch) {
      return !branch.condition || code_.pointing_at(branch.condition->first, [&] {
        return truth_of(evaluator_.evaluate(*branch.condition, Role::Detail));
      });
    });
    if (taken != branches.end()) {
      for (const Statement& statement : taken->body) {
        if (follow(statement) == Flow::Returned) {
          return Flow::Returned;
        }
      }
    }
    return Flow::GoesOn;
  }

  /// `q = q.view(...)` after the same line for `k` is about a second tensor like the first.
  bool repeats_last_line(const Statement& statement) {
    if (last_ == nullptr ||
        !are_twin_lines(line_without_name(code_, statement), line_without_name(code_, *last_)) ||
        trail_.knows(statement.targets.front().word)) {
      return false;
    }
    const std::string& name = statement.targets.front().word;
    trail_.note(fmt::format("the line for '{}' repeats the one before, and is planned once",
                            excerpt(name)));
    trail_.set_result(trail_.acted_on(), {name});
    return true;
  }

  void follow_simple(const Statement& statement) {
    const Expression& expression = statement.value;
    if (statement.targets.empty()) {
      code_.pointing_at(expression.mark, [&] { follow_bare(expression); });
      return;
    }
    if (is_settled_by_let(statement)) {
      return;
    }
    const Value value = evaluator_.evaluate(
        expression, is_item_of_setting(code_, expression) ? Role::Detail : Role::Subject);
    std::vector<std::string> names;
    for (const Expression& target : statement.targets) {
      if (target.syntax == Syntax::Tuple) {
        code_.pointing_at(target.first, [&] { unpack(target, value, expression); });
      } else {
        names.push_back(dotted_name(target));
      }
    }
    assign(names, value, expression);
  }

  void follow_bare(const Expression& expression) {
    if (const Expression* object = object_asked_about(expression);
        object != nullptr && evaluator_.holds_op(*object)) {
      follow_bare(*object);
      return;
    }
    if (evaluator_.is_property(expression)) {
      trail_.set_result(evaluator_.tensor(expression, Role::Subject), {});
      return;
    }
    if (const std::string name = dotted_name(expression);
        find_op(expression.word, Dialect::Any) && !name.empty() && !trail_.knows(name)) {
      fail("'{}' is written with brackets", expression.word);
    }
    Value value = evaluator_.evaluate(expression, Role::Subject);
    // As in `return x, weights`, and in a line of `nn.Sequential` that ends with a comma.
    if (const auto* tuple = value.as<Sequence>(); tuple != nullptr && !tuple->items.empty()) {
      value = Value(tuple->items.front());
    }
    if (const auto* tensor = value.as<TensorId>()) {
      trail_.set_result(*tensor, {});
    } else if (const auto* parts = value.as<PartsId>()) {
      trail_.set_result(*parts);
      static_cast<void>(trail_.acted_on());  // Nothing can index them any more.
    }
  }

  /// `p = self.patch_embed.patch_size[0]` need not be worked out when `--let` gives `p`.
  [[nodiscard]] bool is_settled_by_let(const Statement& statement) const {
    const bool has_tensor = any_part_of(statement.value, [&](const Expression& part) {
      return part.syntax == Syntax::Implicit || evaluator_.is_property(part) ||
             (part.syntax == Syntax::Name && trail_.knows(part.word)) ||
             (part.syntax == Syntax::Call && find_op(part.word, Dialect::Any) != nullptr);
    });
    const auto is_open = [&](const Expression& name) {
      return name.syntax == Syntax::Name && !is_fixed(name.word, statement.value);
    };
    return !has_tensor &&
           std::none_of(statement.targets.begin(), statement.targets.end(),
                        [&](const Expression& target) { return any_part_of(target, is_open); });
  }

  /// `--let` wins over an assignment, unless that builds on the name, as `C = C // 2` does.
  [[nodiscard]] bool is_fixed(const std::string& name, const Expression& expression) const {
    return given_.contains(name) && !mentions_name(expression, name);
  }

  void assign(const std::vector<std::string>& names, const Value& value,
              const Expression& expression) {
    if (names.empty()) {
      return;
    }
    if (const auto* tensor = value.as<TensorId>()) {
      trail_.set_result(*tensor, names);
    } else if (const auto* parts = value.as<PartsId>()) {
      trail_.set_result(*parts);
    }
    for (const std::string& name : names) {
      assign_value(name, value, expression);
    }
  }

  void assign_value(const std::string& name, const Value& value, const Expression& expression) {
    if (value.is<TensorId>()) {
      if (!given_.contains(name)) {
        values_.erase(name);
      }
    } else if (value.is<PartsId>() || !is_fixed(name, expression)) {
      values_[name] = value;
    } else if (value_text(value) != value_text(values_[name])) {
      trail_.note(fmt::format("--let keeps {} at {}, where the code makes it {}", excerpt(name),
                              value_text(values_[name]), value_text(value)));
    }
  }

  /// The values that `a, b, c = value` hands out.
  std::vector<Value> items_for(const Expression& target, const Value& value) {
    if (const auto* sequence = value.as<Sequence>()) {
      return sequence->items;
    }
    PartsId parts;
    if (const auto* tensor = value.as<TensorId>()) {
      const OpCall call(*find_op("unbind", Dialect::Any), {trail_.layout_of(*tensor).shape()}, {});
      parts = trail_.split(*tensor, "", op::unbind(call));
    } else if (value.is<PartsId>()) {
      parts = *value.as<PartsId>();
    } else {
      fail("cannot unpack {}", value_text(value));
    }
    if (trail_.part_count(parts) != std::ssize(target.parts)) {
      fail("cannot unpack {} into {}{}", count_text(trail_.part_count(parts), "part"),
           count_text(std::ssize(target.parts), "name"), trail_.advice_on_input());
    }
    std::vector<Value> items;
    for (std::int64_t index = 0; index < trail_.part_count(parts); ++index) {
      items.push_back({trail_.part(parts, index)});
    }
    return items;
  }

  void unpack(const Expression& target, const Value& value, const Expression& expression) {
    std::vector<Value> items = items_for(target, value);
    const std::vector<Expression>& names = target.parts;
    const auto star = std::find_if(names.begin(), names.end(),
                                   [](const auto& name) { return name.syntax == Syntax::Star; });
    if (star != names.end() && items.size() + 1 >= names.size()) {
      const auto first = items.begin() + (star - names.begin());
      const auto last = items.end() - (names.end() - star - 1);
      Value rest{Sequence{{first, last}, Brackets::List}};
      items.insert(items.erase(first, last), std::move(rest));
    }
    if (items.size() != names.size()) {
      fail("cannot unpack {} into {}", value_text(value), count_text(std::ssize(names), "name"));
    }
    // Backwards, so that the first tensor is the result unless a later statement picks another.
    for (std::size_t place = names.size(); place-- > 0;) {
      const Expression& name = names[place];
      const std::string dotted = dotted_name(name.syntax == Syntax::Star ? name.parts[0] : name);
      assign({dotted}, items[place], expression);
      if (items[place].is<TensorId>()) {
        trail_.branch();
      }
    }
  }

  const Code& code_;
  const NamedValues& given_;
  NamedValues values_;
  Trail& trail_;
  Evaluator evaluator_;
  const Statement* last_ = nullptr;
};

}  // namespace

void follow_statements(const Code& code, const ChainStart& start, Trail& trail) {
  StatementFollower(code, start, trail).follow_all(parse_statements(code));
}

}  // namespace tenspect
