#include "checkpoint/folder.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <memory>
#include <unordered_set>
#include <utility>
#include <variant>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "checkpoint/combined_files.hpp"
#include "checkpoint/folder_survey.hpp"
#include "checkpoint/logged_nan.hpp"
#include "checkpoint/second_copy.hpp"
#include "formats/foreign_content.hpp"
#include "formats/zarr/zarr.hpp"
#include "io/opening_plan.hpp"
#include "io/paths.hpp"
#include "io/url.hpp"
#include "runtime/parallel.hpp"
#include "tensor/item_column.hpp"

namespace tenspect {
namespace {

bool is_unread_numbers(const Skipped& part) { return part.content == SkippedContent::Numbers; }

/// The nearest few, such as a snapshot in the Hugging Face cache or the parts of a pipeline.
std::vector<std::string> subfolders_with_tensors(const Store& store, const std::string& folder) {
  // It is only a hint, which must be quick and fit on a line.
  constexpr std::size_t kMostSearched = 100;
  constexpr std::size_t kMostFound = 4;
  std::vector<std::string> queue{folder};
  std::vector<std::string> found;
  for (std::size_t i = 0; i < std::min(queue.size(), kMostSearched) && found.size() < kMostFound;
       ++i) {
    const std::vector<StoreEntry> entries =
        store.can_list(queue[i]) ? store.list(queue[i]) : std::vector<StoreEntry>{};
    if (i > 0 && std::ranges::any_of(entries, has_binary_tensor_extension, &StoreEntry::key)) {
      found.push_back(queue[i]);
      continue;
    }
    for (const StoreEntry& entry : entries) {
      if (entry.kind == EntryKind::Folder && !file_name_of(entry.key).starts_with('.')) {
        queue.push_back(entry.key);
      }
    }
  }
  return found;
}

[[noreturn]] void fail_no_tensor_files(const Store& store, const std::string& folder,
                                       const OpenOptions& options,
                                       const std::vector<Skipped>& skipped) {
  const auto unread = std::ranges::find_if(skipped, is_unread_numbers);
  if (unread != skipped.end() && unread->path == folder) {
    throw Error(ErrorKind::Unsupported, unread->reason, {}, folder);
  }
  std::vector<std::string> paths;
  std::ranges::transform(skipped, std::back_inserter(paths), &Skipped::path);
  std::string message = "the folder has no tensor files";
  message += paths.empty() ? "" : ", only " + file_names_text(paths);
  Hint hint;
  if (options.folder_scope == FolderScope::Top) {
    if (const auto others = subfolders_with_tensors(store, folder); !others.empty()) {
      message += "; try " + joined(others, " or ");
      hint = {"or add {}", {{"recursive", ""}}};
    }
  }
  if (hint.pattern.empty() && unread != skipped.end()) {
    message += fmt::format("; {}: {}", file_name_of(unread->path), unread->reason);
    hint = {"name a file, or add {} for headerless ones", {{"raw", "DTYPE"}}};
    if (store.is_folder(unread->path) && options.folder_scope == FolderScope::Top) {
      hint = {"add {}", {{"recursive", ""}}};
    }
  }
  throw Error(ErrorKind::NotFound, message, hint, folder);
}

/// One note for each reason. A model's configs and tokenizers go without saying.
std::vector<std::string> notes_on_skipped(const std::string& folder,
                                          const std::vector<Skipped>& skipped,
                                          const std::unordered_set<std::string>& expected) {
  // Damaged files each have a reason of their own.
  constexpr std::size_t kMostReasons = 20;
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const Skipped& part : skipped) {
    if (!expected.contains(part.path)) {
      const bool has_room = by_reason.size() < kMostReasons || by_reason.contains(part.reason);
      by_reason[has_room ? part.reason : "other reasons"].push_back(part.path);
    }
  }
  std::vector<std::string> notes;
  notes.reserve(by_reason.size());
  for (const auto& [reason, paths] : by_reason) {
    notes.push_back(fmt::format("{}: skipped {}: {}", folder, file_names_text(paths), reason));
  }
  return notes;
}

/// Those that a survey skipped and that need no note.
std::unordered_set<std::string> expected_skips(const std::vector<SurveyedFolder>& survey) {
  std::unordered_set<std::string> paths;
  for (const SurveyedFolder& folder : survey) {
    for (const Skipped& part : folder.skipped) {
      if (!is_unread_numbers(part) &&
          (folder.surroundings == Surroundings::Model ||
           part.path.find("/.", folder.path.size() - 1) != part.path.npos)) {
        paths.insert(part.path);
      }
    }
  }
  return paths;
}

class FolderOpener {
 public:
  FolderOpener(const Store& store, const std::string& root, const OpenOptions& options)
      : store_(store),
        root_(root),
        options_(options),
        is_recursive_(options.folder_scope == FolderScope::Recursive),
        whole_(root) {}

