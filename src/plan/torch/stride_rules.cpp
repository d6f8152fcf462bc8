#include "plan/torch/stride_rules.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/word_list.hpp"

namespace tenspect::op {
namespace {

template <class Test>
bool all_layouts(std::span<const Layout> layouts, Test test) {
  return std::all_of(layouts.begin(), layouts.end(), test);
}

/// NumPy writes the result of an operator into an operand that is large and has no name.
std::optional<Layout> reused_temporary(const OpCall& call, const Shape& shape,
                                       const Layout& otherwise) {
  constexpr std::int64_t kLeastReusedBytes = 256 * kKiB;  // NumPy's NPY_MIN_ELIDE_BYTES.
  const bool commutes = is_word_of("__add__ __mul__ __and__ __or__ __xor__", call.python().name);
  if (!commutes &&
      !is_word_of("__sub__ __truediv__ __floordiv__ __lshift__ __rshift__", call.python().name)) {
    return std::nullopt;
  }
  const std::vector<Value> operands = call.all_tensors();
  if (operands.size() != 2 ||
      call.node_of(operands[0]).shape() != call.node_of(operands[1]).shape()) {
    return std::nullopt;
  }
  const DType result = std::get<ComputeRule>(call.row().rule).dtype(call);
  const std::string text = call.python().site().text;
  for (const Value operand : std::span(operands).first(commutes ? 2 : 1)) {
    const Node& node = call.node_of(operand);
    if (node.storage != operand.as_node() || node.op == "input" || node.dtype != result ||
        packed_bytes(result, element_count_of(shape)) < kLeastReusedBytes) {
      continue;
    }
    if (!node.is_layout_op() && text.find(node.step.text) != std::string::npos) {
      return node.layout();
    }
    if (node.layout() != otherwise && text.find('(') != std::string::npos) {
      fail(ErrorKind::Unsupported,
           "its layout depends on whether NumPy reuses an operand; give each operand a name");
    }
  }
  return std::nullopt;
}

Layout operand_layout(const OpCall& call, const Shape& shape) {
  DType common = common_dtype(call);
  if (const auto* rule = std::get_if<ComputeRule>(&call.row().rule);
      rule != nullptr && !is_inexact(common) && is_inexact(rule->dtype(call))) {
    common = rule->dtype(call);
  }
  std::vector<Layout> operands;
  for (const Argument& argument : call.arguments()) {
    if (argument.value.is_tensor() && !argument.is_extra) {
      // On the CPU, PyTorch first copies an operand of another dtype.
      const Node& node = call.node_of(argument.value);
      const bool is_cast =
          !call.is_numpy() && node.dtype != (argument.name == "condition" ? DType::Bool : common);
      operands.push_back(is_cast ? torch_preserved(node.layout()) : node.layout());
    } else if ((argument.name == "input" || argument.name == "other") &&
               !argument.value.is_none()) {
      operands.emplace_back();
    }
  }
  const Layout result = iterated_layout(call, shape, operands);
  return call.is_numpy() ? reused_temporary(call, shape, result).value_or(result) : result;
}

}  // namespace

Shape broadcast_shapes(const Shape& left, const Shape& right) {
  Shape result = left.size() < right.size() ? right : left;
  const Shape& shorter = left.size() < right.size() ? left : right;
  auto extent = result.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    if (*extent != other && *extent != 1 && other != 1) {
      fail("the shapes {} and {} do not broadcast: {} against {}", list_text(left),
           list_text(right), *extent, other);
    }
    *extent = *extent == 1 ? other : *extent;
    ++extent;
  }
  return result;
}

Strides broadcast_strides(const Layout& layout, const Shape& shape) {
  Strides strides(shape.size());
  const std::size_t added = shape.size() - layout.rank();
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    strides[added + axis] =
        layout.shape()[axis] == shape[added + axis] ? layout.strides()[axis] : 0;
  }
  return strides;
}

void require_broadcast(const Shape& from, const Shape& to) {
  if (broadcast_shapes(from, to) != to) {
    fail("the shape {} does not broadcast to {}", list_text(from), list_text(to));
  }
}

void require_rank(const OpCall& call, std::size_t least, std::size_t most) {
  if (call.rank() < least || call.rank() > most) {
    const std::string upper = std::cmp_equal(most, kRankLimit.maximum)
                                  ? " or more"
                                  : fmt::format(" {} {}", most == least + 1 ? "or" : "to", most);
    fail("it needs rank {}{}, not {}", least, most == least ? "" : upper, call.rank());
  }
}

Shape extents_between(const Shape& shape, std::size_t first, std::size_t last) {
  return {shape.begin() + static_cast<std::ptrdiff_t>(first),
          shape.begin() + static_cast<std::ptrdiff_t>(last)};
}

Shape with_axes_replaced(Shape shape, std::size_t first, std::size_t last, const Shape& extents) {
  const auto place = shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(first),
                                 shape.begin() + static_cast<std::ptrdiff_t>(last));
  shape.insert(place, extents.begin(), extents.end());
  return shape;
}

bool looks_channels_last(const Layout& layout) {
  if ((layout.rank() != 4 && layout.rank() != 5) || layout.strides()[1] == 0) {
    return false;
  }
  const AxisOrder order = channels_last_order(layout.rank());
  std::int64_t least = 0;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const std::int64_t stride = layout.strides()[*axis];
    // Where all but the batch are unit axes of one stride, nothing tells, and row-major wins.
    const bool is_ambiguous = *axis == 0 && least == layout.strides()[1];
    if (layout.shape()[*axis] == 0 || stride < least || is_ambiguous ||
        __builtin_mul_overflow(stride, layout.shape()[*axis], &least)) {
      return false;
    }
  }
  return true;
}

