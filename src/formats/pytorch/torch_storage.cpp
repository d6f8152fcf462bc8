#include "formats/pytorch/torch_storage.hpp"

#include <iterator>
#include <map>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/opening_plan.hpp"

namespace tenspect {
namespace {

constexpr Limit kStorageLabelLimit{"length in bytes of a storage's key or device", 256};

std::string storage_label(PickleValue value) {
  if (value.kind() == PickleKind::Integer) {
    return std::to_string(value.integer());
  }
  require_within(kStorageLabelLimit, value.range().size_bytes);
  return value.text();
}

/// Protocol 0 writes a reference as Python prints it.
void reject_storage_as_text(PickleValue value) {
  if (value.kind() == PickleKind::Persistent && value.items()[0].is_text() &&
      value.items()[0].range().size_bytes <= kKiB &&
      value.items()[0].text().starts_with("('storage'")) {
    fail(ErrorKind::Unsupported,
         "torch.save cannot use pickle protocol 0, and torch.load refuses this file too; save it "
         "with a later protocol");
  }
}

/// In the legacy format, each storage starts with its number of elements.
constexpr std::int64_t kCountBytes = 8;

std::int64_t stored_count(const Source& source, std::int64_t offset_bytes) {
  return load<std::int64_t>(source.read_string(offset_bytes, kCountBytes).data());
}

/// A file of the legacy format, which checks the count before a storage when that is read.
class CountCheckingSource final : public Source {
 public:
  /// `counts` are by their offsets, and no read lies before the first.
  CountCheckingSource(SourcePtr file, std::map<std::int64_t, std::int64_t> counts)
      : file_(std::move(file)), counts_(std::move(counts)) {}

  [[nodiscard]] std::int64_t size_bytes() const override { return file_->size_bytes(); }

  void prefetch(std::int64_t offset_bytes, std::int64_t size_bytes, ReadPlan& plan) const override {
    file_->prefetch(count_before(offset_bytes).first, kCountBytes, plan);
    file_->prefetch(offset_bytes, size_bytes, plan);
  }

 private:
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> count_before(
      std::int64_t offset_bytes) const {
    const auto next = counts_.upper_bound(offset_bytes);
    return next == counts_.begin() ? *next : *std::prev(next);
  }

  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    const auto [count_offset, count] = count_before(offset_bytes);
    std::unique_lock lock(mutex_);
    const bool is_checked = checked_offsets_.contains(count_offset);
    lock.unlock();
    if (!is_checked) {
      if (const std::int64_t found = stored_count(*file_, count_offset); found != count) {
        fail("the file is damaged: a storage has {}, and the pickle says {}",
             count_text(found, "element"), count_text(count));
      }
      const std::lock_guard relock(mutex_);
      checked_offsets_.insert(count_offset);
    }
    file_->read(offset_bytes, out);
  }

  SourcePtr file_;
  std::map<std::int64_t, std::int64_t> counts_;
  mutable std::mutex mutex_;
  mutable std::unordered_set<std::int64_t> checked_offsets_;
};

/// Reading each count of a remote file would take a request. Null unless `source` is remote, and
/// the counts in the references lead from `offset_bytes` to its very end.
SourcePtr trusting_references(const SourcePtr& source, std::int64_t offset_bytes,
                              const std::vector<const StorageReference*>& stored) {
  if (stored.empty() || !is_remote(*source)) {
    return nullptr;
  }
  std::map<std::int64_t, std::int64_t> counts;
  for (const StorageReference* reference : stored) {
    const std::int64_t room_bytes = source->size_bytes() - offset_bytes - kCountBytes;
    if (reference->count < 0 || room_bytes < 0 ||
        reference->count > room_bytes / reference->dtype.width_bytes) {
      return nullptr;
    }
    counts.emplace(offset_bytes, reference->count);
    offset_bytes += kCountBytes + reference->count * reference->dtype.width_bytes;
  }
  return offset_bytes == source->size_bytes()
             ? std::make_shared<CountCheckingSource>(source, std::move(counts))
             : nullptr;
}

}  // namespace

