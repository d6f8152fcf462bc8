#include "ops/stack/item_cast.hpp"

#include <utility>

#include "core/fail.hpp"
#include "tensor/storage.hpp"

namespace tenspect {
namespace {

class NamedStorage final : public Storage {
 public:
  NamedStorage(std::shared_ptr<const Storage> source, std::string file, std::string name)
      : source_(std::move(source)), file_(std::move(file)), name_(std::move(name)) {}

  [[nodiscard]] std::int64_t element_count() const override { return source_->element_count(); }
  void gather(const Layout& view, std::byte* out) const override {
    in_context(file_, name_, [&] { source_->gather(view, out); });
  }
  [[nodiscard]] Strides access_strides(const Layout& view) const override {
    return source_->access_strides(view);
  }
  [[nodiscard]] Access access() const override { return source_->access(); }
  [[nodiscard]] std::string unreadable_reason() const override {
    return source_->unreadable_reason();
  }

 private:
  std::shared_ptr<const Storage> source_;
  std::string file_;
  std::string name_;
};

}  // namespace

Tensor cast_under_name(const Tensor& tensor, DType dtype, std::string name) {
  Tensor cast = tensor.cast(dtype);
  if (cast.handle().is_not_init()) {
    return cast;
  }
  return {dtype, cast.layout(),
          Existing<std::shared_ptr<const Storage>>{std::make_shared<NamedStorage>(
              cast.handle().get(), tensor.provenance().file, std::move(name))},
          cast.location()};
}

}  // namespace tenspect
