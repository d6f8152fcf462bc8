#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/graph/graph.hpp"
#include "tenspect/error.hpp"

namespace tenspect::python {

struct SourceText {
  /// The file's path; empty for code that was given directly.
  std::string path;
  std::string text;
};

/// A name that the caller gives a value. It also answers `self.NAME` and `config.NAME` where the
/// code never binds `self` or `config`.
struct Let {
  /// It may be dotted: "self.num_heads".
  std::string name;
  /// A Python expression, which may use the lets before it and the code's definitions.
  std::string text;
  /// `text` is JSON instead. An object in it answers both `x.key` and `x["key"]`.
  bool is_json = false;
  /// If there are any, the value is this tensor of the graph instead, or the list of them.
  std::vector<NodeId> tensors{};
  bool is_list = false;
};

struct Program {
  /// With `ops` they supply definitions, each evaluated when it is first used. Without, the last
  /// one is the program.
  std::vector<SourceText> files;
  std::optional<std::string> ops;
  std::vector<Let> lets;
  /// Adds a node for a tensor that the code reads and never makes. `name` is what the code calls
  /// it, and is empty for the start of a bare chain. Unset if no such tensor was described.
  std::function<NodeId(Graph&, std::string_view name)> add_input;
  /// The text of a file that the code may import; empty if there is no such file. Paths are formed
  /// from those of `files`, which should be absolute so that a package's root can be found.
  std::function<std::optional<std::string>(const std::string& path)> read_file;
};

/// A sentence about a line of the code.
struct Remark {
  /// Empty for `Program::ops`.
  std::string file;
  std::uint32_t line = 0;
  std::string message;
  Hint hint;
};

struct Evaluation {
  /// The tensors in the last statement's value, flattened in order; empty where unknown.
  std::vector<std::optional<NodeId>> results;
  std::vector<Remark> assumed;
  /// Why ops that run may be missing from the graph, and what to supply, in the order met.
  /// The plan is complete if there are none.
  std::vector<Remark> unknowns;
  std::vector<std::string> notes;
  /// The exception that ended the program, or the limit that it passed. Its message starts with
  /// the place. The graph holds what ran before it.
  std::optional<Error> error;
};

/// Evaluates `program` over layouts, and adds its ops to `graph`. Nothing is executed.
/// Throws `Error` on a syntax error in `files`, `ops` or `lets`.
[[nodiscard]] Evaluation evaluate(const Program& program, Graph& graph);

/// The integers in `text`, such as "B, T, C // 12" or "(2, 3)", which may use `lets`.
[[nodiscard]] std::vector<std::int64_t> evaluate_integers(std::string_view text,
                                                          const std::vector<Let>& lets);

}  // namespace tenspect::python
