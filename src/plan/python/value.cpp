#include "plan/python/value.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "plan/python/objects.hpp"

namespace tenspect::python {
namespace {

constexpr Limit kValueMemoryLimit{"memory of the code's values in bytes", 256 * kMiB};
/// Up to here, comparing each name is faster than hashing one.
constexpr std::size_t kLinearSearchNames = 16;

[[noreturn]] void fail_expected(std::string_view wanted, Value given) {
  fail("expected {}, not {}", wanted, type_name(known(given)));
}

struct Replacement : Object {
  Value value;
};

}  // namespace

Value Value::real(double number) {
  return scalar(Kind::Float, std::bit_cast<std::int64_t>(number));
}

std::int64_t Value::as_int() const {
  if (is(Kind::Float)) {
    fail("expected an int, not the float {}; divide with // to keep an int", as_float());
  }
  if (!is_int()) {
    fail_expected("an int", *this);
  }
  return bits_;
}

double Value::as_float() const {
  if (!is_number()) {
    fail_expected("a number", *this);
  }
  return is_int() ? static_cast<double>(bits_) : std::bit_cast<double>(bits_);
}

bool Value::as_bool() const {
  if (!is_none() && !is_number()) {
    fail_expected("a bool", *this);
  }
  return !is_none() && as_float() != 0;
}

std::string_view Value::as_str() const {
  if (!is(Kind::Str)) {
    fail_expected("a str", *this);
  }
  return as<Str>().text;
}

DType Value::as_dtype() const {
  if (!is(Kind::DType)) {
    fail_expected("a dtype", *this);
  }
  return static_cast<DType>(bits_);
}

NodeId Value::as_node() const {
  if (!is_tensor()) {
    fail_expected("a tensor", *this);
  }
  return as<TensorObject>().node;
}

const std::vector<Value>& Value::items() const {
  if (!is_sequence()) {
    fail_expected("a tuple or a list", *this);
  }
  return as<Sequence>().items;
}

std::vector<std::int64_t> Value::as_ints() const {
  std::vector<std::int64_t> numbers;
  numbers.reserve(items().size());
  for (const Value item : items()) {
    numbers.push_back(item.as_int());
  }
  return numbers;
}

Value Value::current() const {
  Value value = *this;
  while (value.object() != nullptr && value.object_->replacement != nullptr) {
    value = *value.object_->replacement;
  }
  return value;
}

bool Value::is_same(Value other) const {
  if (kind_ != other.kind_) {
    return false;
  }
  if (kind_ == Kind::Foreign) {
    return as<Foreign>().path == other.as<Foreign>().path;
  }
  return kind_ < Kind::Bool ||
         (kind_ < Kind::Str ? bits_ == other.bits_ : object_ == other.object_);
}

std::string_view type_name(Value value) {
  static constexpr std::array<std::string_view, 25> kNames = {
      "NoneType", "ellipsis", "NotImplementedType",
      "bool",     "int",      "float",
      "dtype",    "str",      "tuple",
      "list",     "dict",     "set",
      "slice",    "range",    "Tensor",
      "object",   "object",   "builtin_function",
      "function", "method",   "type",
      "object",   "module",   "super",
      "generator"};
  static_assert(kNames.size() == static_cast<std::size_t>(Kind::Iterator) + 1);
  return value.is(Kind::Instance) ? value.as<Instance>().type->name
                                  : kNames[static_cast<std::size_t>(value.kind())];
}

std::string_view class_name(Value value) {
  return value.is(Kind::Class) ? value.as<Class>().name : std::string_view();
}

std::int64_t Range::at(std::int64_t index) const {
  return checked_add(start, checked_multiply(index, step));
}

const Value* Names::find(std::string_view name) const {
  if (!positions_.empty()) {
    const auto found = positions_.find(name);
    return found == positions_.end() ? nullptr : &entries_[found->second].second;
  }
  for (const Entry& entry : entries_) {
    if (entry.first == name) {
      return &entry.second;
    }
  }
  return nullptr;
}

Value* Names::find(std::string_view name) {
  return const_cast<Value*>(std::as_const(*this).find(name));
}

void Names::set(std::string_view name, Value value) {
  if (Value* found = find(name)) {
    *found = value;
    return;
  }
  entries_.emplace_back(name, value);
  if (entries_.size() > kLinearSearchNames) {
    for (std::size_t i = positions_.size(); i < entries_.size(); ++i) {
      positions_.emplace(entries_[i].first, i);
    }
  }
}

bool Names::erase(std::string_view name) {
  positions_.clear();
  return std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; }) > 0;
}

void Heap::charge(std::size_t bytes) {
  // Clamped so that no sum overflows.
  const auto counted = static_cast<std::int64_t>(std::min(bytes, std::size_t{1} << 60));
  require_within(kValueMemoryLimit, bytes_ + counted);
  bytes_ += counted;
}

Value Heap::str(std::string text) {
  charge(text.size());
  Str& object = make<Str>();
  object.text = std::move(text);
  return {Kind::Str, &object};
}

Value Heap::tuple(std::vector<Value> items) {
  charge(items.capacity() * sizeof(Value));
  auto& object = make<Sequence>();
  object.items = std::move(items);
  return {Kind::Tuple, &object};
}

Value Heap::list(std::vector<Value> items) {
  return {Kind::List, tuple(std::move(items)).object()};
}

Value Heap::named_tuple(std::vector<std::string_view> fields, std::vector<Value> items) {
  const Value value = tuple(std::move(items));
  value.as<Sequence>().fields = std::move(fields);
  return value;
}

Value Heap::int_tuple(std::span<const std::int64_t> numbers) {
  std::vector<Value> items(numbers.size());
  std::transform(numbers.begin(), numbers.end(), items.begin(), Value::integer);
  return tuple(std::move(items));
}

Value Heap::size(std::span<const std::int64_t> extents) {
  const Value value = int_tuple(extents);
  value.as<Sequence>().is_size = true;
  return value;
}

Value Heap::slice(Value start, Value stop, Value step) {
  auto& object = make<Slice>();
  object.start = start;
  object.stop = stop;
  object.step = step;
  return {Kind::Slice, &object};
}

Value Heap::tensor(NodeId node) {
  auto& object = make<TensorObject>();
  object.node = node;
  return {Kind::Tensor, &object};
}

Value Heap::parameter(NodeId node) {
  const Value value = tensor(node);
  value.as<TensorObject>().is_parameter = true;
  value.as<TensorObject>().requires_grad = true;
  return value;
}

Value Heap::foreign(std::string path) {
  charge(path.size());
  auto& object = make<Foreign>();
  object.path = std::move(path);
  return {Kind::Foreign, &object};
}

void Heap::replace(Value object, Value replacement) {
  if (!replacement.current().is_same(object)) {
    auto& holder = make<Replacement>();
    holder.value = replacement;
    object.object()->replacement = &holder.value;
  }
}

}  // namespace tenspect::python