  TensorFile open() && {
    const std::vector<SurveyedFolder> survey = survey_folder(store_, root_, options_);
    for (std::size_t place = 0; place < survey.size(); ++place) {
      const SurveyedFolder& folder = survey[place];
      if (!folder.model.empty()) {
        add_model(folder, place);
      }
      add_files(folder, folder.tensor_files, Failure::IsError);
      for (const Weights& weights : folder.other_shard_sets) {
        add_attempt(folder, weights,
                    attempt([&] { return open_weights(store_, weights, options_); }),
                    Failure::IsSkipped);
      }
      add_files(folder, folder.other_files, Failure::IsSkipped);
      for (Skipped part : folder.skipped) {
        add_logged_nans(folder, part);
        skip_unless_copy(folder.model_place, std::move(part));
      }
    }
    TensorFile file = std::move(whole_).finish();
    settle_data_files(file);
    if (file.files.empty()) {
      fail_no_tensor_files(store_, root_, options_, skipped_);
    }
    const std::vector<std::string> notes =
        notes_on_skipped(root_, skipped_, expected_skips(survey));
    file.notes.insert(file.notes.begin(), notes.begin(), notes.end());
    std::ranges::move(skipped_, std::back_inserter(file.skipped));
    return file;
  }

 private:
  using Attempt = std::variant<TensorFile, Error>;
  enum class Failure : std::uint8_t { IsError, IsSkipped };

  template <class Open>
  static Attempt attempt(const Open& open) {
    try {
      return open();
    } catch (const Error& error) {
      if (is_interruption(error)) {
        throw;
      }
      return error;
    }
  }

  /// Single files that tie, such as encoder.pt and decoder.pt, make one model together.
  void add_model(const SurveyedFolder& folder, std::size_t place) {
    const std::vector<Weights>& forms = folder.model;
    if (!is_recursive_ && forms.size() > 1 && forms[0].rank.kind != WeightsKind::OneFile) {
      std::vector<std::string> paths;
      std::ranges::transform(forms, std::back_inserter(paths), &Weights::path);
      throw Error(fmt::format("holds {} checkpoints: {} (name one of them)", paths.size(),
                              file_names_text(paths)),
                  folder.path);
    }
    // An export in a subfolder has a config.json of its own, and may be in any format.
    const std::optional<std::size_t> outer = outer_model_of(folder);
    std::vector<std::pair<const Weights*, TensorFile>> parts;
    for (const Weights& form : forms) {
      Attempt opened = attempt([&] { return open_weights(store_, form, options_); });
      if (const Error* const error = std::get_if<Error>(&opened); error == nullptr) {
        parts.emplace_back(&form, std::get<TensorFile>(std::move(opened)));
      } else if (outer) {
        skip_unless_copy(outer, {form.path, folder.prefix, error->message()});
      } else {
        throw *error;
      }
    }
    NamedTensors model;
    bool are_rivals = false;
    for (std::size_t i = 0; is_recursive_ && i < parts.size(); ++i) {
      for (const auto& [name, tensor] : parts[i].second.tensors) {
        are_rivals = are_rivals || model.get(name) != nullptr;
        model.register_tensor(name, tensor);
      }
    }
    for (auto& [form, part] : parts) {
      if (!skip_if_copy(outer, folder, *form, part)) {
        add(std::move(part), are_rivals ? folder.name_for(form->plain_name) : folder.prefix,
            folder);
      }
    }
    models_.emplace(
        place, Model{as_folder(folder.path), outer,
                     ModelCopies(as_folder(folder.path), std::move(model), options_.scrutiny)});
  }

  [[nodiscard]] std::optional<std::size_t> outer_model_of(const SurveyedFolder& folder) const {
    for (auto model = models_.rbegin(); model != models_.rend(); ++model) {
      if (folder.path.starts_with(model->second.folder)) {
        return model->first;
      }
    }
    return std::nullopt;
  }

