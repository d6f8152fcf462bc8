#include "plan/torch/subscript.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "layout/axis_fusion.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/moves.hpp"
#include "plan/torch/op_call.hpp"
#include "plan/torch/stride_rules.hpp"

namespace tenspect::op {
namespace {

/// Positions along one axis of what the basic indices leave.
struct IndexArray {
  std::size_t axis = 0;
  Layout layout;
  std::optional<Values> values;
};

/// An index, as a view and the arrays that then pick from it.
class Subscript {
 public:
  explicit Subscript(const OpCall& call) : call_(call) {
    std::vector<Value> items = items_of(call.value("index"));
    std::size_t named_axes = 0;
    bool has_arrays = false;
    for (Value& item : items) {
      item = item.is_sequence() ? array_of(item) : item;
      named_axes += axes_taken_by(item);
      has_arrays = has_arrays || is_array(item) || item.is(Kind::Bool);
    }
    if (named_axes > call.rank()) {
      fail("too many indices: {} for rank {}", named_axes, call.rank());
    }
    hidden_axes_ = call.rank() - named_axes;
    // Beside an array, NumPy takes an integer as one too. PyTorch selects with it first.
    takes_integers_as_arrays_ = has_arrays && call.is_numpy();
    for (const Value item : items) {
      const std::size_t before = arrays_.size();
      add(item);
      const bool is_picking = arrays_.size() > before;
      are_apart_ = are_apart_ || (is_picking && before > 0 && !was_picking_);
      was_picking_ = is_picking;
    }
  }

  [[nodiscard]] bool is_basic() const { return arrays_.empty(); }
  [[nodiscard]] ViewMove view() const { return indexing(basic_); }
  /// The mask whose values would settle the result's shape, if they are unknown.
  [[nodiscard]] const std::optional<Value>& unknown_mask() const { return unknown_mask_; }

  [[nodiscard]] Layout result() const {
    if (is_basic()) {
      return view().apply(call_.input().layout());
    }
    const Layout source = repeated_source(call_.input().layout());
    if (call_.is_numpy()) {
      return dense_layout(source.shape(), numpy_order(source));
    }
    std::vector<Layout> operands{source};
    for (const IndexArray& array : arrays_) {
      const Layout spread = expanding(picked_shape()).apply(array.layout);
      operands.push_back(
          moved(spread, {ReshapeMove{padded_with_units(spread.shape(), source.rank())}}));
    }
    return iterated_layout(call_, source.shape(), operands);
  }

  /// The row-major place in the input of each element of a small result, if the arrays are known.
  [[nodiscard]] std::optional<std::vector<std::size_t>> places() const {
    const Layout input = Layout::contiguous(call_.shape());
    const Layout viewed = view().apply(input);
    const Layout source = is_basic() ? viewed : repeated_source(input);
    if (source.element_count() > kMostKnownElements) {
      return std::nullopt;
    }
    std::vector<std::size_t> places = positions_of(source);
    for (const IndexArray& array : arrays_) {
      if (!array.values) {
        return std::nullopt;
      }
      const Shape picked = picked_shape();
      const Strides steps = broadcast_strides(Layout::contiguous(array.layout.shape()), picked);
      Strides spread(source.rank());
      std::copy(steps.begin(), steps.end(),
                spread.begin() + static_cast<std::ptrdiff_t>(first_picked_axis()));
      const Values indices = gathered(*array.values, {source.shape(), spread, 0});
      for (std::size_t place = 0; place < places.size(); ++place) {
        const auto index = static_cast<std::int64_t>(indices[place]);
        places[place] +=
            static_cast<std::size_t>((index < 0 ? index + viewed.shape()[array.axis] : index) *
                                     viewed.strides()[array.axis]);
      }
    }
    return places;
  }

 private:
  [[nodiscard]] std::vector<Value> items_of(Value index) const {
    // PyTorch reads a short list as a tuple if it holds anything but numbers.
    const auto is_number = [](Value item) { return item.is_number(); };
    const bool acts_as_tuple = index.is(Kind::List) && !call_.is_numpy() &&
                               index.items().size() < 32 &&
                               !std::all_of(index.items().begin(), index.items().end(), is_number);
    return index.is(Kind::Tuple) || acts_as_tuple ? index.items() : std::vector{index};
  }

  [[nodiscard]] Value array_of(Value list) const {
    return call_.as_tensor(list, list.items().empty() ? std::optional(DType::Int64) : std::nullopt);
  }

  [[nodiscard]] bool is_mask(Value item) const {
    const DType dtype = item.is_tensor() ? call_.node_of(item).dtype : DType::Opaque;
    return dtype == DType::Bool || (dtype == DType::UInt8 && !call_.is_numpy());
  }

