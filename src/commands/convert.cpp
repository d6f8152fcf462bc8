#include "commands/convert.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "checkpoint/operand.hpp"
#include "commands/renaming.hpp"
#include "formats/format.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

/// As one set, so that a file that is named twice is judged by all that is taken from it.
TensorFile merged_inputs(std::span<const TensorFile> inputs) {
  TensorFile merged;
  for (const TensorFile& input : inputs) {
    merged.files.insert(merged.files.end(), input.files.begin(), input.files.end());
    for (const auto& [name, tensor] : input.tensors) {
      if (const Tensor* const other = merged.tensors.get(name)) {
        throw Error(fmt::format("{} has a tensor of this name too (convert one with --rename "
                                "first, or put the files in a folder and convert that)",
                                other->provenance().file),
                    input.path, name);
      }
      merged.tensors.register_tensor(name, tensor);
    }
  }
  return merged;
}

/// Where several files have a key, the first one's value is kept.
Metadata merged_metadata(std::span<const FileInfo> files) {
  Metadata merged;
  std::unordered_set<std::string_view> keys;
  for (const FileInfo& file : files) {
    std::copy_if(file.metadata.begin(), file.metadata.end(), std::back_inserter(merged),
                 [&](const MetadataEntry& entry) { return keys.insert(entry.key).second; });
  }
  return merged;
}

/// Loaders such as Transformers refuse a safetensors file whose metadata names no framework.
void add_framework_key(Metadata& metadata, std::span<const FileInfo> files) {
  const auto is_from_pytorch = [](const FileInfo& file) { return file.format == "pytorch"; };
  const auto is_key = [](const MetadataEntry& entry) { return entry.key == "format"; };
  if (std::all_of(files.begin(), files.end(), is_from_pytorch) &&
      std::none_of(metadata.begin(), metadata.end(), is_key)) {
    metadata.push_back({"format", {std::string("pt")}});
  }
}

void fit_metadata(Conversion& conversion, const Writer& writer, std::span<const FileInfo> files) {
  if (writer.extension == ".safetensors") {
    add_framework_key(conversion.metadata, files);
  }
  if (writer.metadata_room == MetadataRoom::None && !conversion.metadata.empty()) {
    conversion.notes.push_back(
        fmt::format("left out {}: a {} file has no room for metadata",
                    count_text(std::ssize(conversion.metadata), "metadata key"), writer.extension));
  }
}

/// A second run on a folder takes the first one's output for an input.
void note_output_among_inputs(std::span<const TensorFile> inputs, const std::string& output_path,
                              std::vector<std::string>& notes) {
  for (const TensorFile& input : inputs) {
    if (input.files.size() > 1 &&
        std::any_of(input.files.begin(), input.files.end(),
                    [&](const FileInfo& file) { return is_same_file(output_path, file.path); })) {
      notes.push_back(
          fmt::format("{} is read as a part of {}, and then replaced", output_path, input.path));
    }
  }
}

}  // namespace

Conversion plan_conversion(std::span<const TensorFile> inputs, const ConvertOptions& options) {
  const TensorFile merged = merged_inputs(inputs);
  if (merged.tensors.empty()) {
    throw Error("there is no tensor to convert", inputs.size() == 1 ? inputs[0].path : "");
  }
  require_nothing_dropped(options.output_path, merged);
  Conversion conversion{{}, merged_metadata(merged.files), {}};
  note_output_among_inputs(inputs, options.output_path, conversion.notes);
  const std::vector<std::string> old_names = merged.tensors.ids();
  const std::vector<std::string> new_names = renamed(options.renames, old_names);
  auto name = new_names.begin();
  bool is_any_cast = false;
  for (const NamedTensors::Entry& entry : apply_casts(options.casts, merged.tensors)) {
    conversion.tensors.register_tensor(*name++, entry.tensor);
    is_any_cast = is_any_cast || entry.tensor.dtype() != merged.tensors.get(entry.id)->dtype();
  }
  if (!options.renames.empty() && new_names == old_names) {
    conversion.notes.emplace_back("--rename changed no name");
  }
  if (!options.casts.empty() && !is_any_cast) {
    conversion.notes.emplace_back(kIdleCastNote);
  }
  require_writable(options.output_path, conversion.tensors);
  for (const NamedTensors::Entry& entry : conversion.tensors) {
    if (entry.tensor.handle().is_existing()) {
      conversion.size_bytes = checked_add(conversion.size_bytes, entry.tensor.size_bytes());
    }
  }
  fit_metadata(conversion, writer_for(options.output_path), merged.files);
  return conversion;
}

}  // namespace tenspect
