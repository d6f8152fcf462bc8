#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/python/value.hpp"
#include "plan/torch/op_table.hpp"
#include "tenspect/dtype.hpp"

namespace tenspect {

struct Argument {
  /// Empty for one given by position.
  std::string keyword;
  Value value;
};

enum class CallForm : std::uint8_t { Method, Function };

/// What an op acts on, and how it was called.
struct OpContext {
  Shape shape;
  DType dtype = DType::Float32;
  /// Never `Any`.
  Dialect dialect = Dialect::Torch;
  CallForm form = CallForm::Method;
};

/// An op's arguments, matched to its parameters. None counts as not given.
/// Whatever asks for an argument that is missing, or of another kind, throws `Error`.
class OpCall {
 public:
  OpCall(const Op& op, OpContext context, std::vector<Argument> arguments);

  [[nodiscard]] const OpContext& context() const { return context_; }
  [[nodiscard]] const Shape& shape() const { return context_.shape; }
  [[nodiscard]] std::size_t rank() const { return context_.shape.size(); }
  [[nodiscard]] bool is_numpy() const { return context_.dialect == Dialect::NumPy; }

  [[nodiscard]] bool has(std::string_view parameter) const;
  [[nodiscard]] const Value& value(std::string_view parameter) const;
  [[nodiscard]] std::int64_t integer(std::string_view parameter,
                                     std::optional<std::int64_t> fallback = {}) const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view parameter) const;
  [[nodiscard]] std::string text(std::string_view parameter,
                                 std::optional<std::string> fallback = {}) const;
  [[nodiscard]] std::size_t axis(std::string_view parameter,
                                 std::optional<std::int64_t> fallback = {}) const;
  /// Distinct axes of a tensor of `rank`.
  [[nodiscard]] std::vector<std::size_t> axes(std::string_view parameter, std::size_t rank) const;
  /// What "**" took.
  [[nodiscard]] const NamedValues& other_keywords() const { return other_keywords_; }

  /// `rank()`, but 1 for a PyTorch scalar, whose axes 0 and -1 some ops accept.
  [[nodiscard]] std::size_t lenient_rank() const;

 private:
  void bind_positions(const Op& op, std::vector<Value> values);
  void bind_keyword(const Op& op, Argument argument);

  OpContext context_;
  NamedValues values_;
  NamedValues other_keywords_;
};

/// How many arguments `op` takes by position, the tensor aside; empty if any number.
[[nodiscard]] std::optional<std::size_t> most_positions_of(const Op& op);

}  // namespace tenspect
