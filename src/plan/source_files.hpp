#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plan/python/evaluate.hpp"

namespace tenspect {

/// What messages call standard input.
inline constexpr std::string_view kStandardInputName = "<stdin>";

/// The whole of a file of source or JSON. Throws an `Error` that names it.
[[nodiscard]] std::string read_source_text(const std::string& path);

/// The files that a plan reads. The interpreter knows them by absolute paths, to find a package's
/// root, and the user by the paths that they gave.
class SourceFiles {
 public:
  [[nodiscard]] python::SourceText read_given(const std::string& path);
  /// Empty if there is no such file.
  [[nodiscard]] std::optional<std::string> read_imported(const std::string& path);

  /// `text` with the user's spelling of the path that it starts with.
  [[nodiscard]] std::string as_given(std::string text) const;
  /// Every file read.
  [[nodiscard]] const std::vector<std::string>& paths() const { return paths_; }

 private:
  /// The start of an absolute path, and what stands for it.
  std::vector<std::pair<std::string, std::string>> spellings_;
  std::vector<std::string> paths_;
};

}  // namespace tenspect
