#include "commands/storage_use.hpp"

#include <algorithm>
#include <functional>

#include "commands/inspect/coverage.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

struct StorageClaim {
  /// The source of saved bytes, or else the storage that computes them.
  const void* owner;
  ByteSpan bytes;
  std::size_t listed_at;
  const NamedTensors::Entry* entry;
};

using ClaimGroup = std::span<StorageClaim>;

std::uintptr_t storage_address(const Tensor& tensor) {
  return reinterpret_cast<std::uintptr_t>(tensor.handle().get().get());
}

StorageClaim claim_of(const NamedTensors::Entry& entry, std::size_t listed_at) {
  const Tensor& tensor = entry.tensor;
  const Storage& storage = *tensor.handle().get();
  const ByteRange* saved = storage.saved_bytes();
  if (saved == nullptr) {
    const std::int64_t elements = storage.unreadable_reason().empty() ? storage.element_count() : 0;
    return {&storage, {0, packed_bytes(tensor.dtype(), elements)}, listed_at, &entry};
  }
  const bool can_overlap = saved->source != nullptr && saved->size_bytes > 0;
  return {can_overlap ? static_cast<const void*>(saved->source.get()) : &storage,
          {saved->offset_bytes, saved->offset_bytes + saved->size_bytes},
          listed_at,
          &entry};
}

/// Groups, and the claims in each, come in the order in which they are listed.
std::vector<ClaimGroup> overlapping_groups(std::vector<StorageClaim>& claims) {
  std::sort(claims.begin(), claims.end(), [](const StorageClaim& left, const StorageClaim& right) {
    return left.owner != right.owner ? std::less<>()(left.owner, right.owner)
                                     : left.bytes.begin < right.bytes.begin;
  });
  std::vector<ClaimGroup> groups;
  for (auto first = claims.begin(); first != claims.end();) {
    std::int64_t end_bytes = first->bytes.end;
    auto last = first + 1;
    for (; last != claims.end() && last->owner == first->owner && last->bytes.begin < end_bytes;
         ++last) {
      end_bytes = std::max(end_bytes, last->bytes.end);
    }
    std::sort(first, last, [](const StorageClaim& left, const StorageClaim& right) {
      return left.listed_at < right.listed_at;
    });
    groups.emplace_back(first, last);
    first = last;
  }
  std::sort(groups.begin(), groups.end(), [](ClaimGroup left, ClaimGroup right) {
    return left.front().listed_at < right.front().listed_at;
  });
  return groups;
}

/// Whether the tensor's positions count elements of its dtype in its saved bytes. Where they do
/// not (strings, sparse tensors, decoders of a format's own), it is taken to read all of them.
bool has_traceable_reads(const StorageClaim& claim) {
  const Tensor& tensor = claim.entry->tensor;
  const Storage& storage = *tensor.handle().get();
  if (storage.saved_bytes() == nullptr || !storage.unreadable_reason().empty()) {
    return false;
  }
  const std::int64_t spare_bytes =
      claim.bytes.size() - packed_bytes(tensor.dtype(), storage.element_count());
  return spare_bytes >= 0 && spare_bytes < packed_bytes(tensor.dtype(), 1);
}

bool reads_all_in_order(const StorageClaim& claim) {
  const Tensor& tensor = claim.entry->tensor;
  return tensor.layout().is_contiguous() && tensor.size_bytes() == claim.bytes.size();
}

StorageUse use_of(ClaimGroup group, CoverageCounter& counter) {
  StorageUse use;
  if (group.size() == 1 && reads_all_in_order(group.front())) {
    use.size_bytes = group.front().bytes.size();
    return use;
  }
  use.file = group.front().entry->tensor.provenance().file;
  ByteSpan whole_span = group.front().bytes;
  std::vector<SavedView> views;
  for (const StorageClaim& claim : group) {
    use.names.push_back(claim.entry->id);
    whole_span = {std::min(whole_span.begin, claim.bytes.begin),
                  std::max(whole_span.end, claim.bytes.end)};
    const Tensor& tensor = claim.entry->tensor;
    views.push_back(
        has_traceable_reads(claim)
            ? SavedView{tensor.dtype(), tensor.layout(), claim.bytes.begin}
            : SavedView{DType::UInt8, Layout::contiguous({claim.bytes.size()}), claim.bytes.begin});
  }
  const Coverage coverage = counter.count(views);
  use.size_bytes = whole_span.size();
  use.unused_bytes = use.size_bytes - coverage.bytes;
  use.is_unused_exact = coverage.is_exact;
  return use;
}

}  // namespace

StorageMap::StorageMap(const NamedTensors& tensors, std::int64_t first_id) {
  std::vector<StorageClaim> claims;
  claims.reserve(tensors.size());
  for (const NamedTensors::Entry& entry : tensors) {
    if (entry.tensor.handle().is_existing()) {
      claims.push_back(claim_of(entry, claims.size()));
    }
  }
  places_.reserve(claims.size());
  CoverageCounter counter;
  for (const ClaimGroup group : overlapping_groups(claims)) {
    for (const StorageClaim& claim : group) {
      places_.emplace_back(storage_address(claim.entry->tensor), uses_.size());
    }
    StorageUse use = use_of(group, counter);
    use.id = first_id + std::ssize(uses_);
    uses_.push_back(std::make_shared<const StorageUse>(std::move(use)));
  }
  std::sort(places_.begin(), places_.end());
}

std::shared_ptr<const StorageUse> StorageMap::of(const Tensor& tensor) const {
  if (tensor.handle().is_not_init()) {
    return nullptr;
  }
  const std::pair wanted{storage_address(tensor), std::size_t{0}};
  return uses_[std::lower_bound(places_.begin(), places_.end(), wanted)->second];
}

}  // namespace tenspect
