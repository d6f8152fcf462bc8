#include <fmt/format.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "commands/inspect/totals.hpp"
#include "layout/shape.hpp"
#include "report/inspect/distribution_report.hpp"
#include "report/inspect/graph_report.hpp"
#include "report/inspect/inspect_report.hpp"
#include "report/inspect/lines.hpp"
#include "report/inspect/metadata_text.hpp"
#include "report/inspect/one_tensor_text.hpp"
#include "report/inspect/phrases.hpp"
#include "report/inspect/summary_text.hpp"
#include "report/inspect/tensor_table.hpp"
#include "report/picture/heat_map_text.hpp"
#include "report/picture/histogram_text.hpp"
#include "report/values_text.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kInputsWithHeadings = 8;

class InspectionPrinter {
 public:
  InspectionPrinter(const TextOutput& out, const Inspection& inspection,
                    const InspectDisplay& display)
      : out_(out),
        commentary_(as_commentary(out)),
        inspection_(inspection),
        display_(display),
        tensors_(all_tensors_of(inspection)),
        shown_counts_(inspection.inputs.size()) {
    for (const InspectedTensor* inspected : tensors_) {
      ++shown_counts_[inspected->input];
    }
  }

  void print_one_tensor() const {
    const InspectedTensor& inspected = *tensors_.front();
    print_headings(out_);
    out_.line();
    out_.line(tensor_title(out_.style, tensor_label(inspection_, inspected), inspected));
    write_tensor_facts(out_, inspected);
    if (!display_.values && !has_details(inspected) && inspected.unreadable_reason.empty()) {
      print_values(inspected, display_.everything ? Elision::None : Elision::Corners);
    }
    print_contents(inspected);
    print_metadata(out_);
  }

  void print_several() const {
    if (gives_each_input_a_section()) {
      print_sections();
    } else {
      print_headings(commentary_);
      print_listing(tensors_, [&](const auto& each) { return tensor_label(inspection_, each); });
    }
    for (const InspectedTensor* inspected : tensors_) {
      if (has_details(*inspected) || (display_.values && inspected->unreadable_reason.empty())) {
        out_.line();
        out_.line(tensor_title(out_.style, tensor_label(inspection_, *inspected), *inspected) +
                  (inspected->slice ? ", sliced to " + list_text(inspected->slice->shape()) : ""));
        print_contents(*inspected);
      }
    }
    print_metadata(commentary_);
  }

 private:
  /// Checkpoints read best one by one, and files of one tensor each as rows of one table.
  [[nodiscard]] bool gives_each_input_a_section() const {
    const bool has_long_input = std::any_of(shown_counts_.begin(), shown_counts_.end(),
                                            [](std::size_t count) { return count > 1; });
    const bool are_few = shown_counts_.size() <= kInputsWithHeadings;
    return shown_counts_.size() > 1 && has_long_input && keeps_inputs_apart(display_.order) &&
           (display_.depth || (out_.style.is_terminal && are_few));
  }

  void print_sections() const {
    TensorList rest = tensors_;
    for (std::size_t input = 0; input < shown_counts_.size(); ++input) {
      print_heading(commentary_, input);
      print_listing(rest.first(shown_counts_[input]),
                    [](const auto& each) { return leading_name(each.name()); });
      rest = rest.subspan(shown_counts_[input]);
      commentary_.line();
    }
    const Totals totals = totals_of(tensors_);
    commentary_.line(fmt::format("In all: {}, {}, {}", count_text(totals.tensor_count, "tensor"),
                                 count_text(totals.element_count, "parameter"),
                                 bytes_text(totals.size_bytes)));
  }

  void print_headings(const TextOutput& out) const {
    if (shown_counts_.size() > kInputsWithHeadings) {
      out.line(count_text(std::ssize(shown_counts_), "file"));
      return;
    }
    for (std::size_t input = 0; input < shown_counts_.size(); ++input) {
      print_heading(out, input);
    }
  }

