// Keeps track of what is not known, and of all that depends on it.

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/builtins.hpp"
#include "plan/python/library/stand_ins.hpp"
#include "plan/word_list.hpp"

namespace tenspect::python {
namespace {

/// No reader gets further, and a loop would add the same ones for ever.
constexpr std::size_t kMostRemarks = 100;

/// Such as `print(...)` and `logger.warning(...)`.
bool is_report(const Syntax& call) {
  if (call.kind != Form::Call) {
    return false;
  }
  const std::string_view root = root_of(call).text;
  return root == "print" || root == "logger" || root == "_logger" || root == "logging" ||
         root == "warnings";
}

/// Whether the call may copy a tensor, as a layout op or a helper may.
bool may_copy(const Syntax& call) {
  constexpr std::string_view kPlainFunctions =
      "float int len list print repr round sorted str tuple type";
  constexpr std::string_view kCopyingMethods =
      "clone contiguous copy flatten flip ravel reshape reshape_as view view_as";
  return call.kind == Form::Call &&
         (call[0].kind == Form::Name ? !is_word_of(kPlainFunctions, call[0].text)
                                     : is_word_of(kCopyingMethods, call[0].text));
}

/// A report that does not matter to the plan, unlike `print(x.view(-1))`.
bool is_idle_report(const Syntax& call) { return is_report(call) && !any_node(call, may_copy); }

/// For a hint.
std::string_view likely_layer(std::string_view name) {
  constexpr auto kLayers =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"drop", "nn.Dropout()"},
                                                                    {"norm", "nn.LayerNorm(N)"},
                                                                    {"ln", "nn.LayerNorm(N)"},
                                                                    {"bn", "nn.BatchNorm2d(N)"},
                                                                    {"conv", "nn.Conv2d(N, N, N)"},
                                                                    {"act", "nn.GELU()"},
                                                                    {"relu", "nn.ReLU()"},
                                                                    {"pool", "nn.MaxPool2d(N)"}});
  const std::string lower = lower_case(name);
  for (const auto& [part, layer] : kLayers) {
    if (lower.find(part) != std::string::npos) {
      return layer;
    }
  }
  return "nn.Linear(N, N)";
}

/// Whether control may leave `node` other than at its end.
bool may_jump(const Syntax& node, bool is_in_loop = false) {
  if (node.kind == Form::Break || node.kind == Form::Continue) {
    return !is_in_loop;
  }
  const bool is_loop = is_in_loop || node.kind == Form::For || node.kind == Form::While;
  const std::span<const Syntax> children = node.children();
  return node.kind == Form::Return || node.kind == Form::Yield || node.kind == Form::YieldFrom ||
         std::any_of(children.begin(), children.end(),
                     [&](const Syntax& child) { return may_jump(child, is_loop); });
}

/// The values directly inside `value`.
std::vector<Value> members_of(Value value) {
  std::vector<Value> members;
  if (value.is(Kind::Instance)) {
    for (const Names::Entry& entry : value.as<Instance>().attributes.entries()) {
      members.push_back(entry.second);
    }
    members.push_back(value.as<Instance>().content.value_or(Value()));
  } else if (value.is(Kind::Dict)) {
    for (const Dict::Entry& entry : value.as<Dict>().entries) {
      members.push_back(entry.value);
    }
  } else if (value.is_sequence()) {
    members = value.items();
  }
  return members;
}

}  // namespace

Value Interpreter::unknown(std::string cause, Kind type, Hint hint) {
  tick(kStepsPerThrow);
  heap_.charge(cause.size());
  auto& object = heap_.make<Unknown>();
  object.cause = std::move(cause);
  object.hint = std::move(hint);
  object.origin = here_;
  object.type = type;
  return {Kind::Unknown, &object};
}

Value Interpreter::derived(Value source, Kind type) {
  const auto& from = source.as<Unknown>();
  const Value result = unknown(from.cause, type, from.hint);
  result.as<Unknown>().origin = from.origin;
  result.as<Unknown>().is_missing_name = from.is_missing_name;
  return result;
}

Value Interpreter::miss(Value cause) {
  may_raise_ = cause;
  const auto is_same_gap = [&](Value gap) {
    return gap.as<Unknown>().cause == cause.as<Unknown>().cause &&
           gap.as<Unknown>().origin.node == cause.as<Unknown>().origin.node;
  };
  if (!is_importing_ && gaps_.size() < kMostRemarks &&
      std::none_of(gaps_.begin(), gaps_.end(), is_same_gap)) {
    gaps_.push_back(cause);
  }
  return cause;
}

