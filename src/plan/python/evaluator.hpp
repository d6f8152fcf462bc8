#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/python/parser.hpp"
#include "plan/python/trail.hpp"
#include "plan/torch/op_call.hpp"

namespace tenspect {

/// Why an expression is evaluated, which decides what an unknown name in it may be.
enum class Role : std::uint8_t {
  /// It may be the tensor that the statement acts on, under any name.
  Subject,
  /// It is an argument or an index.
  Detail,
};

/// "a.b.c" for a name with attributes; else empty.
[[nodiscard]] std::string dotted_name(const Expression& expression);

/// Works out expressions. Ops on tensors become steps of a `Trail`. Throws `CodeError`.
class Evaluator {
 public:
  /// Without a trail there are only numbers.
  Evaluator(const Code& code, const NamedValues& values) : code_(code), values_(values) {}
  Evaluator(const Code& code, const NamedValues& values, Trail& trail, DType dtype, Rules rules)
      : code_(code),
        values_(values),
        trail_(&trail),
        dtype_(dtype),
        dialect_(rules == Rules::NumPy ? Dialect::NumPy : Dialect::Torch) {}

  [[nodiscard]] Value evaluate(const Expression& expression, Role role);
  /// Here a name is a tensor's even if a number has it too, and `T` alone transposes.
  [[nodiscard]] TensorId tensor(const Expression& expression, Role role);

  /// The value of `config.n_head` under that name, or else under `n_head`; null if none.
  [[nodiscard]] const Value* lookup(const Expression& name) const;
  [[nodiscard]] bool is_property(const Expression& expression) const;
  /// Whether any part of `expression` applies an op or an index to a tensor.
  [[nodiscard]] bool holds_op(const Expression& expression) const;

 private:
  /// A call of an op, taken apart.
  struct CallSite {
    const Op* op = nullptr;
    Dialect dialect = Dialect::Torch;
    CallForm form = CallForm::Method;
    /// Null if the call names no tensor.
    const Expression* subject = nullptr;
    std::vector<const Expression*> arguments;
    std::string text;
  };

  // evaluator.cpp
  Value dispatch(const Expression& expression, Role role);
  Value binary(const Expression& expression);
  /// A product such as `attn @ v`, which only the input can stand for.
  Value computed(const Expression& expression, Role role);
  Value name(const Expression& expression, Role role);
  Value attribute(const Expression& expression, Role role);
  Value sequence(const Expression& expression, Role role);
  Value slice(const Expression& expression);
  Value subscript(const Expression& expression, Role role);
  Value subscripted(const Expression& object, Role role);
  Value query(const Expression& attribute, const std::optional<std::vector<Value>>& arguments);
  Layout layout_asked_about(const Expression& object);
  [[nodiscard]] bool is_plain_name(const Expression& expression) const;
  /// `definition` is what to pass to `--let`.
  [[noreturn]] void fail_unknown_name(const Expression& name, std::string_view definition) const;
  Trail& trail();

  // evaluator_calls.cpp
  Value call(const Expression& expression, Role role);
  Value builtin_call(const Expression& expression);
  bool is_layer_call(const Expression& expression);
  void note_unplanned_ops(std::span<const Expression> arguments);
  Value layer_call(const Expression& expression, Role role);
  CallSite call_site(const Expression& expression, const Op& op, Dialect dialect);
  bool is_subject_argument(const Expression& argument, const CallSite& site);
  Value apply(const CallSite& site, Role role);
  Value property(const Expression& expression, Role role);
  void add_argument(const Expression& argument, std::vector<Argument>& arguments);
  std::vector<Value> plain_arguments(const Expression& call);
  [[noreturn]] void fail_unknown_op(const Expression& expression) const;

  const Code& code_;
  const NamedValues& values_;
  Trail* trail_ = nullptr;
  DType dtype_ = DType::Float32;
  Dialect dialect_ = Dialect::Torch;
};

/// The dialect of the library that `np.lib.f` or `torch.f` starts with; empty if none.
[[nodiscard]] std::optional<Dialect> library_of(const Expression& expression);

}  // namespace tenspect
