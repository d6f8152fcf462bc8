#include "report/values_text.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "commands/repeats.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {
namespace {

/// Each axis keeps `edge` indices at either end, or just its first if that is 0.
struct ElisionRule {
  /// Up to this many elements, all are shown.
  std::int64_t threshold;
  std::int64_t matrix_edge;
  /// For the axes before the last two.
  std::int64_t leading_edge;
  /// Outer axes give way until no more matrices than this are left.
  std::int64_t most_matrices;
};

constexpr ElisionRule kCornersRule{100, 3, 1, 2};
constexpr ElisionRule kNumPyRule{1000, 3, 3, 216};
/// What sets the alignment where all is printed, so that the first line comes at once.
constexpr ElisionRule kAlignmentSampleRule{100'000, 100, 1, 2};

/// The indices shown on one axis: the first `head`, then "..." if some are left out, then the rest.
struct ShownAxis {
  std::int64_t extent;
  std::int64_t head;
  std::int64_t count;

  [[nodiscard]] bool is_elided() const { return count < extent; }
};

ShownAxis shown_axis(std::int64_t extent, std::int64_t edge) {
  if (edge == 0) {
    return {extent, 1, 1};
  }
  return extent > 2 * edge ? ShownAxis{extent, edge, 2 * edge} : ShownAxis{extent, extent, extent};
}

std::vector<ShownAxis> shown_axes(const Layout& layout, const ElisionRule& rule) {
  const Shape& shape = layout.shape();
  std::vector<ShownAxis> axes(shape.size());
  std::int64_t matrices = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (layout.element_count() <= rule.threshold) {
      axes[axis] = {shape[axis], shape[axis], shape[axis]};
    } else if (axis + 2 >= shape.size()) {
      axes[axis] = shown_axis(shape[axis], rule.matrix_edge);
    } else {
      axes[axis] = shown_axis(shape[axis], rule.leading_edge);
      if (matrices * axes[axis].count > rule.most_matrices) {
        axes[axis] = shown_axis(shape[axis], 0);
      }
      matrices *= axes[axis].count;
    }
  }
  return axes;
}

/// The shown elements in row-major order, as one view: an elided axis becomes two.
Tensor shown_view(const Tensor& tensor, const std::vector<ShownAxis>& axes) {
  Shape shape;
  Strides strides;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const ShownAxis& shown = axes[axis];
    const std::int64_t stride = tensor.layout().strides()[axis];
    if (shown.count > shown.head) {
      shape.push_back(2);
      strides.push_back((shown.extent - shown.head) * stride);
    }
    if (shown.head > 1) {
      shape.push_back(shown.head);
      strides.push_back(stride);
    }
  }
  return tensor.with_layout(Layout(shape, strides, tensor.layout().offset()));
}

void for_each_value(const Tensor& tensor, const std::function<void(const Scalar&)>& visit) {
  const std::size_t width = unpacked_width(tensor.dtype());
  read_in_order(tensor, [&](std::span<const std::byte> run) {
    for (std::size_t at = 0; at < run.size(); at += width) {
      visit(decode_scalar(tensor.dtype(), run.data() + at));
    }
  });
}

/// Lines numbers up on their decimal points or last digits, and words such as "nan" on the right.
class PointAlignment {
 public:
  void measure(const std::string& text) {
    if (is_word(text)) {
      widest_word_ = std::max(widest_word_, text.size());
    } else {
      before_ = std::max(before_, point_of(text));
      after_ = std::max(after_, text.size() - point_of(text));
    }
  }

  [[nodiscard]] std::size_t width() const { return std::max(before_ + after_, widest_word_); }

  [[nodiscard]] std::string padded(std::string text) const {
    if (!is_word(text)) {
      text.resize(std::max(text.size(), point_of(text) + after_), ' ');
    }
    return text.insert(0, width() - std::min(width(), text.size()), ' ');
  }

 private:
  static bool is_word(const std::string& text) {
    return text.find_first_of("0123456789") == std::string::npos;
  }
  static std::size_t point_of(const std::string& text) {
    return std::min(text.find_first_of(".e"), text.size());
  }

  std::size_t before_ = 0;
  std::size_t after_ = 0;
  std::size_t widest_word_ = 0;
};

/// Writes values in cells of one width. The halves of complex numbers line up separately.
class CellFormat {
 public:
  explicit CellFormat(const Tensor& sample) : dtype_(sample.dtype()) {
    for_each_value(sample, [&](const Scalar& value) {
      if (const auto* number = std::get_if<Complex>(&value)) {
        real_.measure(scalar_text(dtype_, number->real));
        imaginary_.measure(imaginary_text(number->imag));
      } else {
        real_.measure(scalar_text(dtype_, value));
      }
    });
  }

  [[nodiscard]] std::size_t width() const { return real_.width() + imaginary_.width(); }

