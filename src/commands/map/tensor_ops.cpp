#include "commands/map/tensor_ops.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "kernels/encode.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/dtype_table.hpp"
#include "plan/advice/lineage.hpp"
#include "plan/python/evaluate.hpp"
#include "runtime/scratch.hpp"
#include "tensor/storage/elementwise_storage.hpp"
#include "tenspect/batch_stacker.hpp"

namespace tenspect {
namespace {

enum class Carry : std::uint8_t { Values, Places };

DType read_dtype(DType dtype) {
  return kind_of(dtype) == DTypeKind::Quantised ? DType::Float32 : dtype;
}

bool is_op(const Node& node, std::string_view names) {
  const std::vector<std::string_view> words = words_of(names);
  return std::find(words.begin(), words.end(), node.op) != words.end();
}

std::optional<double> number_in(const ElementwiseOperand& operand) {
  return std::visit(
      []<class T>(T value) -> std::optional<double> {
        if constexpr (std::is_same_v<T, NodeId>) {
          return std::nullopt;
        } else {
          return static_cast<double>(value);
        }
      },
      operand);
}

/// `x * factor / divisor + shift`, of which one op sets at most one number, and the sign.
struct Arithmetic {
  double factor = 1;
  double divisor = 1;
  double shift = 0;
};

std::optional<Arithmetic> arithmetic_of(const Node& node) {
  if (is_op(node, "neg negative")) {
    return Arithmetic{.factor = -1};
  }
  if (node.operands.size() != 2 || node.inputs.size() != 1) {
    return std::nullopt;
  }
  const std::optional<double> left = number_in(node.operands[0]);
  const std::optional<double> right = number_in(node.operands[1]);
  const std::optional<double> number = left ? left : right;
  if (number && node.op == "add") {
    return Arithmetic{.shift = *number};
  }
  if (number && is_op(node, "sub subtract")) {
    return left ? Arithmetic{.factor = -1, .shift = *left} : Arithmetic{.shift = -*number};
  }
  if (number && is_op(node, "mul multiply")) {
    return Arithmetic{.factor = *number};
  }
  return right && is_op(node, "div divide true_divide") &&
                 node.step.text.find("rounding_mode") == std::string::npos
             ? std::optional(Arithmetic{.divisor = *right})
             : std::nullopt;
}

/// As PyTorch computes: in float32 for that and narrower floats, and then rounded once. It widens
/// a piece at a time, since a transposed tensor is read in large blocks.
class ArithmeticStorage final : public ElementwiseStorage {
 public:
  ArithmeticStorage(const Tensor& input, const Arithmetic& op, DType dtype)
      : ElementwiseStorage(input.handle().get()), op_(op), from_(input.dtype()), to_(dtype) {}

  [[nodiscard]] std::size_t width_bytes() const override { return unpacked_width(to_); }

  void gather(const Layout& view, std::byte* out) const override {
    const auto count = static_cast<std::size_t>(view.element_count());
    const bool is_in_place = unpacked_width(from_) == width_bytes() &&
                             reinterpret_cast<std::uintptr_t>(out) % width_bytes() == 0;
    const Scratch spare(is_in_place ? 0 : count * unpacked_width(from_));
    std::byte* const elements = is_in_place ? out : spare.data();
    source().gather(view, elements);
    if (is_real_float(to_) && to_ != DType::Float64) {
      compute<float>(DType::Float32, elements, count, out);
    } else {
      compute<double>(kind_of(to_) == DTypeKind::Complex ? DType::Complex128 : DType::Float64,
                      elements, count, out);
    }
  }

 private:
  /// `wide` is made of one or two `Real`s.
  template <class Real>
  void compute(DType wide, const std::byte* elements, std::size_t count, std::byte* out) const {
    constexpr std::size_t kPieceElements = 2048;
    const std::size_t parts = unpacked_width(wide) / sizeof(Real);
    const Scratch piece(kPieceElements * unpacked_width(wide));
    const auto factor = static_cast<Real>(op_.factor);
    const auto divisor = static_cast<Real>(op_.divisor);
    for (std::size_t done = 0; done < count; done += kPieceElements) {
      const std::size_t size = std::min(kPieceElements, count - done);
      cast_elements(from_, elements + done * unpacked_width(from_), wide, piece.data(), size);
      const std::span<Real> values = piece.as<Real>().first(size * parts);
      for (Real& value : values) {
        value = value * factor / divisor;
      }
      for (std::size_t i = 0; op_.shift != 0 && i < values.size(); i += parts) {
        values[i] += static_cast<Real>(op_.shift);
      }
      if (is_integer(to_) && std::ranges::any_of(values, [&](double value) {
            return std::abs(value) + std::abs(op_.shift) >= 0x1p53;
          })) {
        fail(ErrorKind::Unsupported, "a map's arithmetic is exact only for integers below 2^53");
      }
      cast_elements(wide, piece.data(), to_, out + done * width_bytes(), size);
    }
  }

