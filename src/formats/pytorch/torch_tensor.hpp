#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "formats/pytorch/pickle.hpp"
#include "formats/pytorch/pickle_bytes.hpp"
#include "formats/pytorch/pickled_numpy.hpp"
#include "formats/pytorch/torch_storage.hpp"

namespace tenspect {

/// Without its bytes. `layout` counts PyTorch's elements.
[[nodiscard]] TensorDescriptor torch_descriptor(const TorchDType& dtype, Layout layout,
                                                std::string device);

/// Whether `value` would load as a tensor, a storage or a NumPy array.
[[nodiscard]] bool is_pickled_tensor(PickleValue value);

/// Works out what PyTorch's rebuilding functions would return, from their arguments alone.
class TorchTensorReader {
 public:
  explicit TorchTensorReader(const TorchStorages& storages) : storages_(storages) {}

  /// Throws `Error` on bad input.
  [[nodiscard]] PickledTensor describe(PickleValue value);

 private:
  struct FoundStorage {
    StorageReference reference;
    ByteRange bytes;
    ByteOrder byte_order = ByteOrder::Little;
  };

  [[nodiscard]] PickledTensor describe(PickleValue value, std::int64_t depth);
  [[nodiscard]] PickledTensor describe_call(const std::string& function, PickleList arguments,
                                            std::int64_t depth);
  [[nodiscard]] TensorDescriptor describe_storage(PickleValue value);
  [[nodiscard]] TensorDescriptor describe_plain(PickleValue value, std::int64_t depth);
  [[nodiscard]] TensorDescriptor describe_view(PickleList arguments,
                                               const std::optional<TorchDType>& dtype = {});
  [[nodiscard]] TensorDescriptor describe_on_device(PickleList arguments, std::int64_t depth);
  [[nodiscard]] TensorDescriptor describe_sparse(PickleList arguments, std::int64_t depth);
  [[nodiscard]] FoundStorage find_storage(PickleValue value);
  [[nodiscard]] static FoundStorage find_in(const TorchStorages& storages, PickleValue value);

  const TorchStorages& storages_;
  PickleBytes bytes_;
  /// Those that a plain pickle holds in itself, by the offset of their bytes in their source.
  std::map<std::pair<const Source*, std::int64_t>, FoundStorage> embedded_;
};

}  // namespace tenspect
