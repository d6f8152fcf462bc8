#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tenspect/error.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// Tensors of mixed rank and dtype under any hashable id, in insertion order.
/// Lookup, registration and removal take constant time. References stay valid until removal.
template <class Id, class Hash = std::hash<Id>>
class TensorContainer {
 public:
  struct Entry {
    Id id;
    Tensor tensor;
  };

  TensorContainer() = default;
  TensorContainer(const TensorContainer& other) {
    for (const Entry& entry : other) {
      register_tensor(entry.id, entry.tensor);
    }
  }
  TensorContainer(TensorContainer&&) noexcept = default;
  TensorContainer& operator=(const TensorContainer& other) {
    if (this != &other) {
      *this = TensorContainer(other);
    }
    return *this;
  }
  TensorContainer& operator=(TensorContainer&&) noexcept = default;
  ~TensorContainer() = default;

  /// Adds a tensor at the end, or replaces the one under `id` where it stands.
  void register_tensor(Id id, Tensor tensor) {
    if (const auto found = positions_.find(id); found != positions_.end()) {
      found->second->tensor = std::move(tensor);
      return;
    }
    std::list<Entry> added;
    added.push_back({std::move(id), std::move(tensor)});
    positions_.emplace(added.front().id, added.begin());
    entries_.splice(entries_.end(), added);
  }

  /// Makes room for `count` tensors in all, so that adding them takes less time.
  void reserve(std::size_t count) { positions_.reserve(count); }

  /// The tensor under `id`, or null.
  [[nodiscard]] const Tensor* get(const Id& id) const {
    const auto found = positions_.find(id);
    return found == positions_.end() ? nullptr : &found->second->tensor;
  }

  /// As `get`, but throws `Error` if the tensor has another rank.
  template <std::size_t Rank>
  [[nodiscard]] const Tensor* get(const Id& id) const {
    const Tensor* tensor = get(id);
    if (tensor != nullptr && tensor->rank() != Rank) {
      throw Error("the tensor has rank " + std::to_string(tensor->rank()) + ", not " +
                  std::to_string(Rank));
    }
    return tensor;
  }

  /// Takes out the tensor under `id`, if there is one.
  std::optional<Tensor> remove(const Id& id) {
    const auto found = positions_.find(id);
    if (found == positions_.end()) {
      return std::nullopt;
    }
    const auto position = found->second;
    std::optional<Tensor> tensor = std::move(position->tensor);
    positions_.erase(found);
    entries_.erase(position);
    return tensor;
  }

  /// As `remove`, but throws `Error`, and removes nothing, if the tensor has another rank.
  template <std::size_t Rank>
  std::optional<Tensor> remove(const Id& id) {
    return get<Rank>(id) == nullptr ? std::nullopt : remove(id);
  }

  [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }
  [[nodiscard]] bool empty() const noexcept { return entries_.empty(); }

  [[nodiscard]] std::vector<Id> ids() const {
    std::vector<Id> ids;
    ids.reserve(size());
    for (const Entry& entry : entries_) {
      ids.push_back(entry.id);
    }
    return ids;
  }

  [[nodiscard]] auto begin() const noexcept { return entries_.cbegin(); }
  [[nodiscard]] auto end() const noexcept { return entries_.cend(); }

 private:
  std::list<Entry> entries_;
  // Keys refer into `entries_`, so that each id is stored once.
  std::unordered_map<std::reference_wrapper<const Id>, typename std::list<Entry>::iterator, Hash,
                     std::equal_to<Id>>  // NOLINT(modernize-use-transparent-functors)
      positions_;
};

/// What a file opens into.
using NamedTensors = TensorContainer<std::string>;

}  // namespace tenspect
