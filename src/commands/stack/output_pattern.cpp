#include "commands/stack/output_pattern.hpp"

#include <filesystem>
#include <system_error>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kBatchNumberMark = "{}";

}  // namespace

OutputPattern::OutputPattern(std::string pattern, Batching batching)
    : pattern_(std::move(pattern)), batching_(batching) {
  const bool has_mark = pattern_.find(kBatchNumberMark) != std::string::npos;
  if (batching == Batching::Numbered && !has_mark) {
    fail("with --batch-size, -o must hold {{}} for each batch's number (try -o 'batch_{{}}{}')",
         extension_of(pattern_));
  }
  if (batching == Batching::OneBatch && has_mark) {
    fail("{{}} in -o stands for a batch's number (add --batch-size N, or drop the braces)");
  }
  std::error_code error;
  const std::filesystem::path old_path = std::filesystem::canonical(path_of(0), error);
  if (!error) {
    old_file_ = OldFile{old_path.filename().string(), std::filesystem::file_size(old_path, error)};
  }
}

std::string OutputPattern::path_of(std::size_t batch) const {
  std::string path = pattern_;
  for (std::size_t at = path.find(kBatchNumberMark); at != std::string::npos;
       at = path.find(kBatchNumberMark, at)) {
    path.replace(at, kBatchNumberMark.size(), std::to_string(batch));
  }
  return path;
}

bool OutputPattern::is_earlier_output(const std::string& path) const {
  // An earlier run began with batch 0. Without that, a file such as 100.npy is somebody's data.
  if (!old_file_) {
    return false;
  }
  if (batching_ == Batching::Numbered) {
    // Nor does a bare number, which is how datasets name their files, show who wrote it.
    return stem_of(pattern_) != kBatchNumberMark && names_a_batch(path);
  }
  const std::string_view name = file_name_of(path);
  return (name == old_file_->name || name == file_name_of(pattern_)) &&
         is_same_file(pattern_, path);
}

bool OutputPattern::would_replace(const FileInfo& file) const {
  if (batching_ == Batching::Numbered) {
    return names_a_batch(file.path);
  }
  return old_file_ && std::cmp_equal(old_file_->size_bytes, file.size_bytes) &&
         is_same_file(pattern_, file.path);
}

bool OutputPattern::names_a_batch(const std::string& path) const {
  // The number stands as far from the end of `path` as the last mark does from the pattern's.
  const std::string_view suffix =
      std::string_view(pattern_).substr(pattern_.rfind(kBatchNumberMark) + kBatchNumberMark.size());
  if (!path.ends_with(suffix)) {
    return false;
  }
  const std::string_view before = std::string_view(path).substr(0, path.size() - suffix.size());
  for (std::size_t digits = 1; digits <= before.size(); ++digits) {
    const auto number = to_integer(before.substr(before.size() - digits));
    if (!number || *number < 0) {
      break;
    }
    const std::string candidate = path_of(static_cast<std::size_t>(*number));
    if (file_name_of(candidate) == file_name_of(path) && is_same_file(candidate, path)) {
      return true;
    }
  }
  return false;
}

}  // namespace tenspect