void Interpreter::assume(std::string message) {
  std::vector<Remark>& assumed = evaluation_.assumed;
  if (assumed.size() < kMostRemarks &&
      std::none_of(assumed.begin(), assumed.end(),
                   [&](const Remark& remark) { return remark.message == message; })) {
    assumed.push_back(remark_at(here_, std::move(message)));
  }
}

void Interpreter::assume_of(std::string_view statement, std::string_view name) {
  std::set<std::string>& names = listed_assumptions_[std::string(statement)];
  if (names.size() < kMostRemarks) {
    names.insert(excerpt(name));
  }
}

void Interpreter::spoil(Value value, Value cause) {
  tick();
  value = value.current();
  if (value.is_tensor()) {
    graph_.forget_values(value.as_node());
    return;
  }
  const std::vector<Value> members = members_of(value);
  if (is_mutable(value)) {
    heap_.replace(value, derived(cause));
  }
  for (const Value member : members) {
    spoil(member, cause);
  }
}

void Interpreter::spoil_if_in_place(Value tensor, std::string_view method, Value cause) {
  if (changes_layout_in_place(method)) {
    heap_.replace(tensor, derived(cause, Kind::Tensor));
  } else if (method.ends_with('_') && !method.starts_with('_')) {
    graph_.forget_values(tensor.as_node());
  }
}

void Interpreter::spoil_out(const Arguments& arguments, Value cause) {
  for (const Keyword& keyword : arguments.keywords) {
    if (keyword.name == "out" && keyword.value.current().is_tensor()) {
      heap_.replace(keyword.value.current(), derived(cause, Kind::Tensor));
    }
  }
}

bool Interpreter::may_hold_tensor(Value value) {
  tick();
  value = value.current();
  if (value.is_unknown()) {
    return value.as<Unknown>().may_hold_tensor();
  }
  if (value.is_sequence() || value.is(Kind::Dict)) {
    const std::vector<Value> members = members_of(value);
    return std::any_of(members.begin(), members.end(),
                       [&](Value member) { return may_hold_tensor(member); });
  }
  // Unknown code may call a function or a layer, and so run its ops.
  return value.is_tensor() || value.is(Kind::Instance) || value.is(Kind::Iterator) ||
         value.is(Kind::Function) || value.is(Kind::Method);
}

Value Interpreter::unknown_result_of(Value callee) {
  if (callee.is(Kind::Foreign)) {
    const std::string& path = callee.as<Foreign>().path;
    if (is_in_tensor_library(path)) {
      return unknown(path + " is not in the table of ops");
    }
    if (is_in_library(path)) {
      return unknown(path + " is not evaluated");
    }
    return unknown(fmt::format("the source of {} was not found", path), Kind::Unknown,
                   {"add its file with {}", {{"code", "FILE"}}});
  }
  const auto& object = callee.as<Unknown>();
  if (object.free_name.empty()) {
    return derived(callee, object.may_hold_tensor() ? Kind::Unknown : Kind::Instance);
  }
  const std::string_view name = object.free_name.substr(object.free_name.rfind('.') + 1);
  return unknown(
      fmt::format("what {} does is not known", object.free_name), Kind::Unknown,
      {"say what it is, as in {}", {{"let", fmt::format("{}={}", name, likely_layer(name))}}});
}

Value Interpreter::call_unknown(Value callee, Arguments& arguments) {
  const Value result = unknown_result_of(callee);
  if (callee.is(Kind::Foreign) &&
      is_word_of("numpy.may_share_memory numpy.shares_memory", callee.as<Foreign>().path)) {
    return derived(result, Kind::Bool);
  }
  if (callee.is(Kind::Foreign) && described_.empty() &&
      is_word_of("numpy.load torch.load", callee.as<Foreign>().path)) {
    may_raise_ = result;
    return first_unknown_call(arguments, result).value_or(result);
  }
  spoil_out(arguments, result);
  const std::string_view name = callee.is_unknown() ? callee.as<Unknown>().free_name : "";
  if (!name.empty() && here_.node != nullptr && is_report(*here_.node)) {
    return {};
  }
  const std::optional<Value> output =
      name.empty() ? std::nullopt : call_free_name(name, arguments, result);
  // A free name may turn out to be an op, as `permute` does.
  if (!output || output->is_unknown()) {
    may_raise_ = result;
  }
  if (output) {
    return *output;
  }
  std::vector<Value> given = arguments.positional;
  for (const Keyword& keyword : arguments.keywords) {
    given.push_back(keyword.value);
  }
  const Syntax* call = here_.node;
  const bool is_tensor_method = callee.is_unknown() && callee.as<Unknown>().may_hold_tensor() &&
                                call != nullptr && call->kind == Form::Call &&
                                (*call)[0].kind == Form::Attribute &&
                                is_tensor_attribute((*call)[0].text);
  if (is_tensor_method ||
      std::any_of(given.begin(), given.end(), [&](Value each) { return may_hold_tensor(each); })) {
    miss(result);
  }
  // A tensor's methods and the libraries' ops leave their lists and objects alone.
  if (!is_tensor_method &&
      !(callee.is(Kind::Foreign) && is_in_tensor_library(callee.as<Foreign>().path))) {
    for (const Value each : given) {
      spoil(each, result);
    }
  }
  return result;
}

