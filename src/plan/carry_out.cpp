#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "layout/byte_strides.hpp"
#include "layout/dtype_table.hpp"
#include "plan/detail.hpp"
#include "tensor/storage/saved_storage.hpp"
#include "tensor/storage/storage.hpp"
#include "tenspect/plan.hpp"

namespace tenspect {
namespace {

/// The elements of a tensor's storage, as bytes.
class StorageBytes final : public Source {
 public:
  explicit StorageBytes(Tensor tensor)
      : tensor_(std::move(tensor)),
        storage_(readable_storage(tensor_)),
        width_(static_cast<std::int64_t>(storage_.width_bytes())) {}

  [[nodiscard]] std::int64_t size_bytes() const override {
    return storage_.element_count() * width_;
  }
  [[nodiscard]] Access access() const override { return storage_.access(); }

 private:
  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    const std::int64_t first = offset_bytes / width_;
    const std::int64_t count = (offset_bytes + std::ssize(out) + width_ - 1) / width_ - first;
    std::vector<std::byte> elements(static_cast<std::size_t>(count * width_));
    storage_.gather(Layout({count}, {1}, first), elements.data());
    std::memcpy(out.data(), elements.data() + offset_bytes % width_, out.size());
  }

  Tensor tensor_;
  const Storage& storage_;
  std::int64_t width_;
};

Tensor viewed_as(const Tensor& tensor, const Node& node) {
  if (is_packed(tensor.dtype()) || is_packed(node.dtype)) {
    fail(ErrorKind::Unsupported, "{} cannot be carried out on packed elements", node.step.text);
  }
  const auto bytes = std::make_shared<StorageBytes>(tensor);
  const std::int64_t size =
      bytes->size_bytes() - bytes->size_bytes() % element_bytes_of(node.dtype);
  return {node.dtype, node.layout(), Existing{saved_storage(node.dtype, {bytes, 0, size})},
          tensor.location()};
}

Path path_from_input(const Plan& plan) {
  const Graph& graph = plan.detail->graph;
  if (const auto refused = std::find_if(plan.copies.begin(), plan.copies.end(),
                                        [](const Plan::Copy& copy) { return copy.is_refused; });
      refused != plan.copies.end()) {
    fail("{} is refused: {}", refused->op, refused->reason);
  }
  if (!plan.is_complete()) {
    fail(ErrorKind::BadUsage, plan.unknowns.front().hint, "the result is not known: {}",
         plan.unknowns.front().message);
  }
  Path path = graph.path_to(plan.detail->outcome);
  const Node& origin = graph[path.origin];
  if (!Lineage::is_given(origin)) {
    fail(ErrorKind::Unsupported, "only layout ops are carried out, and {} makes new values",
         origin.step.text);
  }
  std::vector<bool> is_read(graph.size());
  is_read[position_of(path.origin)] = true;
  for (const NodeId id : path.nodes) {
    is_read[position_of(graph[id].storage)] = true;
  }
  for (const Node& node : graph.nodes()) {
    if (node.action == Action::Compute && is_read[position_of(node.storage)]) {
      fail(ErrorKind::Unsupported, "only layout ops are carried out, and {} writes in place",
           node.step.text);
    }
  }
  return path;
}

}  // namespace

Tensor carry_out(const Plan& plan) {
  const Path path = path_from_input(plan);
  Tensor tensor = *plan.detail->input;
  for (const NodeId id : path.nodes) {
    const Node& node = plan.detail->graph[id];
    for (const PlannedCopy& copy : node.copies) {
      tensor = tensor.with_layout(copy.source).row_major_copy();
    }
    tensor =
        node.dtype == tensor.dtype() ? tensor.with_layout(node.layout()) : viewed_as(tensor, node);
  }
  return tensor;
}

Tensor apply_ops(const Tensor& tensor, std::string ops, Rules rules) {
  return carry_out(make_plan({.ops = std::move(ops), .input = tensor, .rules = rules}));
}

bool keeps_every_value(const Plan& plan) {
  const Graph& graph = plan.detail->graph;
  const Path path = path_from_input(plan);
  return std::all_of(path.nodes.begin(), path.nodes.end(), [&](NodeId id) {
    const Node& node = graph[id];
    const Node& input = graph[node.inputs.front()];
    return node.step.kind != OpKind::Restride && node.step.kind != OpKind::Broadcast &&
           !reads_storage({&node.step, 1}) &&
           node.layout().element_count() == input.layout().element_count();
  });
}

}  // namespace tenspect
