#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "plan/graph/graph.hpp"
#include "plan/python/syntax/tree.hpp"
#include "tenspect/dtype.hpp"
#include "tenspect/error.hpp"

namespace tenspect::python {

// clang-format off
enum class Kind : std::uint8_t {
  // Held in the value itself.
  None, Ellipsis, NotImplemented, Bool, Int, Float, DType,
  // Held in the heap.
  Str, Tuple, List, Dict, Set, Slice, Range, Tensor, Foreign, Unknown,
  Native, Function, Method, Class, Instance, Module, Super, Iterator,
};
// clang-format on

class Value;

/// What a `Heap` owns.
struct Object {
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  /// What the object has turned out to be: an unknown, once unknown code may have changed it, or
  /// the described tensor, once a free name is used as one.
  const Value* replacement = nullptr;
};

/// A Python value: a scalar, or a pointer into the `Heap`. Copies share the object, as in Python.
class Value {
 public:
  /// `None`.
  Value() = default;
  Value(Kind kind, Object* object) : kind_(kind), object_(object) {}

  [[nodiscard]] static Value ellipsis() { return {Kind::Ellipsis, nullptr}; }
  [[nodiscard]] static Value not_implemented() { return {Kind::NotImplemented, nullptr}; }
  [[nodiscard]] static Value boolean(bool truth) { return scalar(Kind::Bool, truth ? 1 : 0); }
  [[nodiscard]] static Value integer(std::int64_t number) { return scalar(Kind::Int, number); }
  [[nodiscard]] static Value real(double number);
  [[nodiscard]] static Value of(DType dtype) {
    return scalar(Kind::DType, static_cast<std::int64_t>(dtype));
  }

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is(Kind kind) const { return kind_ == kind; }
  [[nodiscard]] bool is_none() const { return kind_ == Kind::None; }
  /// A bool counts, as in Python.
  [[nodiscard]] bool is_int() const { return kind_ == Kind::Int || kind_ == Kind::Bool; }
  [[nodiscard]] bool is_number() const { return is_int() || kind_ == Kind::Float; }
  [[nodiscard]] bool is_sequence() const { return kind_ == Kind::Tuple || kind_ == Kind::List; }
  [[nodiscard]] bool is_tensor() const { return kind_ == Kind::Tensor; }
  [[nodiscard]] bool is_unknown() const { return kind_ == Kind::Unknown; }

  // Each of these throws `Error` ("expected an int, not a str") on a value of another kind, and
  // `Undecided` on an unknown one.
  [[nodiscard]] std::int64_t as_int() const;
  /// Of any number.
  [[nodiscard]] double as_float() const;
  /// Of `None` or a number.
  [[nodiscard]] bool as_bool() const;
  [[nodiscard]] std::string_view as_str() const;
  [[nodiscard]] DType as_dtype() const;
  [[nodiscard]] NodeId as_node() const;
  /// Of a tuple or a list.
  [[nodiscard]] const std::vector<Value>& items() const;
  [[nodiscard]] std::vector<std::int64_t> as_ints() const;

  /// The object, which must be a `T`.
  template <class T>
  [[nodiscard]] T& as() const {
    return *static_cast<T*>(object_);
  }
  /// Null for a scalar.
  [[nodiscard]] Object* object() const { return kind_ >= Kind::Str ? object_ : nullptr; }
  /// Itself, or its object's `replacement`.
  [[nodiscard]] Value current() const;
  /// Python's `is`.
  [[nodiscard]] bool is_same(Value other) const;

 private:
  [[nodiscard]] static Value scalar(Kind kind, std::int64_t bits) {
    Value value;
    value.kind_ = kind;
    value.bits_ = bits;
    return value;
  }

  Kind kind_ = Kind::None;
  union {
    std::int64_t bits_ = 0;
    Object* object_;
  };
};

/// "int", "tuple", "Tensor", or the name of an instance's class.
[[nodiscard]] std::string_view type_name(Value value);

/// Of a class, such as "float"; empty for any other value.
[[nodiscard]] std::string_view class_name(Value value);

/// Names and their values, in the order first set. The names must outlive it.
class Names {
 public:
  using Entry = std::pair<std::string_view, Value>;

