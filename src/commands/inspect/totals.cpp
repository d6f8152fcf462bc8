#include "commands/inspect/totals.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <unordered_map>

#include "base/checked.hpp"
#include "commands/name_prefix.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

/// Equal for tensors that read the same elements in the same way.
auto view_identity(const InspectedTensor& inspected) {
  const Layout& layout = inspected.tensor().layout();
  const ByteRange* saved = saved_bytes_of(inspected.tensor());
  return std::tuple(inspected.storage->id, saved != nullptr ? saved->offset_bytes : 0,
                    inspected.tensor().dtype(), layout.offset(), layout.shape(), layout.strides());
}

struct StorageReader {
  std::int64_t storage_id;
  std::int64_t storage_bytes;
  std::int64_t size_bytes;
  const InspectedTensor* inspected;
};

/// `readers` are all that read one storage.
void add_storage(std::span<const StorageReader> readers, Totals& totals) {
  const std::int64_t storage_bytes = readers.front().storage_bytes;
  std::int64_t size_bytes = 0;
  std::set<decltype(view_identity(*readers.front().inspected))> views;
  for (const StorageReader& reader : readers) {
    if (readers.size() == 1 || views.insert(view_identity(*reader.inspected)).second) {
      size_bytes += std::min(reader.size_bytes, storage_bytes - size_bytes);
    } else {
      totals.repeated_element_count += reader.inspected->tensor().element_count();
    }
  }
  totals.size_bytes = checked_add(totals.size_bytes, size_bytes);
  totals.storage_bytes = checked_add(totals.storage_bytes, storage_bytes);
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
  std::vector<StorageReader> readers;
  readers.reserve(tensors.size());
  for (const InspectedTensor* inspected : tensors) {
    const Tensor& tensor = inspected->tensor();
    totals.element_count = checked_add(totals.element_count, tensor.element_count());
    totals.is_quantised = totals.is_quantised || is_packed(tensor.dtype());
    if (const StorageUse* storage = inspected->storage) {
      readers.push_back({storage->id, storage->size_bytes, tensor.size_bytes(), inspected});
    } else {
      totals.size_bytes = checked_add(totals.size_bytes, tensor.size_bytes());
    }
  }
  std::sort(readers.begin(), readers.end(),
            [](const auto& left, const auto& right) { return left.storage_id < right.storage_id; });
  for (auto first = readers.begin(); first != readers.end();) {
    const auto last = std::find_if(first, readers.end(), [&](const StorageReader& reader) {
      return reader.storage_id != first->storage_id;
    });
    add_storage({first, last}, totals);
    first = last;
  }
  return totals;
}

std::vector<Totals> totals_by_dtype(TensorList tensors) {
  std::vector<Totals> totals = totals_by_label(
      tensors, [](const InspectedTensor& inspected) { return inspected.tensor().dtype_name(); });
  std::sort(totals.begin(), totals.end(), [](const Totals& left, const Totals& right) {
    return std::tie(right.size_bytes, left.label) < std::tie(left.size_bytes, right.label);
  });
  return totals;
}

std::vector<Totals> totals_by_prefix(TensorList tensors, std::int64_t depth, SortKey order) {
  std::vector<Totals> totals = totals_by_label(tensors, [&](const InspectedTensor& inspected) {
    return name_prefix(inspected.name(), depth);
  });
  if (order == SortKey::Size || order == SortKey::Elements) {
    const auto amount = order == SortKey::Size ? &Totals::size_bytes : &Totals::element_count;
    std::stable_sort(totals.begin(), totals.end(), [&](const Totals& left, const Totals& right) {
      return left.*amount > right.*amount;
    });
  }
  return totals;
}

}  // namespace tenspect
