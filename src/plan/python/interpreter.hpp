#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/limits.hpp"
#include "plan/graph/graph.hpp"
#include "plan/python/evaluate.hpp"
#include "plan/python/module.hpp"
#include "plan/python/objects.hpp"

namespace tenspect::python {

/// Some seconds of work in a build without optimisation, where a whole model takes 0.1 to 0.4.
inline constexpr Limit kStepLimit{"steps of evaluation", 20'000'000};
/// Throwing a C++ exception, or running a row of the table, takes as long as this many steps.
inline constexpr std::size_t kStepsPerThrow = 200;
inline constexpr std::size_t kStepsPerOp = 50;
inline constexpr Limit kCallDepthLimit{"depth of calls", 250};
/// Half of a thread's usual stack. It bounds deep expressions inside deep calls, and deep values.
inline constexpr Limit kStackLimit{"depth of evaluation, in bytes of stack", 4 * kMiB};
inline constexpr Limit kImportLimit{"imported files", 2'000};

/// How a statement ended.
enum class Flow : std::uint8_t {
  Normal,
  Break,
  Continue,
  Return,
  Yield,
  /// It may have jumped, and that depends on the unknown in `Frame::result`.
  Lost,
};

/// Where a generator paused within one statement or block.
struct Pause {
  std::size_t part = 0;
  Cursor cursor;
};

/// A running function, class body or top level.
struct Frame {
  Frame() = default;
  explicit Frame(Module* owner) : module(owner) {}

  Module* module = nullptr;
  /// Null at the top level.
  std::shared_ptr<Scope> scope;
  /// The first argument, for `super()`.
  Value self;
  /// What is returned or yielded.
  Value result;
  /// After `Flow::Lost`, the byte at which the last skipped statement ends.
  std::uint32_t lost_at = 0;
  /// Its statements are the program's, so the last one's value is the answer.
  bool is_program = false;
  /// How many `try` statements around the running one would catch a failed import.
  int optional_imports = 0;
  /// A paused generator's statements, innermost first. Resuming pops them.
  std::vector<Pause> pauses;
  /// What to raise in a generator as it resumes.
  std::optional<Value> thrown;
};

[[nodiscard]] Remark remark_at(const Location& location, std::string message, Hint hint = {});

/// Gives a variable a value until the end of a block.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value)
      : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  ~Scoped() { variable_ = std::move(saved_); }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;

 private:
  T& variable_;
  T saved_;
};

/// Evaluates Python over layouts. Each group of members is defined in the file that it names.
///
/// Three things are thrown: `Raised`, a Python exception; `Undecided`, where a value is needed and
/// unknown; and `Error`, which is a Python exception not yet placed unless it is past a limit.
class Interpreter {
 public:
  // evaluate.cpp: the program as a whole.
  Interpreter(const Program& program, Graph& graph);
  [[nodiscard]] Evaluation run();
  [[nodiscard]] std::vector<std::int64_t> run_for_integers();
  /// Counts steps, and checks the stack.
  void tick(std::size_t steps = 1);

  Heap& heap() { return heap_; }
  Graph& graph() { return graph_; }
  [[nodiscard]] Site site() const;
  bool is_grad_enabled = true;

  // calls.cpp
  Value call(Value callee, Arguments arguments);
  Value call(Value callee, std::initializer_list<Value> arguments) {
    return call(callee, Arguments{arguments, {}});
  }
  Value call_method(Value object, std::string_view name, std::initializer_list<Value> arguments);
  [[nodiscard]] Value native(std::string_view name, Native function, bool is_op = false);
  [[nodiscard]] Value bind_method(Value function, Value self);
  [[nodiscard]] Value iterator(std::function<std::optional<Value>(std::optional<Value>)> next);

  // classes.cpp
  [[nodiscard]] Class& class_of(Value value);
  /// Such as "int" or "Tensor"; null if there is none of that name.
  [[nodiscard]] Class* builtin_class(std::string_view name);
  [[nodiscard]] Value make_class(std::string_view name, const std::vector<Value>& bases,
                                 Names attributes, std::vector<Keyword> keywords);
  [[nodiscard]] bool is_instance(Value value, Value type);
  [[nodiscard]] bool is_subclass(Class& derived, Value type);

