#include "commands/inspect/examination.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "commands/repeats.hpp"
#include "layout/shape.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "tensor/passes/quantiles.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

bool has_axis(const Tensor& view, std::int64_t axis) {
  const std::int64_t rank = std::ssize(view.shape());
  return axis >= -rank && axis < rank;
}

bool needs_statistics(const Examination& examination) {
  return examination.statistics || examination.histogram || !examination.quantiles.empty();
}

void examine_tensor(InspectedTensor& inspected, const Examination& examination) {
  const Tensor view = inspected.view();
  Distribution distribution;
  const auto run_independent_passes = [&](const Tensor& values) {
    if (examination.heat_map && values.element_count() > 0) {
      inspected.heat_map = std::make_unique<const HeatMap>(heat_map(values, *examination.heat_map));
    }
    if (examination.axis && has_axis(values, *examination.axis)) {
      distribution.per_axis.emplace(values, *examination.axis);
    }
    if (examination.top) {
      distribution.top = largest_values(values, *examination.top);
    }
  };
  if (needs_statistics(examination)) {
    const StatisticsPass pass = statistics_after(view, run_independent_passes);
    Findings findings{pass.statistics, suspicions_of(view, pass)};
    if (examination.histogram && findings.statistics.finite) {
      findings.histogram = histogram_of(view, *findings.statistics.finite);
    }
    inspected.findings = std::make_unique<const Findings>(std::move(findings));
    if (const std::vector<double>& fractions = examination.quantiles; !fractions.empty()) {
      const std::vector<double> values = quantiles_given(view, pass.statistics, fractions);
      for (std::size_t i = 0; i < values.size(); ++i) {
        distribution.quantiles.push_back({fractions[i], values[i]});
      }
    }
  } else {
    run_independent_passes(view);
  }
  if (distribution.per_axis || distribution.top || !distribution.quantiles.empty()) {
    inspected.distribution = std::make_unique<const Distribution>(std::move(distribution));
  }
}

/// For the progress bar. Quantiles mostly take two passes of their own.
std::int64_t pass_count_of(const Examination& examination) {
  const bool wants_quantiles = !examination.quantiles.empty();
  return std::ranges::count(
      std::array{needs_statistics(examination), examination.histogram,
                 examination.heat_map.has_value(), examination.axis.has_value(),
                 examination.top.has_value(), wants_quantiles, wants_quantiles},
      true);
}

}  // namespace

void examine(Inspection& inspection, const Examination& examination) {
  const std::int64_t pass_count = pass_count_of(examination);
  if (pass_count == 0) {
    return;
  }
  std::vector<InspectedTensor*> readable;
  std::vector<std::int64_t> costs;
  std::int64_t work_bytes = 0;
  for (InspectedTensor& inspected : inspection.tensors) {
    if (inspected.unreadable_reason.empty()) {
      const Tensor view = inspected.view();
      readable.push_back(&inspected);
      costs.push_back(pass_cost(view));
      work_bytes += view.size_bytes() * pass_count;
    }
  }
  expect_work(work_bytes);
  const auto announce = [&](std::size_t i, ReadPlan& plan) { prefetch(readable[i]->view(), plan); };
  parallel_passes(costs, announce, [&](std::size_t i) {
    try {
      examine_tensor(*readable[i], examination);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) {
        throw;
      }
      readable[i]->unreadable_reason = error.message();
    }
  });
  for (const InspectedTensor* inspected : readable) {
    if (!inspected->unreadable_reason.empty()) {
      inspection.errors.push_back(inspected->blamed(Error(inspected->unreadable_reason)));
    }
  }
}

void account_for_missing_axis(Inspection& inspection, std::int64_t axis) {
  const std::int64_t lacking = std::ranges::count_if(
      inspection.tensors,
      [&](const InspectedTensor& each) { return !has_axis(each.view(), axis); });
  if (lacking > 0 && lacking < std::ssize(inspection.tensors)) {
    inspection.notes.push_back(
        fmt::format("there is no axis {} in {}", axis, count_text(lacking, "tensor")));
  } else if (lacking > 0) {
    const InspectedTensor& first = inspection.tensors.front();
    try {
      static_cast<void>(resolve_axis(axis, first.view().rank()));
    } catch (const Error& error) {
      inspection.errors.push_back(first.blamed(error));
    }
  }
}

void require_values(Inspection& inspection, ValuesNeeded needed) {
  for (InspectedTensor& inspected : inspection.tensors) {
    const bool is_past_a_limit =
        inspected.tensor().handle().is_existing() && has_many_repeats(inspected.tensor().layout());
    try {
      if (needed != ValuesNeeded::Decodable || is_past_a_limit) {
        static_cast<void>(readable_storage(inspected.tensor()));
      }
      if (needed == ValuesNeeded::PrintedInFull) {
        require_few_repeats(inspected.view().layout());
      }
    } catch (const Error& error) {
      if (inspected.unreadable_reason.empty()) {
        inspected.unreadable_reason = error.message();
      }
      inspection.errors.push_back(inspected.blamed(error));
    }
  }
}

}  // namespace tenspect
