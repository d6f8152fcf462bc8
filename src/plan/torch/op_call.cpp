#include "plan/torch/op_call.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "layout/shape.hpp"
#include "plan/torch/dtype_rules.hpp"
#include "plan/torch/stride_rules.hpp"

namespace tenspect::op {
namespace {

ElementwiseOperand operand_of(Value value) {
  if (value.is_tensor()) {
    return value.as_node();
  }
  if (value.is(Kind::Bool)) {
    return value.as_bool();
  }
  return value.is_int() ? ElementwiseOperand{value.as_int()} : ElementwiseOperand{value.as_float()};
}

/// Nested lists of numbers or of tensors, as one tensor.
class Literal {
 public:
  explicit Literal(const OpCall& call) : call_(call) {}

  Computed read(Value data, std::optional<DType> dtype) && {
    Value first = data;
    for (; first.is_sequence(); first = first.items().empty() ? Value() : first.items().front()) {
      shape_.push_back(std::ssize(first.items()));
      require_within(kRankLimit, std::ssize(shape_));
    }
    if (first.is_tensor() && call_.is_numpy()) {
      const Shape& inner = call_.node_of(first).shape();
      shape_.insert(shape_.end(), inner.begin(), inner.end());
    }
    require_within({"elements in a literal", 16 * kMiB}, element_count_of(shape_));
    add(data, 0);
    return {Layout::contiguous(shape_), dtype.value_or(dtype_.value_or(default_float(call_))),
            kRowMajor.phrase, std::move(values_)};
  }

 private:
  void add(Value item, std::size_t depth) {
    const Shape rest(shape_.begin() + static_cast<std::ptrdiff_t>(depth), shape_.end());
    if (item.is_sequence() && !rest.empty() && std::ssize(item.items()) == rest.front()) {
      for (const Value inner : item.items()) {
        add(inner, depth + 1);
      }
      return;
    }
    const bool is_block = item.is_tensor() && call_.is_numpy();
    if (item.is_sequence() || rest != (is_block ? call_.node_of(item).shape() : Shape{})) {
      fail("its lists differ in length or depth; the first ones have shape {}", list_text(shape_));
    }
    if (item.is_tensor() && !is_block && call_.node_of(item).layout().element_count() != 1) {
      fail("a tensor in a list must have one element; stack joins larger ones");
    }
    const DType own = item.is_tensor() ? call_.node_of(item).dtype : dtype_of_number(call_, item);
    dtype_ = promoted(call_, dtype_.value_or(own), own);
    std::optional<Values> added;
    if (item.is_tensor()) {
      added = call_.graph().values_of(item.as_node());
    } else if (item.is_number()) {
      added = Values{item.as_float()};
    }
    if (values_ && added && std::ssize(*values_) < kMostKnownElements) {
      values_->insert(values_->end(), added->begin(), added->end());
    } else {
      values_.reset();
    }
  }

