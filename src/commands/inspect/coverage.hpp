#pragma once

#include <cstdint>
#include <span>

#include "base/limits.hpp"
#include "tenspect/dtype.hpp"
#include "tenspect/layout.hpp"

namespace tenspect {

/// Past it nothing is refused: the count of bytes read becomes an upper bound.
inline constexpr Limit kTracedRunLimit{"runs of elements traced to count unused bytes", 1'000'000};

struct ByteSpan {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t size() const { return end - begin; }
};

/// A layout over packed elements, whose position 0 lies at `start_bytes`.
struct SavedView {
  DType dtype;
  Layout layout;
  std::int64_t start_bytes = 0;
};

struct Coverage {
  std::int64_t bytes = 0;
  /// If not, `bytes` is an upper bound.
  bool is_exact = true;
};

/// Counts the bytes that at least one of several views reads. All of one counter's calls share
/// `kTracedRunLimit`.
class CoverageCounter {
 public:
  [[nodiscard]] Coverage count(std::span<const SavedView> views);

 private:
  std::int64_t runs_left_ = kTracedRunLimit.maximum;
};

}  // namespace tenspect
