#include "ops/stack/output_pattern.hpp"

#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kBatchNumberMark = "{}";

}  // namespace

OutputPattern::OutputPattern(std::string pattern, Batching batching)
    : pattern_(std::move(pattern)),
      batching_(batching),
      is_one_existing_file_(batching == Batching::OneBatch && path_exists(pattern_)) {
  const bool has_mark = pattern_.find(kBatchNumberMark) != std::string::npos;
  if (batching == Batching::Numbered && !has_mark) {
    fail("with --batch-size, -o must hold {{}} for each batch's number (try -o 'batch_{{}}{}')",
         extension_of(pattern_));
  }
  if (batching == Batching::OneBatch && has_mark) {
    fail("{{}} in -o stands for a batch's number (add --batch-size N, or drop the braces)");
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

bool OutputPattern::names(const std::string& path) const {
  if (batching_ == Batching::OneBatch) {
    return is_one_existing_file_ && is_same_file(path, pattern_);
  }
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
    if (file_name_of(candidate) == file_name_of(path) && is_same_file(path, candidate)) {
      return true;
    }
  }
  return false;
}

}  // namespace tenspect