  Arithmetic op_;
  DType from_;
  DType to_;
};

Tensor computed(const Tensor& input, const Arithmetic& op, DType dtype) {
  if (!input.handle().is_existing()) {
    return input.cast(dtype);
  }
  const std::shared_ptr<const Storage> storage =
      std::make_shared<ArithmeticStorage>(input, op, dtype);
  return {dtype, input.layout(), Existing{storage}};
}

Tensor joined_along(std::vector<Tensor> parts, std::size_t axis, Joining joining, DType dtype) {
  if (joining == Joining::ExistingAxis) {
    // PyTorch lets a tensor of shape [0] join any other.
    parts.erase(std::remove_if(parts.begin(), parts.end(),
                               [](const Tensor& part) { return part.element_count() == 0; }),
                parts.end());
  }
  return BatchStacker::stack(
             std::move(parts), TensorLocation::Host,
             {.axis = static_cast<std::int64_t>(axis), .joining = joining, .dtype = dtype})
      .tensor;
}

/// A negative width cuts.
Tensor padded(Tensor tensor, const Node& node, double fill) {
  for (std::size_t place = 0; place < node.pad_widths.size(); place += 2) {
    const std::size_t axis = tensor.rank() - 1 - place / 2;
    const std::int64_t before = node.pad_widths[place];
    const std::int64_t after = node.pad_widths[place + 1];
    const auto cut = [](std::int64_t width) { return std::max<std::int64_t>(-width, 0); };
    tensor = tensor.with_layout(
        tensor.layout().sliced(axis, cut(before), tensor.shape()[axis] - cut(before) - cut(after)));
    const auto border = [&](std::int64_t width) {
      Shape shape = tensor.shape();
      shape[axis] = cut(-width);
      return filled(tensor.dtype(), shape, fill);
    };
    if (before > 0 || after > 0) {
      tensor = joined_along({border(before), tensor, border(after)}, axis, Joining::ExistingAxis,
                            tensor.dtype());
    }
  }
  return tensor;
}

/// `values` in a storage that is numbered as the plan's, so that later views can take its layouts.
Tensor stored_as(const Tensor& values, const Layout& dense) {
  const Tensor in_order =
      values.with_layout(values.layout().permuted(axes_by_stride(dense.strides())));
  const bool is_stored = in_order.layout().is_contiguous() && in_order.layout().offset() == 0;
  return (is_stored ? in_order : in_order.row_major_copy()).with_layout(dense);
}

}  // namespace

Tensor filled(DType dtype, const Shape& shape, double value) {
  return Tensor::from_values(DType::Float64, {}, std::vector{value})
      .cast(dtype)
      .with_layout({shape, Strides(shape.size()), 0});
}

struct TensorOps::Planned {
  Graph graph{Rules::Torch};
  std::map<NodeId, std::size_t> input_numbers;
  /// Those that the result is made from, in the order run. It is the last.
  std::vector<NodeId> nodes;

  [[nodiscard]] Tensor result_of(NodeId id, std::vector<Tensor> inputs, Carry carry) const {
    const Node& node = graph[id];
    const DType dtype = carry == Carry::Values ? node.dtype : DType::Float32;
    if (node.shape().end() != std::find(node.shape().begin(), node.shape().end(), 0)) {
      return filled(dtype, node.shape(), 0);
    }
    if (is_op(node, "cat concat concatenate stack")) {
      return joined_along(std::move(inputs), node.axis,
                          node.op == "stack" ? Joining::NewAxis : Joining::ExistingAxis, dtype);
    }
    if (!node.pad_widths.empty()) {
      return padded(inputs.front(), node,
                    carry == Carry::Values ? number_in(node.operands.back()).value_or(0) : 0);
    }
    if (is_op(node,
              "to type type_as astype float double half bfloat16 long int short char byte bool")) {
      return inputs.front().cast(dtype);
    }
    if (const std::optional<Arithmetic> op = arithmetic_of(node)) {
      return carry == Carry::Values ? computed(inputs.front(), *op, dtype) : inputs.front();
    }
    if (is_op(node, "zeros zeros_like new_zeros")) {
      return filled(dtype, node.shape(), 0);
    }
    fail(ErrorKind::Unsupported,
         "a map runs layout ops, cat, stack, constant padding, casts and arithmetic with a number, "
         "and not {}",
         excerpt(node.step.text));
  }