  [[nodiscard]] bool is_array(Value item) const {
    return is_mask(item) || (item.is_tensor() && !call_.node_of(item).shape().empty());
  }

  [[nodiscard]] std::size_t axes_taken_by(Value item) const {
    if (is_mask(item)) {
      return call_.node_of(item).shape().size();
    }
    return item.is_none() || item.is(Kind::Ellipsis) || item.is(Kind::Bool) ? 0 : 1;
  }

  void add(Value item) {
    if (item.is_none()) {
      basic_.emplace_back(IndexNewAxis{});
      ++view_axis_;
    } else if (item.is(Kind::Ellipsis)) {
      add_ellipsis();
    } else if (item.is(Kind::Slice)) {
      add_range(item.as<python::Slice>());
    } else if (item.is(Kind::Bool) || (is_mask(item) && call_.node_of(item).shape().empty())) {
      const bool holds = item.is_tensor() ? call_.values_of(item).front() != 0 : item.as_bool();
      basic_.emplace_back(IndexNewAxis{});
      arrays_.push_back({view_axis_++, Layout::contiguous({holds ? 1 : 0}), Values(holds ? 1 : 0)});
    } else if (is_mask(item)) {
      add_mask(item);
    } else if (is_array(item)) {
      if (is_inexact(call_.node_of(item).dtype)) {
        fail("an index must hold integers or bools, not {}", name_of(call_.node_of(item).dtype));
      }
      add_array(call_.node_of(item).layout(), call_.graph().values_of(item.as_node()));
    } else if (takes_integers_as_arrays_) {
      add_array({}, Values{static_cast<double>(call_.integer_of(item))});
    } else {
      basic_.emplace_back(call_.integer_of(item));
      ++input_axis_;
    }
  }

  void add_ellipsis() {
    if (std::exchange(has_ellipsis_, true) && (call_.is_numpy() || hidden_axes_ > 0)) {
      fail(call_.is_numpy() ? ErrorKind::BadInput : ErrorKind::Unsupported,
           "an index can hold only one '...'");
    }
    basic_.insert(basic_.end(), hidden_axes_, IndexRange{});
    input_axis_ += hidden_axes_;
    view_axis_ += hidden_axes_;
  }

  void add_range(const python::Slice& slice) {
    const auto bound = [&](Value given) {
      return given.is_none() ? std::nullopt : std::optional(call_.integer_of(given));
    };
    const IndexRange range{bound(slice.start), bound(slice.stop), bound(slice.step)};
    if (range.step.value_or(1) < 0 && !call_.is_numpy()) {
      fail(ErrorKind::BadInput, Hint{"for NumPy's, add {}", {{"rules", "numpy"}}},
           "PyTorch refuses a negative step; use flip, which copies");
    }
    basic_.emplace_back(range);
    ++input_axis_;
    ++view_axis_;
  }

  void add_array(const Layout& layout, std::optional<Values> values) {
    const auto extent = static_cast<double>(call_.shape()[input_axis_]);
    for (const double index : values.value_or(Values{})) {
      if (index < -extent || index >= extent) {
        fail("index {} is out of range for axis {}, which has {}", index, input_axis_, extent);
      }
    }
    arrays_.push_back({view_axis_, layout, std::move(values)});
    basic_.emplace_back(IndexRange{});
    ++input_axis_;
    ++view_axis_;
  }

  /// A mask stands for one array of positions for each of its axes.
  void add_mask(Value mask) {
    const Shape& shape = call_.node_of(mask).shape();
    if (const Shape covered =
            extents_between(call_.shape(), input_axis_, input_axis_ + shape.size());
        shape != covered) {
      fail("a mask of shape {} does not fit the extents {}", list_text(shape), list_text(covered));
    }
    const std::optional<Values> flags = call_.graph().values_of(mask.as_node());
    unknown_mask_ = flags ? unknown_mask_ : mask;
    std::vector<Values> positions(shape.size());
    for (std::size_t place = 0; flags && place < flags->size(); ++place) {
      const Index index =
          (*flags)[place] != 0 ? unravel(static_cast<std::int64_t>(place), shape) : Index{};
      for (std::size_t axis = 0; axis < index.size(); ++axis) {
        positions[axis].push_back(static_cast<double>(index[axis]));
      }
    }
    for (const Values& along_axis : positions) {
      add_array(Layout::contiguous({std::ssize(along_axis)}), along_axis);
    }
  }

  [[nodiscard]] Shape picked_shape() const {
    Shape shape;
    for (const IndexArray& array : arrays_) {
      shape = broadcast_shapes(shape, array.layout.shape());
    }
    return shape;
  }

