#include "commands/diff/unlike_copies.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "base/limits.hpp"
#include "checkpoint/second_copy.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

bool have_same_bytes(const std::string& first_path, const std::string& second_path) {
  constexpr std::int64_t kPieceBytes = kMiB / 4;
  const SourcePtr first = store_for(first_path).open(first_path);
  const SourcePtr second = store_for(second_path).open(second_path);
  const std::int64_t size_bytes = first->size_bytes();
  if (size_bytes != second->size_bytes()) {
    return false;
  }
  ReadPlan first_reads;
  ReadPlan second_reads;
  whole(first).prefetch(first_reads);
  whole(second).prefetch(second_reads);
  for (std::int64_t offset = 0; offset < size_bytes; offset += kPieceBytes) {
    throw_if_cancelled();
    const std::int64_t piece_bytes = std::min(kPieceBytes, size_bytes - offset);
    if (first->read_string(offset, piece_bytes) != second->read_string(offset, piece_bytes)) {
      return false;
    }
  }
  return true;
}

}  // namespace

void mark_unlike_copies(std::span<const Skipped> expected, std::span<Skipped> actual) {
  const auto place_of = [](const Skipped& part) {
    return std::pair(part.name, std::string(file_name_of(part.path)));
  };
  std::map<std::pair<std::string, std::string>, std::string> expected_paths;
  for (const Skipped& part : expected) {
    if (is_uncompared_copy(part)) {
      expected_paths.emplace(place_of(part), part.path);
    }
  }
  for (Skipped& part : actual) {
    const auto namesake = expected_paths.find(place_of(part));
    if (is_uncompared_copy(part) && namesake != expected_paths.end() &&
        !have_same_bytes(namesake->second, part.path)) {
      part.reason =
          fmt::format("an export of the model whose bytes are not those of {}", namesake->second);
      part.content = SkippedContent::Numbers;
    }
  }
}

}  // namespace tenspect
