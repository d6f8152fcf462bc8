#include "commands/unread.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace tenspect {
namespace {

bool may_hold_numbers(const Skipped& part) { return part.content == SkippedContent::Numbers; }

}  // namespace

std::optional<Error> unearned_pass(std::span<const Skipped> skipped, UnreadNumbers policy) {
  const auto first = std::find_if(skipped.begin(), skipped.end(), may_hold_numbers);
  if (policy == UnreadNumbers::Allowed || first == skipped.end()) {
    return std::nullopt;
  }
  const std::int64_t more = std::count_if(first + 1, skipped.end(), may_hold_numbers);
  return Error(
      ErrorKind::Unsupported,
      fmt::format("cannot pass while this{} unread: {}",
                  more > 0 ? " and " + count_text(more) + " more are" : " is", first->reason),
      Hint{"to pass on what was read, add {}", {{"allow_skipped", ""}}}, first->path, first->name);
}

std::string skipped_count_text(std::span<const Skipped> skipped) {
  const std::int64_t numbers = std::count_if(skipped.begin(), skipped.end(), may_hold_numbers);
  return skipped.empty()
             ? ""
             : fmt::format(", {} skipped{}", count_text(std::ssize(skipped)),
                           numbers > 0 ? " (" + count_text(numbers) + " may hold numbers)" : "");
}

}  // namespace tenspect