  [[nodiscard]] Value* find(std::string_view name);
  [[nodiscard]] const Value* find(std::string_view name) const;
  void set(std::string_view name, Value value);
  bool erase(std::string_view name);
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
  /// Built once a linear search would be slow.
  std::unordered_map<std::string_view, std::size_t> positions_;
};

struct Str : Object {
  std::string text;
};

/// A tuple or a list.
struct Sequence : Object {
  std::vector<Value> items;
  /// A `torch.Size`.
  bool is_size = false;
  /// A list that stands for a dict's keys, which also act as a set.
  bool is_keys = false;
  /// The names of a named tuple's items.
  std::vector<std::string_view> fields;
};

/// Each part is any value; `None` where it was left out.
struct Slice : Object {
  Value start;
  Value stop;
  Value step;
};

struct Range : Object {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;

  [[nodiscard]] std::int64_t at(std::int64_t index) const;
};

struct TensorObject : Object {
  /// An op that changes a tensor's layout in place, such as `t_()`, assigns it.
  NodeId node{};
  bool requires_grad = false;
  bool is_parameter = false;
  /// Autograd knows it as a view of another tensor. What `detach` gives is not one.
  bool is_view = false;
  /// What the code has set on it.
  Names attributes;
};

/// A name in a library whose source is not read. It stands for a namespace (`torch.nn`), for a
/// constant (`torch.channels_last`), or for something unknown, whose call gives an unknown.
struct Foreign : Object {
  /// With aliases resolved: "numpy.linalg", never "np.linalg".
  std::string path;
};

struct Module;

/// An expression or a statement of the user's code. Null if none is running.
struct Location {
  const Module* module = nullptr;
  const syntax::Node* node = nullptr;
  /// It is a tensor's method, attribute or index, whose text leaves out the tensor.
  bool is_on_tensor = false;
};

/// A value that the code and the flags do not settle. What depends on it is the same `Unknown`.
struct Unknown : Object {
  /// Such as "torch.fft.rfft is not in the table of ops".
  std::string cause;
  /// What to supply, if anything would help.
  Hint hint;
  /// Where it arose.
  Location origin;
  /// `Kind::Int`, `Float`, `Bool`, `Str` or `Tensor` if that much is known, as of `x.item()`.
  /// `Kind::Instance` for anything that holds no tensor.
  Kind type = Kind::Unknown;
  /// If it stands for a name that the code never binds, or an attribute of one: "self.proj".
  std::string_view free_name;
  /// Whether a value for a free name would settle it.
  bool is_missing_name = false;
  /// Set if it may fall back to the described tensor, and makes that.
  std::function<Value()> describe;

  [[nodiscard]] bool may_hold_tensor() const {
    return type == Kind::Unknown || type == Kind::Tensor;
  }
};

/// Thrown where a value is needed and is unknown. The operation's result is then that unknown.
struct Undecided {
  Value unknown;
};

/// Owns every object of one evaluation and frees them together, so cycles cost nothing.
/// Throws `Error` past the limit on memory.
class Heap {
 public:
  template <class T>
  [[nodiscard]] T& make() {
    charge(sizeof(T));
    auto object = std::make_unique<T>();
    T& result = *object;
    objects_.push_back(std::move(object));
    return result;
  }
  /// Counts `bytes` that an object is about to take.
  void charge(std::size_t bytes);

  [[nodiscard]] Value str(std::string text);
  [[nodiscard]] Value tuple(std::vector<Value> items);
  [[nodiscard]] Value list(std::vector<Value> items);
  /// Such as the `(values, indices)` of `max`. The names must outlive the heap.
  [[nodiscard]] Value named_tuple(std::vector<std::string_view> fields, std::vector<Value> items);
  [[nodiscard]] Value int_tuple(std::span<const std::int64_t> numbers);
  /// A `torch.Size`.
  [[nodiscard]] Value size(std::span<const std::int64_t> extents);
  [[nodiscard]] Value slice(Value start, Value stop, Value step);
  [[nodiscard]] Value tensor(NodeId node);
  /// It requires a gradient.
  [[nodiscard]] Value parameter(NodeId node);
  [[nodiscard]] Value foreign(std::string path);
  /// From now on, `object` stands for `replacement`.
  void replace(Value object, Value replacement);
  /// A copy of `text` that lives as long as the heap.
  [[nodiscard]] std::string_view keep(std::string text) { return str(std::move(text)).as_str(); }

 private:
  std::vector<std::unique_ptr<Object>> objects_;
  std::int64_t bytes_ = 0;
};

}  // namespace tenspect::python
