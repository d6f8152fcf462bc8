#include "commands/diff/run_order.hpp"

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "base/names.hpp"
#include "base/text.hpp"
#include "commands/diff/module_names.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kLayersStage =
    std::ranges::find_if(
        kModuleStages,
        [](const ModuleStage& stage) { return stage.roles.empty() && stage.others.empty(); }) -
    kModuleStages.begin();
/// The numbers in these count no layers.
constexpr std::string_view kNumberedModules = "ln_[12] ln[12] norm[12] fc[12] lin[12] linear[12]";
/// That of no layer, so that what has no number follows the layers.
constexpr std::int64_t kNoLayerNumber = INT64_MAX;

/// The first that has it.
std::size_t module_stage(const std::string& word) {
  const auto* const row = std::ranges::find_if(kModuleStages, [&](const ModuleStage& stage) {
    return matches_one_of(stage.roles, word) || matches_one_of(stage.others, word);
  });
  return row == kModuleStages.end() ? kLayersStage
                                    : static_cast<std::size_t>(row - kModuleStages.begin());
}

/// Where one part of a dotted name runs among its siblings.
struct ModulePlace {
  std::size_t stage = kLayersStage;
  std::int64_t layer = kNoLayerNumber;
  /// Of "attn_norm" in "attn_norm-3".
  std::size_t stage_in_layer = 0;
  std::string word;

  bool operator<(const ModulePlace& other) const {
    const auto own = std::tie(stage, layer, stage_in_layer);
    const auto others = std::tie(other.stage, other.layer, other.stage_in_layer);
    return own != others ? own < others : natural_less(word, other.word);
  }
};

ModulePlace module_place(std::string_view part) {
  constexpr std::string_view kDigits = "0123456789";
  std::string word = lower_case(part);
  const std::size_t start = word.find_first_of(kDigits);
  if (start == std::string::npos || matches_one_of(kNumberedModules, word)) {
    return {module_stage(word), kNoLayerNumber, 0, std::move(word)};
  }
  const std::size_t end = std::min(word.find_first_not_of(kDigits, start), word.size());
  // The module is named after the number, as in "layer3_attn", or else before it.
  const std::string module = end < word.size()
                                 ? word.substr(end + 1)
                                 : word.substr(0, word.find_last_not_of("-_0123456789") + 1);
  return {kLayersStage, to_integer(word.substr(start, end - start)).value_or(kNoLayerNumber),
          module_stage(module), std::move(word)};
}

/// Safetensors' library sorts the names of each dtype apart.
bool are_names_saved_sorted(const NamedTensors& tensors) {
  std::map<std::pair<std::string, DType>, std::string_view> last_names;
  return std::all_of(tensors.begin(), tensors.end(), [&](const NamedTensors::Entry& entry) {
    const std::string_view last =
        std::exchange(last_names[{entry.tensor.provenance().file, entry.tensor.dtype()}], entry.id);
    return last <= entry.id || natural_less(last, entry.id);
  });
}

bool states_order_run(const TensorFile& file) {
  return file.files.size() == 1 &&
         std::ranges::any_of(file.files.front().metadata, [](const MetadataEntry& entry) {
           const auto* const text = std::get_if<std::string>(&entry.value.value);
           return entry.key == "order" && text != nullptr && *text == "run";
         });
}

}  // namespace

void sort_as_saved(std::vector<TensorDiff>& pairs, const NamedTensors& expected) {
  std::unordered_map<std::string_view, std::size_t> positions;
  for (const NamedTensors::Entry& entry : expected) {
    positions.emplace(entry.id, positions.size());
  }
  sort_pairs_by(pairs, [&](const TensorDiff& pair) {
    const auto found = positions.find(pair.name);
    return found == positions.end() ? positions.size() : found->second;
  });
}

RunOrder sort_as_run(std::vector<TensorDiff>& pairs, const TensorFile& expected) {
  if (pairs.size() < 2 || states_order_run(expected) || !are_names_saved_sorted(expected.tensors)) {
    sort_as_saved(pairs, expected.tensors);
    return RunOrder::Saved;
  }
  std::unordered_map<std::string, ModulePlace> known;
  sort_pairs_by(pairs, [&](const TensorDiff& pair) {
    std::string name = pair.name;
    std::ranges::replace(name, '/', '.');
    std::vector<ModulePlace> places;
    for (const std::string_view part : words_of(name, '.')) {
      const auto [place, is_new] = known.try_emplace(std::string(part));
      places.push_back(is_new ? place->second = module_place(part) : place->second);
    }
    // A module's own output follows those of its parts.
    places.push_back({kModuleStages.size()});
    return places;
  });
  return RunOrder::Inferred;
}

}  // namespace tenspect