  [[nodiscard]] Tensor run(std::span<const Tensor> given, Carry carry) const {
    std::map<NodeId, Tensor> made;
    for (const NodeId id : nodes) {
      const Node& node = graph[id];
      std::vector<Tensor> inputs;
      for (const NodeId input : node.inputs) {
        inputs.push_back(made.at(input));
      }
      if (const auto number = input_numbers.find(id); number != input_numbers.end()) {
        const Tensor& input = given[number->second];
        made.emplace(id, stored_as(input.cast(read_dtype(input.dtype())), node.layout()));
      } else if (node.is_layout_op()) {
        Tensor view = inputs.front();
        for (const PlannedCopy& copy : node.copies) {
          view = view.with_layout(copy.source).row_major_copy();
        }
        made.emplace(id, view.with_layout(node.layout()));
      } else {
        made.emplace(id, stored_as(result_of(id, std::move(inputs), carry), node.layout()));
      }
    }
    return made.at(nodes.back());
  }

  void list_nodes(NodeId result) {
    std::vector<bool> is_needed(graph.size());
    is_needed[position_of(result)] = true;
    for (std::size_t position = graph.size(); position-- > 0;) {
      const auto id = static_cast<NodeId>(position);
      const Node& node = graph[id];
      if (node.action == Action::Refused) {
        fail("{} needs a copy, which PyTorch refuses (use reshape)", excerpt(node.step.text));
      }
      if ((node.action == Action::Compute && node.storage != id) ||
          (node.is_layout_op() && node.dtype != graph[node.inputs.front()].dtype)) {
        fail(ErrorKind::Unsupported,
             "a map neither writes in place nor reads bits as another dtype, as {} does",
             excerpt(node.step.text));
      }
      if (is_needed[position]) {
        nodes.push_back(id);
        for (const NodeId input : node.inputs) {
          is_needed[position_of(input)] = true;
        }
      }
    }
    std::reverse(nodes.begin(), nodes.end());
    // Reading the result recurses through its ops.
    std::vector<std::int64_t> depths(graph.size());
    for (const NodeId id : nodes) {
      for (const NodeId input : graph[id].inputs) {
        depths[position_of(id)] = std::max(depths[position_of(id)], depths[position_of(input)] + 1);
      }
      require_within(kNestingLimit, depths[position_of(id)]);
    }
  }
};

TensorOps::TensorOps(const MapRule& rule, std::span<const Tensor> inputs) {
  auto planned = std::make_shared<Planned>();
  python::Program program;
  program.ops = rule.ops;
  python::Let x{"x", "None"};
  for (const Tensor& input : inputs) {
    const NodeId id = planned->graph.add_input(
        "x", Placement::of(Layout::contiguous(input.shape())), read_dtype(input.dtype()));
    planned->input_numbers.emplace(id, x.tensors.size());
    x.tensors.push_back(id);
  }
  x.is_list = rule.takes_list();
  program.lets.push_back(std::move(x));
  const python::Evaluation evaluation = python::evaluate(program, planned->graph);
  if (evaluation.error) {
    throw Error(*evaluation.error);
  }
  for (const auto* remarks : {&evaluation.unknowns, &evaluation.assumed}) {
    if (!remarks->empty()) {
      fail("the ops do not settle their result: {}", remarks->front().message);
    }
  }
  if (evaluation.results.size() != 1 || !evaluation.results.front()) {
    fail("the ops give {}, and a rule makes one",
         count_text(std::ssize(evaluation.results), "tensor"));
  }
  planned->list_nodes(*evaluation.results.front());
  planned_ = std::move(planned);
}

Tensor TensorOps::run(std::span<const Tensor> inputs) const {
  return planned_->run(inputs, Carry::Values);
}

Tensor TensorOps::move(std::span<const Tensor> inputs) const {
  return planned_->run(inputs, Carry::Places);
}

OpsError TensorOps::error() const {
  std::map<NodeId, OpsError> errors;
  for (const NodeId id : planned_->nodes) {
    const Node& node = planned_->graph[id];
    OpsError error{node.inputs.empty() ? 1.0 : 0.0};
    for (const NodeId input : node.inputs) {
      const OpsError& before = errors.at(input);
      error = {std::max(error.gain, before.gain), std::max(error.shift, before.shift),
               error.has_arithmetic || before.has_arithmetic};
    }
    if (const std::optional<Arithmetic> op = arithmetic_of(node)) {
      const double gain = std::abs(op->factor / op->divisor);
      error = {gain * error.gain, gain * error.shift + std::abs(op->shift), true};
    }
    errors.emplace(id, error);
  }
  return errors.at(planned_->nodes.back());
}

}  // namespace tenspect