  // attributes.cpp
  [[nodiscard]] Value attribute(Value object, std::string_view name);
  [[nodiscard]] std::optional<Value> find_attribute(Value object, std::string_view name);
  void set_attribute(Value object, std::string_view name, Value value);
  void delete_attribute(Value object, std::string_view name);
  /// As `object.__setattr__`, which no override intercepts.
  void store_attribute(Value object, std::string_view name, Value value);
  /// As `object.__getattribute__`, which `__getattr__` does not back up.
  [[nodiscard]] std::optional<Value> stored_attribute(Value object, std::string_view name);
  /// A method such as `__len__` that an instance's class defines in Python, bound.
  [[nodiscard]] std::optional<Value> special_method(Value object, std::string_view name);
  /// Null if it cannot have attributes of its own.
  [[nodiscard]] static Names* own_attributes(Value object);

  // operators.cpp
  [[nodiscard]] Value binary(Operator op, Value left, Value right);
  [[nodiscard]] Value unary(Operator op, Value operand);
  [[nodiscard]] Value compare(Operator op, Value left, Value right);
  [[nodiscard]] bool is_true(Value value);
  [[nodiscard]] bool are_equal(Value left, Value right);
  /// An int, or what has `__index__`.
  [[nodiscard]] std::int64_t index_of(Value value);

  // containers.cpp
  [[nodiscard]] Value dict(Kind kind = Kind::Dict);
  /// A new set of its items.
  [[nodiscard]] Value as_set(Value iterable);
  [[nodiscard]] std::size_t hash_of(Value key);
  [[nodiscard]] std::optional<std::size_t> find_key(Dict& table, Value key);
  void put(Dict& table, Value key, Value value);
  void erase_entry(Dict& table, std::size_t position);
  /// The pairs of a mapping, or of an iterable of pairs.
  void update(Dict& table, Value source);
  [[nodiscard]] Value range(std::int64_t start, std::int64_t stop, std::int64_t step);
  [[nodiscard]] std::int64_t length(Value value);
  [[nodiscard]] bool contains(Value container, Value wanted);
  [[nodiscard]] Value item(Value container, Value index);
  void set_item(Value container, Value index, Value value);
  void delete_item(Value container, Value index);
  [[nodiscard]] Cursor iterate(Value iterable);
  [[nodiscard]] std::optional<Value> advance(Cursor& cursor);
  [[nodiscard]] std::vector<Value> collect(Value iterable);

  // imports.cpp
  /// What a dotted name in a library means.
  [[nodiscard]] Value resolve(std::string_view path);
  /// `importlib.import_module(name)`, from `importer` if the name is relative.
  [[nodiscard]] std::optional<Value> find_module(std::string_view name,
                                                 const Module* importer = nullptr);
  /// As `resolve`, but empty where that gives a `Foreign`.
  [[nodiscard]] std::optional<Value> find_in_library(std::string_view path);
  /// By its dotted name or its file; null if it has not been read.
  [[nodiscard]] Module* loaded_module(std::string_view name);
  /// Whether the top-level package `name` can be imported. If not, that is an assumption.
  [[nodiscard]] bool is_installed(std::string_view name);

  // statements.cpp
  template <class... Parts>
  [[noreturn]] void raise(std::string_view type, fmt::format_string<Parts...> format,
                          Parts&&... parts) {
    throw raised(type, fmt::format(format, std::forward<Parts>(parts)...));
  }
  [[nodiscard]] bool is_exception(const Raised& raised, std::string_view type);

  // unknowns.cpp
  [[nodiscard]] Value unknown(std::string cause, Kind type = Kind::Unknown, Hint hint = {});
  /// Unknown for the same cause as `source`.
  [[nodiscard]] Value derived(Value source, Kind type = Kind::Unknown);
  /// Records that an op may have been missed because of the unknown `cause`, and returns that.
  Value miss(Value cause);
  void assume(std::string message);
  /// Adds `name` to the one assumption that `statement` opens, as in "taken to be unset: A, B".
  void assume_of(std::string_view statement, std::string_view name);
  /// Makes a mutable `value`, and those inside it, unknown.
  void spoil(Value value, Value cause);

  // fragments.cpp
  /// The described tensor, if `value` may fall back to it; else `value`.
  [[nodiscard]] Value as_tensor(Value value);

 private:
  struct LetState {
    const Let* let = nullptr;
    Module* module = nullptr;
    std::optional<Value> value = {};
    bool is_evaluating = false;
    bool was_read = false;
  };

  /// An operator on free names, which may be numbers or tensors.
  struct Deferred {
    std::vector<Value> operands;
    Value result;
  };