  /// With a model's inputs and outputs, unless only some of its tensors are asked for.
  void print_heading(const TextOutput& out, std::size_t place) const {
    const InspectedInput& input = inspection_.inputs[place];
    write_input_heading(out, input, shown_counts_[place]);
    for (const InspectedFile& file : input.files) {
      if (file.info.graph && shown_counts_[place] == input.tensor_count) {
        if (std::ranges::any_of(input.files, [&](const InspectedFile& other) {
              return other.info.graph && &other != &file;
            })) {
          out.line(printable(file.info.path) + ":");
        }
        write_graph_text(out, *file.info.graph, display_);
      }
    }
  }

  void print_metadata(const TextOutput& out) const {
    if (display_.metadata) {
      write_metadata_text(out, inspection_, display_);
    }
  }

  void print_listing(TensorList tensors, const TensorLabeller& label_of) const {
    if (tensors.empty()) {
      return;
    }
    std::size_t row_count = tensors.size();
    if (!display_.depth || display_.statistics) {
      const TensorRows rows = tensor_rows(tensors, label_of, out_.style, display_);
      row_count = rows.size();
      commentary_.line();
      write_tensor_table(out_, rows, display_);
    }
    if (display_.depth) {
      commentary_.line();
      write_prefix_totals(out_, tensors, display_);
    }
    commentary_.line();
    write_dtype_totals(commentary_, tensors);
    print_flag_count(tensors);
    write_storage_summary(commentary_, tensors, display_);
    if (row_count < tensors.size()) {
      out_.line(out_.style.painted(
          Tone::Faint,
          "Repeats are folded; " + out_.style.word_setting({"all", ""}) + " lists every tensor."));
    }
  }

  void print_flag_count(TensorList tensors) const {
    const auto flagged = std::count_if(tensors.begin(), tensors.end(), [](const auto* each) {
      return each->findings && !each->findings->suspicions.empty();
    });
    if (flagged > 0) {
      commentary_.line(out_.style.painted(Tone::Warning, count_text(flagged, "suspect tensor")));
    }
  }

  [[nodiscard]] static bool has_details(const InspectedTensor& inspected) {
    return inspected.distribution || inspected.heat_map ||
           (inspected.findings && !inspected.findings->histogram.empty());
  }

  void print_values(const InspectedTensor& inspected, Elision elision) const {
    out_.line();
    in_context(inspected.tensor().provenance().file, inspected.name(),
               [&] { write_values_text(out_, inspected.view(), elision); });
  }

  void print_contents(const InspectedTensor& inspected) const {
    if (inspected.distribution) {
      write_distribution_text(out_, *inspected.distribution, inspected.tensor().dtype(), display_);
    }
    if (display_.values && inspected.unreadable_reason.empty()) {
      print_values(inspected, is_abridged(out_.style, display_) ? Elision::AsNumPy : Elision::None);
    }
    if (inspected.findings && !inspected.findings->histogram.empty()) {
      out_.line();
      if (kind_of(inspected.tensor().dtype()) == DTypeKind::Complex) {
        out_.line("by magnitude:");
      }
      draw_histogram(out_, inspected.findings->histogram);
    }
    if (inspected.heat_map) {
      out_.line();
      draw_heat_map(out_, *inspected.heat_map);
    }
  }

  const TextOutput& out_;
  TextOutput commentary_;
  const Inspection& inspection_;
  const InspectDisplay& display_;
  std::vector<const InspectedTensor*> tensors_;
  /// For each input.
  std::vector<std::size_t> shown_counts_;
};

}  // namespace

bool shows_one_tensor(const Inspection& inspection, const InspectDisplay& display) {
  return inspection.tensors.size() == 1 && !display.depth;
}

void write_inspection_text(const TextOutput& out, const Inspection& inspection,
                           const InspectDisplay& display) {
  if (inspection.inputs.empty()) {
    return;
  }
  const InspectionPrinter printer(out, inspection, display);
  if (shows_one_tensor(inspection, display)) {
    printer.print_one_tensor();
  } else {
    printer.print_several();
  }
}

}  // namespace tenspect
