#include "report/inspect/one_tensor_text.hpp"

#include <fmt/core.h>

#include "core/scalar_text.hpp"
#include "core/shape.hpp"
#include "core/text.hpp"
#include "report/inspect/layout_words.hpp"
#include "report/inspect/phrases.hpp"
#include "report/picture/histogram_text.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kFactLabelColumns = 11;
constexpr int kFactDigits = 6;
constexpr std::size_t kFactSharersNamed = 6;

void write_fact(const TextOutput& out, std::string_view label, const std::string& text) {
  const std::string padding(kFactLabelColumns - label.size(), ' ');
  write_wrapped(out, out.style.painted(Tone::Faint, label) + padding + text, kFactLabelColumns);
}

void write_storage_fact(const TextOutput& out, const InspectedTensor& inspected) {
  const StorageUse* storage = inspected.storage.get();
  if (storage == nullptr || (!storage->is_shared() && storage->unused_bytes == 0)) {
    return;
  }
  std::string text = bytes_text(storage->size_bytes);
  if (storage->is_shared()) {
    std::vector<std::string> others = storage->names;
    std::erase(others, inspected.name);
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
  const DType dtype = inspected.tensor.dtype();
  if (const std::optional<FiniteSummary>& finite = statistics.finite) {
    const bool is_complex = kind_of(dtype) == DTypeKind::Complex;
    const auto extreme_text = [&](const Scalar& value) {
      return is_complex || dtype == DType::Bool ? figure_text(value, kFactDigits)
                                                : scalar_text(dtype, value);
    };
    write_fact(out, is_complex ? "magnitude" : "values",
               fmt::format("min {}, max {}, mean {}, std {}", extreme_text(finite->min),
                           extreme_text(finite->max), figure_text(finite->mean, kFactDigits),
                           figure_text(finite->standard_deviation, kFactDigits)));
    if (finite->min != finite->max && inspected.findings->histogram.empty()) {
      write_fact(out, "histogram", sketch_text(*finite));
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
  return fmt::format("{}  {} {}{}", style.painted(Tone::Strong, label),
                     printable(inspected.tensor.dtype_name()), list_text(inspected.tensor.shape()),
                     inspected.slice ? ", sliced to " + list_text(inspected.slice->shape()) : "");
}

void write_tensor_facts(const TextOutput& out, const InspectedTensor& inspected) {
  const Tensor& tensor = inspected.tensor;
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
  if (inspected.findings) {
    write_statistics_facts(out, inspected);
  } else {
    write_fact(out, "values",
               out.style.painted(Tone::Warning, printable(inspected.unreadable_reason)));
  }
}

}  // namespace tenspect
