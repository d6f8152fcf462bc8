#include "plan/torch/einsum.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/moves.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"

namespace tenspect::op {
namespace {

/// One label for each axis. The axes of "..." are labelled 1, 2, ... from the right.
using Labels = std::string;

bool is_letter(char label) { return std::isalpha(static_cast<unsigned char>(label)) != 0; }

std::size_t letter_count(std::string_view term) {
  return static_cast<std::size_t>(std::count_if(term.begin(), term.end(), is_letter));
}

Labels labels_of(std::string_view term, std::size_t hidden_axes) {
  Labels labels(term);
  const std::size_t dots = labels.find("...");
  if (letter_count(term) + (dots == Labels::npos ? 0 : 3) != term.size()) {
    fail("'{}' must be letters, with at most one '...'", excerpt(term));
  }
  if (dots != Labels::npos) {
    labels.erase(dots, 3);
    for (std::size_t axis = 1; axis <= hidden_axes; ++axis) {
      labels.insert(dots, 1, static_cast<char>(axis));
    }
  }
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  /// The output's, and then the summed ones.
  Labels all;
  std::size_t output_rank = 0;
};

Equation parse_equation(const OpCall& call, const std::vector<Value>& operands) {
  std::string text(call.value("equation").as_str());
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow) + ',';
  if (const auto terms = std::count(left.begin(), left.end(), ','); terms != std::ssize(operands)) {
    fail("the equation has {}, and there are {}", count_text(terms, "term"),
         count_text(std::ssize(operands), "operand"));
  }
  Equation equation;
  Labels used;
  std::size_t hidden_axes = 0;
  std::size_t start = 0;
  for (const Value operand : operands) {
    const std::string term = left.substr(start, left.find(',', start) - start);
    start += term.size() + 1;
    const Shape& shape = call.node_of(operand).shape();
    const std::size_t hidden = shape.size() - std::min(letter_count(term), shape.size());
    equation.inputs.push_back(labels_of(term, hidden));
    if (equation.inputs.back().size() != shape.size()) {
      fail("'{}' does not fit shape {}", excerpt(term), list_text(shape));
    }
    hidden_axes = std::max(hidden_axes, hidden);
    used += equation.inputs.back();
  }
  std::sort(used.begin(), used.end());
  std::string output = arrow == std::string::npos ? "..." : text.substr(arrow + 2);
  for (const char label : arrow == std::string::npos ? used : Labels()) {
    output.append(is_letter(label) && std::count(used.begin(), used.end(), label) == 1 ? 1 : 0,
                  label);
  }
  equation.all = labels_of(output, hidden_axes);
  equation.output_rank = equation.all.size();
  for (const char label : equation.all) {
    if (std::count(equation.all.begin(), equation.all.end(), label) > 1 ||
        used.find(label) == Labels::npos) {
      fail("the output's '{}' must be in an input, and only once in the output", label);
    }
  }
  for (const char label : labels_of("...", hidden_axes) + used) {
    if (equation.all.find(label) == Labels::npos) {
      if (!is_letter(label) && call.is_numpy()) {
        fail("the output needs a '...' for the axes that the inputs' stands for");
      }
      equation.all += label;
    }
  }
  return equation;
}

/// Gives an operand one axis for each of `all`, in that order.
Moves aligning(Labels own, const Labels& all, Shape shape) {
  Moves moves;
  for (std::size_t axis = 0; axis < own.size();) {
    const std::size_t first = own.find(own[axis]);
    if (first == axis) {
      ++axis;
      continue;
    }
    if (shape[first] != shape[axis]) {
      fail("'{}' names axes of {} and {} in one operand", own[axis], shape[first], shape[axis]);
    }
    own.erase(axis, 1);
    shape = with_axes_replaced(shape, axis, axis + 1, {});
    AxisOrder back = row_major_order(own.size());
    std::rotate(back.begin() + static_cast<std::ptrdiff_t>(first), back.end() - 1, back.end());
    moves.emplace_back(taking_diagonal(first, axis, 0));
    moves.emplace_back(permuting(std::move(back)));
  }
  AxisOrder order;
  for (const char label : all) {
    if (own.find(label) == Labels::npos) {
      moves.emplace_back(unsqueezing({own.size()}));
      own += label;
    }
    order.push_back(own.find(label));
  }
  moves.emplace_back(permuting(std::move(order)));
  return moves;
}

/// PyTorch's `sumproduct_pair`: one `bmm`, whose result is viewed and permuted.
Layout batched_product(const Layout& left, const Layout& right, const AxisOrder& summed) {
  Shape shape = broadcast_shapes(left.shape(), right.shape());
  AxisOrder order;
  AxisOrder rows;
  AxisOrder columns;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (std::find(summed.begin(), summed.end(), axis) != summed.end()) {
      shape[axis] = 1;
    } else {
      (left.shape()[axis] == 1 ? columns : (right.shape()[axis] == 1 ? rows : order))
          .push_back(axis);
    }
  }
  if (!rows.empty() && !columns.empty() && columns.back() < rows.front()) {
    std::swap(rows, columns);
  }
  for (const AxisOrder& axes : {rows, summed, columns}) {
    order.insert(order.end(), axes.begin(), axes.end());
  }
  return dense_layout(shape, order);
}