  // evaluate.cpp
  void load_program();
  void run_program();
  void add_results(Value value, std::vector<std::optional<NodeId>>& results);
  [[nodiscard]] std::string message_of(const Raised& raised);
  /// Runs `work`, and gives what stopped it, with its place.
  template <class Work>
  [[nodiscard]] std::optional<Error> error_from(const Work& work);

  // expressions.cpp
  [[nodiscard]] Value evaluate(const Syntax& node, Frame& frame);
  [[nodiscard]] Value evaluate_form(const Syntax& node, Frame& frame);
  /// A bool, or an unknown.
  [[nodiscard]] Value condition(const Syntax& node, Frame& frame);
  [[nodiscard]] Value evaluate_boolean(const Syntax& node, Frame& frame);
  [[nodiscard]] Value evaluate_comparison(const Syntax& node, Frame& frame);
  [[nodiscard]] Value evaluate_display(const Syntax& node, Frame& frame);
  [[nodiscard]] Value evaluate_text(const Syntax& node, Frame& frame);
  [[nodiscard]] Value evaluate_comprehension(const Syntax& node, Frame& frame);
  [[nodiscard]] Value evaluate_call(const Syntax& node, Frame& frame);
  /// `super()`, `locals()` or `globals()`; empty for any other name.
  [[nodiscard]] std::optional<Value> call_on_frame(std::string_view name, Frame& frame);
  [[nodiscard]] Value evaluate_subscript(const Syntax& node, Frame& frame);
  [[nodiscard]] Arguments evaluate_arguments(std::span<const Syntax> nodes, Frame& frame);
  [[nodiscard]] Value look_up(const Syntax& name, Frame& frame);
  [[nodiscard]] std::string_view mangled(std::string_view name, const Frame& frame);
  /// Says that `node` is what runs next.
  void locate(const Syntax& node, const Frame& frame, bool is_on_tensor = false);

  // statements.cpp
  Flow execute(const Syntax& statement, Frame& frame);
  Flow execute_form(const Syntax& statement, Frame& frame);
  Flow execute_block(std::span<const Syntax> statements, Frame& frame);
  Flow execute_simple(const Syntax& statement, const Syntax& expression, Frame& frame);
  Flow execute_yield(const Syntax& expression, Frame& frame);
  Flow execute_if(const Syntax& statement, Frame& frame);
  Flow execute_loop(const Syntax& statement, Frame& frame);
  Flow execute_with(const Syntax& statement, std::size_t first_item, Frame& frame);
  Flow execute_try(const Syntax& statement, Frame& frame);
  Flow execute_handled(const Syntax& statement, std::size_t part, Frame& frame);
  Flow execute_try_body(const Syntax& statement, Frame& frame);
  Flow execute_match(const Syntax& statement, Frame& frame);
  void execute_augmented(const Syntax& statement, Frame& frame);
  [[noreturn]] void execute_raise(const Syntax& statement, Frame& frame);
  [[nodiscard]] std::optional<std::size_t> find_handler(const Syntax& statement,
                                                        const Raised& raised, Frame& frame);
  [[nodiscard]] bool matches(const Syntax& pattern, Value subject, Frame& frame);
  void assign(const Syntax& target, Value value, Frame& frame);
  void unpack(const Syntax& targets, Value value, Frame& frame);
  void erase(const Syntax& target, Frame& frame);
  /// Deletes the name if `value` is empty.
  void bind(std::string_view name, std::optional<Value> value, Frame& frame);
  [[nodiscard]] Raised raised(std::string_view type, std::string message);
  /// Call it while `error` is being handled. Rethrows it if no code may catch it.
  [[nodiscard]] Raised raised_from(const Error& error, std::string_view type = "RuntimeError");

  // calls.cpp
  [[nodiscard]] Value make_function(const Syntax& definition, Frame& frame);
  [[nodiscard]] Value decorate(const Syntax& definition, Value value, Frame& frame);
  Value call_function(Function& function, Arguments arguments, bool is_program = false);
  void bind_parameters(const Function& function, Arguments& arguments, Scope& scope);
  Value call_native(const NativeFunction& function, Arguments& arguments);
  Value call_op(const NativeFunction& function, Arguments& arguments);
  [[nodiscard]] Value operand(Value value, std::optional<Value>& first_unknown);
  [[nodiscard]] Value generator(std::span<const Syntax> body, Frame frame);

