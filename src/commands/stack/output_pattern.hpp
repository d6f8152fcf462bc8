#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace tenspect {

enum class Batching : std::uint8_t { OneBatch, Numbered };

/// A file that the output's pattern names, and that exists already.
struct OldOutput {
  std::size_t batch = 0;
  std::string path;
  std::string identity;
};

/// The output's path, where `{}` stands for a batch's number.
class OutputPattern {
 public:
  /// Throws `Error` unless `pattern` holds `{}` exactly when the batches are numbered.
  OutputPattern(std::string pattern, Batching batching);

  [[nodiscard]] const std::string& text() const noexcept { return pattern_; }
  [[nodiscard]] Batching batching() const noexcept { return batching_; }
  [[nodiscard]] std::string path_of(std::size_t batch) const;
  /// For any batch number, in rising order.
  [[nodiscard]] const std::vector<OldOutput>& old_files() const noexcept { return old_files_; }

  /// Throws an `Error` that names the old files that `batch_count` new ones would not replace.
  void require_none_stale(std::size_t batch_count) const;

 private:
  void find_numbered_files();
  void add_if_present(std::size_t batch);

  std::string pattern_;
  Batching batching_;
  std::vector<OldOutput> old_files_;
};

}  // namespace tenspect
