#include "checkpoint/overwrite_guard.hpp"

#include <algorithm>
#include <optional>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "checkpoint/metadata_merge.hpp"
#include "checkpoint/shard_index.hpp"
#include "checkpoint/shard_name.hpp"
#include "formats/format.hpp"
#include "io/paths.hpp"
#include "kernels/encode.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

/// Casts every value there and back, and compares the bits.
bool survives_cast(const Tensor& tensor, DType to) {
  if (tensor.dtype() == to || !tensor.unreadable_reason().empty()) {
    return true;
  }
  const DType from =
      kind_of(tensor.dtype()) == DTypeKind::Quantised ? DType::Float32 : tensor.dtype();
  return !find_first(tensor, [&](std::span<const std::byte> run) -> std::optional<std::size_t> {
    const std::size_t count = run.size() / unpacked_width(from);
    std::vector<std::byte> there(count * unpacked_width(to));
    std::vector<std::byte> back(run.size());
    try {
      cast_elements(from, run.data(), to, there.data(), count);
      cast_elements(to, there.data(), from, back.data(), count);
    } catch (const Error&) {
      return 0;
    }
    return std::ranges::equal(back, run) ? std::nullopt : std::optional<std::size_t>(0);
  });
}

bool writes_format(const Writer& writer, std::string_view format) {
  return format == (writer.extension == ".bin" ? "raw" : writer.extension.substr(1)) ||
         (writer.extension == ".json" && format == "jsonl");
}

/// What `file` holds and the output would not; empty if there is nothing.
std::string loss_of(const FileInfo& file, const Writer& writer, const Carried& carried) {
  if (!writes_format(writer, file.format)) {
    return fmt::format("what its format, {}, holds and a {} file does not", file.format,
                       writer.extension);
  }
  if (file.has_unread_content) {
    return "the part of it that is not read";
  }
  std::vector<const Carried::Values*> own;
  for (const Carried::Values& values : carried.tensors) {
    if (values.source.provenance().file == file.path) {
      own.push_back(&values);
    }
  }
  if (const auto held = static_cast<std::int64_t>(file.tensor_count); std::ssize(own) < held) {
    return held == 1 ? "values of its tensor"
                     : fmt::format("{} of its {}", count_text(held - std::ssize(own)),
                                   count_text(held, "tensor"));
  }
  if (file.format == "raw" && !own.empty() && own[0]->source.size_bytes() < file.size_bytes) {
    return "its prefix of " + count_text(file.size_bytes - own[0]->source.size_bytes(), "byte");
  }
  const Metadata none;
  const Metadata& written = writer.metadata_room == MetadataRoom::None ? none : carried.metadata;
  if (const MetadataEntry* entry = first_entry_not_in(file.metadata, written)) {
    return fmt::format("its text or metadata, such as '{}'", excerpt(entry->key));
  }
  for (const Carried::Values* values : own) {
    if (!survives_cast(values->source, values->written_as)) {
      return fmt::format("{} values that {} does not hold exactly", values->source.dtype_name(),
                         name_of(values->written_as));
    }
  }
  return {};
}

/// Whether the output is a file that a loader of `file` looks for beside it.
bool is_companion_of(const std::string& output_path, const FileInfo& file, bool is_in_checkpoint) {
  const std::optional<ShardName> shard = parse_shard_name(file.path);
  const bool is_shard = shard && shard->count > 1;
  if (!is_shard && !is_in_checkpoint) {
    return false;
  }
  const std::vector<std::string> beside =
      list_folder(std::string(folder_of(file.path)) + ".").files;
  return std::any_of(beside.begin(), beside.end(), [&](const std::string& path) {
    const std::optional<ShardName> other = parse_shard_name(path);
    const bool is_of_set = is_shard && other && other->after == shard->after &&
                           file_name_of(other->before) == file_name_of(shard->before);
    return (is_of_set || has_shard_index_name(path) || file_name_of(path) == "config.json") &&
           is_same_file(output_path, path);
  });
}

[[noreturn]] void refuse_output(const std::string& output_path, const std::string& reason) {
  throw Error(ErrorKind::BadUsage, reason + " (write to another file)", {}, output_path);
}

void require_input_kept(const std::string& output_path, const TensorFile& input,
                        const Carried* carried) {
  const bool is_one_file = input.files.size() == 1 && input.files[0].path == input.path;
  const auto is_output = [&](const auto& part) { return is_same_file(output_path, part.path); };
  // A picture or a spec that lies in an input's folder is skipped, and a rerun replaces it.
  const auto is_protected_output = [&](const Skipped& skipped) {
    return skipped.path != input.path &&
           (carried != nullptr || skipped.content == SkippedContent::Numbers) && is_output(skipped);
  };
  if ((!is_one_file && (is_output(input) || std::ranges::any_of(input.files, is_output))) ||
      std::ranges::any_of(input.skipped, is_protected_output) ||
      (!input.files.empty() && is_companion_of(output_path, input.files[0], !is_one_file))) {
    refuse_output(output_path, "the output would replace a file that belongs to " + input.path);
  }
  if (!is_one_file || !is_output(input)) {
    return;
  }
  if (carried == nullptr) {
    refuse_output(output_path, "the output would replace this input");
  }
  if (const std::string loss = loss_of(input.files[0], writer_for(output_path), *carried);
      !loss.empty()) {
    refuse_output(output_path, "replacing this input would drop " + loss);
  }
}

}  // namespace

void require_no_loss(const std::string& output_path, std::span<const TensorFile> inputs,
                     std::span<const std::string> other_inputs, const Carried* carried) {
  if (!path_exists(output_path)) {
    return;
  }
  for (const std::string& path : other_inputs) {
    if (is_same_file(output_path, path)) {
      refuse_output(output_path, "the output would replace this input");
    }
  }
  for (const TensorFile& input : inputs) {
    require_input_kept(output_path, input, carried);
  }
}

}  // namespace tenspect
