#pragma once

#include <span>
#include <string>
#include <vector>

#include "tenspect/file.hpp"

namespace tenspect {

/// Picks tensors by globs, in which `*` crosses dots, and `?`, `[a-z]`, `{a,b}` and `{0..3}` work
/// as in a shell.
struct Selection {
  /// Empty for all.
  std::vector<std::string> only;
  std::vector<std::string> exclude;

  [[nodiscard]] bool keeps(const std::string& name) const;
  [[nodiscard]] bool keeps_all() const { return only.empty() && exclude.empty(); }
  /// The skipped parts of `file` that may hold a tensor that is kept.
  [[nodiscard]] std::vector<Skipped> skipped_in(const TensorFile& file) const;

  /// These throw an `Error` with the nearest names if a glob of `only` matches nothing.
  void require_matches(const std::vector<std::string>& names, const std::string& path = {}) const;
  void require_matches(std::span<const TensorFile> files) const;
};

}  // namespace tenspect