  void add_files(const SurveyedFolder& folder, const std::vector<std::string>& paths,
                 Failure failure) {
    const ReadPlan reads = plan_opening(store_, paths);
    std::size_t next = 0;
    map_then_fold(
        std::ssize(paths),
        [&](std::int64_t i) {
          return attempt([&] {
            return folder.zarr_folders.contains(paths[i])
                       ? read_zarr_folder(store_, paths[i], options_.scrutiny)
                       : read_file(open_input(store_, paths[i], options_));
          });
        },
        [&](Attempt opened) {
          const std::string& path = paths[next++];
          add_attempt(folder, {.path = path, .plain_name = own_name_of(path)}, std::move(opened),
                      failure);
        });
  }

  void add_attempt(const SurveyedFolder& folder, const Weights& source, Attempt opened,
                   Failure failure) {
    const auto skip = [&](std::string reason, SkippedContent content) {
      skip_unless_copy(folder.model_place, {source.path, folder.name_for(source.plain_name),
                                            std::move(reason), content});
    };
    TensorFile* const file = std::get_if<TensorFile>(&opened);
    if (file == nullptr) {
      const Error& error = std::get<Error>(opened);
      if (is_recursive_ && is_prose(source.path)) {
        skip("text that is not numbers", SkippedContent::Other);
      } else if (failure == Failure::IsError) {
        throw error;
      } else {
        skip(error.message(), SkippedContent::Numbers);
      }
      return;
    }
    if (skip_if_copy(folder.model_place, folder, source, *file)) {
      return;
    }
    const bool is_void =
        file->tensors.empty() && file->numbers.empty() &&
        std::ranges::all_of(file->tables,
                            [](const auto& table) { return table->fields.empty(); }) &&
        std::ranges::none_of(file->skipped, is_unread_numbers);
    if (is_recursive_ && is_void && is_prose(source.path)) {
      skip("text that is not numbers", SkippedContent::Other);
      return;
    }
    if (folder.surroundings == Surroundings::Model && is_settings(*file)) {
      // As in a pickle, where a NaN fails, and null is an option that is not set.
      file->numbers = std::exchange(file->tensors, {});
      file->skipped.clear();
      file->notes.clear();
    }
    const bool is_named = file->naming == Naming::Stored;
    add(std::move(*file), is_named ? folder.name_for(source.plain_name) : folder.prefix, folder);
  }

  /// A log's other numbers are times and steps, which no two runs share. One that cannot be
  /// searched becomes unread.
  void add_logged_nans(const SurveyedFolder& folder, Skipped& log) {
    if (options_.scrutiny != Scrutiny::FindNonFinite || log.reason != kLogReason ||
        !store_.is_file(log.path) ||
        (folder.model_place &&
         !stays_beside(store_, models_.at(*folder.model_place).folder, log.path))) {
      return;
    }
    Attempt searched = attempt([&] {
      const Tensor value = Tensor::from_values(DType::Float64, {}, std::vector<double>{NAN});
      const Tensor nan(value.dtype(), value.layout(), value.handle(), value.location(),
                       std::make_shared<Provenance>(Provenance{log.path}));
      TensorFile nans{log.path};
      for (std::string& place : places_of_logged_nans(store_, log.path)) {
        nans.numbers.register_tensor(std::move(place), nan);
      }
      return nans;
    });
    if (const Error* const error = std::get_if<Error>(&searched)) {
      log = {log.path, log.name, error->message(), SkippedContent::Numbers};
    } else {
      whole_.add(std::get<TensorFile>(std::move(searched)), log.name);
    }
  }

  /// Whether a file is text without a number, or a .txt with few.
  [[nodiscard]] bool is_prose(const std::string& path) const {
    if (has_binary_tensor_extension(path) || !store_.is_file(path)) {
      return false;
    }
    const std::optional<double> share = share_of_numbers(store_, path);
    return share == 0 || (share && *share < kDataShareOfNumbers && extension_of(path) == ".txt");
  }

  static bool is_settings(const TensorFile& file) {
    return file.files.front().format == "json" && file.naming == Naming::Stored &&
           std::ranges::all_of(file.tensors,
                               [](const auto& entry) { return entry.tensor.rank() == 0; });
  }

  /// In a whole tree two files may give one name, as out.npy and out.csv do. The later one then
  /// keeps its extension.
  void add(TensorFile part, std::string prefix, const SurveyedFolder& folder) {
    if (is_recursive_ && whole_.has_name_of(part, prefix)) {
      prefix = join_name(folder.prefix, own_name_of(part.path));
      if (part.naming == Naming::FromStem && part.tensors.size() == 1) {
        const Tensor only = part.tensors.begin()->tensor;
        part.tensors = {};
        part.tensors.register_tensor({}, only);
      }
    }
    whole_.add(std::move(part), prefix);
  }