  /// The arrays' axes take the place of neighbouring ones, and otherwise go first.
  [[nodiscard]] std::size_t first_picked_axis() const {
    const bool are_apart = call_.is_numpy()
                               ? are_apart_
                               : arrays_.back().axis - arrays_.front().axis >= arrays_.size();
    return are_apart ? 0 : arrays_.front().axis;
  }

  [[nodiscard]] Shape padded_with_units(const Shape& picked, std::size_t rank) const {
    return with_axes_replaced(Shape(rank, 1), first_picked_axis(),
                              first_picked_axis() + picked.size(), picked);
  }

  /// The view in the result's shape, with a stride of 0 along the arrays' axes.
  [[nodiscard]] Layout repeated_source(const Layout& input) const {
    const Layout viewed = view().apply(input);
    Shape shape = viewed.shape();
    Strides strides = viewed.strides();
    for (auto array = arrays_.rbegin(); array != arrays_.rend(); ++array) {
      shape = with_axes_replaced(shape, array->axis, array->axis + 1, {});
      strides = with_axes_replaced(strides, array->axis, array->axis + 1, {});
    }
    const Shape picked = picked_shape();
    const std::size_t first = first_picked_axis();
    return {with_axes_replaced(shape, first, first, picked),
            with_axes_replaced(strides, first, first, Strides(picked.size())), viewed.offset()};
  }

  /// NumPy stores the arrays' axes outermost, wherever they stand in the shape.
  [[nodiscard]] AxisOrder numpy_order(const Layout& source) const {
    const Shape picked = picked_shape();
    std::vector<Strides> strides;
    for (const IndexArray& array : arrays_) {
      strides.push_back(broadcast_strides(array.layout, picked));
    }
    const bool picks_blocks = source.element_count() > element_count_of(picked);
    AxisOrder order =
        picks_blocks ? row_major_order(picked.size()) : numpy_operand_order(picked, strides);
    for (std::size_t& axis : order) {
      axis += first_picked_axis();
    }
    for (const std::size_t axis : axes_by_stride(source.strides())) {
      if (std::find(order.begin(), order.end(), axis) == order.end()) {
        order.push_back(axis);
      }
    }
    return order;
  }

  const OpCall& call_;
  std::vector<IndexItem> basic_;
  std::vector<IndexArray> arrays_;
  std::optional<Value> unknown_mask_;
  std::size_t hidden_axes_ = 0;
  std::size_t input_axis_ = 0;
  std::size_t view_axis_ = 0;
  bool takes_integers_as_arrays_ = false;
  bool has_ellipsis_ = false;
  bool was_picking_ = false;
  bool are_apart_ = false;
};

}  // namespace

Value get_item(const OpCall& call) {
  const Subscript subscript(call);
  if (subscript.is_basic()) {
    return call.emit(OpKind::Slice, {subscript.view()});
  }
  if (subscript.unknown_mask()) {
    throw call.depends_on_values();
  }
  Computed result{subscript.result(), call.input().dtype,
                  call.is_numpy()
                      ? "stores the axes of its index arrays outermost"
                      : "keeps the order of axes of its input, and then of its indices"};
  const std::optional<Values> stored = call.graph().values_of(call.self().as_node());
  if (const auto places = stored ? subscript.places() : std::nullopt) {
    result.values.emplace();
    for (const std::size_t place : *places) {
      result.values->push_back(stored->at(place));
    }
  }
  return call.emit(result);
}

Value set_item(const OpCall& call) {
  const Subscript subscript(call);
  const Value given = call.value("value");
  const Value value = given.is_sequence() ? call.as_tensor(given) : given;
  Computed result{call.input().layout(), call.input().dtype};
  if (subscript.unknown_mask()) {
    return call.emit(result);
  }
  Shape target = subscript.result().shape();
  if (value.is_tensor()) {
    // The value may have leading unit axes to spare.
    const Shape& shape = call.node_of(value).shape();
    target.insert(target.begin(), std::max(shape.size(), target.size()) - target.size(), 1);
    require_broadcast(shape, target);
  }
  const bool is_known =
      value.is_number() || (value.is_tensor() && call.graph().has_values(value.as_node()));
  std::optional<Values> stored =
      is_known ? call.graph().values_of(call.self().as_node()) : std::nullopt;
  if (const auto places = stored ? subscript.places() : std::nullopt) {
    const Values written = call.values_of(value, target);
    for (std::size_t place = 0; place < written.size(); ++place) {
      stored->at((*places)[place]) = written[place];
    }
    result.values = std::move(stored);
  }
  return call.emit(result);
}

}  // namespace tenspect::op
