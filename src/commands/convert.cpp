#include "commands/convert.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "checkpoint/folder.hpp"
#include "checkpoint/operand.hpp"
#include "checkpoint/overwrite_guard.hpp"
#include "checkpoint/save.hpp"
#include "commands/convert_map.hpp"
#include "commands/hint_trial.hpp"
#include "commands/renaming.hpp"
#include "commands/reruns.hpp"
#include "commands/unpicked_scales.hpp"
#include "formats/format.hpp"
#include "io/opening_plan.hpp"
#include "io/store.hpp"
#include "tensor/cast_rules.hpp"

namespace tenspect {
namespace {

struct ConvertInputs {
  /// After each operand's `::NAME`.
  std::vector<TensorFile> files;
  /// All that the files hold, picked or not.
  NamedTensors held;
};

ConvertInputs open_inputs(std::span<const Operand> operands, const OpenOptions& options) {
  ConvertInputs inputs;
  // Operands that pick from one file in a row open it once.
  for (auto first = operands.begin(); first != operands.end();) {
    const auto end = std::find_if(first + 1, operands.end(), [&](const Operand& next) {
      return !first->selector || !next.selector || next.path != first->path;
    });
    TensorFile file = open_operand({first->path, {}}, options);
    for (auto operand = first; operand != end && operand->selector; ++operand) {
      list_picked_items(*operand->selector, file);
    }
    for (const auto& [name, tensor] : file.tensors) {
      inputs.held.register_tensor(name, tensor);
    }
    for (; first + 1 != end; ++first) {
      inputs.files.push_back(selected_part(*first->selector, file));
    }
    if (first->selector) {
      apply_selector(*first->selector, file);
    }
    inputs.files.push_back(std::move(file));
    ++first;
  }
  return inputs;
}

NamedTensors merged_tensors(std::span<const TensorFile> inputs, const Selection& selection) {
  NamedTensors merged;
  for (const TensorFile& input : inputs) {
    for (const auto& [name, tensor] : input.tensors) {
      if (!selection.keeps(name)) {
        continue;
      }
      if (const Tensor* const other = merged.get(name)) {
        throw Error(fmt::format("{} has a tensor of this name too (rename one first, or put the "
                                "files in a folder and convert that)",
                                other->provenance().file),
                    input.path, name);
      }
      merged.register_tensor(name, tensor);
    }
  }
  if (merged.empty()) {
    throw Error(ErrorKind::NotFound, "there is no tensor to convert", {},
                inputs.size() == 1 ? inputs[0].path : "");
  }
  return merged;
}

/// The tensors to cast and rename, each with the inputs' tensors that it is made of.
std::vector<MappedTensor> picked_and_mapped(const ConvertInputs& inputs,
                                            const ConvertRequest& request,
                                            std::vector<std::string>& notes) {
  return mapped_selection(
      request.map, merged_tensors(inputs.files, selection_before(request.map, request.selection)),
      request.selection, notes);
}

/// Fills `tensors`, `cast_counters` and `size_bytes`, and says what became of the inputs' tensors.
Carried cast_and_rename(const ConvertInputs& inputs, const ConvertRequest& request,
                        Conversion& conversion) {
  const std::vector<MappedTensor> mapped = picked_and_mapped(inputs, request, conversion.notes);
  const NamedTensors sources = results_of(mapped);
  require_room_for(request.output_path, sources.size());
  CastCounters counters;
  const NamedTensors results = apply_casts(request.casts, sources, &counters);
  const std::vector<std::string> old_names = sources.ids();
  const std::vector<std::string> new_names = renamed(request.renames, old_names);

  UnpickedScales unpicked(inputs.files, &inputs.held);
  Carried carried;
  std::unordered_set<std::string_view> carried_names;
  auto name = new_names.begin();
  auto origin = mapped.begin();
  for (const NamedTensors::Entry& entry : results) {
    for (const NamedTensors::Entry& source : origin->sources) {
      unpicked.require_cast_keeps_codes(source.id, source.tensor, entry.tensor.dtype());
      // Ops may drop or change values, and a map may copy one tensor to two names.
      if (!origin->ops && carried_names.insert(source.id).second) {
        carried.tensors.push_back({source.tensor, entry.tensor.dtype()});
      }
    }
    if (const auto counter = counters.find(entry.id); counter != counters.end()) {
      conversion.cast_counters.emplace(*name, std::move(counter->second));
    }
    conversion.tensors.register_tensor(*name++, entry.tensor);
    if ((origin++)->tensor.value().handle().is_existing()) {
      conversion.size_bytes = checked_add(conversion.size_bytes, entry.tensor.size_bytes());
    }
  }
  // Under the old names, which are those that a hint must use.
  require_values_writable(request.output_path, results);
  if (!request.renames.empty() && new_names == old_names) {
    conversion.notes.emplace_back("the renaming changed no name");
  }
  if (!request.casts.empty() && counters.empty()) {
    conversion.notes.emplace_back(kIdleCastNote);
  }
  return carried;
}

void attempt_conversion(const ConvertInputs& inputs, ConvertRequest request,
                        std::span<const Setting> settings) {
  for (const Setting& setting : settings) {
    if (setting.name == "cast") {
      request.casts.push_back(parse_cast_rules({&setting.value, 1}).front());
    } else if (setting.name == "exclude") {
      request.selection.exclude.push_back(setting.value);
    } else {
      fail("{} cannot be tried", setting.name);
    }
  }
  Conversion conversion;
  cast_and_rename(inputs, request, conversion);
}

void add_metadata(std::span<const TensorFile> inputs, const Writer& writer,
                  Conversion& conversion) {
  std::vector<FileInfo> files;
  for (const TensorFile& input : inputs) {
    files.insert(files.end(), input.files.begin(), input.files.end());
  }
  MergedMetadata merged = merge_metadata(files);
  if (writer.metadata_room == MetadataRoom::None) {
    if (!merged.entries.empty()) {
      conversion.notes.push_back(fmt::format("left out {}: a {} file has no room for metadata",
                                             count_text(std::ssize(merged.entries), "metadata key"),
                                             writer.extension));
    }
    return;
  }
  // Transformers looks for this key. The writer adds it only beside other metadata.
  if (writer.extension == ".safetensors" && merged.entries.empty() &&
      std::ranges::any_of(files, [](const FileInfo& file) { return file.format == "pytorch"; })) {
    merged.entries.push_back({"format", {std::string("pt")}});
  }
  constexpr std::size_t kMostConflictNotes = 5;
  for (std::size_t i = 0; i < std::min(merged.conflicts.size(), kMostConflictNotes); ++i) {
    const MetadataConflict& conflict = merged.conflicts[i];
    conversion.notes.push_back(
        fmt::format("the metadata key '{}' conflicts: kept the value of {}, not that of {}",
                    excerpt(conflict.key), conflict.kept_file, conflict.dropped_file));
  }
  if (merged.conflicts.size() > kMostConflictNotes) {
    conversion.notes.push_back(count_text(std::ssize(merged.conflicts), "metadata key") +
                               " conflict in all");
  }
  conversion.metadata = std::move(merged.entries);
  conversion.metadata_conflicts = std::move(merged.conflicts);
}

void split_into_shards(const std::string& model_path, std::int64_t max_shard_bytes,
                       Conversion& conversion) {
  const ShardPlan& plan =
      conversion.shards.emplace(plan_shards(model_path, conversion.tensors, max_shard_bytes));
  const std::int64_t oversized = std::ranges::count_if(
      plan.shards,
      [&](const ShardPlan::Shard& shard) { return shard.size_bytes > max_shard_bytes; });
  if (oversized > 0) {
    conversion.notes.push_back(
        fmt::format("the shard size is exceeded by {}, since no tensor is split",
                    count_text(oversized, "file")));
  }
  // Shards are for transformers, which looks for this key whatever the source.
  if (conversion.metadata.empty()) {
    conversion.metadata.push_back({"format", {std::string("pt")}});
  }
}

Conversion conversion_of(ConvertInputs inputs, const ConvertRequest& request) {
  apply_selection(selection_before(request.map, request.selection), inputs.files);
  Conversion conversion;
  for (const TensorFile& file : inputs.files) {
    std::ranges::copy(file.notes, std::back_inserter(conversion.notes));
    std::ranges::copy(file.skipped, std::back_inserter(conversion.skipped));
  }
  Carried carried;
  try {
    carried = cast_and_rename(inputs, request, conversion);
  } catch (const Error& error) {
    throw with_tried_hint(error, [&](std::span<const Setting> settings) {
      attempt_conversion(inputs, request, settings);
    });
  }
  add_metadata(inputs.files, writer_for(request.output_path), conversion);
  carried.metadata = conversion.metadata;
  std::vector<std::string> replaced_paths{request.output_path};
  if (request.max_shard_bytes) {
    split_into_shards(request.output_path, *request.max_shard_bytes, conversion);
    replaced_paths = conversion.shards.value().paths();
  }
  for (const std::string& path : replaced_paths) {
    require_no_loss(path, inputs.files, request.other_inputs, &carried);
  }
  return conversion;
}

/// Where the existing output turns up among the operands.
enum class OutputPlace : std::uint8_t { Nowhere, Named, InCheckpoint, InPlainFolder };

/// Whether the file at the output's path is what a conversion of `others` wrote.
bool is_earlier_conversion(const ConvertInputs& others, const ConvertRequest& request,
                           OutputPlace place) {
  if (store_for(request.output_path).stat(request.output_path).size_bytes == 0) {
    return true;
  }
  std::vector<std::string> unused_notes;
  const NamedTensors picked = results_of(picked_and_mapped(others, request, unused_notes));
  const Writer& writer = writer_for(request.output_path);
  if (writer.capacity == Capacity::OneTensor) {
    // It stores no name. A twin of an input, in format and dtype too, is a sibling and no result.
    const NamedTensors results = apply_casts(request.casts, picked);
    const Tensor& result = results.begin()->tensor;
    OpenOptions as_written;
    if (writer.extension == ".bin") {
      as_written.raw = RawFormat{result.dtype(), result.shape()};
    }
    const auto old = open_if_readable(request.output_path, as_written);
    const Tensor& source = picked.begin()->tensor;
    return old && picked.size() == 1 && old->tensors.size() == 1 &&
           (old->files[0].format != others.files[0].files[0].format ||
            old->tensors.begin()->tensor.dtype() != source.dtype()) &&
           is_written_from(old->tensors.begin()->tensor, source);
  }
  const auto old = open_if_readable(request.output_path);
  if (!old) {
    return false;
  }
  NamedTensors known = others.held;
  auto source = picked.begin();
  for (std::string& name : renamed(request.renames, picked.ids())) {
    known.register_tensor(std::move(name), (source++)->tensor);
  }
  const auto shared_count = std::ranges::count_if(
      old->tensors, [&](const auto& entry) { return known.get(entry.id) != nullptr; });
  const bool are_all_shared = shared_count == std::ssize(old->tensors);
  if (shared_count == 0 || (!are_all_shared && place != OutputPlace::InPlainFolder)) {
    return false;
  }
  // A plain folder's names start with its files' stems, which only a conversion would store.
  return (are_all_shared && place == OutputPlace::InPlainFolder) ||
         std::ranges::all_of(old->tensors, [&](const NamedTensors::Entry& entry) {
           const Tensor* const tensor = known.get(entry.id);
           return tensor == nullptr || is_written_from(entry.tensor, *tensor);
         });
}

}  // namespace

Conversion plan_conversion(const ConvertRequest& request) {
  // A mistyped extension should not wait for every header.
  static_cast<void>(writer_for(request.output_path));
  const std::string output = store_for(request.output_path).stat(request.output_path).identity;
  OpenOptions without_output = request.open;
  without_output.ignored_files.push_back(request.output_path);

  const ReadPlan reads = plan_opening(request.operands);
  std::vector<Operand> operands;
  std::vector<Operand> others;
  OutputPlace place = OutputPlace::Nowhere;
  std::string folder;
  for (const std::string& text : request.operands) {
    const Operand& operand = operands.emplace_back(parse_operand(text));
    const EntryStatus status = store_for(operand.path).stat(operand.path);
    if (!output.empty() && status.identity == output && !operand.selector) {
      place = OutputPlace::Named;
      continue;
    }
    others.push_back(operand);
    if (!output.empty() && status.kind == EntryKind::Folder &&
        identities_in(operand.path, request.open.folder_scope).contains(output)) {
      folder = operand.path;
    }
  }

  std::optional<ConvertInputs> rest;
  bool is_rerun = false;
  try {
    if (!folder.empty() && place != OutputPlace::Named) {
      place = tensor_files_in(folder, without_output).is_checkpoint ? OutputPlace::InCheckpoint
                                                                    : OutputPlace::InPlainFolder;
    }
    if (place != OutputPlace::Nowhere && !others.empty()) {
      rest = open_inputs(others, without_output);
      is_rerun = is_earlier_conversion(*rest, request, place);
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled || (rest && place != OutputPlace::Named)) {
      throw;
    }
    // The other inputs do not stand without the output, so it is one of them.
  }
  if (is_rerun) {
    Conversion conversion = conversion_of(std::move(rest.value()), request);
    conversion.notes.push_back(request.output_path + " is from an earlier run, and is no input");
    return conversion;
  }
  if (rest && !folder.empty()) {
    require_no_loss(request.output_path, rest->files);
    refuse_to_replace_input(request.output_path);
  }
  return conversion_of(open_inputs(operands, request.open), request);
}

}  // namespace tenspect
