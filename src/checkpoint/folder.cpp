#include "checkpoint/folder.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "checkpoint/checkpoint_folder.hpp"
#include "checkpoint/combined_files.hpp"
#include "checkpoint/shard_name.hpp"
#include "formats/foreign_content.hpp"
#include "formats/format.hpp"
#include "io/file_source.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

enum class FolderEntry : std::uint8_t {
  Binary,
  Text,
  /// A PyTorch file, or bare bytes such as ONNX external data.
  Bin,
  Other,
};

/// Not read as headerless tensors, whatever `--raw` says.
constexpr auto kProseExtensions = std::to_array<std::string_view>(
    {".md", ".rst", ".log", ".yaml", ".yml", ".toml", ".py", ".sh"});

FolderEntry classify_entry(const std::string& path, const OpenOptions& options) {
  const std::string extension = extension_of(path);
  if (extension == ".bin") {
    return options.raw ? FolderEntry::Binary : FolderEntry::Bin;
  }
  if (const Reader* reader = reader_for_extension(extension)) {
    return reader->content == Content::Binary ? FolderEntry::Binary : FolderEntry::Text;
  }
  const bool is_prose = std::count(kProseExtensions.begin(), kProseExtensions.end(), extension) > 0;
  return options.raw && !is_prose ? FolderEntry::Binary : FolderEntry::Other;
}

bool has_binary_format(const std::string& path) {
  if (!is_regular_file(path)) {
    return false;
  }
  const Input input = make_input(path, open_source(path));
  if (input.extension == ".bin") {
    in_context(path, {}, [&] { reject_pointer_or_page(input); });
  }
  return std::any_of(readers().begin(), readers().end(), [&](const Reader& reader) {
    return reader.content == Content::Binary && reader.recognises(input);
  });
}

/// Whether the text files are only the settings and the tokenizer that come with a model.
bool is_model_without_weights(const std::vector<std::string>& text_files) {
  constexpr auto kCompanionWords = std::to_array<std::string_view>(
      {"config", "model_index", "modules", "token", "vocab", "merges", "normalizer"});
  bool has_config = false;
  for (const std::string& path : text_files) {
    const std::string_view name = file_name_of(path);
    has_config = has_config || name == "config.json" || name == "model_index.json";
    if (std::none_of(kCompanionWords.begin(), kCompanionWords.end(),
                     [&](std::string_view word) { return name.find(word) != name.npos; })) {
      return false;
    }
  }
  return has_config;
}

/// The nearest few, such as a snapshot in the Hugging Face cache or the parts of a pipeline.
std::vector<std::string> folders_with_binary_tensors(std::vector<std::string> queue) {
  constexpr std::size_t kMostSearched = 100;
  constexpr std::size_t kMostFound = 4;
  std::vector<std::string> found;
  for (std::size_t i = 0; i < std::min(queue.size(), kMostSearched) && found.size() < kMostFound;
       ++i) {
    FolderListing inner;
    try {
      inner = list_folder(queue[i]);
    } catch (const Error&) {
      continue;  // Only a hint is lost.
    }
    if (std::any_of(inner.files.begin(), inner.files.end(), has_binary_tensor_extension)) {
      found.push_back(queue[i]);
    } else {
      queue.insert(queue.end(), inner.folders.begin(), inner.folders.end());
    }
  }
  return found;
}

[[noreturn]] void fail_no_tensor_files(const std::string& folder, const FolderListing& listing) {
  std::string message = "the folder has no tensor files";
  if (!listing.files.empty()) {
    message += ", only " + file_names_text(listing.files);
  }
  if (const auto others = folders_with_binary_tensors(listing.folders); !others.empty()) {
    message += fmt::format(" (try {})", joined(others, " or "));
  } else if (!listing.files.empty()) {
    message += " (name a file, or add --raw DTYPE for headerless ones)";
  } else if (!listing.folders.empty()) {
    message += fmt::format(" (try a subfolder: {})", file_names_text(listing.folders));
  }
  throw Error(message, folder);
}

/// A folder's files by what they hold, each in natural order.
struct SortedFiles {
  std::vector<std::string> binary;
  std::vector<std::string> text;
  std::vector<std::string> unknown;
};

