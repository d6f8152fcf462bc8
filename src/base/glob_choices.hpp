#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>

namespace tenspect {

/// Which of the globs that a shell would make of one with braces have picked a name. A glob without
/// braces is its own only choice. Defined beside `glob_matches`.
class GlobChoices {
 public:
  using Excuse = std::function<bool(const std::string& choice)>;

  explicit GlobChoices(std::string glob) : glob_(std::move(glob)) {}

  /// Whether it is the first name that some choice picks.
  bool add(const std::string& name);
  /// The first that picked none and has no excuse.
  [[nodiscard]] std::optional<std::string> first_unmatched(const Excuse& has_excuse = {}) const;

 private:
  std::string glob_;
  std::unordered_set<std::string> matched_;
};

}  // namespace tenspect
