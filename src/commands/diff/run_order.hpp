#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "tenspect/diff.hpp"

namespace tenspect {

/// In the order in which `expected` was saved. The pairs that it lacks come last, as they were.
void sort_as_saved(std::vector<TensorDiff>& pairs, const NamedTensors& expected);

/// As saved, unless the names were saved sorted, as safetensors' library and a folder have them,
/// and no metadata says `order=run`.
/// Then the order is inferred from them: layers by number, modules by their usual names, and each
/// module after its parts, as hooks see them.
RunOrder sort_as_run(std::vector<TensorDiff>& pairs, const TensorFile& expected);

/// Stably, by `key(pair)`, which is called once for each.
template <class Key>
void sort_pairs_by(std::vector<TensorDiff>& pairs, const Key& key) {
  std::vector<std::pair<decltype(key(pairs.front())), std::size_t>> places;
  places.reserve(pairs.size());
  for (const TensorDiff& pair : pairs) {
    places.emplace_back(key(pair), places.size());
  }
  std::sort(places.begin(), places.end());
  std::vector<TensorDiff> sorted;
  sorted.reserve(pairs.size());
  for (const auto& place : places) {
    sorted.push_back(std::move(pairs[place.second]));
  }
  pairs = std::move(sorted);
}

}  // namespace tenspect
