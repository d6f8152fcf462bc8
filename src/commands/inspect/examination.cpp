#include "commands/inspect/examination.hpp"

#include "commands/repeats.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

/// Reads each value of a broadcast view once.
StatisticsPass statistics_of_view(const Tensor& view) {
  if (view.layout().is_contiguous()) {
    return statistics_pass(view);
  }
  const Tensor distinct = view.with_layout(without_broadcast(view.layout()));
  const std::int64_t copies = view.element_count() / distinct.element_count();
  StatisticsPass pass = statistics_pass(distinct);
  pass.statistics.nan_count *= copies;
  pass.statistics.infinity_count *= copies;
  pass.statistics.zero_count *= copies;
  return pass;
}

void examine_tensor(InspectedTensor& inspected, const Examination& examination) {
  const Tensor view = inspected.view();
  if (examination.statistics || examination.histogram) {
    const StatisticsPass pass = statistics_of_view(view);
    Findings findings{pass.statistics, suspicions_of(view, pass)};
    if (examination.histogram && findings.statistics.finite) {
      findings.histogram = histogram_of(view, *findings.statistics.finite);
    }
    inspected.findings = std::make_unique<const Findings>(std::move(findings));
  }
  if (examination.heat_map && view.element_count() > 0) {
    inspected.heat_map = std::make_unique<const HeatMap>(heat_map(view, *examination.heat_map));
  }
}

int pass_count_of(const Examination& examination) {
  const int for_findings = examination.histogram ? 2 : static_cast<int>(examination.statistics);
  return for_findings + (examination.heat_map ? 1 : 0);
}

}  // namespace

void examine(Inspection& inspection, const Examination& examination) {
  const int pass_count = pass_count_of(examination);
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
      readable[i]->unreadable_reason = error.message();
    }
  });
  for (const InspectedTensor* inspected : readable) {
    if (!inspected->unreadable_reason.empty()) {
      inspection.errors.push_back(inspected->blamed(Error(inspected->unreadable_reason)));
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
