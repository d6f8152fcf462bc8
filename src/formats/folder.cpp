#include "formats/folder.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "formats/combined_files.hpp"
#include "formats/format.hpp"
#include "formats/shards/checkpoint_folder.hpp"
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
  const Input input = make_input(path, open_source(path));
  return std::any_of(readers().begin(), readers().end(), [&](const Reader& reader) {
    return reader.content == Content::Binary && reader.recognises(input);
  });
}

[[noreturn]] void fail_no_tensor_files(const std::string& folder, const FolderListing& listing) {
  std::string message = "the folder has no tensor files";
  if (!listing.files.empty()) {
    message += fmt::format(", only {} (name a file, or add --raw DTYPE for headerless ones)",
                           file_names_text(listing.files));
  }
  if (!listing.folders.empty()) {
    message += fmt::format("; try one of its subfolders: {}", file_names_text(listing.folders));
  }
  throw Error(message, folder);
}

FolderFiles tensor_files_among(const std::string& folder, const FolderListing& listing,
                               const OpenOptions& options) {
  std::vector<FolderEntry> entries;
  entries.reserve(listing.files.size());
  for (const std::string& path : listing.files) {
    entries.push_back(classify_entry(path, options));
  }
  const bool has_binary = std::count(entries.begin(), entries.end(), FolderEntry::Binary) > 0;
  const bool has_bin = std::count(entries.begin(), entries.end(), FolderEntry::Bin) > 0;

  FolderFiles result;
  std::vector<std::string> text;
  std::vector<std::string> unknown;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::string& path = listing.files[i];
    if (entries[i] == FolderEntry::Text && (has_binary || has_bin)) {
      text.push_back(path);
    } else if (entries[i] == FolderEntry::Other ||
               (entries[i] == FolderEntry::Bin && has_binary && !has_binary_format(path))) {
      unknown.push_back(path);
    } else {
      result.paths.push_back(path);
    }
  }
  if (result.paths.empty()) {
    fail_no_tensor_files(folder, listing);
  }
  const auto note_skipped = [&](const std::vector<std::string>& paths, std::string_view noun,
                                std::string_view reason) {
    if (!paths.empty()) {
      result.notes.push_back(fmt::format("{}: skipped {}{}: {}", folder,
                                         count_text(std::ssize(paths), noun), reason,
                                         file_names_text(paths)));
    }
  };
  note_skipped(text, "text file", " beside the binary tensor files");
  note_skipped(unknown, "file", " of no known tensor format");
  note_skipped(listing.folders, "subfolder", "");
  return result;
}

}  // namespace

bool is_checkpoint_folder(const std::string& folder) {
  return has_checkpoint(list_folder(folder).files);
}

FolderFiles tensor_files_in(const std::string& folder, const OpenOptions& options) {
  return tensor_files_among(folder, list_folder(folder), options);
}

TensorFile open_folder(const std::string& folder, const OpenOptions& options) {
  const FolderListing listing = list_folder(folder);
  if (std::optional<TensorFile> checkpoint = open_checkpoint(folder, listing.files, options)) {
    return std::move(*checkpoint);
  }
  const FolderFiles files = tensor_files_among(folder, listing, options);
  CombinedFiles parts(folder, NamePrefix::FileStem);
  parts.add_files(files.paths, options);
  TensorFile whole = std::move(parts).finish();
  whole.notes.insert(whole.notes.begin(), files.notes.begin(), files.notes.end());
  return whole;
}

}  // namespace tenspect
