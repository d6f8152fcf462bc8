#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "io/read_plan.hpp"

namespace tenspect {

enum class Access : std::uint8_t {
  Random,
  /// Any read works, but only reads in rising order are cheap, so passes use one thread on it.
  Sequential,
  /// Each read is a copy from a device, with a high fixed cost, so passes make few large ones.
  Device,
};

/// Bytes that can be read by offset, from any thread.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source(Source&&) = delete;
  Source& operator=(const Source&) = delete;
  Source& operator=(Source&&) = delete;
  virtual ~Source() = default;

  [[nodiscard]] virtual std::int64_t size_bytes() const = 0;
  [[nodiscard]] virtual Access access() const { return Access::Random; }

  /// Adds a read that is to come to `plan`, if it will cross a network. It reads nothing, and
  /// takes any range. A source that reads from another forwards it.
  virtual void prefetch(std::int64_t /*offset_bytes*/, std::int64_t /*size_bytes*/,
                        ReadPlan& /*plan*/) const {}

  /// Fills `out`. Throws an `Error` that says the file is cut off if the range is outside it.
  void read(std::int64_t offset_bytes, std::span<std::byte> out) const;
  /// As `read`; checks the range before it allocates.
  [[nodiscard]] std::string read_string(std::int64_t offset_bytes, std::int64_t size_bytes) const;
  /// Throws as `read` would.
  void require_range(std::int64_t offset_bytes, std::int64_t size_bytes) const;

 private:
  /// The range is inside the source and is not empty.
  virtual void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const = 0;
};

using SourcePtr = std::shared_ptr<const Source>;

struct ByteRange {
  SourcePtr source;
  std::int64_t offset_bytes = 0;
  std::int64_t size_bytes = 0;

  /// As `Source::prefetch`, for the part of the range from `skipped_bytes` on, or all of it.
  void prefetch(std::int64_t skipped_bytes, std::int64_t most_bytes, ReadPlan& plan) const;
  void prefetch(ReadPlan& plan) const { prefetch(0, size_bytes, plan); }
};

[[nodiscard]] ByteRange whole(SourcePtr source);

[[nodiscard]] SourcePtr memory_source(std::string bytes);
/// `bytes` must stay valid and unchanged for as long as `owner` lives.
[[nodiscard]] SourcePtr memory_source(std::span<const std::byte> bytes,
                                      std::shared_ptr<const void> owner);
/// A range as a source of its own, such as a stored zip member. Throws if it is out of bounds.
[[nodiscard]] SourcePtr window_source(ByteRange range);

}  // namespace tenspect
