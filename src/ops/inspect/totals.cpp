#include "ops/inspect/totals.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <unordered_map>

#include "core/checked.hpp"
#include "core/dtype_table.hpp"
#include "tensor/storage.hpp"

namespace tenspect {
namespace {

/// Equal for tensors that read the same elements in the same way.
auto view_identity(const InspectedTensor& inspected) {
  const Layout& layout = inspected.tensor.layout();
  const ByteRange* saved = saved_bytes_of(inspected.tensor);
  return std::tuple(inspected.storage->id, saved != nullptr ? saved->offset_bytes : 0,
                    inspected.tensor.dtype(), layout.offset(), layout.shape(), layout.strides());
}

template <class LabelOf>
std::vector<Totals> totals_by_label(TensorList tensors, const LabelOf& label_of) {
  std::unordered_map<std::string_view, std::size_t> places;
  std::vector<std::vector<const InspectedTensor*>> groups;
  for (const InspectedTensor* inspected : tensors) {
    const std::size_t place = places.emplace(label_of(*inspected), groups.size()).first->second;
    groups.resize(places.size());
    groups[place].push_back(inspected);
  }
  std::vector<Totals> totals;
  for (const auto& group : groups) {
    totals.push_back(totals_of(group));
    totals.back().label = label_of(*group.front());
  }
  return totals;
}

std::string_view dotted_prefix(std::string_view name, std::int64_t depth) {
  std::size_t end = name.find('.');
  for (std::int64_t part = 1; part < depth && end != std::string_view::npos; ++part) {
    end = name.find('.', end + 1);
  }
  return name.substr(0, end);
}

}  // namespace

std::vector<const InspectedTensor*> all_tensors_of(const Inspection& inspection) {
  std::vector<const InspectedTensor*> tensors;
  tensors.reserve(inspection.tensors.size());
  for (const InspectedTensor& inspected : inspection.tensors) {
    tensors.push_back(&inspected);
  }
  return tensors;
}

double Totals::bits_per_element() const {
  return 8 * static_cast<double>(size_bytes) /
         static_cast<double>(element_count - repeated_element_count);
}

Totals totals_of(TensorList tensors) {
  Totals totals{.tensor_count = std::ssize(tensors)};
  std::unordered_map<std::int64_t, std::int64_t> uncounted_bytes;
  std::set<decltype(view_identity(*tensors.front()))> shared_views;
  for (const InspectedTensor* inspected : tensors) {
    const Tensor& tensor = inspected->tensor;
    totals.element_count = checked_add(totals.element_count, tensor.element_count());
    totals.is_quantised = totals.is_quantised || is_packed(tensor.dtype());
    std::int64_t size_bytes = tensor.size_bytes();
    if (const StorageUse* storage = inspected->storage.get()) {
      const auto [uncounted, is_new] = uncounted_bytes.emplace(storage->id, storage->size_bytes);
      totals.storage_bytes = checked_add(totals.storage_bytes, is_new ? storage->size_bytes : 0);
      if (storage->is_shared() && !shared_views.insert(view_identity(*inspected)).second) {
        totals.repeated_element_count += tensor.element_count();
        continue;
      }
      size_bytes = std::min(size_bytes, uncounted->second);
      uncounted->second -= size_bytes;
    }
    totals.size_bytes = checked_add(totals.size_bytes, size_bytes);
  }
  return totals;
}

std::vector<Totals> totals_by_dtype(TensorList tensors) {
  std::vector<Totals> totals = totals_by_label(
      tensors, [](const InspectedTensor& inspected) { return inspected.tensor.dtype_name(); });
  std::sort(totals.begin(), totals.end(), [](const Totals& left, const Totals& right) {
    return std::tie(right.size_bytes, left.label) < std::tie(left.size_bytes, right.label);
  });
  return totals;
}

std::vector<Totals> totals_by_prefix(TensorList tensors, std::int64_t depth) {
  return totals_by_label(tensors, [&](const InspectedTensor& inspected) {
    return dotted_prefix(inspected.name, depth);
  });
}

}  // namespace tenspect
