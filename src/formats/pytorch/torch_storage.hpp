#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/byte_order.hpp"
#include "formats/pytorch/pickle.hpp"
#include "formats/pytorch/torch_dtype.hpp"

namespace tenspect {

/// The storages that a file holds outside its pickle.
struct TorchStorages {
  /// Gives a storage by its key, or null. May be empty, for no storages.
  std::function<const ByteRange*(const std::string& key)> find;
  ByteOrder byte_order = ByteOrder::Little;
};

/// What a pickle's reference to a storage says.
struct StorageReference {
  TorchDType dtype;
  std::string key;
  /// "cpu", "cuda:0", ...
  std::string device;
  /// The whole storage's, in elements.
  std::int64_t count = 0;
  /// Old files may refer to a part of it.
  std::int64_t view_offset = 0;
  std::int64_t view_count = 0;
};

[[nodiscard]] bool is_storage_reference(PickleValue value);
/// Throws `Error` if `value` is not one.
[[nodiscard]] StorageReference storage_reference(PickleValue value);

/// A storage that several tensors share is visited for each.
void for_each_storage_reference(const Pickle& pickle,
                                const std::function<void(const StorageReference&)>& visit);

/// The format before PyTorch 1.6: five pickles in a row, and then the storages.
struct LegacyTorchFile {
  Pickle pickle;
  TorchStorages storages;
  /// Past the last storage.
  std::int64_t end_bytes = 0;
};

[[nodiscard]] bool is_legacy_torch(std::string_view head);
/// Throws `Error` on bad input.
[[nodiscard]] LegacyTorchFile read_legacy_torch(const SourcePtr& source, std::int64_t start_bytes);

}  // namespace tenspect
