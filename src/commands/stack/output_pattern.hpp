#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "tenspect/file.hpp"

namespace tenspect {

enum class Batching : std::uint8_t { OneBatch, Numbered };

/// `-o`, where `{}` stands for a batch's number.
class OutputPattern {
 public:
  /// Throws `Error` unless `pattern` holds `{}` exactly when the batches are numbered.
  OutputPattern(std::string pattern, Batching batching);

  [[nodiscard]] const std::string& text() const noexcept { return pattern_; }
  [[nodiscard]] Batching batching() const noexcept { return batching_; }
  [[nodiscard]] std::string path_of(std::size_t batch) const;

  // Both are asked about every input, so they make a system call only for a likely one.

  /// Whether `path`, found in a folder, is the output of an earlier run with this pattern.
  [[nodiscard]] bool is_earlier_output(const std::string& path) const;
  /// Whether some batch would replace `file`.
  [[nodiscard]] bool would_replace(const FileInfo& file) const;

 private:
  /// The file that the first batch would replace.
  struct OldFile {
    /// After following links.
    std::string name;
    std::uintmax_t size_bytes = 0;
  };

  [[nodiscard]] bool names_a_batch(const std::string& path) const;

  std::string pattern_;
  Batching batching_;
  std::optional<OldFile> old_file_;
};

}  // namespace tenspect
