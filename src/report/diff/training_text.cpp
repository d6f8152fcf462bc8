#include "report/diff/training_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/text.hpp"
#include "commands/diff/verdicts.hpp"
#include "report/inspect/folding.hpp"
#include "report/picture/histogram_text.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

/// As `inspect` folds them, and only the first few.
std::string folded_names_text(const std::vector<std::string>& names) {
  constexpr std::size_t kFoldsShown = 6;
  std::vector<FoldCandidate> candidates;
  candidates.reserve(names.size());
  for (const std::string& name : names) {
    candidates.push_back({name, "name"});
  }
  std::vector<std::string> shown;
  std::int64_t left = std::ssize(names);
  for (const Fold& fold : fold_names(candidates, FoldReach::Numbers)) {
    if (shown.size() < kFoldsShown) {
      shown.push_back(printable(fold.name));
      left -= std::ssize(fold.members);
    }
  }
  return joined(shown, ", ") + (left > 0 ? fmt::format(" and {} more", count_text(left)) : "");
}

/// Calls `visit` with each prefix of `name`, from the shortest to all of it, until it returns true.
template <class Visit>
void find_prefix(std::string_view name, const Visit& visit) {
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = name.find_first_of("./", end + 1);
    if (visit(name.substr(0, end))) {
      return;
    }
  }
}

}  // namespace

std::string name_text(const TensorDiff& tensor) {
  return printable(tensor.owner && tensor.owner->parameter
                       ? fmt::format("{} ({})", tensor.name, *tensor.owner->parameter)
                       : tensor.name);
}

std::string candidates_text(const TensorDiff& tensor) {
  if (!tensor.owner || !tensor.owner->candidates) {
    return "";
  }
  const std::vector<std::string>& names = *tensor.owner->candidates;
  return fmt::format("by its shape, the state of {}{}", names.size() > 1 ? "one of " : "",
                     folded_names_text(names));
}

void write_module_table(const TextOutput& out, const DiffResult& result) {
  constexpr std::size_t kBarColumns = 20;
  double most = 0;
  for (const ModuleChange& module : result.modules) {
    most = std::isfinite(module.rel_change()) ? std::max(most, module.rel_change()) : most;
  }
  Table table({{"module"},
               {"tensors", Align::Right},
               {"changed", Align::Right},
               {"rel change", Align::Right},
               {""}});
  for (const ModuleChange& module : result.modules) {
    const double change = module.rel_change();
    table.add_row({printable(module.prefix), count_text(module.tensors), count_text(module.changed),
                   fmt::format("{:.3g}", change),
                   module.non_finite_mismatches > 0
                       ? out.style.painted(Tone::Bad, "a NaN or an infinity differs")
                   : std::isinf(change) ? "from zero"
                   : change > 0         ? bar_text(change / most, kBarColumns)
                                        : ""});
  }
  table.write(out);
  out.line();
}

void write_frozen_modules(const TextOutput& out, const DiffResult& result) {
  if (std::ranges::none_of(result.tensors, is_frozen)) {
    return;
  }
  std::unordered_set<std::string_view> taken;
  for (const TensorDiff& tensor : result.tensors) {
    if (!is_frozen(tensor)) {
      find_prefix(tensor.name, [&](std::string_view prefix) {
        taken.insert(prefix);
        return false;
      });
    }
  }
  std::vector<std::string> modules;
  std::unordered_set<std::string_view> listed;
  for (const TensorDiff& tensor : result.tensors) {
    if (is_frozen(tensor)) {
      find_prefix(tensor.name, [&](std::string_view prefix) {
        const bool is_whole = !taken.contains(prefix) || prefix == tensor.name;
        if (is_whole && listed.insert(prefix).second) {
          modules.emplace_back(prefix);
        }
        return is_whole;
      });
    }
  }
  out.line("Frozen, though expected to change: " + folded_names_text(modules));
}

}  // namespace tenspect