void for_each_storage_reference(const Pickle& pickle,
                                const std::function<void(const StorageReference&)>& visit) {
  for (PickleId id = 0; id < pickle.value_count(); ++id) {
    reject_storage_as_text({pickle, id});
    if (is_storage_reference({pickle, id})) {
      visit(storage_reference({pickle, id}));
    }
  }
}

bool is_storage_reference(PickleValue value) {
  if (value.kind() != PickleKind::Persistent) {
    return false;
  }
  const PickleList parts = value.items()[0].items();
  return !parts.empty() && parts[0].is_text("storage");
}

StorageReference storage_reference(PickleValue value) {
  if (!is_storage_reference(value)) {
    fail("the pickle is damaged: something else stands where a storage should");
  }
  const PickleList parts = value.items()[0].items();
  StorageReference reference{torch_dtype_named(parts[1].name()), storage_label(parts[2]),
                             storage_label(parts[3]), parts[4].integer()};
  reference.view_count = reference.count;
  if (parts.size() > 5 && parts[5].kind() != PickleKind::None) {
    const PickleList view = parts[5].items();
    reference.view_offset = view[1].integer();
    reference.view_count = view[2].integer();
  }
  return reference;
}

bool is_legacy_torch(std::string_view head) {
  constexpr std::string_view kMagicNumber = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  // It follows the protocol's number, and from protocol 4 on a frame's size too.
  const std::size_t position = head.find(kMagicNumber);
  return (head.starts_with('\x80') && (position == 2 || position == 11)) ||
         head.starts_with("L119547037146038801333356L\n");  // Protocols 0 and 1.
}

LegacyTorchFile read_legacy_torch(const SourcePtr& source, std::int64_t start_bytes) {
  constexpr int kPreamblePickles = 3;  // The magic number, a version and facts about the machine.
  SourceReader reader(source, start_bytes);
  for (int i = 0; i < kPreamblePickles; ++i) {
    static_cast<void>(Pickle(reader));
  }
  LegacyTorchFile file{Pickle(reader), {}};
  // The file gives each storage's length in elements, and only the references give their width.
  std::unordered_map<std::string, StorageReference> references;
  for_each_storage_reference(file.pickle, [&](const StorageReference& reference) {
    references.try_emplace(reference.key, reference);
  });
  const Pickle key_list(reader);
  const PickleList keys = key_list.root().items();
  std::vector<const StorageReference*> stored;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::string key = storage_label(keys[i]);
    const auto reference = references.find(key);
    if (reference == references.end() || reference->second.dtype.width_bytes == 0) {
      fail(ErrorKind::Unsupported, "storage '{}' has no known dtype, so its size is unknown",
           printable(key));
    }
    stored.push_back(&reference->second);
  }
  std::int64_t offset_bytes = reader.position_bytes();
  const SourcePtr trusting = trusting_references(source, offset_bytes, stored);
  std::unordered_map<std::string, ByteRange> by_key;
  for (const StorageReference* reference : stored) {
    const std::int64_t count = trusting ? reference->count : stored_count(*source, offset_bytes);
    const ByteRange bytes{trusting ? trusting : source, offset_bytes + kCountBytes,
                          checked_multiply(count, reference->dtype.width_bytes)};
    source->require_range(bytes.offset_bytes, bytes.size_bytes);
    offset_bytes = bytes.offset_bytes + bytes.size_bytes;
    by_key.emplace(reference->key, bytes);
  }
  file.storages.find = [by_key = std::move(by_key)](const std::string& key) {
    const auto found = by_key.find(key);
    return found == by_key.end() ? nullptr : &found->second;
  };
  file.end_bytes = offset_bytes;
  return file;
}

}  // namespace tenspect
