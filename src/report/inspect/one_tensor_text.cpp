#include "report/inspect/one_tensor_text.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "report/inspect/layout_words.hpp"
#include "report/inspect/lines.hpp"
#include "report/inspect/phrases.hpp"
#include "report/picture/histogram_text.hpp"

namespace tenspect {
namespace {

constexpr int kFactDigits = 6;
constexpr int kSketchEndDigits = 3;
constexpr std::size_t kFactSharersNamed = 6;

void write_storage_fact(const TextOutput& out, const InspectedTensor& inspected) {
  const StorageUse* storage = inspected.storage;
  if (storage == nullptr || (!storage->is_shared() && storage->unused_bytes == 0)) {
    return;
  }
  std::string text = bytes_text(storage->size_bytes);
  if (storage->is_shared()) {
    std::vector<std::string> others = storage->names;
    std::erase(others, inspected.name());
    text += ", shared with " + name_list_text(others, kFactSharersNamed);
  }
  if (storage->unused_bytes > 0) {
    const std::string unused = unused_bytes_text(storage->unused_bytes, storage->is_unused_exact);
    text += "; " + out.style.painted(Tone::Warning, unused + " unused") + " by any tensor";
  }
  write_fact(out, "storage", text);
}

void write_statistics_facts(const TextOutput& out, const InspectedTensor& inspected) {
  const Statistics& statistics = inspected.findings->statistics;
  const DType dtype = inspected.tensor().dtype();
  if (const std::optional<FiniteSummary>& finite = statistics.finite) {
    const bool is_complex = kind_of(dtype) == DTypeKind::Complex;
    SummaryFigures figures = summary_figures(*finite, kFactDigits);
    if (is_real_float(dtype)) {
      figures.min = scalar_text(dtype, finite->min);
      figures.max = scalar_text(dtype, finite->max);
    }
    write_fact(out, is_complex ? "magnitude" : "values",
               fmt::format("min {}, max {}, mean {}, std {}", figures.min, figures.max,
                           figures.mean, figures.standard_deviation));
    if (finite->min != finite->max && inspected.findings->histogram.empty()) {
      const SummaryFigures ends = summary_figures(*finite, kSketchEndDigits);
      write_fact(out, "histogram",
                 fmt::format("{} {} {}", ends.min, sketch_text(*finite), ends.max));
    }
  }
  write_fact(out, "counts",
             fmt::format("{} NaN, {} inf, {}", count_text(statistics.nan_count),
                         count_text(statistics.infinity_count),
                         count_text(statistics.zero_count, "zero")));
  if (const auto phrases = suspicion_phrases(out.style, inspected); !phrases.empty()) {
    write_fact(out, "suspect", joined(phrases, "; "));
  }
}

}  // namespace

std::string tensor_title(const Style& style, const std::string& label,
                         const InspectedTensor& inspected) {
  return fmt::format("{}  {} {}", style.painted(Tone::Strong, label),
                     printable(inspected.tensor().dtype_name()),
                     list_text(inspected.tensor().shape()));
}

void write_tensor_facts(const TextOutput& out, const InspectedTensor& inspected) {
  const Tensor& tensor = inspected.tensor();
  const Layout& layout = tensor.layout();
  write_fact(
      out, "size",
      count_text(tensor.element_count(), "element") + ", " + bytes_text(tensor.size_bytes()));
  write_fact(out, "layout",
             fmt::format("{}; strides {}{}", layout_words(layout), list_text(layout.strides()),
                         layout.offset() != 0 ? fmt::format(", offset {}", layout.offset()) : ""));
  write_storage_fact(out, inspected);
  const std::string& device = tensor.provenance().device;
  write_fact(out, "location",
             std::string(name_of(tensor.location())) +
                 (device.empty() ? "" : " (" + printable(device) + ")"));
  if (inspected.slice) {
    write_fact(
        out, "slice",
        fmt::format("{}, {}; all that follows is of the slice", list_text(inspected.slice->shape()),
                    count_text(inspected.slice->element_count(), "element")));
  }
  if (inspected.findings) {
    write_statistics_facts(out, inspected);
  } else {
    write_fact(out, "values",
               out.style.painted(Tone::Warning, printable(inspected.unreadable_reason)));
  }
}

}  // namespace tenspect
