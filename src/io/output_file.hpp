#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "io/descriptor.hpp"
#include "io/temporary_name.hpp"

namespace tenspect {

/// A file that appears whole or not at all. Until `commit` it has no name, so an error, a signal
/// or a kill leaves nothing behind and any older file at `path` as it was.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile(OutputFile&&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  OutputFile& operator=(OutputFile&&) = delete;
  ~OutputFile() = default;

  [[nodiscard]] const std::string& path() const noexcept { return path_; }
  /// The end of what has been appended or claimed.
  [[nodiscard]] std::int64_t size_bytes() const noexcept { return size_bytes_; }

  void append(std::span<const std::byte> bytes);
  /// Preallocates `size_bytes` more, so that a full disk shows early, and returns their offset.
  std::int64_t claim(std::int64_t size_bytes);
  /// Writes inside what has been appended or claimed. Safe from several threads.
  void write_at(std::int64_t offset_bytes, std::span<const std::byte> bytes) const;

  /// Gives the file its name. One that replaces another is flushed first, and takes over its
  /// permissions.
  void commit();

 private:
  friend class OutputSet;

  static void require_replaceable(const std::string& path);
  /// All of `commit` that may take long or fail for want of space.
  void flush();
  void close_under_hidden_name();

  std::string path_;
  /// `path_` with symbolic links followed.
  std::string target_;
  /// Empty while the file has no name.
  std::optional<TemporaryName> hidden_name_;
  Descriptor file_;
  std::int64_t size_bytes_ = 0;
};

}  // namespace tenspect