  // operators.cpp
  [[nodiscard]] Value in_place(Operator op, Value left, Value right);
  [[nodiscard]] Value unknown_operation(Operator op, Value left, Value right);
  [[nodiscard]] std::optional<Value> overloaded(Operator op, Value left, Value right);
  [[nodiscard]] std::optional<Value> combined(Operator op, Value left, Value right);
  [[nodiscard]] bool is_ordered(Operator op, Value left, Value right);

  // classes.cpp
  [[nodiscard]] Value define_class(const Syntax& definition, Frame& frame);
  Value instantiate(Class& type, Arguments arguments);

  // attributes.cpp
  [[nodiscard]] std::optional<Value> inherited(Class& type, std::string_view name,
                                               const Class* after = nullptr);
  [[nodiscard]] Value bind_member(Value member, std::optional<Value> instance, Class& type);
  [[nodiscard]] std::optional<Value> class_attribute(Class& type, std::string_view name);
  [[nodiscard]] std::optional<Value> function_attribute(Value function, std::string_view name);
  [[nodiscard]] std::optional<Value> tensor_attribute(Value tensor, std::string_view name);
  /// Calls the row `name` of the tables on `arguments`, the first of which is a tensor.
  Value tensor_op(std::string_view name, std::initializer_list<Value> arguments);

  // imports.cpp
  Module& add_module(Module::Origin origin, std::string path, std::string text,
                     syntax::Grammar grammar);
  void add_import_roots(Module& module);
  /// Null if neither `stem`.py nor `stem`/__init__.py exists.
  [[nodiscard]] Module* load(const std::string& stem, const std::string& name);
  [[nodiscard]] Module* submodule(Module& package, std::string_view name);
  [[nodiscard]] Module& namespace_package(const std::string& folder, const std::string& name);
  /// Null if tenspect has no stand-in of that name.
  [[nodiscard]] Module* library(std::string_view name);
  /// `text` must live for ever.
  [[nodiscard]] Module& library_module(std::string_view text);
  void import(const Syntax& statement, const Syntax& alias, Frame& frame);
  [[nodiscard]] Value imported_module(std::string_view name, Frame& frame);

  // globals.cpp
  [[nodiscard]] std::optional<Value> builtin(std::string_view name);
  [[nodiscard]] std::optional<Value> global(Module& module, std::string_view name);
  [[nodiscard]] std::optional<Value> own_global(Module& module, std::string_view name);
  [[nodiscard]] std::optional<Value> starred_global(Module& module, std::string_view name);
  /// What `from source import *` binds to `name`.
  [[nodiscard]] std::optional<Value> exported(Value source, std::string_view name);
  [[nodiscard]] std::optional<Value> module_attribute(Module& module, std::string_view name);
  /// Runs the top level's statements that only give constants to what it imports, such as
  /// `torch.set_grad_enabled(False)`. No read of a name would run them.
  void apply_settings(Module& module);
  /// Runs the calls, such as `register("name", Block)`, by which other files change the global.
  void run_outside_changers(const Module& module, std::string_view name, Global& entry);
  void run_unit(Module& module, UnitIndex index);
  void run_guarded_unit(Unit& unit, Frame& frame);

  // unknowns.cpp
  [[nodiscard]] bool may_hold_tensor(Value value);
  [[nodiscard]] Value unknown_result_of(Value callee);
  Value call_unknown(Value callee, Arguments& arguments);
  /// Leaves `node` out because of `cause`: what it may bind or change becomes unknown.
  Flow skip(const Syntax& node, Value cause, Frame& frame);
  /// After `Flow::Lost`, skips what may or may not run.
  void skip_rest(std::span<const Syntax> statements, Frame& frame);
  void spoil_if_in_place(Value tensor, std::string_view method, Value cause);
  /// An op may resize the tensor that it is given as `out`.
  void spoil_out(const Arguments& arguments, Value cause);
  /// Returns whether `node` may run an op.
  bool forget_effects(const Syntax& node, Value cause, Frame& frame);
  void forget_target(const Syntax& target, Value cause, Frame& frame);
  bool forget_call(const Syntax& call, Value cause, Frame& frame);
  /// The value of a name or of its attributes, if that is at hand.
  [[nodiscard]] std::optional<Value> peek(const Syntax& node, Frame& frame);
  /// Whether the statements do nothing but raise, print or log.
  [[nodiscard]] static bool only_reports(const Syntax& block);

