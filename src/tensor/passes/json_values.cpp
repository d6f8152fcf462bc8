#include "tensor/passes/json_values.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

constexpr Limit kEmptyListLimit{"empty lists written for an empty tensor", 1'000'000};

/// Puts the brackets of `shape` around leaves that come in row-major order.
class NestedLists {
 public:
  NestedLists(JsonWriter& json, Shape shape)
      : json_(json), shape_(std::move(shape)), index_(shape_.size()) {}

  template <class WriteLeaf>
  void add(const WriteLeaf& write_leaf) {
    for (; open_count_ < shape_.size(); ++open_count_) {
      json_.begin_array();
    }
    write_leaf();
    for (; open_count_ > 0 && ++index_[open_count_ - 1] == shape_[open_count_ - 1]; --open_count_) {
      index_[open_count_ - 1] = 0;
      json_.end_array();
    }
  }

 private:
  JsonWriter& json_;
  Shape shape_;
  Index index_;
  std::size_t open_count_ = 0;
};

}  // namespace

void write_nested_values(JsonWriter& json, const Tensor& tensor) {
  static_cast<void>(readable_storage(tensor));
  const Shape outer(tensor.shape().begin(),
                    std::find(tensor.shape().begin(), tensor.shape().end(), 0));
  NestedLists lists(json, outer);
  if (tensor.element_count() == 0) {
    const std::int64_t count = element_count_of(outer);
    require_within(kEmptyListLimit, count);
    for (std::int64_t i = 0; i < count; ++i) {
      lists.add([&] { json.begin_array().end_array(); });
    }
    return;
  }
  const std::size_t width = unpacked_width(tensor.dtype());
  read_in_order(tensor, [&](std::span<const std::byte> elements) {
    for (std::size_t at = 0; at < elements.size(); at += width) {
      lists.add([&] { json.scalar(decode_scalar(tensor.dtype(), &elements[at])); });
    }
  });
}

}  // namespace tenspect