bool is_channels_last_contiguous(const Layout& layout) {
  return (layout.rank() == 4 || layout.rank() == 5) &&
         layout.permuted(channels_last_order(layout.rank())).is_contiguous();
}

bool is_column_major(const Layout& layout) {
  return layout.permuted(column_major_order(layout.rank())).is_contiguous();
}

Layout row_major_like(const Layout& layout) { return Layout::contiguous(layout.shape()); }

Layout column_major_like(const Layout& layout) { return Layout::column_major(layout.shape()); }

Layout channels_last_like(const Layout& layout) {
  return dense_layout(layout.shape(), channels_last_order(layout.rank()));
}

Layout column_major_matrices(const Shape& shape) {
  AxisOrder order = row_major_order(shape.size());
  std::iter_swap(order.end() - 2, order.end() - 1);
  return dense_layout(shape, order);
}

Layout in_format_of(const Layout& model, const Shape& shape) {
  const Layout result = Layout::contiguous(shape);
  return looks_channels_last(model) && shape.size() == model.rank() ? channels_last_like(result)
                                                                    : result;
}

Layout torch_preserved(const Layout& layout) {
  // A negative stride stands for the reversal within `flip`.
  Strides strides = layout.strides();
  std::transform(strides.begin(), strides.end(), strides.begin(),
                 [](auto step) { return std::abs(step); });
  Layout kept(layout.shape(), strides, 0);
  return is_dense(kept)
             ? kept
             : dense_layout(layout.shape(), torch_operand_order(layout.shape(), {&strides, 1}));
}

Layout numpy_kept(const Layout& layout) {
  return layout.is_contiguous() ? row_major_like(layout)
                                : dense_layout(layout.shape(), axes_by_stride(layout.strides()));
}

char order_letter(const OpCall& call, char fallback) {
  if (!call.has("order")) {
    return fallback;
  }
  const std::string order = lower_case(call.value("order").as_str());
  if (order != "c" && order != "f" && order != "a" && order != "k") {
    fail("the order must be 'C', 'F', 'A' or 'K', not '{}'", excerpt(call.word("order")));
  }
  return static_cast<char>(order.front() - 'a' + 'A');
}

LayoutFor requested_format(const OpCall& call, std::size_t rank) {
  if (call.is_numpy()) {
    switch (order_letter(call, 'K')) {
      case 'C':
        return row_major_like;
      case 'F':
        return column_major_like;
      case 'A':
        return [](const Layout& layout) {
          return is_column_major(layout) && !layout.is_contiguous() ? column_major_like(layout)
                                                                    : row_major_like(layout);
        };
      default:
        return numpy_kept;
    }
  }
  const std::string_view format =
      call.has("memory_format") ? call.word("memory_format") : "preserve_format";
  const bool is_known = format == "preserve_format" || format.ends_with("contiguous_format") ||
                        format == "channels_last" || format == "channels_last_3d";
  if (!is_known || call.value("memory_format").is(Kind::Str)) {
    fail("memory_format must be a constant such as torch.channels_last, not '{}'", excerpt(format));
  }
  if (format.ends_with("_format")) {
    return format == "preserve_format" ? torch_preserved : row_major_like;
  }
  if (const std::size_t needed = format == "channels_last" ? 4 : 5; rank != needed) {
    fail("{} needs rank {}, not {}", format, needed, rank);
  }
  return channels_last_like;
}

Layout iterated_layout(const OpCall& call, const Shape& shape, std::span<const Layout> operands) {
  // PyTorch's short cuts for operands of one shape differ from its sort only on unit axes.
  if (!call.is_numpy() &&
      all_layouts(operands, [&](const Layout& each) { return each.shape() == shape; })) {
    if (all_layouts(operands, [](const Layout& each) { return each.is_contiguous(); })) {
      return Layout::contiguous(shape);
    }
    const Layout& first = operands.front();
    if (shape.size() == 4 && all_layouts(operands, is_channels_last_contiguous)) {
      return channels_last_like(first);
    }
    if (is_dense(first) && all_layouts(operands, [&](const Layout& each) {
          return each.strides() == first.strides();
        })) {
      return torch_preserved(first);
    }
  }
  std::vector<Strides> strides;
  for (const Layout& operand : operands) {
    strides.push_back(broadcast_strides(operand, shape));
  }
  return dense_layout(shape, call.is_numpy() ? numpy_operand_order(shape, strides)
                                             : torch_operand_order(shape, strides));
}

Shape same_shape(const OpCall& call) { return call.shape(); }

Shape broadcast_shape(const OpCall& call) {
  Shape shape;
  for (const Value tensor : call.all_tensors()) {
    shape = broadcast_shapes(shape, call.node_of(tensor).shape());
  }
  return shape;
}

constexpr StrideRule kRowMajor{
    "is row-major", [](const OpCall&, const Shape& shape) { return Layout::contiguous(shape); }};

constexpr StrideRule kOperandOrder{kOperandOrderPhrase, operand_layout};

constexpr StrideRule kInputOrder{kInputOrderPhrase, [](const OpCall& call, const Shape&) {
                                   return requested_format(call,
                                                           call.rank())(call.input().layout());
                                 }};

constexpr StrideRule kInputFormat{kInputFormatPhrase, [](const OpCall& call, const Shape& shape) {
                                    return in_format_of(call.input().layout(), shape);
                                  }};

}  // namespace tenspect::op