/// Multiplies the first two of `operands`, and sums the axes that no later one has.
Layout contracted(const OpCall& call, std::span<const Layout> operands, std::size_t output_rank) {
  std::array pair{operands[0], operands[1]};
  AxisOrder summed;
  for (std::size_t axis = output_rank; axis < pair[0].rank(); ++axis) {
    const auto has_axis = [axis](const Layout& operand) { return operand.shape()[axis] != 1; };
    if (std::any_of(operands.begin() + 2, operands.end(), has_axis)) {
      continue;
    }
    if (has_axis(pair[0]) && has_axis(pair[1])) {
      summed.push_back(axis);
      continue;
    }
    for (Layout& operand : pair) {
      operand = has_axis(operand)
                    ? Layout::contiguous(with_axes_replaced(operand.shape(), axis, axis + 1, {1}))
                    : operand;
    }
  }
  return summed.empty()
             ? iterated_layout(call, broadcast_shapes(pair[0].shape(), pair[1].shape()), pair)
             : batched_product(pair[0], pair[1], summed);
}

Layout torch_product(const OpCall& call, std::vector<Layout> operands, const Shape& shape) {
  if (operands.size() == 1) {
    return Layout::contiguous(shape);
  }
  if (operands.size() > 2) {
    call.python().assume("opt_einsum is not installed, so einsum multiplies from left to right");
  }
  const bool sums = operands.front().rank() > shape.size();
  std::span<Layout> rest = operands;
  for (; rest.size() > 1; rest = rest.subspan(1)) {
    rest[1] = contracted(call, rest, shape.size());
  }
  return sums ? moved(rest.front(), {ReshapeMove{shape}}) : rest.front();
}

Layout numpy_product(const OpCall& call, const std::vector<Layout>& operands, const Shape& extents,
                     const Shape& shape) {
  if (!call.value("optimize").is_none() && !call.value("optimize").is_same(Value::boolean(false))) {
    fail(ErrorKind::Unsupported,
         "the layout under 'optimize' depends on the path that NumPy picks");
  }
  std::vector<Strides> strides;
  strides.reserve(operands.size());
  for (const Layout& operand : operands) {
    strides.push_back(broadcast_strides(operand, extents));
  }
  AxisOrder order = numpy_operand_order(extents, strides);
  std::erase_if(order, [&](std::size_t axis) { return axis >= shape.size(); });
  return dense_layout(shape, order);
}

}  // namespace

Value einsum(const OpCall& call) {
  if (!call.value("equation").is(Kind::Str)) {
    fail(ErrorKind::Unsupported, "einsum is planned only with an equation in a string");
  }
  std::vector<Value> operands = call.tensors("operands");
  operands = operands.size() == 1 && operands.front().is_sequence()
                 ? std::vector(operands.front().items())
                 : operands;
  const Equation equation = parse_equation(call, operands);
  std::vector<Layout> aligned;
  Shape extents(equation.all.size(), 1);
  for (std::size_t place = 0; place < operands.size(); ++place) {
    const Node& node = call.node_of(operands[place]);
    Moves moves = aligning(equation.inputs[place], equation.all, node.shape());
    if (operands.size() == 1 && equation.all.size() == equation.output_rank) {
      return call.emit_on(
          operands.front(),
          node.shape().size() == extents.size() ? OpKind::Reorder : OpKind::Restride,
          std::move(moves));
    }
    aligned.push_back(moved(node.layout(), std::move(moves)));
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const std::int64_t own = aligned.back().shape()[axis];
      if (own != 1 && extents[axis] != 1 && own != extents[axis]) {
        fail("'{}' is {} in shape {}, and {} in an earlier operand such as {}",
             is_letter(equation.all[axis]) ? std::string{equation.all[axis]} : "...", own,
             list_text(node.shape()), extents[axis],
             list_text(call.node_of(operands.front()).shape()));
      }
      extents[axis] = own == 1 ? extents[axis] : own;
    }
  }
  const Shape shape = extents_between(extents, 0, equation.output_rank);
  if (call.is_numpy()) {
    return call.emit(
        {numpy_product(call, aligned, extents, shape), common_dtype(call), kOperandOrderPhrase});
  }
  const DType dtype = common_dtype(call);
  return call.emit({torch_product(call, aligned, shape),
                    operands.size() == 1 && !is_inexact(dtype) ? DType::Int64 : dtype,
                    "is stored as the batch axes, then one operand's, then the other's"});
}

}  // namespace tenspect::op