std::optional<Value> Interpreter::peek(const Syntax& node, Frame& frame) {
  if (node.kind == Form::Name) {
    for (const Scope* scope = frame.scope.get(); scope != nullptr; scope = scope->parent.get()) {
      if (const Value* value = scope->names.find(node.text)) {
        return value->current();
      }
    }
    const std::optional<Value> value = global(*frame.module, node.text);
    if (!value && program_.add_input && frame.module->origin == Module::Origin::Given) {
      const auto found = free_names_.find(node.text);
      return found != free_names_.end() && found->second.current().is_tensor()
                 ? std::optional(found->second.current())
                 : std::nullopt;
    }
    return value ? std::optional(value->current()) : value;
  }
  const std::optional<Value> object =
      node.kind == Form::Attribute ? peek(node[0], frame) : std::nullopt;
  if (object && object->is(Kind::Foreign)) {
    return attribute(*object, node.text);
  }
  if (!object || !object->is(Kind::Instance)) {
    return std::nullopt;
  }
  if (const Value* value = object->as<Instance>().attributes.find(mangled(node.text, frame))) {
    return value->current();
  }
  const std::optional<Value> member = inherited(class_of(*object), node.text);
  return member && member->is(Kind::Function) ? bind_method(*member, *object) : member;
}

/// Of assigning to an attribute or an item.
void Interpreter::forget_target(const Syntax& target, Value cause, Frame& frame) {
  if (target.kind != Form::Attribute && target.kind != Form::Subscript) {
    for (const Syntax& part : target.children()) {
      forget_target(part, cause, frame);
    }
    return;
  }
  const std::optional<Value> object = peek(target[0], frame);
  if (!object) {
    forget_target(target[0], cause, frame);
  } else if (object->is_tensor() && target.kind == Form::Attribute && sets_layout(target.text)) {
    heap_.replace(*object, miss(derived(cause, Kind::Tensor)));
  } else if (Names* own = own_attributes(*object);
             own != nullptr && target.kind == Form::Attribute) {
    own->set(mangled(target.text, frame), cause);
  } else {
    spoil(*object, cause);
  }
}

/// Returns whether the call may run an op.
bool Interpreter::forget_call(const Syntax& call, Value cause, Frame& frame) {
  const Syntax& callee_node = call[0];
  const std::optional<Value> receiver =
      callee_node.kind == Form::Attribute ? peek(callee_node[0], frame) : std::nullopt;
  if (receiver && receiver->is_tensor()) {
    spoil_if_in_place(*receiver, callee_node.text, cause);
    return true;
  }
  if (receiver && plain(*receiver).kind() < Kind::Tensor) {
    if (is_mutating_method(callee_node.text)) {
      spoil(*receiver, cause);
    }
    return false;
  }
  const Value callee = peek(callee_node, frame).value_or(cause);
  const bool is_builtin =
      callee.is(Kind::Native) || (callee.is(Kind::Class) && callee.as<Class>().is_builtin);
  if (is_builtin && callee_node.text != "setattr" && callee_node.text != "next") {
    return callee.is(Kind::Native) && callee.as<NativeFunction>().is_op;
  }
  const Value function = callee.is(Kind::Method) ? callee.as<Method>().function : callee;
  if (!function.is(Kind::Function) || function.as<Function>().is_lambda()) {
    // A layer reads its arguments, and anything else may change them.
    for (const Syntax& argument : call.children().subspan(1)) {
      const auto value = peek(argument.kind == Form::Keyword ? argument[0] : argument, frame);
      if (value && !callee.is(Kind::Instance) && !callee.is(Kind::Class)) {
        spoil(*value, cause);
      }
    }
    return true;
  }
  // What the function's body would do to the objects that it is given.
  const auto& definition = function.as<Function>();
  if (std::find(forgetting_.begin(), forgetting_.end(), &definition) != forgetting_.end()) {
    return true;
  }
  forgetting_.push_back(&definition);
  Frame inner;
  inner.module = definition.module;
  inner.scope = std::make_shared<Scope>();
  inner.scope->parent = definition.closure;
  std::vector<Value> given;
  if (callee.is(Kind::Method)) {
    given.push_back(callee.as<Method>().self);
  }
  for (const Syntax& argument : call.children().subspan(1)) {
    const bool is_named = argument.kind == Form::Keyword;
    const Value value = peek(is_named ? argument[0] : argument, frame).value_or(cause);
    is_named ? inner.scope->names.set(argument.text, value) : given.push_back(value);
  }
  for (std::size_t i = 0; i < definition.parameters().size(); ++i) {
    if (const std::string_view name = definition.parameters()[i].text;
        inner.scope->names.find(name) == nullptr) {
      inner.scope->names.set(name, i < given.size() ? given[i] : cause);
    }
  }
  for (const Syntax& statement : syntax::statements_of(*definition.definition)) {
    if (statement.kind == Form::Global || statement.kind == Form::Nonlocal) {
      inner.scope->declarations.push_back(&statement);
    }
    skip(statement, cause, inner);
  }
  return true;
}

