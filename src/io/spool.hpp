#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>

#include "io/descriptor.hpp"
#include "io/source.hpp"

namespace tenspect {

/// A file without a name in TMPDIR.
[[nodiscard]] Descriptor unlinked_temporary_file();
/// Runs `work`, which makes or writes such a file, and adds the remedy to any `Error`.
void on_temporary_file(const std::function<void()>& work);

/// Bytes that are written once, in order, and then read by offset. The first megabyte stays in
/// memory; beyond it they move to an unlinked temporary file.
class Spool final : public Source {
 public:
  Spool() = default;
  /// With its file in `folder`, and not in the system's temporary one, which may be memory.
  explicit Spool(std::string folder) : folder_(std::move(folder)) {}

  /// Not safe beside other calls.
  void append(std::span<const std::byte> bytes);

  [[nodiscard]] std::int64_t size_bytes() const override { return size_bytes_; }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override;

  std::string folder_;
  std::string memory_;
  Descriptor file_;
  std::int64_t size_bytes_ = 0;
};

}  // namespace tenspect
