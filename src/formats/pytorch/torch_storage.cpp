#include "formats/pytorch/torch_storage.hpp"

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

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
  std::unordered_map<std::string, TorchDType> dtypes;
  for_each_storage_reference(file.pickle, [&](const StorageReference& reference) {
    dtypes.try_emplace(reference.key, reference.dtype);
  });
  const Pickle key_list(reader);
  const PickleList keys = key_list.root().items();
  std::int64_t offset_bytes = reader.position_bytes();
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::string key = storage_label(keys[i]);
    const auto dtype = dtypes.find(key);
    if (dtype == dtypes.end() || dtype->second.width_bytes == 0) {
      fail(ErrorKind::Unsupported, "storage '{}' has no known dtype, so its size is unknown",
           printable(key));
    }
    const auto count = load<std::int64_t>(source->read_string(offset_bytes, 8).data());
    const ByteRange bytes{source, offset_bytes + 8,
                          checked_multiply(count, dtype->second.width_bytes)};
    source->require_range(bytes.offset_bytes, bytes.size_bytes);
    offset_bytes = bytes.offset_bytes + bytes.size_bytes;
    file.storages.by_key.emplace(key, bytes);
  }
  file.end_bytes = offset_bytes;
  return file;
}

}  // namespace tenspect
