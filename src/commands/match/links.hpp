#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "commands/match/relation.hpp"

namespace tenspect::match {

/// The tensors of both sides, in natural order. Their positions here stand for them.
struct Subjects {
  std::vector<Subject> expected;
  std::vector<Subject> actual;

  [[nodiscard]] const std::vector<Subject>& of(Side side) const {
    return side == Side::Expected ? expected : actual;
  }
};

/// That a sample shows one tensor of ACTUAL to be made from some of EXPECTED. Names have no part in
/// it.
struct Link {
  std::vector<std::size_t> from;
  std::size_t to = 0;
  std::string ops;
  /// `ops` without their arithmetic, and that for each part.
  std::string layout_ops;
  std::vector<Affine> lines;
  Bond bond = Bond::Firm;
};

/// Whether `link` shows where all of its target came from, so that no search can improve on it.
[[nodiscard]] bool accounts_for_target(const Subjects& subjects, const Link& link);

/// All links that are firm or near. Equal tensors each get theirs, up to a few.
[[nodiscard]] std::vector<Link> find_links(const Subjects& subjects);

/// Links for tensors that `found` does not account for, whose blocks were reordered, as an LSTM's
/// gates are, or whose axes were flipped.
[[nodiscard]] std::vector<Link> find_reordering_links(const Subjects& subjects,
                                                      const std::vector<Link>& found);

/// The link between two tensors with the same number of elements, if there is one.
[[nodiscard]] std::optional<Link> link_between(const Subjects& subjects, std::size_t from,
                                               std::size_t to);

}  // namespace tenspect::match
