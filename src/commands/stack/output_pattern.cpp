#include "commands/stack/output_pattern.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kBatchNumberMark = "{}";

}  // namespace

OutputPattern::OutputPattern(std::string pattern, Batching batching)
    : pattern_(std::move(pattern)), batching_(batching) {
  const bool has_mark = pattern_.find(kBatchNumberMark) != std::string::npos;
  if (batching == Batching::Numbered && !has_mark) {
    fail(ErrorKind::BadUsage,
         "the output must hold {{}} for each batch's number, as in 'batch_{{}}{}'",
         extension_of(pattern_));
  }
  if (batching == Batching::OneBatch && has_mark) {
    fail(ErrorKind::BadUsage, Hint{"add {}, or drop the braces", {{"batch_size", "N"}}},
         "{{}} in the output stands for a batch's number");
  }
  if (has_mark) {
    find_numbered_files();
  } else {
    add_if_present(0);
  }
  for (std::size_t position = 0; position < old_files_.size(); ++position) {
    positions_.emplace(old_files_[position].identity, position);
  }
}

const OldOutput* OutputPattern::old_file_at(const std::string& path) const {
  return old_file_with(store_for(path).stat(path).identity);
}

const OldOutput* OutputPattern::old_file_with(const std::string& identity) const {
  const auto found = positions_.find(identity);
  return found == positions_.end() ? nullptr : &old_files_[found->second];
}

std::string OutputPattern::path_of(std::size_t batch) const {
  std::string path = pattern_;
  for (std::size_t at = path.find(kBatchNumberMark); at != std::string::npos;
       at = path.find(kBatchNumberMark, at)) {
    path.replace(at, kBatchNumberMark.size(), std::to_string(batch));
  }
  return path;
}

void OutputPattern::add_if_present(std::size_t batch) {
  std::string path = path_of(batch);
  if (EntryStatus status = store_for(path).stat(path); status.kind == EntryKind::File) {
    old_files_.push_back({batch, std::move(path), std::move(status.identity)});
  }
}

void OutputPattern::find_numbered_files() {
  const std::string before = pattern_.substr(0, pattern_.find(kBatchNumberMark));
  const std::string folder(folder_of(before));
  const std::string_view prefix = file_name_of(before);
  const Store& store = store_for(pattern_);
  if (!store.is_folder(folder + ".")) {
    return;
  }
  for (const StoreEntry& entry : store.list(folder + ".")) {
    const std::string_view name = file_name_of(entry.key);
    // Digits may follow the mark, so each length of number is tried.
    for (std::size_t end = prefix.size() + 1; name.starts_with(prefix) && end <= name.size();
         ++end) {
      const std::string_view digits = name.substr(prefix.size(), end - prefix.size());
      const auto number = to_integer(digits);
      if (!number || std::to_string(*number) != digits) {
        break;
      }
      const auto batch = static_cast<std::size_t>(*number);
      if ((path_of(batch) + "/").starts_with(folder + std::string(name) + "/")) {
        add_if_present(batch);
      }
    }
  }
  std::ranges::sort(old_files_, {}, &OldOutput::batch);
}

void OutputPattern::require_none_stale(std::size_t batch_count) const {
  constexpr std::ptrdiff_t kMostNamed = 8;
  const auto first = std::ranges::lower_bound(old_files_, batch_count, {}, &OldOutput::batch);
  const std::ptrdiff_t count = old_files_.end() - first;
  if (count == 0) {
    return;
  }
  std::vector<std::string> paths;
  for (auto file = first; file != first + std::min(count, kMostNamed); ++file) {
    paths.push_back(file->path);
  }
  fail(ErrorKind::BadUsage,
       "this run ends at {}, and would leave {} among its batches: {}{} (remove {}, or write "
       "elsewhere)",
       path_of(batch_count - 1), count_text(count, "older file"), joined(paths, ", "),
       count > kMostNamed ? " ... " + old_files_.back().path : "", count == 1 ? "it" : "them");
}

}  // namespace tenspect
