#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tenspect {

/// The text of each placeholder, by its name.
using Placeholders = std::map<std::string, std::string, std::less<>>;

enum class PlaceholderReach : std::uint8_t { WithinPart, AcrossDots };

/// A name with placeholders, such as "layers.{n}.weight". "{{" and "}}" are braces.
class NamePattern {
 public:
  /// Throws `Error` on a lone brace.
  explicit NamePattern(std::string_view text);

  /// The pattern that matches `name` alone.
  [[nodiscard]] static std::string escape(std::string_view name);

  [[nodiscard]] std::set<std::string> placeholders() const {
    return {names_.begin(), names_.end()};
  }
  [[nodiscard]] bool is_literal() const { return names_.empty(); }

  /// Each placeholder takes the shortest text that lets the rest match, and at least one character.
  [[nodiscard]] std::optional<Placeholders> match(std::string_view name,
                                                  PlaceholderReach reach) const;
  /// `values` has each of the `placeholders`.
  [[nodiscard]] std::string fill(const Placeholders& values) const;

 private:
  /// `literals_[i]` comes before `names_[i]`, and the last one ends the name.
  std::vector<std::string> literals_;
  std::vector<std::string> names_;
};

}  // namespace tenspect
