#include "commands/diff/optimiser_state.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/names.hpp"
#include "base/text.hpp"
#include "checkpoint/weights.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

/// Of the name `OPTIMISER state.NUMBER.KEY`.
struct StatePlace {
  std::string_view file;
  /// Empty, or it ends with a dot.
  std::string_view optimiser;
  std::int64_t number = 0;

  friend bool operator<(const StatePlace& left, const StatePlace& right) {
    return std::tie(left.file, left.optimiser, left.number) <
           std::tie(right.file, right.optimiser, right.number);
  }
};

std::optional<StatePlace> state_place(const NamedTensors::Entry& entry) {
  constexpr std::string_view kState = "state.";
  const std::string_view name = entry.id;
  const std::size_t start = name.rfind(kState);
  if (start == std::string_view::npos || (start > 0 && name[start - 1] != '.')) {
    return std::nullopt;
  }
  const std::string_view rest = name.substr(start + kState.size());
  const std::size_t dot = rest.find('.');
  const std::optional<std::int64_t> number = to_integer(rest.substr(0, dot));
  if (!number || dot == std::string_view::npos) {
    return std::nullopt;
  }
  return StatePlace{entry.tensor.provenance().file, name.substr(0, start), *number};
}

using ParameterNames = std::unordered_map<std::int64_t, std::string>;

/// By optimiser, as the file itself calls it. Each group has the lists `params` and `param_names`.
std::map<std::string, ParameterNames> parameter_names_in(const Metadata& metadata) {
  std::unordered_map<std::string_view, const MetadataValue::List*> lists;
  for (const MetadataEntry& entry : metadata) {
    if (const auto* list = std::get_if<MetadataValue::List>(&entry.value.value)) {
      lists.emplace(entry.key, list);
    }
  }
  std::map<std::string, ParameterNames> optimisers;
  for (const auto& [key, numbers] : lists) {
    const std::size_t groups = key.rfind("param_groups.");
    if (groups == std::string_view::npos || !key.ends_with(".params")) {
      continue;
    }
    ParameterNames& known = optimisers[std::string(key.substr(0, groups))];
    const auto names = lists.find(std::string(key.substr(0, key.rfind('.'))) + ".param_names");
    if (names == lists.end() || names->second->size() != numbers->size()) {
      continue;
    }
    for (std::size_t i = 0; i < numbers->size(); ++i) {
      const auto* number = std::get_if<std::int64_t>(&(*numbers)[i].value);
      const auto* name = std::get_if<std::string>(&(*names->second)[i].value);
      if (number != nullptr && name != nullptr) {
        known.emplace(*number, *name);
      }
    }
  }
  return optimisers;
}

using NamesByShape = std::map<Shape, std::shared_ptr<std::vector<std::string>>>;

/// Only floats are trained, and running statistics and a generator's or scheduler's state are not.
NamesByShape parameters_by_shape(const NamedTensors& tensors) {
  NamesByShape parameters;
  for (const NamedTensors::Entry& entry : tensors) {
    const DTypeKind kind = kind_of(entry.tensor.dtype());
    if ((kind == DTypeKind::Float || kind == DTypeKind::Complex) && !state_place(entry) &&
        !matches_one_of("*rng_state* *random_states* *scheduler.* *param_groups.* "
                        "*running_mean *running_var",
                        entry.id)) {
      auto& names = parameters[entry.tensor.shape()];
      names = names ? names : std::make_shared<std::vector<std::string>>();
      names->push_back(entry.id);
    }
  }
  for (const auto& [shape, names] : parameters) {
    std::ranges::sort(*names, natural_less);
  }
  return parameters;
}

/// In the file of `state`, which "::NAME" may have left out, or else in its folder.
NamesByShape parameters_beside(const std::string& state) {
  try {
    const Store& store = store_for(state);
    if (!store.is_file(state)) {
      return {};
    }
    if (NamesByShape own = parameters_by_shape(open(state).tensors); !own.empty()) {
      return own;
    }
    std::vector<std::string> files;
    const std::string folder(folder_of(state));
    for (StoreEntry& entry : store.list(folder.empty() ? "." : folder)) {
      if (entry.kind == EntryKind::File &&
          matches_one_of("*model* *weights*", lower_case(file_name_of(entry.key)))) {
        files.push_back(std::move(entry.key));
      }
    }
    const std::vector<Weights> models = find_weights(store, files, ModelSign::Config, {});
    return models.empty() ? NamesByShape{}
                          : parameters_by_shape(open_weights(store, models.front(), {}).tensors);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled) {
      throw;
    }
    return {};  // The model is no operand, so its faults must not fail the diff.
  }
}

