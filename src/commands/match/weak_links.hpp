#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "commands/match/assignment.hpp"

namespace tenspect::match {

/// Links for tensors that their values cannot identify: constants, masks and tiny ones. Each
/// member looks only at the tensors that are not taken yet.
class WeakLinks {
 public:
  explicit WeakLinks(const Assignment& assignment) : assignment_(&assignment) {}

  /// A module's bias goes where its weight went, joined or split as that was.
  [[nodiscard]] std::vector<Link> beside(std::span<const Link* const> firm);
  /// Between equal tensors of a layer and of the layer to which most of its tensors went.
  [[nodiscard]] std::vector<Link> within_layers(std::span<const Link* const> firm);
  /// From each tensor to the next two equal ones, wherever they are.
  [[nodiscard]] std::vector<Link> in_order();
  /// From a norm's gain of zeros to ones in the same layer: some models store the gain less 1.
  [[nodiscard]] std::vector<Link> offset_gains();
  /// From a family of one constant to a tensor that has it for each layer, as a scan stores them.
  [[nodiscard]] std::vector<Link> stacked();

 private:
  struct Range {
    double min = 0;
    double max = 0;
    std::int64_t non_finite = 0;
  };

  /// It takes a pass, so it is read only for tensors whose first values agree.
  const Range& range_of(Side side, std::size_t tensor);
  double first_value(Side side, std::size_t tensor);
  bool have_same_range(std::size_t from, std::size_t to);
  bool are_one_constant(std::size_t from, std::size_t to);
  std::optional<Link> equal(std::size_t from, std::size_t to);
  void add_joined(const Link& weight, std::size_t source, const std::vector<std::size_t>& targets,
                  std::vector<Link>& links);
  void add_split(std::size_t source, const std::vector<std::vector<std::size_t>>& targets,
                 std::vector<Link>& links);

  const Assignment* assignment_;
  std::map<std::pair<Side, std::size_t>, Range> ranges_;
  std::map<std::pair<Side, std::size_t>, double> first_values_;
};

}  // namespace tenspect::match
