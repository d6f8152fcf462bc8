#include "report/diff/error_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "base/text.hpp"
#include "commands/diff/verdicts.hpp"
#include "report/diff/cause_text.hpp"
#include "report/diff/training_text.hpp"
#include "report/picture/histogram_text.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kErrorBarColumns = 20;

std::string error_figure(double figure) {
  return figure == 0 ? "0" : std::isfinite(figure) ? fmt::format("{:.1e}", figure) : "inf";
}

/// The bar, and what else there is to say.
std::string error_bar_cell(const Style& style, const TensorDiff& pair, const ErrorAxis& axis) {
  std::vector<std::string> parts;
  if (pair.drift && pair.drift->rel_mae > 0) {
    const std::string bar = bar_text(axis.place_of(pair.drift->rel_mae), kErrorBarColumns);
    parts.push_back(pair.drift->jumps ? style.painted(Tone::Bad, bar + " jump") : bar);
  }
  if (pair.gained) {
    parts.push_back(style.painted(Tone::Bad, gained_text(pair)));
  } else if (is_frozen(pair)) {
    parts.push_back(style.painted(Tone::Bad, "frozen"));
  } else if (pair.cause) {
    parts.push_back(
        style.painted(Tone::Warning, cause_text(*pair.cause, pair.expected->tensor.shape())));
  }
  return joined(parts, "  ");
}

}  // namespace

ErrorAxis::ErrorAxis(const DiffResult& result) {
  double least = std::numeric_limits<double>::infinity();
  double most = 0;
  for (const TensorDiff& pair : result.tensors) {
    if (pair.drift && pair.drift->rel_mae > 0 && std::isfinite(pair.drift->rel_mae)) {
      least = std::min(least, pair.drift->rel_mae);
      most = std::max(most, pair.drift->rel_mae);
    }
  }
  if (most > 0) {
    lowest_power_ = static_cast<int>(std::ceil(std::log10(least))) - 1;
    // A run that only drifts should not fill the axis.
    highest_power_ = static_cast<int>(std::ceil(std::log10(3 * std::min(most, 1e300))));
    lowest_power_ = std::min(lowest_power_, highest_power_ - 1);
  }
}

double ErrorAxis::place_of(double error) const {
  return error > 0
             ? std::clamp((std::log10(error) - lowest_power_) / (highest_power_ - lowest_power_),
                          0.0, 1.0)
             : 0;
}

std::string divergence_text(const DiffResult& result) {
  const RunSummary& run = result.run.value();
  const auto pair = std::ranges::find_if(result.tensors, [&](const TensorDiff& tensor) {
    return tensor.name == run.first_divergence;
  });
  if (pair == result.tensors.end()) {
    return run.largest_drift > 0
               ? fmt::format("No first divergence: rel mae drifts up to {:.2g} without a jump",
                             run.largest_drift)
               : "No first divergence in the values compared";
  }
  const double error = pair->drift.value().rel_mae;
  std::string how = fmt::format("rel mae jumps from {:.2g} to {:.2g}", run.largest_drift, error);
  if (!pair->comparison) {
    how = "the shapes differ";
  } else if (std::isinf(error)) {
    how = "a NaN or an infinity differs";
  } else if (error <= pair->drift.value().limit) {
    how = fmt::format("a few values take rel rmse to {:.2g}", pair->comparison->rel_rmse);
  }
  constexpr std::size_t kLongestName = 200;
  return fmt::format("First divergence: {}, where {}", excerpt(printable(pair->name), kLongestName),
                     how);
}

void write_error_table(const TextOutput& out, const DiffResult& result,
                       const std::function<std::string(const TensorDiff&)>& finding) {
  const ErrorAxis axis(result);
  Table table({{"name"},
               {"status"},
               {"max abs", Align::Right},
               {"rel rmse", Align::Right},
               {"rel mae", Align::Right},
               {fmt::format("1e{} to 1e{}", axis.lowest_power(), axis.highest_power())}});
  for (const TensorDiff& pair : result.tensors) {
    std::vector<std::string> cells{
        name_text(pair),
        out.style.painted(pair.passes ? Tone::Good : Tone::Bad, name_of(pair.status))};
    if (pair.comparison) {
      cells.insert(cells.end(),
                   {error_figure(pair.comparison->max_abs), error_figure(pair.comparison->rel_rmse),
                    pair.drift ? error_figure(pair.drift->rel_mae) : "",
                    error_bar_cell(out.style, pair, axis)});
    } else if (!pair.passes) {
      cells.push_back(finding(pair));
    }
    table.add_row(std::move(cells));
  }
  table.write(out);
  out.line();
  const RunSummary& run = result.run.value();
  out.line(out.style.painted(Tone::Strong, divergence_text(result)));
  if (run.order == RunOrder::Inferred && run.first_divergence) {
    out.line(fmt::format(
        "EXPECTED's names are sorted, so the order run is inferred from them; {} states it",
        out.style.word_setting({"order", "FILE"})));
  }
}

void write_run_keys(JsonWriter& json, const RunSummary& run) {
  constexpr std::array kOrders{"saved", "inferred", "given"};
  json.key("first_divergence");
  run.first_divergence ? json.string(*run.first_divergence) : json.null();
  json.key("run_order").string(kOrders.at(static_cast<std::size_t>(run.order)));
}

}  // namespace tenspect
