#include "report/loss_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text.hpp"

namespace tenspect {
namespace {

struct LossKind {
  std::int64_t CastLosses::*count;
  std::string_view key;
  std::string_view noun;
  std::string_view fate;
};

constexpr auto kLossKinds = std::to_array<LossKind>({
    {&CastLosses::underflowed, "underflowed", "value", "underflowed to zero"},
    {&CastLosses::changed_integers, "changed_integers", "integer", "changed"},
    {&CastLosses::rounded_fractions, "rounded_fractions", "value", "lost a fraction"},
});

}  // namespace

CastLosses total_losses(const CastCounters& counters) {
  CastLosses total;
  for (const auto& [name, counter] : counters) {
    total += counter->losses();
  }
  return total;
}

void write_cast_losses_text(const TextOutput& out, const CastCounters& counters) {
  const CastLosses total = total_losses(counters);
  for (const LossKind& kind : kLossKinds) {
    if (total.*kind.count == 0) {
      continue;
    }
    const auto count_of = [&](const auto& entry) { return entry.second->losses().*kind.count; };
    const auto worst = std::ranges::max_element(counters, {}, count_of);
    const std::string share = count_of(*worst) == total.*kind.count
                                  ? ""
                                  : ", " + count_text(count_of(*worst)) + " of them";
    out.line(out.style.painted(
        Tone::Warning, fmt::format("{} {}{} in {}", count_text(total.*kind.count, kind.noun),
                                   kind.fate, share, printable(worst->first))));
  }
}

void write_cast_losses_json(JsonWriter& json, const CastLosses& losses) {
  for (const LossKind& kind : kLossKinds) {
    json.key(kind.key).integer(losses.*kind.count);
  }
}

std::string skipped_numbers_text(std::span<const Skipped> skipped) {
  const auto count = std::ranges::count(skipped, SkippedContent::Numbers, &Skipped::content);
  return count == 0 ? "" : "; skipped " + count_text(count, "part") + " with numbers";
}

}  // namespace tenspect
