#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/limits.hpp"
#include "layout/basic_index.hpp"

namespace tenspect {

inline constexpr Limit kTupleLimit{"items in a tuple", 256};

/// Ends an error about code that computes values, in the middle of a chain.
inline constexpr std::string_view kPlanApartAdvice =
    "leave it out, or plan the code after it with a --shape of its own";

struct NoneValue {};

/// A tensor that a `Trail` knows.
struct TensorId {
  std::size_t index = 0;
  friend bool operator==(const TensorId&, const TensorId&) = default;
};

/// The tuple of tensors that an op such as `split` gives, which a `Trail` knows.
struct PartsId {
  std::size_t index = 0;
};

struct Value;

enum class Brackets : std::uint8_t { Tuple, List };

/// Never nested, so that a value's size stays bounded.
struct Sequence {
  std::vector<Value> items;
  Brackets brackets = Brackets::Tuple;
};

/// What a Python expression gives. A constant such as `torch.channels_last` is its last word.
struct Value {
  std::variant<NoneValue, bool, std::int64_t, double, std::string, IndexRange, IndexEllipsis,
               Sequence, TensorId, PartsId>
      data;

  /// Null if the value is of another kind.
  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&data);
  }
  template <class Kind>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<Kind>(data);
  }
};

using NamedValues = std::map<std::string, Value, std::less<>>;

/// For messages: "3", "(2, 3)", "a tensor".
[[nodiscard]] std::string value_text(const Value& value);

/// These throw `Error` on a value of another kind. An integer counts as a tuple of one.
[[nodiscard]] std::int64_t integer_of(const Value& value);
[[nodiscard]] std::vector<std::int64_t> integers_of(const Value& value);
[[nodiscard]] double real_of(const Value& value);

[[nodiscard]] Value tuple_of(const std::vector<std::int64_t>& integers);
/// Throws `Error` past `kTupleLimit`, or if `item` is a sequence itself.
void append(Sequence& sequence, Value item);

/// `sequence[index]`, for an integer or a slice.
[[nodiscard]] Value item_of(const Sequence& sequence, const Value& index);
/// What stands between the brackets of `tensor[index]`. Throws `Error` on advanced indexing.
[[nodiscard]] std::vector<IndexItem> index_items_of(const Value& index);

[[noreturn]] void fail_advanced_indexing();

/// Python's `+ - * / // % **`, on numbers and on tuples. Throws `Error` instead of overflowing.
[[nodiscard]] Value arithmetic(const Value& left, std::string_view operation, const Value& right);

/// Whether `symbol` is one of `== != < <= > >= is in`.
[[nodiscard]] bool is_comparison(std::string_view symbol);
[[nodiscard]] bool comparison_holds(const Value& left, std::string_view symbol, const Value& right);
/// What `if value:` makes of it. Throws `Error` on a tensor, whose values are not read.
[[nodiscard]] bool truth_of(const Value& value);

}  // namespace tenspect
