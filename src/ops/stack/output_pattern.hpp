#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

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
  /// Whether the file `path` is one that some batch would replace.
  [[nodiscard]] bool names(const std::string& path) const;

 private:
  std::string pattern_;
  Batching batching_;
  bool is_one_existing_file_;
};

}  // namespace tenspect
