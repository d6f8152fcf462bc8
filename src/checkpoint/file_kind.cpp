#include "checkpoint/file_kind.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/foreign_content.hpp"
#include "formats/read_file.hpp"
#include "formats/text/text_file.hpp"
#include "io/paths.hpp"
#include "io/url.hpp"

namespace tenspect {
namespace {

/// Holds a few rows of a wide table, beyond any title.
constexpr std::int64_t kWordSampleBytes = 65'536;

struct NamedKind {
  /// Globs in lower case, separated by spaces.
  std::string_view names;
  std::string_view reason;
  Surroundings needs = Surroundings::Plain;
};

constexpr auto kCompanionFiles = std::to_array<NamedKind>({
    {"config.json *[_.-]config.json model_index.json training_args.bin *.yaml *.yml *.toml *.ini "
     "*.cfg *.jinja *.onnx.json hparams.json args.json *_args.json dataset_info.json "
     "dataset_dict.json",
     "a config"},
    {"*config*.json modules.json params.json chat_template.json "
     "openvino*.xml *.pbtxt manifest.json labels.txt classes.txt id2label.json label2id.json",
     "a config", Surroundings::Model},
    {"tokenizer.json special_tokens_map.json added_tokens.json vocab.json vocab.txt merges.txt "
     "tekken.json *tokenizer*.model *tokenizer.model.* *piece*.model *bpe*.model *.spm *.tiktoken",
     "a tokenizer"},
    {"*vocab*.json *vocab*.txt *vocab*.model *.vocab *.tokenizer normalizer.json tokens.txt "
     "dict*.txt bpe.codes openvino_*tokenizer.bin",
     "a tokenizer", Surroundings::Model},
    {"*.png *.jpg *.jpeg *.gif *.svg *.webp *.bmp *.ico", "a picture"},
    {"*.wav *.flac *.mp3 *.ogg *.mp4 *.webm", "sound or video"},
    {"*.md *.rst *.pdf *.html *.ipynb *.py *.pyc *.sh *.c *.cpp *.h *.hpp *.rs *.js readme "
     "readme.txt licen[cs]e licen[cs]e[._-]* notice notice.txt requirements*.txt cmakelists.txt",
     "a document or code"},
    {"*.log events.out.tfevents.*", kLogReason},
    {"trainer_log.jsonl all_results.json train_results.json eval_results.* "
     "test_results.json predict_results.json *evaluat*_results.csv",
     kLogReason, Surroundings::Model},
    {".git* .ds_store ._* thumbs.db *.lock .tenspect-*.tmp", "another program's own"},
});

constexpr std::string_view kToolFolders =
    ".git .hg .svn .dvc .venv .idea .vscode .ipynb_checkpoints .locks .no_exist __pycache__ "
    "__macosx";

/// These are told by name because they may be empty, text, or look like a format that is read.
constexpr auto kUnreadableFiles = std::to_array<NamedKind>({
    {"*.distcp", "a part of a distributed checkpoint that no .metadata names"},
    {"*.tar *.tgz *.tar.* *.7z *.nemo", "an archive is not read (unpack it)"},
});

constexpr auto kForeignFolders = std::to_array<NamedKind>({
    {"saved_model.pb", "a TensorFlow SavedModel is not read"},
    {"manifest.ocdbt", "an Orbax checkpoint is not read"},
});

const NamedKind* kind_named(std::span<const NamedKind> kinds, const std::string& key,
                            Surroundings surroundings = Surroundings::Plain) {
  const std::string name = lower_case(file_name_of(key));
  const auto found = std::ranges::find_if(kinds, [&](const NamedKind& kind) {
    return kind.needs <= surroundings && matches_one_of(kind.names, name);
  });
  return found == kinds.end() ? nullptr : &*found;
}

/// Also "nan", "inf", and what C libraries add to them, as in "1.#QNAN", and the words that
/// JSON and R have for NaN.
bool is_number_word(const std::string& word) {
  if (word == "null" || word == "NA") {
    return true;
  }
  char* end = nullptr;
  static_cast<void>(std::strtod(word.c_str(), &end));
  return end != word.c_str() && (*end == '\0' || *end == '#' || std::string_view(end) == "f");
}

std::optional<double> share_of_numbers_in(const Input& input) {
  const std::string sample = text_sample(*with_text_in_utf8(input).source, kWordSampleBytes);
  if (has_binary_bytes(sample)) {
    return std::nullopt;
  }
  constexpr std::string_view kSeparators = " \t\r\n,;:=|()[]{}<>\"'";
  double words = 0;
  double numbers = 0;
  for (std::size_t start = sample.find_first_not_of(kSeparators); start != std::string::npos;) {
    const std::size_t end = sample.find_first_of(kSeparators, start);
    ++words;
    numbers += is_number_word(sample.substr(start, end - start)) ? 1 : 0;
    start = sample.find_first_not_of(kSeparators, end);
  }
  return words > 0 ? numbers / words : 0;
}

FileVerdict classify_content(const Input& input) {
  // joblib compresses under any name.
  if (compression_of(input) || std::ranges::any_of(readers(), [&](const Reader& reader) {
        return reader.content == Content::Binary && reader.recognises(input);
      })) {
    return {input.extension == ".bin" ? FileKind::Binary : FileKind::UnlabelledBinary, {}};
  }
  if (input.head.empty()) {
    return {FileKind::Companion, "empty"};
  }
  if (input.extension == ".bin" && is_pointer_or_page(input)) {
    return {FileKind::Binary, {}};  // Reading it tells what became of the download.
  }
  if (is_lfs_pointer(input)) {
    return {FileKind::Unreadable, "a Git LFS pointer, not the file itself"};
  }
  // A few bytes of headerless data can all be letters.
  const bool is_bare = matches_one_of(".bin .raw .data", input.extension);
  const std::optional<double> share = is_bare ? std::nullopt : share_of_numbers_in(input);
  if (!share) {
    return {FileKind::Unreadable, "binary data in no format that is read"};
  }
  const bool is_hidden = file_name_of(input.path).starts_with('.');
  return *share >= kDataShareOfNumbers && !is_hidden
             ? FileVerdict{FileKind::UnlabelledText, {}}
             : FileVerdict{FileKind::Companion, "text that is not numbers"};
}

}  // namespace

bool has_binary_tensor_extension(const std::string& path) {
  const Reader* const reader = reader_for_extension(extension_of(path));
  return reader != nullptr && reader->content == Content::Binary;
}

std::string companion_reason(const StoreEntry& entry, Surroundings surroundings) {
  const std::string_view name = file_name_of(entry.key);
  if (entry.kind == EntryKind::Folder) {
    const bool is_tools = matches_one_of(kToolFolders, lower_case(name)) ||
                          entry.key.ends_with("/.cache/huggingface");
    return is_tools ? "another program's own" : "";
  }
  // Spares each of many arrays the table.
  if (!name.starts_with("._") && !name.ends_with(".bin") &&
      has_binary_tensor_extension(entry.key)) {
    return {};
  }
  const NamedKind* const kind = kind_named(kCompanionFiles, entry.key, surroundings);
  return std::string(kind != nullptr ? kind->reason : "");
}

bool is_dump_in_disguise(const Store& store, const StoreEntry& entry) {
  // A line of a log has a word for every few numbers, even with those of its time.
  constexpr double kDumpShareOfNumbers = 0.9;
  return entry.kind == EntryKind::File &&
         matches_one_of(".log .yaml .yml", extension_of(entry.key)) &&
         share_of_numbers(store, entry.key) >= kDumpShareOfNumbers;
}

FileVerdict classify_file(const Store& store, const StoreEntry& entry, const OpenOptions& options) {
  if (entry.kind == EntryKind::Special) {
    return {FileKind::Unreadable, "a pipe or a device is read only when it is named"};
  }
  const std::string extension = extension_of(entry.key);
  const Reader* const reader = reader_for_extension(extension);
  if (reader != nullptr && extension != ".bin") {
    return {reader->content == Content::Binary ? FileKind::Binary : FileKind::Text, {}};
  }
  if (const NamedKind* const kind = kind_named(kUnreadableFiles, entry.key)) {
    return {FileKind::Unreadable, std::string(kind->reason)};
  }
  if (options.raw) {
    return {FileKind::Binary, {}};
  }
  try {
    return classify_content(open_input(store, entry.key));
  } catch (const Error& error) {
    if (is_interruption(error)) {
      throw;
    }
    return {FileKind::Unreadable, error.message()};
  }
}

std::string foreign_folder_reason(const std::vector<StoreEntry>& entries) {
  for (const NamedKind& kind : kForeignFolders) {
    for (const std::string_view marker : words_of(kind.names)) {
      if (std::ranges::any_of(
              entries, [&](const auto& entry) { return file_name_of(entry.key) == marker; })) {
        return std::string(kind.reason);
      }
    }
  }
  return {};
}

std::optional<double> share_of_numbers(const Store& store, const std::string& key) {
  return share_of_numbers_in(open_input(store, key));
}

}  // namespace tenspect
