#pragma once

#include <memory>

namespace tenspect {

class Prefetcher;

/// The reads that are about to be made, in their order, as `prefetch` on a source, a storage or a
/// store adds them. From the first of those reads on, the plan's threads merge its remote ranges
/// and fetch them ahead of the reader, until the plan ends. It changes no result, and ignores what
/// is local or is in another live plan. One thread builds it; any thread may read.
class ReadPlan {
 public:
  /// False while no remote file is in use, so that local work need not list its reads.
  [[nodiscard]] static bool is_useful() noexcept;

  /// Whether nothing remote has been added.
  [[nodiscard]] bool is_empty() const noexcept { return !prefetcher_; }

 private:
  friend class CachedFile;

  std::shared_ptr<Prefetcher> prefetcher_;
};

}  // namespace tenspect
