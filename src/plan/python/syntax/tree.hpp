#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace tenspect::syntax {

/// The kinds of CPython's `ast`, each with its children. `a?` is a child that may be `Absent`,
/// `a...` any number of them, and `[a...]` one `Group` that holds them.
enum class Kind : std::uint8_t {
  Absent,
  Group,

  // Expressions. Those that can be assigned to are also the targets.
  None,
  True,
  False,
  Ellipsis,
  Integer,      ///< `text` as spelled; see `integer_value`
  Float,        ///< `text` as spelled; see `float_value`
  Imaginary,    ///< likewise
  String,       ///< `text`, with escapes decoded to UTF-8 and neighbours joined
  Bytes,        ///< likewise
  FString,      ///< part..., each a `String` or a `Formatted`
  Formatted,    ///< value, spec? (an `FString`); `text` is "r", "s", "a" or empty
  Name,         ///< `text`
  Implicit,     ///< the tensor that a pasted `.view(2, 3)` or `[0, :2]` acts on
  Tuple,        ///< item...
  List,         ///< item...
  Set,          ///< item...
  Dict,         ///< key?, value, key?, value...; `**value` has no key
  Starred,      ///< value
  Attribute,    ///< value; `text` is the name
  Subscript,    ///< value, index
  Slice,        ///< lower?, upper?, step?
  Call,         ///< callee, argument... in the order written, each a value, `Starred` or `Keyword`
  Keyword,      ///< value; `text` is the name, empty for `**value`
  Unary,        ///< operand; `op`
  Binary,       ///< left, right; `op`
  Boolean,      ///< operand, operand...; `op` is `And` or `Or`
  Compare,      ///< left, `Comparison`...
  Comparison,   ///< right; `op`
  Conditional,  ///< test, then, otherwise
  Walrus,       ///< `Name`, value
  Lambda,       ///< [`Parameter`...], value
  ListComprehension,  ///< element, `ForClause`...
  SetComprehension,   ///< element, `ForClause`...
  Generator,          ///< element, `ForClause`...
  DictComprehension,  ///< key, value, `ForClause`...
  ForClause,          ///< target, iterable, condition...; `op` may be `Async`
  Await,              ///< value
  Yield,              ///< value?
  YieldFrom,          ///< value

  // Statements.
  Expression,  ///< value
  Assign,      ///< target..., value
  AugAssign,   ///< target, value; `op`
  AnnAssign,   ///< target, annotation, value?
  Return,      ///< value?
  Delete,      ///< target...
  Pass,
  Break,
  Continue,
  Raise,       ///< exception?, cause?
  Assert,      ///< test, message?
  Global,      ///< `Name`...
  Nonlocal,    ///< `Name`...
  Import,      ///< `Alias`...
  ImportFrom,  ///< `Alias`...; `text` is the module with its leading dots, such as "..utils"
  Alias,       ///< the `Name` after `as`?; `text` is "a.b", "a" or "*"
  If,          ///< test, [statement...], [statement...]; `elif` is an `If` alone in the last
  While,       ///< test, [statement...], [statement...]
  For,         ///< target, iterable, [statement...], [statement...]; `op` may be `Async`
  With,        ///< [`WithItem`...], [statement...]; `op` may be `Async`
  WithItem,    ///< value, target?
  Try,         ///< [statement...], [`Handler`...], [else...], [finally...]; `op` may be `Star`
  Handler,     ///< type?, [statement...]; `text` is the name after `as`, or empty
  /// [decorator...], [`Parameter`...], return annotation?, [`TypeParameter`...], `Body`; `text`
  /// is the name, and `op` may be `Async`
  Function,
  Body,  ///< see `statements_of`
  /// default?, annotation?; `text` is the name, and `op` is `PositionalOnly`, `Nothing`, `Star`,
  /// `KeywordOnly` or `DoubleStar`
  Parameter,
  /// [decorator...], [argument...] as in a `Call`, [`TypeParameter`...], [statement...]; `text`
  Class,
  TypeAlias,      ///< `Name`, [`TypeParameter`...], value
  TypeParameter,  ///< bound?; `text` is the name, and `op` may be `Star` or `DoubleStar`
  Match,          ///< subject, `Case`...
  Case,           ///< pattern, guard?, [statement...]

  // Patterns.
  MatchValue,     ///< value, compared with `==`, or with `is` for None, True and False
  MatchSequence,  ///< pattern...
  MatchStar,      ///< `text` is the name, empty for `*_`
  MatchMapping,   ///< key, pattern, key, pattern...; `text` is the name after `**`, or empty
  MatchClass,     ///< class, argument..., each a pattern or a `Keyword` that holds one
  MatchAs,        ///< pattern?; `text` is the name, empty for `_`
  MatchOr,        ///< pattern...
};

enum class Operator : std::uint8_t {
  Nothing,
  // Binary.
  Add,
  Subtract,
  Multiply,
  MatMultiply,
  Divide,
  FloorDivide,
  Modulo,
  Power,
  LeftShift,
  RightShift,
  BitOr,
  BitXor,
  BitAnd,
  // Unary.
  Plus,
  Minus,
  Invert,
  Not,
  // Boolean.
  And,
  Or,
  // Comparison.
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  Is,
  IsNot,
  In,
  NotIn,
  // What sets a statement or a parameter apart.
  Async,
  Star,
  DoubleStar,
  PositionalOnly,
  KeywordOnly,
};

struct DeferredBody;

/// A node, its children and its text stay where they are for as long as their `Source` lives.
struct Node {
  std::string_view text;
  union {
    const Node* first_child = nullptr;
    /// Of a `Body`, which has no children.
    DeferredBody* deferred;
  };
  std::uint32_t child_count = 0;
  /// Its bytes in `Source::text`.
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  /// The byte that a message points at: the name of an `Attribute` or of what a `Call` calls, the
  /// bracket of a `Subscript`, the operator of a `Binary`, and otherwise `begin`.
  std::uint32_t mark = 0;
  /// From 1, as in a traceback: that of the name for an `Attribute` and a `Call` of one, and
  /// otherwise that of `begin`.
  std::uint32_t line = 0;
  Kind kind = Kind::Absent;
  Operator op = Operator::Nothing;
  /// The levels of nodes below it, a `Body`'s aside.
  std::uint16_t height = 0;

  [[nodiscard]] bool present() const { return kind != Kind::Absent; }
  [[nodiscard]] std::size_t size() const { return child_count; }
  [[nodiscard]] std::span<const Node> children() const {
    return child_count == 0 ? std::span<const Node>() : std::span(first_child, child_count);
  }
  [[nodiscard]] const Node& operator[](std::size_t index) const { return first_child[index]; }
};

/// The statements of a `Function`. Most functions of a package never run, so a body is parsed when
/// first asked for, and bad syntax in it throws a `CodeError` then.
[[nodiscard]] std::span<const Node> statements_of(const Node& function);

/// Empty if it does not fit.
[[nodiscard]] std::optional<std::int64_t> integer_value(const Node& integer);
/// Of an `Integer`, a `Float` or an `Imaginary`.
[[nodiscard]] double float_value(const Node& number);

/// Such as "//" or "not in".
[[nodiscard]] std::string_view spelling(Operator op);

}  // namespace tenspect::syntax