  /// These two ask `model`, and each model around it.
  bool skip_if_copy(std::optional<std::size_t> model, const SurveyedFolder& folder,
                    const Weights& source, const TensorFile& file) {
    std::string reason;
    for (; model && reason.empty(); model = models_.at(*model).outer) {
      reason = models_.at(*model).copies.reason_for(file, source.plain_name);
    }
    if (reason.empty()) {
      return false;
    }
    std::vector<std::string> paths = file.related_files;
    std::ranges::transform(file.files, std::back_inserter(paths), &FileInfo::path);
    for (const std::string& path : paths) {
      if (copied_.insert(path).second) {
        skipped_.push_back({path, folder.name_for(path), reason, SkippedContent::Other});
      }
    }
    return true;
  }

  void skip_unless_copy(std::optional<std::size_t> model, Skipped part) {
    for (; model && is_recursive_ && is_unread_numbers(part); model = models_.at(*model).outer) {
      const EntryStatus status = store_.stat(part.path);
      if (status.kind != EntryKind::File ||
          !stays_beside(store_, models_.at(*model).folder, part.path)) {
        break;
      }
      const bool is_pointer =
          status.size_bytes <= kHeadBytes && is_lfs_pointer(open_input(store_, part.path));
      // A damaged file of a format that is read is no copy, whatever its name.
      if (const Reader* reader = reader_for_extension(extension_of(part.path));
          reader != nullptr && !is_pointer && reader->recognises(open_input(store_, part.path))) {
        break;
      }
      const ModelCopies& copies = models_.at(*model).copies;
      if (std::string reason = is_pointer ? copies.reason_for_pointer(part.path)
                                          : copies.reason_for_unread(part.path, status.size_bytes);
          !reason.empty()) {
        part = {part.path, part.name, std::move(reason), SkippedContent::Other};
      }
    }
    skipped_.push_back(std::move(part));
  }

  /// ONNX external data has no format of its own, and is accounted for by its model.
  void settle_data_files(const TensorFile& file) {
    std::unordered_set<std::string_view> read;
    for (const FileInfo& info : file.files) {
      if (info.role != FileRole::Whole) {
        read.insert(info.path);
      }
    }
    std::erase_if(skipped_, [&](const Skipped& part) {
      return read.contains(part.path) || (is_unread_numbers(part) && copied_.contains(part.path));
    });
  }

  struct Model {
    /// With its "/".
    std::string folder;
    /// The place of the model that it lies in.
    std::optional<std::size_t> outer;
    ModelCopies copies;
  };

  const Store& store_;
  const std::string& root_;
  const OpenOptions& options_;
  bool is_recursive_;
  CombinedFiles whole_;
  /// By their places in the survey.
  std::map<std::size_t, Model> models_;
  /// Whole files and folders.
  std::vector<Skipped> skipped_;
  /// The files of the copies of models.
  std::unordered_set<std::string> copied_;
};

}  // namespace

FolderFiles tensor_files_in(const std::string& folder, const OpenOptions& options) {
  const Store& store = store_for(folder);
  if (is_zarr_folder(store, folder)) {
    return {.is_checkpoint = true};
  }
  std::vector<SurveyedFolder> survey = survey_folder(store, folder, options);
  if (!survey.front().model.empty()) {
    return {.is_checkpoint = true};
  }
  const std::unordered_set<std::string> expected = expected_skips(survey);
  FolderFiles files;
  for (std::size_t place = 0; place < survey.size(); ++place) {
    SurveyedFolder& each = survey[place];
    if (each.model_place == place) {
      const bool is_inner =
          !files.paths.empty() && each.path.starts_with(as_folder(files.paths.back()));
      if (!is_inner) {
        files.paths.push_back(each.path);
      }
    } else if (!each.model_place) {
      std::ranges::move(each.tensor_files, std::back_inserter(files.paths));
      for (std::string& path : each.other_files) {
        if (has_binary_tensor_extension(path)) {
          files.paths.push_back(std::move(path));
        } else {
          files.skipped.push_back({path, each.name_for(path), "beside binary tensor files"});
        }
      }
      std::ranges::move(each.skipped, std::back_inserter(files.skipped));
    }
  }
  if (files.paths.empty()) {
    fail_no_tensor_files(store, folder, options, files.skipped);
  }
  files.notes = notes_on_skipped(folder, files.skipped, expected);
  return files;
}

TensorFile open_folder(const Store& store, const std::string& folder, const OpenOptions& options) {
  return FolderOpener(store, folder, options).open();
}

}  // namespace tenspect
