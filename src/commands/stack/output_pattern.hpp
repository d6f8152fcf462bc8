#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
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
  /// The one that `path` leads to, by any link or spelling; else null.
  [[nodiscard]] const OldOutput* old_file_at(const std::string& path) const;
  /// Null if none has this `EntryStatus::identity`.
  [[nodiscard]] const OldOutput* old_file_with(const std::string& identity) const;

  /// Throws an `Error` that names the old files that `batch_count` new ones would not replace.
  void require_none_stale(std::size_t batch_count) const;

 private:
  void find_numbered_files();
  void add_if_present(std::size_t batch);

  std::string pattern_;
  Batching batching_;
  std::vector<OldOutput> old_files_;
  /// In `old_files_`, by identity.
  std::unordered_map<std::string, std::size_t> positions_;
};

}  // namespace tenspect
