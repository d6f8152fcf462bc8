#include "tenspect/device.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "tensor/passes/writing.hpp"
#include "tensor/storage/saved_storage.hpp"

namespace tenspect {
namespace {

/// Nothing is cached, so each pass sees the bytes as they are then.
class DeviceSource final : public Source {
 public:
  explicit DeviceSource(DeviceBuffer buffer) : buffer_(std::move(buffer)) {}

  [[nodiscard]] std::int64_t size_bytes() const override { return buffer_.size_bytes; }
  [[nodiscard]] Access access() const override { return Access::Device; }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    const std::lock_guard lock(mutex_);
    buffer_.copy(CopyDirection::ToHost, offset_bytes, out);
  }

  DeviceBuffer buffer_;
  mutable std::mutex mutex_;
};

void require_usable(const DeviceBuffer& buffer) {
  if (!buffer.copy || buffer.size_bytes < 0) {
    fail(ErrorKind::BadUsage, "a device buffer needs a size and a copy function");
  }
}

}  // namespace

Tensor Tensor::on_device(DType dtype, Layout layout, DeviceBuffer buffer) {
  require_usable(buffer);
  auto provenance = std::make_shared<const Provenance>(Provenance{.device = buffer.device});
  const SourcePtr source = std::make_shared<DeviceSource>(std::move(buffer));
  return {dtype, std::move(layout), Existing{saved_storage(dtype, whole(source))},
          TensorLocation::Device, std::move(provenance)};
}

TensorLocation Tensor::residence() const {
  return handle_.is_existing() && handle_.get()->access() == Access::Device ? TensorLocation::Device
                                                                            : TensorLocation::Host;
}

void Tensor::copy_to(const DeviceBuffer& buffer) const {
  require_usable(buffer);
  if (buffer.size_bytes != size_bytes()) {
    fail(ErrorKind::BadUsage, "the tensor takes {}, but the device buffer has {}",
         count_text(size_bytes(), "byte"), count_text(buffer.size_bytes));
  }
  const auto copy_bytes = static_cast<std::size_t>(std::min(kDeviceCopyBytes, size_bytes()));
  std::vector<std::byte> waiting;
  waiting.reserve(copy_bytes);
  std::int64_t sent_bytes = 0;
  stream_packed_or_blocks(*this, [&](std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const auto taken = bytes.first(std::min(bytes.size(), copy_bytes - waiting.size()));
      waiting.insert(waiting.end(), taken.begin(), taken.end());
      bytes = bytes.subspan(taken.size());
      if (waiting.size() == copy_bytes || sent_bytes + std::ssize(waiting) == buffer.size_bytes) {
        buffer.copy(CopyDirection::ToDevice, sent_bytes, waiting);
        sent_bytes += std::ssize(waiting);
        waiting.clear();
      }
    }
  });
}

}  // namespace tenspect
