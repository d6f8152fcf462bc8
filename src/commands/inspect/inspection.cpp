#include "commands/inspect/inspection.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "io/opening_plan.hpp"
#include "layout/slice.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kMostSliceErrors = 3;

InspectedInput describe_input(TensorFile& file, const StorageMap& storages) {
  InspectedInput input{file.path, file.naming, file.tensors.size()};
  for (FileInfo& info : file.files) {
    Metadata metadata = std::exchange(info.metadata, {});
    input.files.push_back({info});
    input.files.back().info.metadata = std::move(metadata);
  }
  std::unordered_map<std::string_view, std::size_t> places;
  for (const InspectedFile& each : input.files) {
    places.emplace(each.info.path, places.size());
  }
  for (const auto& use : storages.all()) {
    if (use->unused_bytes == 0 && use->is_unused_exact) {
      continue;
    }
    const auto place = places.find(use->file);
    InspectedFile& owner = input.files.at(place == places.end() ? 0 : place->second);
    owner.unused_bytes += use->unused_bytes;
    owner.is_unused_exact = owner.is_unused_exact && use->is_unused_exact;
  }
  return input;
}

/// Storage is mapped before anything is selected, so that a tensor left out still counts as a
/// reader. A path that several operands name is opened once, and so counts once.
class TensorLister {
 public:
  explicit TensorLister(const InspectRequest& request) : request_(request) {}

  Inspection run() && {
    std::vector<Operand> operands;
    for (const std::string& text : request_.operands) {
      operands.push_back(parse_operand(text));
      ++operands_left_[operands.back().path];
    }
    const ReadPlan reads = plan_opening(request_.operands);
    for (const Operand& operand : operands) {
      carry_on([&] { select(operand); });
    }
    if (!inspection_.selections.empty() &&
        carry_on([&] { apply_selection(request_.selection, inspection_.selections); })) {
      for (std::size_t i = 0; i < inspection_.selections.size(); ++i) {
        list(inspection_.selections[i], inputs_of_selections_[i]);
      }
    }
    if (inspection_.tensors.empty() && !inspection_.errors.empty()) {
      inspection_.inputs.clear();
    }
    return std::move(inspection_);
  }

 private:
  struct Opened {
    TensorFile file;
    std::size_t input;
  };

  template <class Work>
  bool carry_on(const Work& work) {
    try {
      work();
      return true;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) {
        throw;
      }
      inspection_.errors.push_back(error);
      return false;
    }
  }

  Opened& open_once(const Operand& first) {
    const std::string& path = first.path;
    if (const auto found = opened_.find(path); found != opened_.end()) {
      return found->second;
    }
    TensorFile file = operands_left_[path] == 0 && first.selector
                          ? open_to_pick(first, request_.open_options)
                          : open_operand({path}, request_.open_options);
    for (std::size_t i = 0; !file.tables.empty() && i < request_.operands.size(); ++i) {
      if (const Operand operand = parse_operand(request_.operands[i]);
          operand.path == path && operand.selector) {
        list_picked_items(*operand.selector, file);
      }
    }
    StorageMap storages(file.tensors, next_storage_id_);
    next_storage_id_ += std::ssize(storages.all());
    inspection_.notes.insert(inspection_.notes.end(), file.notes.begin(), file.notes.end());
    inspection_.inputs.push_back(describe_input(file, storages));
    inspection_.storages.push_back(std::move(storages));
    return opened_.emplace(path, Opened{std::move(file), inspection_.storages.size() - 1})
        .first->second;
  }

  void select(const Operand& operand) {
    const bool is_last_use = --operands_left_[operand.path] == 0;
    Opened& opened = open_once(operand);
    if (!is_last_use) {
      inspection_.selections.push_back(
          operand.selector ? selected_part(*operand.selector, opened.file) : opened.file);
    } else {
      if (operand.selector) {
        apply_selector(*operand.selector, opened.file);
      }
      inspection_.selections.push_back(std::move(opened.file));
    }
    inputs_of_selections_.push_back(opened.input);
  }

  void list(const TensorFile& file, std::size_t input) {
    std::vector<InspectedTensor> listed;
    listed.reserve(file.tensors.size());
    std::int64_t unsliced = 0;
    for (const NamedTensors::Entry& entry : file.tensors) {
      std::unique_ptr<const Layout> slice;
      try {
        if (request_.slice) {
          slice =
              std::make_unique<const Layout>(apply_slice(entry.tensor.layout(), *request_.slice));
        }
      } catch (const Error& error) {
        if (++unsliced <= kMostSliceErrors) {
          inspection_.errors.push_back(
              with_context(error, entry.tensor.provenance().file, entry.id));
        }
        continue;
      }
      listed.push_back({input, &entry, std::move(slice),
                        inspection_.storages[input].of(entry.tensor).get(),
                        entry.tensor.unreadable_reason()});
    }
    if (unsliced > kMostSliceErrors) {
      inspection_.errors.emplace_back(
          "the slice does not fit " + count_text(unsliced - kMostSliceErrors, "more tensor"),
          file.path);
    }
    if (inspection_.tensors.empty()) {
      inspection_.tensors = std::move(listed);
    } else {
      std::move(listed.begin(), listed.end(), std::back_inserter(inspection_.tensors));
    }
  }

  const InspectRequest& request_;
  Inspection inspection_;
  std::map<std::string, std::size_t> operands_left_;
  std::map<std::string, Opened> opened_;
  std::int64_t next_storage_id_ = 0;
  std::vector<std::size_t> inputs_of_selections_;
};

}  // namespace

Error InspectedTensor::blamed(const Error& error) const {
  return with_context(error, tensor().provenance().file, name());
}

Inspection list_tensors(const InspectRequest& request) { return TensorLister(request).run(); }

}  // namespace tenspect
