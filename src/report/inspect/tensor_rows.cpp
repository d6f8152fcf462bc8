#include "report/inspect/tensor_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "layout/shape.hpp"
#include "report/inspect/folding.hpp"
#include "report/inspect/layout_words.hpp"
#include "report/inspect/phrases.hpp"
#include "report/picture/histogram_text.hpp"

namespace tenspect {
namespace {

std::string device_text(const Tensor& tensor) {
  if (tensor.location() == TensorLocation::Host) {
    return {};
  }
  const std::string& device = tensor.provenance().device;
  return device.empty() ? "device" : printable(excerpt(device));
}

class TensorRowMaker {
 public:
  TensorRowMaker(TensorList tensors, const Style& style, const InspectDisplay& display)
      : style_(style),
        display_(display),
        names_devices_(!style.is_terminal || common_device(tensors).empty()) {}

  /// All but the name and the statistics: what the members of a fold have in common.
  [[nodiscard]] TensorRow described(const InspectedTensor& inspected) const {
    const Tensor& tensor = inspected.tensor();
    TensorRow row;
    row[TensorColumn::DType] = one_field(printable(excerpt(tensor.dtype_name(), 32)));
    row[TensorColumn::Extents] = one_field(list_text(tensor.shape()));
    row[TensorColumn::Elements] = style_.is_terminal ? count_text(tensor.element_count())
                                                     : std::to_string(tensor.element_count());
    row[TensorColumn::Size] =
        style_.is_terminal ? bytes_text(tensor.size_bytes()) : std::to_string(tensor.size_bytes());
    if (inspected.slice) {
      row[TensorColumn::Slice] = one_field(list_text(inspected.slice->shape()));
    }
    row[TensorColumn::Notes] = joined(notes_on(inspected), "; ");
    return row;
  }

  void add_statistics(TensorRow& row, TensorList members) const {
    if (!display_.statistics) {
      return;
    }
    const Statistics statistics =
        members.front()->findings ? combined_statistics(members) : Statistics{};
    if (!statistics.finite) {
      std::fill(&row[TensorColumn::Min], &row[TensorColumn::Sketch] + 1, "-");
      return;
    }
    const int digits = style_.is_terminal && style_.columns < 120 ? 3 : 4;
    SummaryFigures figures = summary_figures(*statistics.finite, digits);
    row[TensorColumn::Min] = std::move(figures.min);
    row[TensorColumn::Max] = std::move(figures.max);
    row[TensorColumn::Mean] = std::move(figures.mean);
    row[TensorColumn::Std] = std::move(figures.standard_deviation);
    row[TensorColumn::Zeros] = zeros_text(statistics.zero_count, members);
    row[TensorColumn::Sketch] = sketch_text(*statistics.finite);
  }

 private:
  [[nodiscard]] std::string zeros_text(std::int64_t count, TensorList members) const {
    if (!style_.is_terminal || count == 0) {
      return std::to_string(count);
    }
    const auto elements = static_cast<double>(members.front()->view_element_count());
    return percent_text(static_cast<double>(count) / elements /
                        static_cast<double>(members.size()));
  }

  [[nodiscard]] std::string one_field(std::string text) const {
    if (!style_.is_terminal) {
      std::erase(text, ' ');
    }
    return text;
  }

  [[nodiscard]] std::vector<std::string> notes_on(const InspectedTensor& inspected) const {
    const Tensor& tensor = inspected.tensor();
    std::vector<std::string> notes = suspicion_phrases(style_, inspected);
    const auto add = [&](Tone tone, const std::string& note) {
      notes.push_back(style_.painted(tone, note));
    };
    if (tensor.handle().is_not_init()) {
      add(Tone::Faint, display_.statistics ? "no values (not_init)" : "not_init");
    } else if (!inspected.unreadable_reason.empty()) {
      add(Tone::Warning, printable(inspected.unreadable_reason));
    } else if (display_.statistics && kind_of(tensor.dtype()) == DTypeKind::Complex) {
      add(Tone::Faint, "by magnitude");
    }
    if (!tensor.layout().is_contiguous()) {
      add(Tone::Faint, layout_words(tensor.layout()));
    }
    if (const std::string device = device_text(tensor); names_devices_ && !device.empty()) {
      add(Tone::Faint, device);
    }
    const StorageUse* storage = inspected.storage;
    if (storage != nullptr && storage->is_shared()) {
      add(Tone::Faint,
          style_.is_terminal ? "shared" : fmt::format("shares storage {}", storage->id));
    } else if (storage != nullptr && storage->unused_bytes > 0) {
      add(Tone::Warning,
          unused_bytes_text(storage->unused_bytes, storage->is_unused_exact) + " unused");
    }
    return notes;
  }

  const Style& style_;
  const InspectDisplay& display_;
  bool names_devices_;
};

/// A flagged tensor has no kind, so that folding never hides it.
std::string fold_kind_of(const InspectedTensor& inspected, const TensorRow& row) {
  if (inspected.findings && !inspected.findings->suspicions.empty()) {
    return {};
  }
  return joined(row.cells, "\n");
}

}  // namespace

void TensorRows::add(const TensorRow& row) {
  for (const std::string& cell : row.cells) {
    cell_ends_.push_back(text_.append(cell).size());
  }
}

std::string_view TensorRows::cell(std::size_t row, TensorColumn column) const {
  const std::size_t place = row * kTensorColumnCount + static_cast<std::size_t>(column);
  const std::size_t start = place == 0 ? 0 : cell_ends_[place - 1];
  return std::string_view(text_).substr(start, cell_ends_[place] - start);
}

TensorRows tensor_rows(TensorList tensors, const TensorLabeller& label_of, const Style& style,
                       const InspectDisplay& display) {
  const TensorRowMaker maker(tensors, style, display);
  TensorRows rows;
  const auto add_row = [&](std::string name, TensorList members) {
    TensorRow row = maker.described(*members.front());
    row[TensorColumn::Name] = std::move(name);
    if (members.size() > 1) {
      row[TensorColumn::Count] = "×" + count_text(std::ssize(members));
    }
    maker.add_statistics(row, members);
    rows.add(row);
  };
  // In the other orders, like tensors stand apart for a reason.
  const bool can_fold = display.order != SortKey::Position && !is_statistic(display.order);
  if (!is_abridged(style, display) || !can_fold) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      add_row(label_of(*tensors[i]), tensors.subspan(i, 1));
    }
    return rows;
  }
  std::vector<FoldCandidate> candidates;
  candidates.reserve(tensors.size());
  for (const InspectedTensor* inspected : tensors) {
    candidates.push_back(
        {label_of(*inspected), fold_kind_of(*inspected, maker.described(*inspected))});
  }
  // A mean over biases and weights together would tell nothing.
  const FoldReach reach = display.statistics ? FoldReach::Numbers : FoldReach::NumbersAndWords;
  for (Fold& fold : fold_names(candidates, reach)) {
    std::vector<const InspectedTensor*> members;
    for (const std::size_t member : fold.members) {
      members.push_back(tensors[member]);
    }
    add_row(std::move(fold.name), members);
  }
  return rows;
}

std::string common_device(TensorList tensors) {
  const std::string device = tensors.empty() ? "" : device_text(tensors.front()->tensor());
  const bool is_common = std::all_of(tensors.begin(), tensors.end(), [&](const auto* inspected) {
    return device_text(inspected->tensor()) == device;
  });
  return is_common ? device : "";
}

}  // namespace tenspect
