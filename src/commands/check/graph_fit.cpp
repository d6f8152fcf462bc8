#include "commands/check/graph_fit.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "checkpoint/operand.hpp"
#include "commands/check/rules.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

/// A tensor as an engine would be handed it.
struct FedTensor {
  std::string file;
  const NamedTensors::Entry* entry = nullptr;
  /// Without what its folder put in front.
  std::string own_name;
  Naming naming = Naming::Stored;
};

/// The tensors of one run of the model.
struct Feed {
  std::string path;
  /// What the names of its tensors start with.
  std::string prefix;
  std::map<std::string, FedTensor, decltype(&natural_less)> by_input{natural_less};
};

FedTensor fed_tensor(const TensorFile& operand, const NamedTensors::Entry& entry) {
  const std::string& file = entry.tensor.provenance().file;
  FedTensor fed{file.empty() ? operand.path : file, &entry, entry.id, operand.naming};
  const std::string folder = as_folder(operand.path);
  if (file.starts_with(folder)) {
    std::string dotted = std::string(folder_of(file).substr(folder.size())) + stem_of(file);
    std::ranges::replace(dotted, '/', '.');
    if (entry.id == dotted) {
      fed.own_name = stem_of(file);
      fed.naming = Naming::FromStem;
    } else if (entry.id.starts_with(dotted + ".")) {
      fed.own_name = entry.id.substr(dotted.size() + 1);
    }
  }
  return fed;
}

/// Sorts tensors into feeds.
class FeedCollector {
 public:
  explicit FeedCollector(std::span<const GraphValue> inputs) {
    const auto is_required = [](const GraphValue& input) { return !input.is_optional; };
    if (std::ranges::count_if(inputs, is_required) == 1) {
      only_input_ = std::ranges::find_if(inputs, is_required)->name;
    }
    for (const GraphValue& input : inputs) {
      input_names_.insert(input.name);
    }
  }

  void add(const TensorFile& operand) {
    std::unordered_map<std::string_view, const FileInfo*> infos;
    for (const FileInfo& info : operand.files) {
      infos.emplace(info.path, &info);
    }
    feed_of_file_.clear();
    for (const NamedTensors::Entry* entry : in_natural_order(operand.tensors)) {
      FedTensor fed = fed_tensor(operand, *entry);
      const auto info = infos.find(fed.file);
      const bool is_whole = info != infos.end() && info->second->role == FileRole::Whole;
      std::string input = fed.own_name;
      const std::string prefix = entry->id.substr(0, entry->id.size() - input.size());
      const auto feed_at = [&](auto& known, const std::string& path) -> Feed& {
        const auto [place, is_new] = known.try_emplace(path, feeds_.size());
        return is_new ? feeds_.emplace_back(Feed{path, prefix}) : feeds_[place->second];
      };
      Feed* feed = nullptr;
      if (only_input_ && fed.naming == Naming::FromStem && !input_names_.contains(input)) {
        input = *only_input_;
      } else if (is_whole && info->second->tensor_count == 1) {
        const std::string folder(folder_of(fed.file));
        feed = &feed_at(feed_of_folder_, folder);
        feed->path = feed->by_input.empty() ? fed.file : folder.empty() ? "." : folder;
      }
      if (feed == nullptr || feed->by_input.contains(input)) {
        feed = &feed_at(feed_of_file_, is_whole ? fed.file : operand.path);
      }
      feed->by_input.emplace(std::move(input), std::move(fed));
    }
  }

  [[nodiscard]] const std::vector<Feed>& feeds() const { return feeds_; }
  [[nodiscard]] bool is_input(const std::string& name) const { return input_names_.contains(name); }

 private:
  /// A tensor without a name is taken for it.
  std::optional<std::string> only_input_;
  std::unordered_set<std::string> input_names_;
  std::vector<Feed> feeds_;
  std::unordered_map<std::string, std::size_t> feed_of_file_;
  std::unordered_map<std::string, std::size_t> feed_of_folder_;
};

