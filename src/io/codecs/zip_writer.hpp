#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "io/output_file.hpp"

namespace tenspect {

/// Writes stored members, with zip64 records where sizes need them. The same calls give the same
/// bytes: dates and permissions are fixed. Every call throws `Error` if it cannot write.
class ZipWriter {
 public:
  /// `file` must be empty.
  explicit ZipWriter(OutputFile& file);
  ZipWriter(const ZipWriter&) = delete;
  ZipWriter(ZipWriter&&) = delete;
  ZipWriter& operator=(const ZipWriter&) = delete;
  ZipWriter& operator=(ZipWriter&&) = delete;
  ~ZipWriter();

  /// Ends the member before. `name` is UTF-8 without NUL; `append` must then get `size_bytes`.
  void begin_member(const std::string& name, const std::string& comment, std::int64_t size_bytes);
  void append(std::span<const std::byte> bytes);
  void finish();

 private:
  class Output;

  void require_ok(int status) const;

  std::unique_ptr<Output> output_;
  void* zip_ = nullptr;
  std::int64_t member_count_ = 0;
};

}  // namespace tenspect
