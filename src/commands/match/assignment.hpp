#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "commands/match/links.hpp"
#include "commands/match/numbered_name.hpp"
#include "tenspect/tensor_map.hpp"

namespace tenspect::match {

/// One use of a rule.
struct Member {
  std::vector<std::size_t> from;
  /// ACTUAL may have no such tensor.
  std::string to;
  /// The link that agrees with those names, if there is one.
  const Link* link = nullptr;
  std::string ops{};
  Certainty certainty = Certainty::Settled;
};

/// Tensors that one rule governs, whether or not their values follow it.
struct Family {
  std::vector<Member> members;
  /// Set if placeholders can give the members' names. It has no ops.
  std::optional<MapRule> pattern{};
};

/// The families found so far, and the tensors that they have taken.
class Assignment {
 public:
  explicit Assignment(const Subjects& subjects);

  [[nodiscard]] const Subjects& subjects() const { return *subjects_; }
  [[nodiscard]] const std::string& name(Side side, std::size_t tensor) const {
    return subjects_->of(side)[tensor].name();
  }
  [[nodiscard]] const NumberedName& numbered(Side side, std::size_t tensor) const {
    return of(side).names[tensor];
  }
  [[nodiscard]] std::optional<std::size_t> find(Side side, std::string_view name) const;
  [[nodiscard]] bool is_taken(Side side, std::size_t tensor) const {
    return of(side).is_taken[tensor];
  }
  [[nodiscard]] bool has_taken_source(const std::vector<std::size_t>& from) const;
  [[nodiscard]] std::vector<std::size_t> untaken(Side side) const;
  [[nodiscard]] const std::vector<Family>& families() const { return families_; }

  /// What the port does elsewhere decides between two layers that disagree.
  void learn_habits(std::span<const Link* const> firm);
  /// Gives the members the ops that most of their links have. `strays` are the links of those
  /// members that have none under the family's names.
  void add(Family family, std::span<const Link* const> strays = {});
  void add(const Link& link, Certainty certainty);

 private:
  struct Names {
    std::vector<NumberedName> names;
    std::unordered_map<std::string_view, std::size_t> positions;
    std::vector<bool> is_taken;
  };

  [[nodiscard]] const Names& of(Side side) const {
    return side == Side::Expected ? expected_ : actual_;
  }

  /// Keras counts "dense", "dense_1" and so on, so the first gets the alias "dense_0".
  void number_first_layers();
  /// Where a port has as many layers under other numbers, as from 1, its aliases take EXPECTED's.
  void renumber_layers();
  /// Patterns are found among aliases, and `add` turns them back into names.
  void add_alias(std::size_t tensor, std::string alias);

  const Subjects* subjects_;
  Names expected_;
  Names actual_;
  std::vector<Family> families_;
  std::deque<std::string> aliases_;
  bool port_transposes_ = false;
};

/// Whether they do the same, within the errors of their numbers.
[[nodiscard]] bool have_same_ops(const Link& first, const Link& second);

// Each of these adds families for tensors that are not taken yet. The links must outlive
// `assignment`.

/// Those whose names carry their numbers over, as "layers.3.q" does to "blk.3.attn_q".
void assign_by_patterns(std::span<const Link* const> links, Assignment& assignment);
/// Those whose numbers step evenly, as an ONNX export's "MatMul_856" and "MatMul_869" do.
void assign_by_progressions(std::span<const Link* const> links, Assignment& assignment);
/// Those that are a family in EXPECTED alone: any name will do for them, but only the same ops.
void assign_by_source_families(std::span<const Link* const> links, Assignment& assignment);
/// The rest, one by one, the likest names first.
void assign_singly(std::span<const Link* const> links, Assignment& assignment);

}  // namespace tenspect::match