/// Engines take text in any of NumPy's forms.
bool has_dtype_of(const Tensor& tensor, const GraphValue& input) {
  return input.dtype_name.empty() || input.dtype_name == tensor.dtype_name() ||
         (input.dtype_name == "string" &&
          matches_one_of("bytes object", std::string(tensor.dtype_name())));
}

void add_misfits(const Feed& feed, std::span<const GraphValue> inputs,
                 const FeedCollector& collector, const Selection& selection,
                 std::vector<CheckFailure>& failures) {
  // Looking for near names takes a pass over all of them.
  constexpr std::size_t kFailuresWithSuggestions = 10;
  std::vector<std::string> strangers;
  for (const auto& [name, fed] : feed.by_input) {
    if (!collector.is_input(name) && selection.keeps(fed.entry->id)) {
      strangers.push_back(name);
    }
  }
  ExtentBindings bindings;
  for (const GraphValue& input : inputs) {
    const auto found = feed.by_input.find(input.name);
    if (found == feed.by_input.end()) {
      if (!input.is_optional && selection.keeps(feed.prefix + input.name)) {
        const bool suggests = !strangers.empty() && failures.size() < kFailuresWithSuggestions;
        failures.push_back(
            {feed.path, feed.prefix + input.name, CheckRule::Missing,
             fmt::format(
                 "the model takes {} {}, but there is no such tensor{}",
                 input.dtype_name.empty() ? "any dtype" : input.dtype_name,
                 ShapePattern(input).text(),
                 suggests ? " (nearest: " + nearest_names(input.name, strangers)[0] + ")" : ""),
             std::nullopt});
      }
      continue;
    }
    const auto& [name, tensor] = *found->second.entry;
    if (!selection.keeps(name)) {
      continue;
    }
    const std::string& file = found->second.file;
    if (auto misfit = ShapePattern(input).misfit(tensor.shape(), name, bindings)) {
      failures.push_back({file, name, CheckRule::ShapeFits, std::move(*misfit), std::nullopt});
    }
    if (!has_dtype_of(tensor, input)) {
      failures.push_back({file, name, CheckRule::DTypeIs,
                          fmt::format("the dtype is {}, but the model takes {}",
                                      dtype_label(tensor), input.dtype_name),
                          std::nullopt});
    }
  }
  for (const std::string& name : strangers) {
    const FedTensor& fed = feed.by_input.at(name);
    failures.push_back({fed.file, fed.entry->id, CheckRule::Extra,
                        "the model has no such input, so leave it out or exclude it",
                        std::nullopt});
  }
}

}  // namespace

std::vector<GraphValue> graph_inputs_of(const std::string& path) {
  return in_context(path, {}, [&] {
    TensorFile model = open(path);
    const auto has_graph = [](const FileInfo& file) { return file.graph.has_value(); };
    if (std::ranges::count_if(model.files, has_graph) != 1) {
      fail(ErrorKind::BadUsage, Hint{"to record other rules use {}", {{"write_spec", ""}}},
           "this is not one ONNX model, so it states no inputs");
    }
    std::vector<GraphValue>& inputs = std::ranges::find_if(model.files, has_graph)->graph->inputs;
    if (inputs.empty()) {
      fail("the model's graph has no input");
    }
    for (const GraphValue& input : inputs) {
      if (!input.is_optional && matches_one_of("sequence map sparse opaque", input.dtype_name)) {
        fail(ErrorKind::Unsupported, "the input '{}' is of type {}; only tensors are checked",
             excerpt(input.name), input.dtype_name);
      }
    }
    return std::move(inputs);
  });
}

std::vector<CheckFailure> graph_misfits(std::span<const TensorFile> files,
                                        std::span<const GraphValue> inputs,
                                        const Selection& selection) {
  FeedCollector collector(inputs);
  for (const TensorFile& file : files) {
    collector.add(file);
  }
  std::vector<CheckFailure> failures;
  for (const Feed& feed : collector.feeds()) {
    const auto is_selected = [&](const auto& fed) { return selection.keeps(fed.second.entry->id); };
    if (std::ranges::any_of(feed.by_input, is_selected)) {
      add_misfits(feed, inputs, collector, selection, failures);
    }
  }
  return failures;
}

}  // namespace tenspect
