#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/source.hpp"
#include "io/spill_file.hpp"

namespace tenspect {

/// A whole file from a server without ranges. All downloads share one temporary file, so that many
/// of them take neither memory nor descriptors.
class Download final : public Source {
 public:
  ~Download() override;

  /// These two are not safe beside other calls, and come before any read.
  void append(std::span<const std::byte> bytes);
  void finish();

  [[nodiscard]] std::int64_t size_bytes() const override { return size_bytes_; }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override;
  void write_extent();

  std::shared_ptr<SpillFile> file_;
  /// Where each extent lies in the file. All but the last have the same size.
  std::vector<std::int64_t> extent_offsets_bytes_;
  std::string pending_;
  std::int64_t size_bytes_ = 0;
};

}  // namespace tenspect