  // fragments.cpp
  [[nodiscard]] Value evaluate_let(LetState& state);
  [[nodiscard]] std::optional<Value> let_value(std::string_view name);
  /// A let, or a name of the files that supply definitions.
  [[nodiscard]] std::optional<Value> given_name(std::string_view name);
  /// What the program's `name = value` binds: a let wins over the first number given to its name.
  [[nodiscard]] Value kept_let(std::string_view name, Value value);
  [[nodiscard]] Value free_name(std::string_view path);
  [[nodiscard]] Value free_attribute(Value object, std::string_view name);
  [[nodiscard]] Value free_item(Value container);
  [[nodiscard]] Value described_input(std::string_view name, const std::string& assumption);
  /// The unknown `result`, able to fall back to the described tensor, if no op led to `arguments`.
  [[nodiscard]] std::optional<Value> first_unknown_call(const Arguments& arguments, Value result);
  /// The library's function that a fragment calls by its last name, such as `permute`.
  [[nodiscard]] std::optional<Value> unimported_op(std::string_view name);
  [[nodiscard]] std::optional<Value> call_free_name(std::string_view path,
                                                    const Arguments& arguments, Value result);
  /// Makes tensors of the free names that `op` takes as tensors. Returns the op's result if that
  /// falls back instead.
  [[nodiscard]] std::optional<Value> describe_operands(std::string_view op, Arguments& arguments);
  /// `operation`, left until its result is used as a tensor, if its unknown operands may be ones.
  [[nodiscard]] std::optional<Value> deferred(std::vector<Value> operands,
                                              std::function<Value()> operation);
  /// Runs the deferred operators that waited only for `tensor`, before it can change in place.
  void run_deferred(Value tensor);
  /// An item or a field of the unknown `whole`. That of a first unknown call falls back as it does.
  [[nodiscard]] Value part_of(Value whole, Kind type = Kind::Unknown);
  /// What a bare op such as `view(2, 3)` acts on.
  [[nodiscard]] Value subject();
  [[nodiscard]] std::optional<Value> call_bare(const Syntax& node, Frame& frame);
  [[nodiscard]] Arguments arguments_from_lets(const Function& function, std::size_t first);
  /// Calls the function or the class that a program only defines.
  void call_lone_definition(Module& module);

  const Program& program_;
  Graph& graph_;
  Heap heap_;
  Evaluation evaluation_;

  std::int64_t steps_ = 0;
  std::uintptr_t stack_base_ = 0;
  std::int64_t call_depth_ = 0;
  Location here_;
  /// The exception whose handler is running.
  const Raised* handled_ = nullptr;
  /// How many running `try` and `with` statements would catch a refused `view`.
  int view_guards_ = 0;
  /// The last unknown for which the body of the innermost `try` or `with` may have raised.
  std::optional<Value> may_raise_;
  /// An imported module's top level is running, which is no part of the plan.
  bool is_importing_ = false;

  std::unordered_map<std::string_view, Class*> builtin_classes_;
  std::unordered_map<std::string_view, std::optional<Value>> builtins_;
  std::unordered_map<std::string_view, Value> resolved_;
  /// By the address of their text.
  std::unordered_map<const char*, Module*> libraries_;
  /// By path without ".py"; null where there is no such module.
  std::unordered_map<std::string, Module*> loaded_;
  /// Those that run lazily, in the order read.
  std::vector<Module*> files_;
  /// The folders that absolute imports search.
  std::vector<std::string> import_roots_;
  /// Of each function that has been called.
  std::unordered_map<const Syntax*, bool> is_generator_;

  std::vector<Module*> definitions_;
  Module* main_ = nullptr;
  std::vector<LetState> lets_;
  std::unordered_map<std::string_view, Value> free_names_;
  /// The node that starts the running statement of the program, where a bare op may stand.
  const Syntax* chain_start_ = nullptr;
  /// That statement is an expression alone, and no call of a call.
  bool is_chain_dropped_ = false;
  std::optional<Value> subject_;
  /// The nodes of described tensors, each with whether it is an unknown call's output.
  std::map<NodeId, bool> described_;
  std::vector<Deferred> deferred_;
  /// The last unknown call that may fall back, until it does. It then stands for those before it.
  std::optional<Value> unused_call_;
  std::optional<Value> last_value_;
  /// What a REPL would have printed last, which it calls `_`.
  std::optional<Value> echoed_;

  /// The unknowns that may have hidden an op.
  std::vector<Value> gaps_;
  /// The functions whose effects the running `skip` has already forgotten.
  std::vector<const Function*> forgetting_;
  /// The first free name that an op needed as a number.
  std::optional<Value> missing_name_;
  std::map<std::string, std::set<std::string>> listed_assumptions_;
};

}  // namespace tenspect::python
