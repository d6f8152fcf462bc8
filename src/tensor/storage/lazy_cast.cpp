#include "tensor/storage/lazy_cast.hpp"

#include <algorithm>
#include <utility>

#include "kernels/encode.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/scratch.hpp"
#include "tensor/storage/elementwise_storage.hpp"

namespace tenspect {
namespace {

class LazyCast final : public ElementwiseStorage {
 public:
  LazyCast(std::shared_ptr<const Storage> source, DType from, DType to,
           std::shared_ptr<CastCounter> counter)
      : ElementwiseStorage(std::move(source)), counter_(std::move(counter)), from_(from), to_(to) {}

  [[nodiscard]] std::size_t width_bytes() const override { return unpacked_width(to_); }

  void gather(const Layout& view, std::byte* out) const override {
    // A run of a file is cast in pieces that stay in the cache.
    constexpr std::int64_t kPieceElements = 32 * 1024;
    if (!view.is_contiguous() || source().saved_bytes() == nullptr) {
      cast_whole(view, out);
      return;
    }
    for (std::int64_t done = 0; done < view.element_count(); done += kPieceElements) {
      const std::int64_t count = std::min(kPieceElements, view.element_count() - done);
      cast_whole({{count}, {1}, view.offset() + done}, out + done * width_bytes());
    }
  }

 private:
  void cast_whole(const Layout& view, std::byte* out) const {
    const auto count = static_cast<std::size_t>(view.element_count());
    const Scratch elements(count * unpacked_width(from_));
    source().gather(view, elements.data());
    const CastLosses losses = cast_elements(from_, elements.data(), to_, out, count);
    if (counter_) {
      counter_->add(losses);
    }
  }

  std::shared_ptr<CastCounter> counter_;
  DType from_;
  DType to_;
};

}  // namespace

std::shared_ptr<const Storage> lazy_cast(const Tensor& tensor, DType dtype,
                                         std::shared_ptr<CastCounter> counter) {
  return std::make_shared<LazyCast>(tensor.handle().get(), tensor.dtype(), dtype,
                                    std::move(counter));
}

}  // namespace tenspect
