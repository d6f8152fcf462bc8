#include "ops/inspect/examination.hpp"

#include "core/parallel.hpp"
#include "core/progress.hpp"
#include "tensor/reading.hpp"
#include "tensor/storage.hpp"

namespace tenspect {
namespace {

void examine_tensor(InspectedTensor& inspected, const Examination& examination) {
  const Tensor view = inspected.view();
  if (examination.statistics || examination.histogram) {
    Findings findings{statistics(view)};
    findings.suspicions = suspicions_of(view, findings.statistics);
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
  parallel_by_cost(costs, [&](std::size_t i) {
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

void require_values(Inspection& inspection) {
  for (const InspectedTensor& inspected : inspection.tensors) {
    try {
      static_cast<void>(readable_storage(inspected.tensor));
    } catch (const Error& error) {
      inspection.errors.push_back(inspected.blamed(error));
    }
  }
}

}  // namespace tenspect
