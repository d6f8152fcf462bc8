#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "plan/advice/explanation.hpp"
#include "tenspect/plan.hpp"

namespace tenspect {

/// What a report says of a copy. It may outlive the graph.
struct ExplainedCopy : Plan::Copy {
  NodeId node{};
  /// See `op_text`.
  std::string title;
  Layout input;
  /// The parts of `reason` and of `cure`.
  std::vector<std::string> sentences;
  std::vector<std::string> cures;
};

[[nodiscard]] std::int64_t bytes_copied_by(const Node& node);
/// `file` is the node's, as the user spells it.
[[nodiscard]] std::shared_ptr<const ExplainedCopy> explained_copy(const Graph& graph, NodeId id,
                                                                  const Explanation& explanation,
                                                                  std::string file);

/// The copies that one op of the source makes, in all the layers that run it.
struct CopySite {
  /// The largest, or the first if they are refused.
  std::shared_ptr<const ExplainedCopy> example;
  std::int64_t times = 0;
  std::int64_t bytes = 0;
};

/// Folds copies by the op that makes them.
class CopySites {
 public:
  /// Returns whether it is the first of its site.
  bool add(const std::shared_ptr<const ExplainedCopy>& copy);
  /// Refused views first, as run, and then by bytes.
  [[nodiscard]] std::vector<CopySite> ranked() const;

 private:
  std::vector<CopySite> sites_;
  /// In `sites_`, by file, line, op and refusal.
  std::map<std::tuple<std::string, std::int64_t, std::string, bool>, std::size_t> positions_;
};

}  // namespace tenspect
