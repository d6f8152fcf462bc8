#include "commands/unread.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace tenspect {
namespace {

std::int64_t count_with_numbers(std::span<const Skipped> skipped) {
  return std::ranges::count(skipped, SkippedContent::Numbers, &Skipped::content);
}

}  // namespace

std::optional<Error> unearned_pass(std::span<const Skipped> skipped, UnreadNumbers policy) {
  const auto first = std::ranges::find(skipped, SkippedContent::Numbers, &Skipped::content);
  if (policy == UnreadNumbers::Allowed || first == skipped.end()) {
    return std::nullopt;
  }
  const std::int64_t more = count_with_numbers(skipped) - 1;
  return Error(
      ErrorKind::Unsupported,
      fmt::format("cannot pass while this{} unread: {}",
                  more > 0 ? " and " + count_text(more) + " more are" : " is", first->reason),
      Hint{"to pass on what was read, add {}", {{"allow_skipped", ""}}}, first->path, first->name);
}

std::string skipped_count_text(std::span<const Skipped> skipped) {
  const std::int64_t numbers = count_with_numbers(skipped);
  return skipped.empty()
             ? ""
             : fmt::format(", {} skipped{}", count_text(std::ssize(skipped)),
                           numbers > 0 ? " (" + count_text(numbers) + " may hold numbers)" : "");
}

}  // namespace tenspect
