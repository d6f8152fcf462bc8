#include "checkpoint/overwrite_guard.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "checkpoint/metadata_merge.hpp"
#include "checkpoint/shard_index.hpp"
#include "checkpoint/shard_name.hpp"
#include "formats/format.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"
#include "io/url.hpp"
#include "tensor/cast_rules.hpp"

namespace tenspect {
namespace {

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

/// Whether a loader of `file` looks for a file of this name beside it.
bool is_companion_name(const std::string& name, const FileInfo& file, bool is_in_folder) {
  const std::optional<ShardName> shard = parse_shard_name(file_name_of(file.path));
  const std::optional<ShardName> other = parse_shard_name(name);
  if (shard && shard->count > 1) {
    return (other && other->before == shard->before && other->after == shard->after) ||
           has_shard_index_name(name) || name == "config.json";
  }
  return is_in_folder && (has_shard_index_name(name) || name == "config.json");
}

[[noreturn]] void refuse_output(const std::string& output_path, const std::string& reason) {
  throw Error(ErrorKind::BadUsage, reason + " (write to another file)", {}, output_path);
}

/// An existing file that is about to be replaced.
class ReplacedFile {
 public:
  ReplacedFile(const std::string& path, std::string identity)
      : path_(path),
        identity_(std::move(identity)),
        names_{std::string(file_name_of(path)),
               std::string(file_name_of(store_for(path).resolve(path)))} {}

  [[nodiscard]] bool is(const std::string& path) const {
    return store_for(path).stat(path).identity == identity_;
  }

  void require_kept(const TensorFile& input, const Carried* carried) const {
    if (is_part_of(input, carried != nullptr)) {
      refuse_output(path_, "the output would replace a file that belongs to " + input.path);
    }
    if (!is_one_file(input) || !is(input.files[0].path)) {
      return;
    }
    if (carried == nullptr) {
      refuse_output(path_, "the output would replace this input");
    }
    if (const std::string loss = loss_of(input.files[0], writer_for(path_), *carried);
        !loss.empty()) {
      refuse_output(path_, "replacing this input would drop " + loss);
    }
  }

 private:
  static bool is_one_file(const TensorFile& input) {
    return input.files.size() == 1 && input.files[0].role == FileRole::Whole &&
           input.related_files.empty();
  }

  /// Whether it belongs to `input`, other than as its only file.
  [[nodiscard]] bool is_part_of(const TensorFile& input, bool is_replaced_by_tensors) const {
    const auto is_file = [&](const FileInfo& file) { return is(file.path); };
    const auto is_skipped = [&](const Skipped& skipped) {
      // A picture or a spec that lies in an input's folder is skipped, and a rerun replaces it.
      return (is_replaced_by_tensors || skipped.content == SkippedContent::Numbers) &&
             (!is_one_file(input) || skipped.path != input.files[0].path) && is(skipped.path);
    };
    const auto is_companion = [&](const std::string& name) {
      const FileInfo& file = input.files.front();
      return is_companion_name(name, file, file.path != input.path) &&
             is(std::string(folder_of(file.path)) + name);
    };
    return (!is_one_file(input) && (is(input.path) || std::ranges::any_of(input.files, is_file))) ||
           std::ranges::any_of(input.related_files, [&](const auto& path) { return is(path); }) ||
           std::ranges::any_of(input.skipped, is_skipped) ||
           (!input.files.empty() && std::ranges::any_of(names_, is_companion));
  }

  std::string path_;
  std::string identity_;
  /// As it was given, and behind its links.
  std::array<std::string, 2> names_;
};

}  // namespace

void require_no_loss(const std::string& output_path, std::span<const TensorFile> inputs,
                     std::span<const std::string> other_inputs, const Carried* carried) {
  require_local_output(output_path);
  EntryStatus status = store_for(output_path).stat(output_path);
  if (status.kind != EntryKind::File) {
    return;
  }
  const ReplacedFile replaced(output_path, std::move(status.identity));
  for (const std::string& path : other_inputs) {
    if (replaced.is(path)) {
      refuse_output(output_path, "the output would replace this input");
    }
  }
  for (const TensorFile& input : inputs) {
    replaced.require_kept(input, carried);
  }
}

}  // namespace tenspect
