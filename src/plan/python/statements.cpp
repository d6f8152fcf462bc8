#include <algorithm>
#include <initializer_list>

#include "base/text.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/stand_ins.hpp"
#include "plan/word_list.hpp"

namespace tenspect::python {
namespace {

/// Where the statement paused, if a generator is resuming through it.
std::optional<Pause> resumed(Frame& frame) {
  if (frame.pauses.empty()) {
    return std::nullopt;
  }
  const Pause pause = frame.pauses.back();
  frame.pauses.pop_back();
  return pause;
}

Flow noting_pause(Flow flow, Frame& frame, std::size_t part, Cursor cursor = {}) {
  if (flow == Flow::Yield) {
    frame.pauses.push_back({part, cursor});
  }
  return flow;
}

/// Whether a handler of the `try` statement is bare, or names one of `types`.
bool catches(const Syntax& statement, std::initializer_list<std::string_view> types) {
  const auto is_wanted = [&](const Syntax& node) {
    return node.kind == Form::Absent || node.text == "Exception" || node.text == "BaseException" ||
           std::find(types.begin(), types.end(), node.text) != types.end();
  };
  const std::span<const Syntax> handlers = statement[1].children();
  return std::any_of(handlers.begin(), handlers.end(),
                     [&](const Syntax& handler) { return any_node(handler[0], is_wanted); });
}

/// Whether `exit`, a manager's `__exit__`, may return true. `entry` is what gave the manager.
bool may_swallow(Value exit, const Syntax& entry) {
  if (exit.is_unknown()) {
    // The tensor libraries' own managers never do. A fragment leaves their imports out.
    constexpr std::string_view kUsualManagers =
        "autocast enable_grad errstate inference_mode no_grad record_function sdpa_kernel";
    const auto& unknown = exit.as<Unknown>();
    return !(unknown.origin.node == &entry && is_in_tensor_library(unknown.cause)) &&
           !(entry.kind == Form::Call && is_word_of(kUsualManagers, entry[0].text));
  }
  const Value function = exit.is(Kind::Method) ? exit.as<Method>().function : exit;
  if (!function.is(Kind::Function) || function.as<Function>().is_lambda()) {
    return true;
  }
  const auto returns_value = [](const Syntax& node) {
    return node.kind == Form::Return && node[0].present() && node[0].kind != Form::None &&
           node[0].kind != Form::False;
  };
  return std::ranges::any_of(
      syntax::statements_of(*function.as<Function>().definition),
      [&](const Syntax& statement) { return any_node(statement, returns_value); });
}

// The parts of a `try` statement in which a generator may pause.
constexpr std::size_t kTryBody = 0;
constexpr std::size_t kTryElse = 1;
constexpr std::size_t kTryFinally = 2;
constexpr std::size_t kTryFirstHandler = 3;

}  // namespace

Raised Interpreter::raised(std::string_view type, std::string message) {
  auto& exception = heap_.make<Instance>();
  exception.type = &builtin(type)->as<Class>();
  exception.attributes.set("args", heap_.tuple({heap_.str(std::move(message))}));
  return {{Kind::Instance, &exception}, here_, std::nullopt};
}

Raised Interpreter::raised_from(const Error& error, std::string_view type) {
  if (error.kind() == ErrorKind::PastLimit || error.kind() == ErrorKind::Cancelled ||
      dynamic_cast<const syntax::CodeError*>(&error) != nullptr) {
    throw;
  }
  Raised result = raised(type, error.message());
  result.error = error;
  return result;
}

bool Interpreter::is_exception(const Raised& raised, std::string_view type) {
  return is_instance(raised.exception, *builtin(type));
}

Flow Interpreter::execute_block(std::span<const Syntax> statements, Frame& frame) {
  for (std::size_t i = resumed(frame).value_or(Pause()).part; i < statements.size(); ++i) {
    if (const Flow flow = execute(statements[i], frame); flow != Flow::Normal) {
      return noting_pause(flow, frame, i);
    }
  }
  return Flow::Normal;
}

Flow Interpreter::execute(const Syntax& statement, Frame& frame) {
  tick();
  locate(statement, frame);
  try {
    return execute_form(statement, frame);
  } catch (const Undecided& undecided) {
    return skip(statement, derived(undecided.unknown), frame);
  } catch (const Error& error) {
    throw raised_from(error, "TypeError");
  }
}

Flow Interpreter::execute_form(const Syntax& statement, Frame& frame) {
  switch (statement.kind) {
    case Form::Expression:
    case Form::Assign:
    case Form::Return:
    case Form::AnnAssign: {
      if (statement.kind == Form::AnnAssign && frame.scope && statement[0].kind == Form::Name &&
          frame.scope->owner == Scope::Owner::Class) {
        put(frame.scope->names.find("__annotations__")->as<Dict>(),
            heap_.str(std::string(statement[0].text)),
            heap_.str(std::string(frame.module->source->text_of(statement[1]))));
      }
      const Syntax& value = statement.children().back();
      const bool is_idle = (statement.kind == Form::Expression && value.kind == Form::String) ||
                           (statement.kind == Form::AnnAssign && !value.present());
      // A line pasted from a `Sequential` ends in a comma.
      const bool has_comma = frame.is_program && statement.kind == Form::Expression &&
                             value.kind == Form::Tuple && value.size() == 1 &&
                             value[0].kind == Form::Call;
      return is_idle ? Flow::Normal
                     : execute_simple(statement, has_comma ? value[0] : value, frame);
    }
    case Form::AugAssign:
      execute_augmented(statement, frame);
      return Flow::Normal;
    case Form::Delete:
      for (const Syntax& target : statement.children()) {
        erase(target, frame);
      }
      return Flow::Normal;
    case Form::Break:
      return Flow::Break;
    case Form::Continue:
      return Flow::Continue;
    case Form::Raise:
      execute_raise(statement, frame);
    case Form::Assert:
      // If an unknown test failed, there would be no run to plan.
      if (const Value truth = condition(statement[0], frame); truth.is_unknown()) {
        may_raise_ = truth;
      } else if (!truth.as_bool()) {
        const Value message = evaluate(statement[1], frame);
        locate(statement[0], frame);
        raise("AssertionError", "{}",
              message.is(Kind::Str) ? std::string(message.as_str()) : site().text);
      }
      return Flow::Normal;
    case Form::Global:
    case Form::Nonlocal:
      if (frame.scope) {
        std::erase(frame.scope->declarations, &statement);
        frame.scope->declarations.push_back(&statement);
      }
      return Flow::Normal;
    case Form::Import:
    case Form::ImportFrom:
      for (const Syntax& alias : statement.children()) {
        import(statement, alias, frame);
      }
      return Flow::Normal;
    case Form::If:
      return execute_if(statement, frame);
    case Form::While:
    case Form::For:
      return execute_loop(statement, frame);
    case Form::With:
      return execute_with(statement, 0, frame);
    case Form::Try:
      return execute_try(statement, frame);
    case Form::Match:
      return execute_match(statement, frame);
    case Form::Function:
      bind(statement.text, decorate(statement, make_function(statement, frame), frame), frame);
      return Flow::Normal;
    case Form::Class:
      bind(statement.text, decorate(statement, define_class(statement, frame), frame), frame);
      return Flow::Normal;
    case Form::TypeAlias:
      bind(statement[0].text, resolve("typing.Any"), frame);
      return Flow::Normal;
    default:
      return Flow::Normal;
  }
}

Flow Interpreter::execute_simple(const Syntax& statement, const Syntax& expression, Frame& frame) {
  Value value;
  if (expression.kind == Form::Yield || expression.kind == Form::YieldFrom) {
    if (execute_yield(expression, frame) == Flow::Yield) {
      return Flow::Yield;
    }
  } else {
    const bool is_question = statement.kind == Form::Assign && expression.kind == Form::Name;
    const Scoped start(chain_start_,
                       frame.is_program && !is_question ? &root_of(expression) : nullptr);
    const Scoped dropped(is_chain_dropped_,
                         statement.kind == Form::Expression &&
                             !(expression.kind == Form::Call && expression[0].kind == Form::Call));
    value = evaluate(expression, frame);
  }
  if (frame.is_program) {
    last_value_ = value;
    echoed_ = statement.kind == Form::Expression && !value.is_none() ? value : echoed_;
    if (value.is_tensor() || (value.is_unknown() && value.as<Unknown>().may_hold_tensor() &&
                              (subject_ || expression.kind == Form::Call))) {
      subject_ = value;
    }
  }
  if (statement.kind == Form::Return) {
    frame.result = value;
    return Flow::Return;
  }
  const std::size_t target_count = statement.kind == Form::AnnAssign ? 1 : statement.size() - 1;
  for (const Syntax& target : statement.children().first(target_count)) {
    assign(target, value, frame);
  }
  return Flow::Normal;
}

Flow Interpreter::execute_yield(const Syntax& expression, Frame& frame) {
  const std::optional<Pause> pause = resumed(frame);
  if (const auto thrown = std::exchange(frame.thrown, std::nullopt)) {
    if (!thrown->is_unknown()) {
      throw Raised{*thrown, here_, std::nullopt};
    }
    may_raise_ = thrown;
  }
  if (expression.kind == Form::Yield) {
    if (pause) {
      return Flow::Normal;
    }
    frame.result = evaluate(expression[0], frame);
    return noting_pause(Flow::Yield, frame, 0);
  }
  Cursor cursor = pause ? pause->cursor : iterate(evaluate(expression[0], frame));
  const std::optional<Value> next = advance(cursor);
  frame.result = next.value_or(Value());
  return next ? noting_pause(Flow::Yield, frame, 0, cursor) : Flow::Normal;
}

void Interpreter::execute_augmented(const Syntax& statement, Frame& frame) {
  const Syntax& target = statement[0];
  const auto updated = [&](Value old) {
    const Value right = evaluate(statement[1], frame);
    locate(statement, frame);
    const Value result = in_place(statement.op, old.current(), right);
    if (frame.is_program) {
      last_value_ = result;
    }
    return result;
  };
  if (target.kind == Form::Name) {
    bind(target.text, updated(evaluate(target, frame)), frame);
    return;
  }
  const Value object = evaluate(target[0], frame);
  if (target.kind == Form::Attribute) {
    const std::string_view name = mangled(target.text, frame);
    set_attribute(object, name, updated(attribute(object, name)));
    return;
  }
  const Value container = as_tensor(object);
  const Value index = evaluate(target[1], frame);
  locate(target, frame, container.is_tensor());
  set_item(container, index, updated(item(container, index)));
}

void Interpreter::execute_raise(const Syntax& statement, Frame& frame) {
  if (!statement[0].present()) {
    if (handled_ == nullptr) {
      raise("RuntimeError", "there is no exception to raise again");
    }
    throw Raised(*handled_);
  }
  Value exception = evaluate(statement[0], frame);
  locate(statement, frame);
  if (exception.is(Kind::Class)) {
    exception = call(exception, {});
  }
  if (!exception.is(Kind::Instance)) {
    raise("Exception", "{}", excerpt(site().text));
  }
  throw Raised{exception, here_, std::nullopt};
}

Flow Interpreter::execute_if(const Syntax& statement, Frame& frame) {
  std::size_t branch = 0;
  if (const auto pause = resumed(frame)) {
    branch = pause->part;
  } else if (const Value truth = condition(statement[0], frame); !truth.is_unknown()) {
    branch = truth.as_bool() ? 1 : 2;
  } else if (only_reports(statement[1]) || (statement[2].size() > 0 && only_reports(statement[2]) &&
                                            statement[2].children().back().kind == Form::Raise)) {
    // A check of the input: only one branch leaves a run to plan.
    const bool raises = any_node(statement, [](const Syntax& n) { return n.kind == Form::Raise; });
    if (!raises && !only_reports(statement[2])) {
      throw Undecided{truth};
    }
    branch = only_reports(statement[1]) ? 2 : 1;
    if (raises) {
      may_raise_ = truth;
      locate(statement[0], frame);
      assume(fmt::format("the check of {} is taken to pass", excerpt(site().text)));
    }
  } else {
    throw Undecided{truth};
  }
  return noting_pause(execute_block(statement[branch].children(), frame), frame, branch);
}

Flow Interpreter::execute_loop(const Syntax& statement, Frame& frame) {
  const bool is_for = statement.kind == Form::For;
  const std::size_t body = is_for ? 2 : 1;
  const std::optional<Pause> pause = resumed(frame);
  Cursor cursor = pause ? pause->cursor : Cursor();
  if (!pause && is_for) {
    const Value iterable = evaluate(statement[1], frame);
    locate(statement[1], frame);
    cursor = iterate(iterable);
  }
  const auto starts_round = [&] {
    if (!is_for) {
      return known(condition(statement[0], frame)).as_bool();
    }
    const std::optional<Value> next = advance(cursor);
    if (next) {
      assign(statement[0], *next, frame);
    }
    return next.has_value();
  };
  bool is_inside = pause && pause->part == body;
  while ((!pause || pause->part == body) && (std::exchange(is_inside, false) || starts_round())) {
    const Flow flow = execute_block(statement[body].children(), frame);
    if (flow == Flow::Break) {
      return Flow::Normal;
    }
    if (flow == Flow::Lost) {
      throw Undecided{frame.result};
    }
    if (flow == Flow::Return || flow == Flow::Yield) {
      return noting_pause(flow, frame, body, cursor);
    }
  }
  return noting_pause(execute_block(statement[body + 1].children(), frame), frame, body + 1);
}

Flow Interpreter::execute_with(const Syntax& statement, std::size_t first_item, Frame& frame) {
  if (first_item == statement[0].size()) {
    return execute_block(statement[1].children(), frame);
  }
  const Syntax& entry = statement[0][first_item];
  Value manager;
  if (const auto pause = resumed(frame)) {
    manager = pause->cursor.source;
  } else {
    manager = evaluate(entry[0], frame);
    locate(entry[0], frame);
    const Value entered = call_method(manager, "__enter__", {});
    if (entry[1].present()) {
      assign(entry[1], entered, frame);
    }
  }
  const std::optional<Value> earlier = std::exchange(may_raise_, std::nullopt);
  Flow flow = Flow::Normal;
  std::optional<Raised> problem;
  try {
    const std::optional<Value> guard = special_method(manager, "_guards_views");
    const bool guards_views = guard && guard->is(Kind::Method) && is_true(call(*guard, {}));
    const Scoped views(view_guards_, view_guards_ + (guards_views ? 1 : 0));
    flow = execute_with(statement, first_item + 1, frame);
  } catch (const Raised& raised) {
    problem = raised;
  }
  const std::optional<Value> doubt = may_raise_;
  may_raise_ = doubt ? doubt : earlier;

  const Value exit = attribute(manager, "__exit__");
  const bool is_in_doubt = doubt && may_swallow(exit.current(), entry[0]);
  if (flow == Flow::Yield) {
    return is_in_doubt ? throw Undecided{*doubt} : noting_pause(flow, frame, 0, {manager, 0});
  }
  // An unknown stands for whatever the body may have raised.
  const Value exception = is_in_doubt ? derived(*doubt) : problem ? problem->exception : Value();
  const Value type = exception.is(Kind::Instance) ? class_of(exception).value() : exception;
  const Value swallows = call(exit, {type, exception, Value()}).current();
  if (is_in_doubt && (swallows.is_unknown() || is_true(swallows))) {
    // Where the body ended is not known. Outer managers still exit, so nothing is thrown.
    return skip(statement, derived(*doubt), frame);
  }
  if (problem && (swallows.is_unknown() || !is_true(swallows))) {
    throw Raised(*problem);
  }
  return flow;
}

Flow Interpreter::execute_try_body(const Syntax& statement, Frame& frame) {
  const bool catches_imports = catches(statement, {"ImportError", "ModuleNotFoundError"});
  const Scoped imports(frame.optional_imports, frame.optional_imports + (catches_imports ? 1 : 0));
  const Scoped views(view_guards_, view_guards_ + (catches(statement, {"RuntimeError"}) ? 1 : 0));
  const std::optional<Value> earlier = std::exchange(may_raise_, std::nullopt);
  // A handler that raises leaves no run to plan. Any other may or may not have run.
  const auto recovers = [](const Syntax& handler) {
    return !only_reports(handler[1]) || handler[1].children().back().kind != Form::Raise;
  };
  // A jump out of `finally` drops the exception.
  const auto jumps = [](const Syntax& node) {
    return node.kind == Form::Return || node.kind == Form::Break || node.kind == Form::Continue;
  };
  const auto require_known_outcome = [&] {
    if (may_raise_ &&
        (std::ranges::any_of(statement[1].children(), recovers) || any_node(statement[3], jumps))) {
      throw Undecided{*may_raise_};
    }
    may_raise_ = may_raise_ ? may_raise_ : earlier;
  };
  try {
    const Flow flow = execute_block(statement[0].children(), frame);
    require_known_outcome();
    return flow;
  } catch (const Raised&) {
    require_known_outcome();
    throw;
  }
}

std::optional<std::size_t> Interpreter::find_handler(const Syntax& statement, const Raised& raised,
                                                     Frame& frame) {
  tick(kStepsPerThrow);
  for (std::size_t i = 0; i < statement[1].size(); ++i) {
    const Syntax& handler = statement[1][i];
    if (!handler[0].present() || is_instance(raised.exception, evaluate(handler[0], frame))) {
      if (!handler.text.empty()) {
        bind(handler.text, raised.exception, frame);
      }
      return i;
    }
  }
  return std::nullopt;
}

/// Everything but the `finally`, from `part` on. The pause that it notes is `execute_try`'s.
Flow Interpreter::execute_handled(const Syntax& statement, std::size_t part, Frame& frame) {
  std::optional<Raised> caught;
  if (part == kTryBody) {
    try {
      if (const Flow flow = execute_try_body(statement, frame); flow != Flow::Normal) {
        return noting_pause(flow, frame, kTryBody);
      }
      part = kTryElse;
    } catch (const Raised& problem) {
      const std::optional<std::size_t> handler = find_handler(statement, problem, frame);
      if (!handler) {
        throw;
      }
      caught = problem;
      part = kTryFirstHandler + *handler;
    }
  }
  const Scoped handling(handled_, caught ? &std::as_const(*caught) : handled_);
  const Syntax& block = part == kTryElse ? statement[2] : statement[1][part - kTryFirstHandler][1];
  return noting_pause(execute_block(block.children(), frame), frame, part);
}

Flow Interpreter::execute_try(const Syntax& statement, Frame& frame) {
  const auto finish = [&] {
    return noting_pause(execute_block(statement[3].children(), frame), frame, kTryFinally);
  };
  const std::size_t part = resumed(frame).value_or(Pause()).part;
  Flow flow = Flow::Normal;
  try {
    flow = part == kTryFinally ? flow : execute_handled(statement, part, frame);
  } catch (const Raised&) {
    if (const Flow last = finish(); last != Flow::Normal) {
      return last;
    }
    throw;
  }
  if (flow == Flow::Yield) {
    return flow;
  }
  const Flow last = finish();
  return last == Flow::Normal ? flow : last;
}

Flow Interpreter::execute_match(const Syntax& statement, Frame& frame) {
  std::size_t chosen = 1;
  if (const auto pause = resumed(frame)) {
    chosen = pause->part;
  } else {
    const Value subject = evaluate(statement[0], frame);
    for (; chosen < statement.size(); ++chosen) {
      const Syntax& option = statement[chosen];
      if (matches(option[0], subject, frame) &&
          (!option[1].present() || known(condition(option[1], frame)).as_bool())) {
        break;
      }
    }
  }
  if (chosen == statement.size()) {
    return Flow::Normal;
  }
  return noting_pause(execute_block(statement[chosen][2].children(), frame), frame, chosen);
}

bool Interpreter::matches(const Syntax& pattern, Value subject, Frame& frame) {
  const std::span<const Syntax> parts = pattern.children();
  const auto capture = [&](const Syntax& node, Value value) {
    if (!node.text.empty()) {
      bind(node.text, value, frame);
    }
    return true;
  };
  switch (pattern.kind) {
    case Form::MatchValue: {
      const Value wanted = evaluate(pattern[0], frame);
      return wanted.is_none() || wanted.is(Kind::Bool) ? known(subject).is_same(wanted)
                                                       : are_equal(subject, wanted);
    }
    case Form::MatchAs:
      return (!pattern[0].present() || matches(pattern[0], subject, frame)) &&
             capture(pattern, subject);
    case Form::MatchOr:
      return std::any_of(parts.begin(), parts.end(),
                         [&](const Syntax& part) { return matches(part, subject, frame); });
    case Form::MatchSequence: {
      if (!plain(known(subject)).is_sequence()) {
        return false;
      }
      const std::vector<Value> items = plain(subject).items();
      const bool has_star = std::any_of(parts.begin(), parts.end(), [](const Syntax& part) {
        return part.kind == Form::MatchStar;
      });
      if (has_star ? items.size() + 1 < parts.size() : items.size() != parts.size()) {
        return false;
      }
      auto next = items.begin();
      return std::all_of(parts.begin(), parts.end(), [&](const Syntax& part) {
        if (part.kind != Form::MatchStar) {
          return matches(part, *next++, frame);
        }
        const auto first = next;
        next += static_cast<std::ptrdiff_t>(items.size() + 1 - parts.size());
        return capture(part, heap_.list({first, next}));
      });
    }
    case Form::MatchClass:
      if (!is_instance(subject, evaluate(pattern[0], frame))) {
        return false;
      }
      if (class_of(subject).is_builtin || parts.size() == 1 || parts[1].kind == Form::Keyword) {
        return std::all_of(parts.begin() + 1, parts.end(), [&](const Syntax& part) {
          const bool is_named = part.kind == Form::Keyword;
          const auto value = is_named ? find_attribute(subject, part.text) : subject;
          return value && matches(is_named ? part[0] : part, *value, frame);
        });
      }
      [[fallthrough]];
    default:
      locate(pattern, frame);
      throw Undecided{unknown(fmt::format("the pattern {} is not evaluated", site().text))};
  }
}

void Interpreter::bind(std::string_view name, std::optional<Value> value, Frame& frame) {
  Scope* scope = frame.scope.get();
  for (std::size_t i = 0; frame.scope && i < frame.scope->declarations.size(); ++i) {
    const Syntax& declaration = *frame.scope->declarations[i];
    if (!any_node(declaration, [&](const Syntax& node) { return node.text == name; })) {
      continue;
    }
    scope = declaration.kind == Form::Global ? nullptr : frame.scope->parent.get();
    while (scope != nullptr && scope->parent && scope->names.find(name) == nullptr) {
      scope = scope->parent.get();
    }
  }
  if (scope == nullptr) {
    frame.module->globals[name].bindings[frame.module->now] = value;
  } else if (value) {
    scope->names.set(name, *value);
  } else {
    scope->names.erase(name);
  }
}

void Interpreter::assign(const Syntax& target, Value value, Frame& frame) {
  switch (target.kind) {
    case Form::Name:
      bind(target.text, frame.is_program ? kept_let(target.text, value) : value, frame);
      break;
    case Form::Attribute: {
      const Value object = evaluate(target[0], frame);
      locate(target, frame);
      set_attribute(object, mangled(target.text, frame), value);
      break;
    }
    case Form::Subscript: {
      const Value container = as_tensor(evaluate(target[0], frame));
      const Value index = evaluate(target[1], frame);
      locate(target, frame);
      set_item(container, index, value);
      break;
    }
    default:
      unpack(target, value, frame);
  }
}

void Interpreter::unpack(const Syntax& targets, Value value, Frame& frame) {
  const std::span<const Syntax> parts = targets.children();
  const auto is_starred = [](const Syntax& part) { return part.kind == Form::Starred; };
  if (value.current().is_unknown()) {
    const Value whole = value.current();
    for (const Syntax& part : parts) {
      is_starred(part) ? assign(part[0], derived(whole), frame)
                       : assign(part, part_of(whole), frame);
    }
    return;
  }
  const std::vector<Value> items = collect(value);
  const bool has_star = std::any_of(parts.begin(), parts.end(), is_starred);
  if (has_star ? items.size() + 1 < parts.size() : items.size() != parts.size()) {
    locate(targets, frame);
    raise("ValueError", "{} cannot be unpacked into {}",
          count_text(static_cast<std::int64_t>(items.size()), "value"),
          count_text(static_cast<std::int64_t>(parts.size()), "name"));
  }
  auto next = items.begin();
  for (const Syntax& part : parts) {
    if (is_starred(part)) {
      const auto first = next;
      next += static_cast<std::ptrdiff_t>(items.size() + 1 - parts.size());
      assign(part[0], heap_.list({first, next}), frame);
    } else {
      assign(part, *next++, frame);
    }
  }
}

void Interpreter::erase(const Syntax& target, Frame& frame) {
  if (target.kind == Form::Name) {
    bind(target.text, std::nullopt, frame);
  } else if (target.kind == Form::Attribute) {
    delete_attribute(evaluate(target[0], frame), mangled(target.text, frame));
  } else if (target.kind == Form::Subscript) {
    const Value container = evaluate(target[0], frame);
    delete_item(container, evaluate(target[1], frame));
  } else {
    for (const Syntax& part : target.children()) {
      erase(part, frame);
    }
  }
}

}  // namespace tenspect::python
