#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/limits.hpp"
#include "plan/python/syntax/tree.hpp"
#include "tenspect/error.hpp"

namespace tenspect::syntax {

inline constexpr Limit kSourceSizeLimit{"size of a source file in bytes", 16 * kMiB};
/// No tree is deeper, so code may walk one by recursion. A chain such as `a.b().c()` counts each
/// link.
inline constexpr Limit kTreeDepthLimit{"depth of an expression", 1000};

enum class Grammar : std::uint8_t {
  /// A file of Python 3.12.
  Module,
  /// What a person pastes: a module, or one that is indented or fenced, a REPL or IPython session
  /// with its outputs, a script with its traceback. A statement may start with `.` or `[`, on
  /// `Kind::Implicit`. Lines keep their numbers.
  Pasted,
  /// `B=8, qkv=nn.Linear(768, 2304)`, as one `Assign` of a `Name` each. The value of
  /// `config=@FILE` is a `Unary` of `Operator::MatMultiply` on a `String`.
  Definitions,
};

/// An error whose message starts with its place: "model.py:14:9: ", or for code that is not in a
/// file "line 2, column 9: ", without the line if there is only one. Definitions are quoted, as
/// there may be many: "in 'n=1/0', column 4: ".
class CodeError : public Error {
 public:
  explicit CodeError(Error error) : Error(std::move(error)) {}
};

/// Python source and its tree. Not for use by two threads at once.
class Source {
 public:
  /// Parses `text`, which may have a byte-order mark and any line ends. `name` is the file's, or
  /// empty. Bad syntax throws a `CodeError`.
  Source(std::string text, std::string name, Grammar grammar);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  [[nodiscard]] std::span<const Node> statements() const { return statements_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Grammar grammar() const { return grammar_; }
  /// How many lines of a paste were outputs, a traceback or prose.
  [[nodiscard]] std::int64_t lines_left_out() const { return lines_left_out_; }
  /// What was parsed: lines end in "\n", and prompts and outputs are gone.
  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] std::string_view text_of(const Node& node) const {
    return text().substr(node.begin, node.end - node.begin);
  }
  /// The bytes from `begin` to `end` on one line: no comments, and single spaces.
  [[nodiscard]] std::string one_line(std::uint32_t begin, std::uint32_t end) const;
  /// `error`, saying that it happened at byte `offset`, such as a node's `mark`.
  [[nodiscard]] CodeError error_at(std::uint32_t offset, const Error& error) const;

 private:
  std::string text_;
  std::string name_;
  Grammar grammar_;
  std::int64_t lines_left_out_ = 0;
  std::pmr::monotonic_buffer_resource arena_;
  std::span<const Node> statements_;
};

}  // namespace tenspect::syntax
