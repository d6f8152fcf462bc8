#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "commands/inspect/inspection.hpp"
#include "report/inspect/inspect_report.hpp"
#include "report/style.hpp"

namespace tenspect {

// Wording that the table and the description of one tensor share. All of it is `printable`.

/// Whether to spare the reader: only on a terminal, and unless everything was asked for.
[[nodiscard]] bool is_abridged(const Style& style, const InspectDisplay& display);

struct SummaryFigures {
  std::string min;
  std::string max;
  std::string mean;
  std::string standard_deviation;
};

/// Integers in full, and other numbers to `digits` significant digits, or as many more as it takes
/// to place the mean between the extremes.
[[nodiscard]] SummaryFigures summary_figures(const FiniteSummary& summary, int digits);

/// A name for the start of a row: in quotes if it would look like a comment or like no name.
[[nodiscard]] std::string leading_name(std::string_view name);

/// "2 NaN, first at [0, 3]", "all zeros", ..., painted by how bad each is.
[[nodiscard]] std::vector<std::string> suspicion_phrases(const Style& style,
                                                         const InspectedTensor& inspected);

/// "1.5 MiB", or "at least 1.5 MiB".
[[nodiscard]] std::string unused_bytes_text(std::int64_t bytes, bool is_exact);

/// "a, b and 3 more".
[[nodiscard]] std::string name_list_text(const std::vector<std::string>& names, std::size_t most);

/// Its name; among several inputs, the operand that selects it.
[[nodiscard]] std::string tensor_label(const Inspection& inspection,
                                       const InspectedTensor& inspected);

}  // namespace tenspect
