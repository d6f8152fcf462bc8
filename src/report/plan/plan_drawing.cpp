#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "layout/shape.hpp"
#include "report/plan/plan_report.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kGridGap = "    ";

/// Lines of one width: a label such as "[0, 1, :, :]" if there are outer axes, then the rows.
using GridBlock = std::vector<std::string>;

std::vector<GridBlock> grid_blocks(const Shape& shape, std::span<const std::int64_t> positions) {
  const std::size_t outer_rank = shape.size() - std::min<std::size_t>(shape.size(), 2);
  const Shape outer(shape.begin(), shape.begin() + static_cast<std::ptrdiff_t>(outer_rank));
  const auto columns = static_cast<std::size_t>(shape.empty() ? 1 : shape.back());
  const std::size_t block_size =
      positions.size() / static_cast<std::size_t>(element_count_of(outer));
  const std::size_t digits =
      std::to_string(*std::max_element(positions.begin(), positions.end())).size();
  std::vector<GridBlock> blocks;
  for (std::size_t element = 0; element < positions.size(); ++element) {
    if (element % block_size == 0) {
      std::string label = list_text(unravel(std::ssize(blocks), outer));
      blocks.push_back(outer.empty() ? GridBlock{}
                                     : GridBlock{label.insert(label.size() - 1, ", :, :")});
    }
    if (element % columns == 0) {
      blocks.back().emplace_back();
    }
    blocks.back().back() +=
        fmt::format("{:>{}}", positions[element], digits + (element % columns == 0 ? 0 : 1));
  }
  return blocks;
}

void write_side_by_side(std::span<const GridBlock> blocks, const TextOutput& out) {
  const std::size_t width = std::max(blocks.back().front().size(), blocks.back().back().size());
  const std::size_t across =
      std::max<std::size_t>(out.style.columns / (width + kGridGap.size()), 1);
  for (std::size_t first = 0; first < blocks.size(); first += across) {
    for (std::size_t row = 0; row < blocks.front().size(); ++row) {
      std::string line = "  ";
      for (const GridBlock& block :
           blocks.subspan(first, std::min(across, blocks.size() - first))) {
        line += fmt::format("{:<{}}{}", block[row], width, kGridGap);
      }
      out.line(line.substr(0, line.find_last_not_of(' ') + 1));
    }
  }
}

void write_grid(std::string_view title, const Layout& layout,
                const std::optional<std::vector<std::int64_t>>& positions, const TextOutput& out) {
  out.line();
  out.line(out.style.painted(Tone::Strong, fmt::format("{} {}", title, list_text(layout.shape()))));
  if (!positions) {
    out.line(fmt::format("  too large to draw: {}, and at most {} are drawn",
                         count_text(layout.element_count(), "element"), kMostDrawnElements));
  } else if (positions->empty()) {
    out.line("  no elements");
  } else {
    write_side_by_side(grid_blocks(layout.shape(), *positions), out);
  }
}

}  // namespace

void write_plan_drawing(const Drawing& drawing, const TextOutput& out) {
  out.line();
  out.line("Each number is the element of the input's storage that a position reads.");
  write_grid("before", drawing.input, drawing.before, out);
  write_grid(drawing.is_copy ? "after, as a copy" : "after", drawing.result, drawing.after, out);
}

}  // namespace tenspect