  [[nodiscard]] std::string cell(const Scalar& value) const {
    if (const auto* number = std::get_if<Complex>(&value)) {
      return real_.padded(scalar_text(dtype_, number->real)) +
             imaginary_.padded(imaginary_text(number->imag));
    }
    return real_.padded(scalar_text(dtype_, value));
  }

 private:
  [[nodiscard]] std::string imaginary_text(double part) const {
    const std::string text = scalar_text(dtype_, part);
    return (text.starts_with('-') ? "" : "+") + text + "j";
  }

  DType dtype_;
  PointAlignment real_;
  PointAlignment imaginary_;
};

/// Takes cells in row-major order, and puts brackets, ellipses and line breaks between them.
class BracketPrinter {
 public:
  BracketPrinter(const TextOutput& out, const std::vector<ShownAxis>& axes)
      : out_(out), axes_(axes), index_(axes.size()), line_(axes.size(), '[') {
    line_width_ = axes.size();
  }

  void add(const std::string& cell, Tone tone) {
    append(cell, tone);
    std::size_t open = axes_.size();
    while (open > 0 && ++index_[open - 1] == axes_[open - 1].count) {
      --open;
      index_[open] = 0;
      if (axes_[open].is_elided() && axes_[open].head == axes_[open].count) {
        add_ellipsis(open);
      }
      line_ += ']';
    }
    if (open == 0) {
      out_.line(line_);
      return;
    }
    if (index_[open - 1] == axes_[open - 1].head) {
      add_ellipsis(open - 1);
    }
    separate(open - 1);
  }

 private:
  void append(const std::string& cell, Tone tone) {
    const std::size_t rank = axes_.size();
    if (line_width_ > rank && line_width_ + 1 + cell.size() + rank > out_.style.columns) {
      start_line(rank);
    } else if (line_width_ > rank) {
      line_ += ' ';
      ++line_width_;
    }
    line_ += tone == Tone::Plain ? cell : out_.style.painted(tone, cell);
    line_width_ += cell.size();
  }

  void add_ellipsis(std::size_t axis) {
    if (axis + 1 == axes_.size()) {
      append("...", Tone::Faint);
      return;
    }
    end_block(axis);
    line_ += out_.style.painted(Tone::Faint, "...");
  }

  void separate(std::size_t axis) {
    if (axis + 1 < axes_.size()) {
      end_block(axis);
      line_.append(axes_.size() - axis - 1, '[');
      line_width_ = axes_.size();
    }
  }

  /// Matrices stand a blank line apart, and higher blocks two.
  void end_block(std::size_t axis) {
    start_line(axis + 1);
    for (std::size_t blank = std::min<std::size_t>(axes_.size() - axis - 2, 2); blank > 0;
         --blank) {
      out_.line();
    }
  }

  void start_line(std::size_t indent) {
    line_.erase(line_.find_last_not_of(' ') + 1);
    out_.line(line_);
    line_.assign(indent, ' ');
    line_width_ = indent;
  }

  const TextOutput& out_;
  const std::vector<ShownAxis>& axes_;
  Index index_;
  std::string line_;
  std::size_t line_width_ = 0;
};

/// A corner is easier to read narrower than wrapped.
std::vector<ShownAxis> corner_axes(const Tensor& tensor, std::size_t columns) {
  std::vector<ShownAxis> axes = shown_axes(tensor.layout(), kCornersRule);
  const auto row_width = [&] {
    const std::size_t cell_width = CellFormat(shown_view(tensor, axes)).width() + 1;
    return 2 * tensor.rank() + (axes.back().is_elided() ? 3 : 0) +
           static_cast<std::size_t>(axes.back().count) * cell_width;
  };
  if (tensor.element_count() > kCornersRule.threshold) {
    for (std::int64_t edge = kCornersRule.matrix_edge - 1;
         edge > 0 && tensor.rank() > 1 && row_width() > columns; --edge) {
      axes.back() = shown_axis(axes.back().extent, edge);
    }
  }
  return axes;
}

}  // namespace

void write_values_text(const TextOutput& out, const Tensor& tensor, Elision elision) {
  static_cast<void>(readable_storage(tensor));
  if (tensor.element_count() == 0) {
    out.line("[]");
    return;
  }
  ElisionRule rule = kNumPyRule;
  if (elision == Elision::None) {
    require_few_repeats(tensor.layout());
    rule.threshold = tensor.element_count();
  }
  const std::vector<ShownAxis> axes = elision == Elision::Corners
                                          ? corner_axes(tensor, out.style.columns)
                                          : shown_axes(tensor.layout(), rule);
  const CellFormat format(shown_view(
      tensor, elision == Elision::None ? shown_axes(tensor.layout(), kAlignmentSampleRule) : axes));
  BracketPrinter printer(out, axes);
  for_each_value(shown_view(tensor, axes), [&](const Scalar& value) {
    printer.add(format.cell(value), std::isfinite(to_double(value)) ? Tone::Plain : Tone::Bad);
  });
}

}  // namespace tenspect
