// Gives a meaning to the names that a fragment of code reads and never binds.

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/builtins.hpp"
#include "plan/python/library/formatting.hpp"
#include "plan/word_list.hpp"

namespace tenspect::python {
namespace {

/// Names of objects that hold settings or layers. `self.size` is no method of a tensor.
constexpr std::string_view kHolders =
    "self cls config cfg conf args opt opts hparams params model net optimizer scheduler plt";
/// Names that stand for a tensor wherever an op takes them.
constexpr std::string_view kInputNames = "x input inputs hidden_states image images img";
/// Their first argument is no tensor.
constexpr std::string_view kFactories =
    "arange empty empty_strided eye full identity linspace logspace ones "
    "prod rand randint randn randperm zeros";
/// All their positional arguments are tensors, patterns aside.
constexpr std::string_view kOpsOfTensors =
    "__matmul__ __rmatmul__ bmm dot einsum expand_as matmul mm reshape_as "
    "scaled_dot_product_attention type_as view_as";
/// As methods, their first argument is often a name for a number.
constexpr std::string_view kOpsOfSizes = "broadcast_to chunk expand repeat reshape split tile view";
/// A second operand of the first one's shape leaves the layout that a number would.
constexpr std::string_view kElementwiseOps =
    "__add__ __iadd__ __imul__ __isub__ __itruediv__ __mul__ __radd__ __rsub__ __sub__ __truediv__ "
    "add add_ div mul mul_ sub";

/// Looking at a deferred operator's operands takes as long as this many steps.
constexpr std::size_t kStepsPerDeferred = 8;

std::string_view last_name(std::string_view path) { return path.substr(path.rfind('.') + 1); }

bool can_describe(Value value) {
  value = value.current();
  return value.is_unknown() && value.as<Unknown>().describe != nullptr;
}

/// A JSON value, read as the Python literal that it nearly is.
Value json_value(Interpreter& interpreter, const Module& module, const Syntax& node) {
  interpreter.tick();
  Heap& heap = interpreter.heap();
  const auto convert = [&](const Syntax& part) { return json_value(interpreter, module, part); };
  if (node.kind == Form::Dict) {
    const Value table = interpreter.dict();
    for (std::size_t i = 0; i < node.size(); i += 2) {
      interpreter.put(table.as<Dict>(), convert(node[i]), convert(node[i + 1]));
    }
    return interpreter.call(interpreter.resolve("_native.JsonDict"), {table});
  }
  if (node.kind == Form::List) {
    std::vector<Value> items(node.size());
    std::transform(node.children().begin(), node.children().end(), items.begin(), convert);
    return heap.list(std::move(items));
  }
  if (node.kind == Form::String) {
    return heap.str(std::string(node.text));
  }
  if (node.kind == Form::Unary && node.op == Operator::Minus) {
    return interpreter.unary(node.op, convert(node[0]));
  }
  if (node.kind == Form::Integer || node.kind == Form::Float) {
    const auto number = node.kind == Form::Integer ? syntax::integer_value(node) : std::nullopt;
    return number ? Value::integer(*number) : Value::real(syntax::float_value(node));
  }
  if (node.kind == Form::Name && is_word_of("null true false NaN Infinity", node.text)) {
    return interpreter.resolve(join_name("_native", node.text));
  }
  throw module.source->error_at(node.mark, Error("this is not JSON"));
}

}  // namespace

Value Interpreter::evaluate_let(LetState& state) {
  if (state.value) {
    return *state.value;
  }
  if (!state.let->tensors.empty()) {
    std::vector<Value> tensors;
    for (const NodeId node : state.let->tensors) {
      tensors.push_back(heap().tensor(node));
    }
    return *(state.value = state.let->is_list ? heap().list(std::move(tensors)) : tensors.front());
  }
  const Scoped evaluating(state.is_evaluating, true);
  const Syntax& statement = state.module->source->statements().front();
  const Syntax& expression = statement.children().back();
  if (state.let->is_json) {
    const Value value = json_value(*this, *state.module, expression);
    state.value = value.is(Kind::Instance) ? call(resolve("_native.JsonObject"), {value}) : value;
    return *state.value;
  }
  const Location reader = here_;
  Frame frame;
  frame.module = state.module;
  state.value = evaluate(expression, frame);
  here_ = reader;
  return *state.value;
}

std::optional<Value> Interpreter::let_value(std::string_view name) {
  // A let's own expression sees only those before it.
  const auto end = std::find_if(lets_.begin(), lets_.end(),
                                [](const LetState& state) { return state.is_evaluating; });
  const auto found = std::find_if(std::make_reverse_iterator(end), lets_.rend(),
                                  [&](const LetState& state) { return state.let->name == name; });
  if (found == lets_.rend()) {
    return std::nullopt;
  }
  found->was_read = true;
  return evaluate_let(*found);
}

std::optional<Value> Interpreter::given_name(std::string_view name) {
  std::optional<Value> value = let_value(name);
  for (std::size_t i = definitions_.size(); !value && i-- > 0;) {
    value = own_global(*definitions_[i], name);
    value = value ? value : starred_global(*definitions_[i], name);
  }
  return value;
}

Value Interpreter::kept_let(std::string_view name, Value value) {
  const auto found = std::find_if(lets_.rbegin(), lets_.rend(),
                                  [&](const LetState& state) { return state.let->name == name; });
  if (found == lets_.rend() || found->was_read || (!value.is_unknown() && may_hold_tensor(value))) {
    return value;
  }
  const Value given = *let_value(name);
  if (!value.is_unknown() && !given.is_unknown() && !are_equal(given, value)) {
    assume(fmt::format("{} keeps its given value, {}, though the code makes it {}", name,
                       excerpt(repr_of(*this, given)), excerpt(repr_of(*this, value))));
  }
  return given;
}

Value Interpreter::described_input(std::string_view name, const std::string& assumption) {
  const NodeId node = program_.add_input(graph_, name);
  described_[node] = false;
  if (!assumption.empty()) {
    assume(assumption);
  }
  return heap_.tensor(node);
}

Value Interpreter::free_name(std::string_view path) {
  if (const auto found = free_names_.find(path); found != free_names_.end()) {
    return found->second;
  }
  path = heap_.keep(std::string(path));
  const std::string_view name = last_name(path);
  if (name == "device") {
    assume(fmt::format("{} is taken to be the CPU", path));
    return call(resolve("torch.device"), {heap_.str("cpu")});
  }
  std::vector<std::string> given;
  given.reserve(lets_.size());
  for (const LetState& state : lets_) {
    given.push_back(state.let->name);
  }
  const std::optional<std::string> meant =
      name.size() > 2 ? likely_meant(name, given) : std::nullopt;
  const Value value =
      unknown(fmt::format("unknown name '{}'{}", name,
                          meant ? fmt::format(" (the nearest known: {})", *meant) : ""),
              Kind::Unknown, {"give its value with {}", {{"let", fmt::format("{}=N", name)}}});
  auto& object = value.as<Unknown>();
  if (!program_.add_input && is_word_of(kInputNames, path)) {
    object.hint = {"describe it with {}", {{"shape", "S"}}};
  }
  object.free_name = path;
  object.is_missing_name = true;
  if (program_.add_input && !is_word_of(kHolders, name)) {
    object.describe = [this, path] {
      return described_input(path,
                             fmt::format("{} is the input, as the code never makes it", path));
    };
  }
  return free_names_[path] = value;
}

Value Interpreter::free_attribute(Value object, std::string_view name) {
  const auto& owner = object.as<Unknown>();
  const std::string_view path = owner.free_name;
  const std::string full = join_name(path, name);
  if (const auto found = free_names_.find(full); !path.empty() && found != free_names_.end()) {
    return found->second;
  }
  const bool is_of_tensor = !is_word_of(kHolders, last_name(path)) && is_tensor_attribute(name);
  // `n` answers `self.config.n`, and so do `config.n` and the whole path.
  for (std::string_view rest = path.empty() ? "" : std::string_view(full); !rest.empty();) {
    const std::size_t dot = rest.find('.');
    if (const auto value =
            dot == std::string_view::npos && is_of_tensor ? std::nullopt : let_value(rest)) {
      return *value;
    }
    rest = dot == std::string_view::npos ? "" : rest.substr(dot + 1);
  }
  if (is_of_tensor && owner.describe) {
    return attribute(as_tensor(object), name);
  }
  if (path.empty()) {
    return part_of(object, owner.may_hold_tensor() ? Kind::Unknown : Kind::Instance);
  }
  if (is_of_tensor) {
    return unknown(fmt::format("the code never makes {}", path), Kind::Unknown,
                   {"describe it with {}", {{"shape", "S"}}});
  }
  return free_name(full);
}

Value Interpreter::free_item(Value container) {
  const auto& owner = container.as<Unknown>();
  const Value result = derived(container, owner.may_hold_tensor() ? Kind::Unknown : Kind::Instance);
  may_raise_ = result;
  if (!owner.free_name.empty()) {
    result.as<Unknown>().hint.settings = {
        {"let", fmt::format("{}=(N, N)", last_name(owner.free_name))}};
  }
  return result;
}

Value Interpreter::as_tensor(Value value) {
  value = value.current();
  if (!can_describe(value)) {
    return value;
  }
  tick();
  auto& object = value.as<Unknown>();
  const Location reader = std::exchange(here_, object.origin);
  const Value result = std::exchange(object.describe, nullptr)();
  here_ = reader;
  heap_.replace(value, result);
  if (result.is_tensor()) {
    run_deferred(result);
  }
  return result;
}

void Interpreter::run_deferred(Value tensor) {
  std::erase_if(deferred_, [](const Deferred& each) { return !can_describe(each.result); });
  tick(deferred_.size() * kStepsPerDeferred);
  std::vector<Value> ready;
  for (const auto& [operands, result] : deferred_) {
    if (std::none_of(operands.begin(), operands.end(),
                     [&](Value operand) { return operand.current().is_same(tensor); })) {
      continue;
    }
    const auto other = std::find_if(operands.begin(), operands.end(), can_describe);
    if (other == operands.end()) {
      ready.push_back(result);
      continue;
    }
    // It still waits for its other operand, and can run only on the layout that it was given.
    auto& describe = result.as<Unknown>().describe;
    describe = [this, tensor, node = tensor.as_node(), cause = other->current(), run = describe] {
      const bool is_unchanged = tensor.current().is_same(tensor) &&
                                graph_[tensor.as_node()].layout() == graph_[node].layout();
      return is_unchanged ? run() : derived(cause);
    };
  }
  for (const Value result : ready) {
    static_cast<void>(as_tensor(result));
  }
}

Value Interpreter::part_of(Value whole, Kind type) {
  const Value part = derived(whole, type);
  may_raise_ = part;
  const auto is_whole = [&](const Deferred& each) { return each.result.is_same(whole); };
  tick(deferred_.size());
  if (!whole.as<Unknown>().is_missing_name &&
      std::none_of(deferred_.begin(), deferred_.end(), is_whole)) {
    part.as<Unknown>().describe = whole.as<Unknown>().describe;
  }
  return part;
}

std::optional<Value> Interpreter::deferred(std::vector<Value> operands,
                                           std::function<Value()> operation) {
  std::erase_if(operands, [](Value operand) { return operand.is_number(); });
  if (operands.empty() || !std::all_of(operands.begin(), operands.end(), can_describe)) {
    return std::nullopt;
  }
  const Value result = derived(operands.front());
  result.as<Unknown>().describe = [this, place = here_, run = std::move(operation)] {
    here_ = place;
    return run();
  };
  deferred_.push_back({std::move(operands), result});
  return result;
}

std::optional<Value> Interpreter::first_unknown_call(const Arguments& arguments, Value result) {
  const auto is_before_any_op = [&](Value value) {
    value = value.current();
    if (!value.is_tensor()) {
      return can_describe(value) || !may_hold_tensor(value) ||
             (value.is_unknown() && value.as<Unknown>().is_missing_name);
    }
    const auto found = described_.find(value.as_node());
    return found != described_.end() && !found->second;
  };
  if (!program_.add_input ||
      !std::all_of(arguments.positional.begin(), arguments.positional.end(), is_before_any_op) ||
      !std::all_of(arguments.keywords.begin(), arguments.keywords.end(),
                   [&](const Keyword& keyword) { return is_before_any_op(keyword.value); })) {
    return std::nullopt;
  }
  if (std::any_of(arguments.positional.begin(), arguments.positional.end(),
                  [&](Value each) { return may_hold_tensor(each); })) {
    unused_call_ = result;
  }
  result.as<Unknown>().describe = [this, cause = derived(result), given = arguments.positional,
                                   earlier = unused_call_, text = excerpt(site().text)] {
    // If the input has since come to stand for an argument's call, this call is not the first.
    if (std::any_of(given.begin(), given.end(), [this](Value each) {
          const auto found = each.current().is_tensor() ? described_.find(each.current().as_node())
                                                        : described_.end();
          return found != described_.end() && found->second;
        })) {
      return miss(cause);
    }
    if (earlier && unused_call_ && unused_call_->is_same(*earlier)) {
      unused_call_.reset();
    }
    const Value output = described_input(
        text, fmt::format("the input stands for the output of {}, which is not known", text));
    described_[output.as_node()] = true;
    return output;
  };
  return result;
}

std::optional<Value> Interpreter::unimported_op(std::string_view name) {
  std::array homes = {"torch", "numpy.lib.stride_tricks", "numpy"};
  if (graph_.rules() == Rules::NumPy) {
    std::rotate(homes.begin(), homes.begin() + 1, homes.end());
  }
  // These more often name a layer.
  const bool is_layer = is_word_of("dropout embedding layer_norm norm", name);
  for (const std::string_view home : homes) {
    if (const std::string path = join_name(home, name); !is_layer && find_function(path)) {
      return resolve(path);
    }
  }
  return std::nullopt;
}

std::optional<Value> Interpreter::call_free_name(std::string_view path, const Arguments& arguments,
                                                 Value result) {
  const std::size_t dot = path.find('.');
  if (const auto op = dot == std::string_view::npos ? unimported_op(path) : std::nullopt) {
    return call(*op, arguments);
  }
  const bool takes_tensor = std::any_of(arguments.positional.begin(), arguments.positional.end(),
                                        [&](Value each) { return may_hold_tensor(each); });
  if (dot != std::string_view::npos && dot == path.rfind('.') && !takes_tensor) {
    // `x.veiw(2, 3)` is a tensor's method, misspelt, and no layer.
    const Value owner = free_name(path.substr(0, dot));
    if (can_describe(owner)) {
      return call(attribute(as_tensor(owner), path.substr(dot + 1)), arguments);
    }
  }
  if (!takes_tensor && arguments.keywords.empty() && dot == std::string_view::npos) {
    // A misspelt bare op or class. With nothing to act on, it is no layer.
    std::vector<std::string> names = tensor_attribute_names(graph_.rules() == Rules::NumPy);
    for (const Module* module : definitions_) {
      for (const auto& [name, entry] : module->globals) {
        names.emplace_back(name);
      }
    }
    const std::optional<std::string> meant = likely_meant(path, names);
    result.as<Unknown>().cause = fmt::format(
        "unknown name '{}'{}", path, meant ? fmt::format(" (the nearest known: {})", *meant) : "");
    result.as<Unknown>().hint = {"add the file that defines it with {}", {{"code", "FILE"}}};
    return miss(result);
  }
  return first_unknown_call(arguments, result);
}

std::optional<Value> Interpreter::describe_operands(std::string_view op, Arguments& arguments) {
  std::vector<Value>& positional = arguments.positional;
  if (free_names_.empty() || is_word_of(kFactories, last_name(op))) {
    return std::nullopt;
  }
  op = last_name(op);
  if ((op == "matmul" || op == "bmm") && positional.size() == 2 &&
      std::all_of(positional.begin(), positional.end(), can_describe)) {
    return first_unknown_call(arguments,
                              unknown(fmt::format("the operands of {} are not known", op)));
  }
  const std::size_t tensor_count = is_word_of(kOpsOfTensors, op) ? positional.size() : 1;
  for (std::size_t i = 0; i < std::min(tensor_count, positional.size()); ++i) {
    positional[i] = as_tensor(positional[i]);
    for (const Value part :
         positional[i].is_sequence() ? positional[i].items() : std::vector<Value>()) {
      static_cast<void>(as_tensor(part));
    }
  }
  const auto name_of_free = [](Value value) {
    return can_describe(value) ? value.current().as<Unknown>().free_name : std::string_view();
  };
  for (Keyword& keyword : arguments.keywords) {
    if (is_word_of("input tensor a", keyword.name) ||
        is_word_of(kInputNames, name_of_free(keyword.value))) {
      keyword.value = as_tensor(keyword.value);
    }
  }
  // While nothing has taken the input, a free operand is more likely it than a number.
  const bool is_operator = op.starts_with("__") && !op.ends_with("item__");
  for (Value& value : positional) {
    if ((is_operator && described_.empty()) ||
        (is_word_of(kInputNames, name_of_free(value)) && !is_word_of(kOpsOfSizes, op))) {
      value = as_tensor(value);
    }
  }
  if (positional.size() == 2 && positional[0].is_tensor() && can_describe(positional[1]) &&
      is_word_of(kElementwiseOps, op)) {
    Graph scratch(graph_.rules());
    if (scratch[program_.add_input(scratch, "")].shape() ==
        graph_[positional[0].as_node()].shape()) {
      positional[1] = as_tensor(positional[1]);
    }
  }
  return std::nullopt;
}

Value Interpreter::subject() {
  if (!subject_ && !program_.add_input) {
    fail(ErrorKind::BadUsage, Hint{"describe it with {}", {{"shape", "S"}}},
         "there is no tensor for this to act on");
  }
  subject_ = subject_ ? as_tensor(*subject_) : described_input("", "");
  return *subject_;
}

std::optional<Value> Interpreter::call_bare(const Syntax& node, Frame& frame) {
  const std::string_view name = node[0].text;
  const bool is_of_einops = is_word_of("rearrange Rearrange einsum repeat", name);
  if (node[0].kind != Form::Name || (name == "Rearrange" && !is_chain_dropped_) ||
      !(is_of_einops || is_tensor_attribute(name) || unimported_op(name))) {
    return std::nullopt;
  }
  const std::optional<Value> bound = peek(node[0], frame);
  if (bound && (!is_of_einops || own_global(*frame.module, name) || given_name(name))) {
    return std::nullopt;
  }
  Arguments arguments = evaluate_arguments(node.children().subspan(1), frame);
  locate(node, frame);
  const std::vector<Value>& given = arguments.positional;
  const Value first = given.empty() ? Value() : given.front().current();
  if (is_of_einops && given.size() > 1 && (first.is(Kind::Str) || given[1].is(Kind::Str))) {
    return call(*bound, std::move(arguments));
  }
  // The unbound first name of `permute(y, (1, 0))` is a tensor, and that of `view(n, -1)` is not.
  const bool fits_function = given.size() > 1
                                 ? given[1].is_sequence() || !is_word_of(kOpsOfSizes, name)
                                 : is_word_of("clone flatten ravel t", name);
  const bool is_on_argument =
      first.is_tensor() ||
      (can_describe(first) && (fits_function || first.as<Unknown>().free_name == "x")) ||
      (first.is_sequence() && may_hold_tensor(first) && !is_tensor_attribute(name));
  if ((is_on_argument && !name.ends_with("_as")) || is_word_of(kFactories, name) ||
      name == "tensor") {
    return call(free_name(name), std::move(arguments));
  }
  return call(attribute(subject(), name), std::move(arguments));
}

/// A parameter takes the let of its name, else its default, and is else a free name.
Arguments Interpreter::arguments_from_lets(const Function& function, std::size_t first) {
  Arguments arguments;
  for (std::size_t i = first; i < function.parameters().size(); ++i) {
    const Syntax& parameter = function.parameters()[i];
    if (parameter.op == Operator::Star || parameter.op == Operator::DoubleStar) {
      continue;
    }
    locate(parameter, Frame{function.module});
    std::optional<Value> value = let_value(parameter.text);
    value = value ? value : function.defaults[i];
    value = value ? *value : free_name(parameter.text);
    if (parameter.op == Operator::KeywordOnly) {
      arguments.keywords.push_back({parameter.text, *value});
    } else {
      arguments.positional.push_back(*value);
    }
  }
  return arguments;
}

void Interpreter::call_lone_definition(Module& module) {
  Frame frame{&module};
  const Syntax* chosen = nullptr;
  const Syntax* constructor = nullptr;
  for (const Syntax& statement : module.source->statements()) {
    if (statement.kind == Form::Function && statement.text == "__init__") {
      constructor = &statement;
    } else if ((statement.kind == Form::Function || statement.kind == Form::Class) &&
               (chosen == nullptr || chosen->text != "forward")) {
      chosen = &statement;
    }
  }
  if (chosen == nullptr) {
    return;
  }
  const auto run = [&](const Syntax& definition) {
    auto& function = make_function(definition, frame).as<Function>();
    return call_function(function, arguments_from_lets(function, 0), true);
  };
  if (chosen->kind == Form::Function) {
    if (constructor != nullptr) {
      run(*constructor);
    }
    const Value result = run(*chosen);
    last_value_ = result.is_none() ? last_value_ : result;
    return;
  }
  const Value type = own_global(module, chosen->text).value_or(Value());
  const auto method = [&](std::string_view name) {
    return type.is(Kind::Class) ? inherited(type.as<Class>(), name).value_or(Value()) : Value();
  };
  const auto call_with_lets = [&](Value callee, Value function) {
    Arguments arguments =
        function.is(Kind::Function) ? arguments_from_lets(function.as<Function>(), 1) : Arguments();
    locate(*chosen, frame);
    return call(callee, std::move(arguments));
  };
  if (const Value forward = method("forward"); forward.is(Kind::Function) && program_.add_input) {
    locate(*chosen, frame);
    assume(fmt::format("the code calls nothing, so its last class, {}, is made and called",
                       chosen->text));
    last_value_ = call_with_lets(call_with_lets(type, method("__init__")), forward);
  }
}

}  // namespace tenspect::python