bool Interpreter::forget_effects(const Syntax& node, Value cause, Frame& frame) {
  tick();
  if (node.kind == Form::Attribute && node[0].kind == Form::Name && program_.add_input &&
      frame.is_program && changes_layout_in_place(node.text)) {
    // A free name that nothing has used yet must be a tensor before it can be spoilt.
    const Scoped place(here_, here_);
    static_cast<void>(as_tensor(look_up(node[0], frame)));
  }
  if (is_idle_report(node) || node.kind == Form::Raise) {
    return false;
  }
  bool may_run_op = false;
  for (const Syntax& child : node.children()) {
    may_run_op = forget_effects(child, cause, frame) || may_run_op;
  }
  // Operators in a test that has already run, such as `pad in ids[:, 0]`, hide nothing.
  if (!may_run_op && (node.kind == Form::Assign || node.kind == Form::AugAssign)) {
    may_run_op = any_node(node, [&](const Syntax& part) {
      const bool is_operator = part.kind == Form::Binary || part.kind == Form::AugAssign ||
                               part.kind == Form::Subscript ||
                               (part.kind == Form::Attribute && is_word_of("T mT H mH", part.text));
      return is_operator && peek(part[0], frame).value_or(Value()).is_tensor();
    });
  }
  for (const Syntax& target : targets_of(node)) {
    forget_target(target, cause, frame);
  }
  if (node.kind == Form::AugAssign) {
    // `items += more` changes the list under all its names.
    if (const auto old = peek(node[0], frame)) {
      spoil(*old, cause);
    }
  }
  return (node.kind == Form::Call && forget_call(node, cause, frame)) || may_run_op;
}

Flow Interpreter::skip(const Syntax& node, Value cause, Frame& frame) {
  may_raise_ = cause;
  const std::size_t outer_calls = forgetting_.size();
  if (forget_effects(node, cause, frame)) {
    miss(cause);
  }
  if (outer_calls == 0) {
    forgetting_.clear();
  }
  for_each_bound_name(node, [&](std::string_view name) { bind(name, cause, frame); });
  if (node.kind < Form::Expression) {
    return Flow::Normal;
  }
  if (frame.is_program) {
    last_value_ = subject_ = cause;
  }
  if (!may_jump(node)) {
    return Flow::Normal;
  }
  frame.result = cause;
  frame.lost_at = node.end;
  return Flow::Lost;
}

void Interpreter::skip_rest(std::span<const Syntax> statements, Frame& frame) {
  const std::uint32_t lost_at = frame.lost_at;
  for (const Syntax& statement : statements) {
    if (statement.end > lost_at) {
      skip(statement, frame.result, frame);
    }
  }
}

bool Interpreter::only_reports(const Syntax& block) {
  const std::span<const Syntax> statements = block.children();
  if (!statements.empty() && statements.back().kind == Form::Raise) {
    return !may_jump(block);
  }
  return std::all_of(statements.begin(), statements.end(), [](const Syntax& statement) {
    return statement.kind == Form::Pass ||
           (statement.kind == Form::Expression && is_idle_report(statement[0]));
  });
}

}  // namespace tenspect::python
