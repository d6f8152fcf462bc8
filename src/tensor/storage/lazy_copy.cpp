#include "tensor/storage/lazy_copy.hpp"

#include "io/spool.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/composition.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/computed_storage.hpp"
#include "tensor/storage/saved_storage.hpp"

namespace tenspect {
namespace {

/// Each copy that does not compose splits a read into several, so their number grows as a power.
constexpr int kDeepestCopyReadInPieces = 2;

class LazyCopy final : public ComputedStorage {
 public:
  /// `source` has its axes fused, so that only real breaks in it stand in the way of composing.
  explicit LazyCopy(Tensor source)
      : ComputedStorage(source.dtype(), source.shape()), source_(std::move(source)) {}

  [[nodiscard]] const Tensor& source() const { return source_; }

  /// `view` as a view of the source's own storage, where strides can express that.
  [[nodiscard]] std::optional<Layout> through(const Layout& view) const {
    const std::optional<Composition> composition = compose(view, shape());
    if (!composition) {
      return std::nullopt;
    }
    return composition->over(source_.layout().strides(), source_.layout().offset());
  }

  void gather(const Layout& view, std::byte* out) const override {
    if (const std::optional<Layout> direct = through(view)) {
      storage().gather(*direct, out);
    } else {
      ComputedStorage::gather(view, out);
    }
  }

  void prefetch(const Layout& view, ReadPlan& plan) const override {
    if (const std::optional<Layout> direct = through(view)) {
      storage().prefetch(*direct, plan);
    } else {
      ComputedStorage::prefetch(view, plan);
    }
  }

  [[nodiscard]] std::optional<ChunkGrid> chunk_grid(const Layout& view) const override {
    const std::optional<Layout> direct = through(view);
    return direct && direct->shape() == view.shape() ? storage().chunk_grid(*direct) : std::nullopt;
  }

  /// How many lazy copies lie beneath this one.
  [[nodiscard]] int depth() const {
    const auto* inner = dynamic_cast<const LazyCopy*>(&storage());
    return inner == nullptr ? 0 : inner->depth() + 1;
  }

  [[nodiscard]] Access access() const override { return storage().access(); }
  [[nodiscard]] std::optional<Rounding> rounding() const override {
    std::optional<Rounding> rounding = storage().rounding();
    if (rounding && rounding->steps) {
      rounding->steps = std::make_shared<LazyCopy>(
          Tensor(DType::Float32, source_.layout(), Existing{rounding->steps}));
    }
    return rounding;
  }
  [[nodiscard]] std::string unreadable_reason() const override {
    return source_.unreadable_reason();
  }

 private:
  [[nodiscard]] const Storage& storage() const { return *source_.handle().get(); }

  void fill(const Box& box, std::byte* out) const override {
    storage().gather(restricted(source_.layout(), box), out);
  }
  void prefetch_fill(const Box& box, ReadPlan& plan) const override {
    prefetch_box(source_, box, plan);
  }
  [[nodiscard]] Strides fill_strides() const override {
    return storage().access_strides(source_.layout());
  }

  Tensor source_;
};

}  // namespace

std::shared_ptr<const Storage> spooled_elements(const Tensor& tensor) {
  const auto spool = std::make_shared<Spool>();
  read_in_order(tensor, [&](std::span<const std::byte> elements) { spool->append(elements); });
  // The elements are unpacked already, so only their width matters.
  const DType plain = unpacked_width(tensor.dtype()) == 1 ? DType::UInt8 : DType::Float32;
  return saved_storage(is_packed(tensor.dtype()) ? plain : tensor.dtype(), whole(spool));
}

std::shared_ptr<const Storage> lazy_copy(const Tensor& tensor) {
  return std::make_shared<LazyCopy>(tensor.with_layout(fuse_axes(tensor.layout())));
}

Tensor with_copies_folded(Tensor tensor) {
  while (tensor.element_count() > 0) {
    const auto* copy = dynamic_cast<const LazyCopy*>(&readable_storage(tensor));
    if (copy == nullptr) {
      break;
    }
    if (std::optional<Layout> direct = copy->through(tensor.layout())) {
      tensor = copy->source().with_layout(std::move(*direct));
    } else if (copy->depth() <= kDeepestCopyReadInPieces &&
               (tensor.layout().is_contiguous() ||
                tensor.element_count() < copy->element_count() / 256)) {
      break;  // Reading what it needs as it goes costs less than copying everything.
    } else {
      return {tensor.dtype(), tensor.layout(), Existing{spooled_elements(copy->source())}};
    }
  }
  return tensor;
}

}  // namespace tenspect