/// The shape of the parameter that a part of a state stands for. Adafactor keeps a matrix's second
/// moments as one factor for its rows and one for its columns, and the first gives both extents.
Shape parameter_shape(const NamedTensors::Entry& state, const NamedTensors& tensors) {
  Shape shape = state.tensor.shape();
  const auto partner = [&](std::string_view key, std::string_view other) -> const Tensor* {
    const std::string& name = state.id;
    const Tensor* const found =
        name.ends_with(key)
            ? tensors.get(name.substr(0, name.size() - key.size()) + std::string(other))
            : nullptr;
    return found != nullptr && found->rank() > 0 && !shape.empty() ? found : nullptr;
  };
  if (const Tensor* kept = partner(".row_var", ".col_var")) {  // PyTorch's keeps the unit axis.
    shape.back() = kept->shape().back();
  } else if (const Tensor* columns = partner(".exp_avg_sq_row", ".exp_avg_sq_col")) {
    shape.push_back(columns->shape().back());
  }
  return shape;
}

/// The optimisers of one operand.
class StateOwners {
 public:
  explicit StateOwners(const TensorFile& operand) : operand_(&operand) {
    for (const FileInfo& file : operand.files) {
      optimisers_.emplace(file.path, parameter_names_in(file.metadata));
    }
    for (const NamedTensors::Entry& entry : operand.tensors) {
      if (const std::optional<StatePlace> place = state_place(entry)) {
        const auto size_of = [](const Shape& shape) {
          return std::pair(std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies()),
                           shape.size());
        };
        Shape& largest = largest_[*place];
        largest = std::ranges::max(largest, parameter_shape(entry, operand.tensors), {}, size_of);
      }
    }
  }

  [[nodiscard]] std::optional<std::string> parameter_of(const StatePlace& place) const {
    const ParameterNames* const names = names_of(place);
    return names != nullptr && names->contains(place.number)
               ? std::optional(names->at(place.number))
               : std::nullopt;
  }

  /// Null if there is none. The largest part of a state has its parameter's shape, and `step` not.
  [[nodiscard]] std::shared_ptr<const std::vector<std::string>> candidates_for(
      const StatePlace& place) {
    const auto largest = largest_.find(place);
    if (largest == largest_.end() || names_of(place) == nullptr) {
      return nullptr;
    }
    if (!parameters_) {
      parameters_ = parameters_by_shape(operand_->tensors);
      if (parameters_->empty()) {
        parameters_ = parameters_beside(std::string(place.file));
      }
    }
    const auto found = parameters_->find(largest->second);
    return found == parameters_->end() ? nullptr : found->second;
  }

 private:
  /// Null if the file has no such optimiser. A folder puts a prefix before the file's own names.
  [[nodiscard]] const ParameterNames* names_of(const StatePlace& place) const {
    const ParameterNames* found = nullptr;
    std::size_t longest = 0;
    if (const auto file = optimisers_.find(place.file); file != optimisers_.end()) {
      for (const auto& [optimiser, names] : file->second) {
        if (place.optimiser.ends_with(optimiser) && optimiser.size() >= longest) {
          found = &names;
          longest = optimiser.size();
        }
      }
    }
    return found;
  }

  const TensorFile* operand_;
  /// By file.
  std::map<std::string_view, std::map<std::string, ParameterNames>> optimisers_;
  std::map<StatePlace, Shape> largest_;
  std::optional<NamesByShape> parameters_;
};

}  // namespace

void name_state_owners(const TensorFile& expected, const TensorFile& actual,
                       std::vector<TensorDiff>& pairs) {
  std::optional<StateOwners> in_expected;
  std::optional<StateOwners> in_actual;
  for (TensorDiff& pair : pairs) {
    const std::optional<StatePlace> first =
        pair.expected ? state_place(*pair.expected) : std::nullopt;
    const std::optional<StatePlace> second = pair.actual ? state_place(*pair.actual) : std::nullopt;
    if (!first && !second) {
      continue;
    }
    if (!in_expected) {
      in_expected.emplace(expected);
      in_actual.emplace(actual);
    }
    StateOwner owner{first ? in_expected->parameter_of(*first) : std::nullopt};
    if (!owner.parameter && second) {
      owner.parameter = in_actual->parameter_of(*second);
    }
    if (!owner.parameter && !pair.passes) {
      owner.candidates = first ? in_expected->candidates_for(*first) : nullptr;
      if (!owner.candidates && second) {
        owner.candidates = in_actual->candidates_for(*second);
      }
    }
    if (owner.parameter || owner.candidates) {
      pair.owner = std::move(owner);
    }
  }
}

}  // namespace tenspect