/// Goes by extension where that can tell, since opening each of many files twice is slow.
SortedFiles sort_files(const std::vector<std::string>& files, const OpenOptions& options) {
  std::vector<FolderEntry> entries;
  entries.reserve(files.size());
  for (const std::string& path : files) {
    entries.push_back(classify_entry(path, options));
  }
  const auto count = [&](FolderEntry kind) {
    return std::count(entries.begin(), entries.end(), kind);
  };
  const bool is_bin_doubtful = count(FolderEntry::Binary) > 0;
  const bool has_only_others = count(FolderEntry::Other) == std::ssize(files);

  SortedFiles sorted;
  for (std::size_t i = 0; i < files.size(); ++i) {
    FolderEntry entry = entries[i];
    if (has_only_others || (entry == FolderEntry::Bin && is_bin_doubtful)) {
      entry = has_binary_format(files[i]) ? FolderEntry::Binary : FolderEntry::Other;
    }
    if (entry == FolderEntry::Other) {
      sorted.unknown.push_back(files[i]);
    } else {
      (entry == FolderEntry::Text ? sorted.text : sorted.binary).push_back(files[i]);
    }
  }
  return sorted;
}

/// Takes out the binary files, or else the text files. What stays in `sorted` is skipped.
std::vector<std::string> take_tensor_files(SortedFiles& sorted, const std::string& folder,
                                           const FolderListing& listing) {
  if (sorted.binary.empty() && (sorted.text.empty() || is_model_without_weights(sorted.text))) {
    fail_no_tensor_files(folder, listing);
  }
  return std::exchange(sorted.binary.empty() ? sorted.text : sorted.binary, {});
}

std::vector<std::string> notes_on_skipped(const SortedFiles& skipped, const std::string& folder,
                                          const FolderListing& listing) {
  std::vector<std::string> notes;
  const auto note = [&](const std::vector<std::string>& paths, std::string_view noun,
                        std::string_view reason) {
    if (!paths.empty()) {
      notes.push_back(fmt::format("{}: skipped {}{}: {}", folder,
                                  count_text(std::ssize(paths), noun), reason,
                                  file_names_text(paths)));
    }
  };
  note(skipped.text, "text file", " beside the binary tensor files");
  note(skipped.unknown, "file", " of no known tensor format");
  note(listing.folders, "subfolder", "");
  return notes;
}

/// Shards without an index or a config.json open as separate files, so a gap would go unseen.
void note_missing_shards(const std::vector<std::string>& paths, const std::string& folder,
                         std::vector<std::string>& notes) {
  std::unordered_set<std::string> checked_sets;
  for (const std::string& path : paths) {
    const std::optional<ShardName> shard = parse_shard_name(path);
    if (!shard || !checked_sets.insert(shard->path_of(0)).second) {
      continue;
    }
    const std::int64_t first = path_exists(shard->path_of(0)) ? 0 : 1;
    for (std::int64_t number = first; number - first < shard->count; ++number) {
      if (const std::string wanted = shard->path_of(number); !path_exists(wanted)) {
        notes.push_back(fmt::format("{}: the shard {} is missing", folder, file_name_of(wanted)));
        break;
      }
    }
  }
}

FolderListing list_without_ignored(const std::string& folder, const OpenOptions& options) {
  FolderListing listing = list_folder(folder);
  for (const std::string& ignored : options.ignored_files) {
    std::erase_if(listing.files, [&](const auto& path) { return is_same_file(path, ignored); });
  }
  return listing;
}

}  // namespace

FolderFiles tensor_files_among(const std::string& folder, const FolderListing& listing,
                               const OpenOptions& options) {
  SortedFiles sorted = sort_files(listing.files, options);
  std::vector<std::string> paths = take_tensor_files(sorted, folder, listing);
  return {std::move(paths), notes_on_skipped(sorted, folder, listing)};
}

FolderFiles tensor_files_in(const std::string& folder, const OpenOptions& options) {
  const FolderListing listing = list_without_ignored(folder, options);
  return has_checkpoint(listing.files) ? FolderFiles{.is_checkpoint = true}
                                       : tensor_files_among(folder, listing, options);
}

TensorFile open_folder(const std::string& folder, const OpenOptions& options) {
  const FolderListing listing = list_without_ignored(folder, options);
  if (std::optional<TensorFile> checkpoint = open_checkpoint(folder, listing.files, options)) {
    return std::move(*checkpoint);
  }
  SortedFiles sorted = sort_files(listing.files, options);
  CombinedFiles parts(folder, NamePrefix::FileStem);
  const std::vector<std::string> paths = take_tensor_files(sorted, folder, listing);
  parts.add_files(paths, options);
  TensorFile whole = std::move(parts).finish();
  // ONNX external data has no format of its own, yet is read.
  sorted.unknown = not_read_for(whole, std::move(sorted.unknown));
  const std::vector<std::string> notes = notes_on_skipped(sorted, folder, listing);
  whole.notes.insert(whole.notes.begin(), notes.begin(), notes.end());
  note_missing_shards(paths, folder, whole.notes);
  return whole;
}

}  // namespace tenspect
