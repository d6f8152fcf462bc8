#include "tensor/storage/generated_integers.hpp"

#include <memory>
#include <utility>

#include "base/byte_order.hpp"
#include "tensor/storage/storage.hpp"
#include "tensor/storage/strided_reading.hpp"

namespace tenspect {
namespace {

class GeneratedIntegers final : public Storage {
 public:
  GeneratedIntegers(std::int64_t count, std::function<std::int64_t(std::int64_t)> value_at)
      : value_at_(std::move(value_at)), count_(count) {}

  [[nodiscard]] std::int64_t element_count() const override { return count_; }
  [[nodiscard]] std::size_t width_bytes() const override { return sizeof(std::int64_t); }

  void gather(const Layout& view, std::byte* out) const override {
    const auto generate = [this](std::int64_t first, std::int64_t count, std::byte* run) {
      for (std::int64_t i = 0; i < count; ++i) {
        store(run + i * sizeof(std::int64_t), value_at_(first + i));
      }
    };
    gather_runs(generate, access(), width_bytes(), view, out);
  }

 private:
  std::function<std::int64_t(std::int64_t)> value_at_;
  std::int64_t count_;
};

}  // namespace

Tensor generated_integers(Shape shape, std::function<std::int64_t(std::int64_t)> value_at) {
  Layout layout = Layout::contiguous(std::move(shape));
  const std::int64_t count = layout.element_count();
  return {DType::Int64, std::move(layout),
          Existing<std::shared_ptr<const Storage>>{
              std::make_shared<GeneratedIntegers>(count, std::move(value_at))}};
}

}  // namespace tenspect