  const OpCall& call_;
  Shape shape_;
  std::optional<DType> dtype_;
  std::optional<Values> values_ = Values{};
};

}  // namespace

OpCall::OpCall(python::Call& call, const Spelling& spelling, std::vector<Argument> arguments,
               Writing writing)
    : call_(call),
      spelling_(spelling),
      arguments_(std::move(arguments)),
      writing_(flag("inplace") ? Writing::InPlace : writing),
      library_(spelling.home >= Home::NumPy ? Library::NumPy : Library::Torch) {
  if (spelling.home == Home::Einops) {
    const std::vector<Value> given = all_tensors();
    library_ = given.empty() ? Library::Torch : node_of(given.front()).library;
  } else if (is_numpy()) {
    // NumPy takes a list wherever it takes an array, and a number where nothing else is one.
    const bool lacks_arrays = all_tensors().empty();
    for (Argument& argument : arguments_) {
      const bool is_array =
          argument.name == "input" || argument.name == "other" || argument.name == "condition";
      if (is_array &&
          (argument.value.is_sequence() || (lacks_arrays && argument.value.is_number()))) {
        argument.value = as_tensor(argument.value);
      }
    }
  }
}

Value OpCall::value(std::string_view parameter) const {
  for (const Argument& argument : arguments_) {
    if (argument.name == parameter && !argument.is_extra) {
      return argument.value;
    }
  }
  return {};
}

std::int64_t OpCall::integer_of(Value number) const {
  if (number.is(Kind::Bool) && !is_numpy() && is_layout_op(*spelling_.op)) {
    fail("expected an int, not a bool");
  }
  if (!number.is_tensor()) {
    return number.as_int();
  }
  const Node& node = node_of(number);
  if (node.layout().element_count() != 1 || is_inexact(node.dtype)) {
    fail("expected an int, not a {} tensor of shape {}", name_of(node.dtype),
         list_text(node.shape()));
  }
  return static_cast<std::int64_t>(values_of(number).front());
}

Values OpCall::values_of(Value tensor) const {
  std::optional<Values> values = graph().values_of(tensor.as_node());
  if (!values) {
    throw depends_on_values();
  }
  return std::move(*values);
}

Values OpCall::values_of(Value operand, const Shape& shape) const {
  if (!operand.is_tensor()) {
    return Values(static_cast<std::size_t>(element_count_of(shape)), operand.as_float());
  }
  const Layout own = Layout::contiguous(node_of(operand).shape());
  return gathered(values_of(operand), {shape, broadcast_strides(own, shape), 0});
}

std::int64_t OpCall::integer(std::string_view parameter) const {
  return integer_of(value(parameter));
}

double OpCall::real(std::string_view parameter) const { return real_of(value(parameter)); }

double OpCall::real_of(Value number) const {
  return number.is_tensor() && node_of(number).layout().element_count() == 1
             ? values_of(number).front()
             : number.as_float();
}

std::vector<std::int64_t> OpCall::integers(std::string_view parameter) const {
  const Value given = value(parameter);
  std::vector<std::int64_t> numbers;
  if (given.is_sequence()) {
    for (const Value item : given.items()) {
      // PyTorch checks the type of only the first.
      numbers.push_back(item.is_int() && !numbers.empty() ? item.as_int() : integer_of(item));
    }
  } else if (given.is_tensor() && node_of(given).layout().rank() == 1 &&
             !is_inexact(node_of(given).dtype)) {
    for (const double number : values_of(given)) {
      numbers.push_back(static_cast<std::int64_t>(number));
    }
  } else {
    numbers.push_back(integer_of(given));
  }
  return numbers;
}

std::vector<std::int64_t> OpCall::list(std::string_view parameter) const {
  if (!is_numpy() && value(parameter).is_number()) {
    fail("'{}' must be a tuple or a list, not one number", parameter);
  }
  return integers(parameter);
}

std::vector<std::int64_t> OpCall::each(std::string_view parameter, std::size_t count) const {
  std::vector<std::int64_t> numbers = integers(parameter);
  if (numbers.size() != 1 && numbers.size() != count) {
    fail("'{}' has {} numbers for {} axes", parameter, numbers.size(), count);
  }
  const std::int64_t first = numbers.empty() ? 0 : numbers.front();
  numbers.resize(count, first);
  return numbers;
}

std::string_view OpCall::word(std::string_view parameter) const {
  const Value given = value(parameter);
  if (!given.is(Kind::Foreign)) {
    return given.as_str();
  }
  const std::string_view path = given.as<python::Foreign>().path;
  return path.substr(path.rfind('.') + 1);
}

std::size_t OpCall::axis(std::string_view parameter) const {
  return resolve_axis(integer(parameter), rank());
}

AxisOrder OpCall::axes(std::string_view parameter, std::size_t rank) const {
  AxisOrder resolved;
  for (const std::int64_t given : integers(parameter)) {
    const std::size_t next = resolve_axis(given, rank);
    if (std::find(resolved.begin(), resolved.end(), next) != resolved.end()) {
      fail("axis {} is named twice", next);
    }
    resolved.push_back(next);
  }
  return resolved;
}

const Node& OpCall::tensor(std::string_view parameter) const { return node_of(value(parameter)); }

std::vector<Value> OpCall::tensors(std::string_view parameter) const {
  std::vector<Value> items = value(parameter).items();
  if (items.empty()) {
    fail("it needs at least one tensor");
  }
  for (Value& item : items) {
    item = is_numpy() ? as_tensor(item) : item;
  }
  return items;
}

std::size_t OpCall::lenient_rank() const { return rank() == 0 && !is_numpy() ? 1 : rank(); }

std::vector<Value> OpCall::all_tensors() const {
  std::vector<Value> found;
  for (const Argument& argument : arguments_) {
    for_each_leaf(argument.is_extra ? Value() : argument.value, [&](Value leaf) {
      if (leaf.is_tensor()) {
        found.push_back(leaf);
      }
    });
  }
  return found;
}

bool OpCall::tracks_gradient() const {
  const std::vector<Value> given = all_tensors();
  return call_.is_grad_enabled() && std::any_of(given.begin(), given.end(), requires_grad);
}

Node OpCall::new_node() const {
  python::Site site = call_.site();
  Node node;
  node.op = name();
  node.step.text = std::move(site.text);
  node.place = std::move(site.place);
  node.library = library_;
  return node;
}

Value OpCall::as_tensor(Value data, std::optional<DType> dtype) const {
  if (data.is_tensor()) {
    return data;
  }
  const Computed literal = Literal(*this).read(data, dtype);
  Node node = new_node();
  node.op = "tensor";
  node.action = Action::Create;
  node.dtype = literal.dtype;
  node.placement = Placement::of(literal.layout);
  const NodeId id = graph().add_result(std::move(node));
  if (literal.values) {
    graph().set_values(id, *literal.values);
  }
  return heap().tensor(id);
}

Value OpCall::emit(const Computed& result) const {
  if (is_in_place()) {
    return write_into(self(), result);
  }
  for (const Argument& argument : arguments_) {
    if (argument.name == "out" && !argument.value.is_none()) {
      if (!argument.value.is_tensor() || node_of(argument.value).shape() != result.layout.shape()) {
        fail(ErrorKind::Unsupported, "'out' is planned only if it has the result's shape");
      }
      return write_into(argument.value, result);
    }
  }
  // A factory such as `zeros_like` reads no values from its tensor.
  const bool is_factory = spelling_.op->parameters.ends_with("OPTIONS");
  Node node = new_node();
  for (const Value given : all_tensors()) {
    node.inputs.push_back(given.as_node());
  }
  for (const Argument& argument : arguments_) {
    if (argument.value.is_tensor() || (argument.value.is_number() && argument.name != "inplace")) {
      node.operands.push_back(operand_of(argument.value));
    }
  }
  node.action = is_factory || node.inputs.empty() ? Action::Create : Action::Compute;
  node.axis = result.axis;
  if (name() == "pad" && !is_numpy() && word("mode") == "constant") {
    node.pad_widths = list("pad");
  }
  node.dtype = result.dtype;
  node.placement = {result.layout, std::max(result.storage_elements, result.layout.storage_end())};
  node.stride_rule = result.stride_rule;
  const NodeId id = graph().add_result(std::move(node));
  if (result.values) {
    graph().set_values(id, *result.values);
  }
  const Value made = heap().tensor(id);
  made.as<python::TensorObject>().requires_grad =
      is_factory ? flag("requires_grad") : is_inexact(result.dtype) && tracks_gradient();
  return made;
}

Value OpCall::write_into(Value target, const Computed& result) const {
  const Node& before = node_of(target);
  if (before.shape() != result.layout.shape()) {
    fail("a result of shape {} cannot be written in place into shape {}",
         list_text(result.layout.shape()), list_text(before.shape()));
  }
  if (!can_write(*this, result.dtype, before.dtype)) {
    fail("a {} result cannot be written in place into {}", name_of(result.dtype),
         name_of(before.dtype));
  }
  Node node = new_node();
  node.inputs = {target.as_node()};
  for (const Value given : all_tensors()) {
    if (!given.is_same(target)) {
      node.inputs.push_back(given.as_node());
    }
  }
  node.stride_rule = "is written in place";
  auto& object = target.as<python::TensorObject>();
  object.requires_grad = object.requires_grad || (is_inexact(before.dtype) && tracks_gradient());
  object.node = graph().add_in_place(std::move(node), object.node);
  if (result.values) {
    graph().set_values(object.node, *result.values);
  } else {
    graph().forget_values(object.node);
  }
  return target;
}

Value OpCall::emit(const ComputeRule& rule) const {
  const Shape extents = rule.shape(*this);
  Computed result{rule.strides->layout(*this, extents),
                  has("dtype") ? dtype_named(*this, value("dtype")) : rule.dtype(*this),
                  rule.strides->phrase};
  if (rule.values != nullptr && result.layout.element_count() <= kMostKnownElements) {
    bool is_known = true;
    for (const Argument& argument : arguments_) {
      for_each_leaf(argument.value, [&](Value leaf) {
        const bool is_read = leaf.is_tensor() && !spelling_.op->parameters.ends_with("OPTIONS");
        is_known =
            is_known && !leaf.is_unknown() && (!is_read || graph().has_values(leaf.as_node()));
      });
    }
    result.values = is_known ? rule.values(*this, extents) : std::nullopt;
  }
  return emit(result);
}

Value OpCall::emit(OpKind kind, Moves moves, std::string_view suffix) const {
  return emit_on(self(), kind, std::move(moves), suffix);
}

Value OpCall::emit_on(Value tensor, OpKind kind, Moves moves, std::string_view suffix) const {
  python::Site site = call_.site();
  // With nothing to do, these return the tensor itself, which `t_()` then changes under both names.
  const bool may_return_input =
      node_of(tensor).library == library_ && (kind == OpKind::Contiguous || kind == OpKind::Copy ||
                                              (name() == "flatten" && moves.empty()));
  const NodeId id = graph().add_layout_op(name(), tensor.as_node(),
                                          {site.text.append(suffix), kind, std::move(moves)},
                                          std::move(site.place), library_);
  const bool is_input = may_return_input && graph()[id].copies.empty();
  const Value made = is_in_place() || is_input ? tensor : heap().tensor(id);
  auto& object = made.as<python::TensorObject>();
  // A view keeps its base's flag even under `no_grad`.
  object.requires_grad = requires_grad(tensor) && is_inexact(graph()[id].dtype) &&
                         (graph()[id].copies.empty() || call_.is_grad_enabled());
  if (!made.is_same(tensor)) {
    // `ravel` views its own copy.
    const Node& node = graph()[id];
    object.is_view = node_of(tensor).library == Library::Torch && call_.is_grad_enabled() &&
                     (node.copies.empty() || name() == "ravel") &&
                     !node.step.has_move<RetypeMove>() && !name().starts_with("unsafe_");
  }
  object.node = id;
  return made;
}

python::Undecided OpCall::depends_on_values() const {
  return {call_.unknown(fmt::format("{} depends on a tensor's values", call_.site().text))};
}

Value OpCall::apply(std::string_view path, std::vector<Value> positional,
                    std::vector<python::Keyword> keywords) const {
  return call_.invoke(call_.resolve(path), std::move(positional), std::move(keywords));
}

}  // namespace tenspect::op
