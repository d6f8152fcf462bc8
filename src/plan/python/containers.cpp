#include <algorithm>
#include <cmath>
#include <functional>

#include "base/checked.hpp"
#include "base/text.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/formatting.hpp"

namespace tenspect::python {
namespace {

/// Up to here, comparing each hash is faster than keeping an index.
constexpr std::size_t kLinearSearchKeys = 16;
/// Moving this many items takes about as long as a step.
constexpr std::size_t kMovesPerStep = 32;

/// The positions that `slice` picks among `size`.
Range& positions_of(Interpreter& interpreter, const Slice& slice, std::int64_t size) {
  const std::int64_t step = slice.step.is_none() ? 1 : interpreter.index_of(slice.step);
  const std::int64_t lowest = step < 0 ? -1 : 0;
  const std::int64_t highest = size + lowest;
  const auto bound = [&](Value given, std::int64_t otherwise) {
    if (given.is_none()) {
      return otherwise;
    }
    const std::int64_t index = interpreter.index_of(given);
    return std::clamp(index < 0 ? index + size : index, lowest, highest);
  };
  const std::int64_t start = bound(slice.start, step < 0 ? highest : lowest);
  return interpreter.range(start, bound(slice.stop, step < 0 ? lowest : highest), step).as<Range>();
}

std::size_t position_of(Interpreter& interpreter, Value container, Value index) {
  const std::int64_t number = interpreter.index_of(index);
  const std::int64_t size = interpreter.length(container);
  if (number < -size || number >= size) {
    interpreter.raise("IndexError", "index {} is out of range for a {} of {}", number,
                      type_name(container), count_text(size, "item"));
  }
  return static_cast<std::size_t>(number < 0 ? number + size : number);
}

/// Of a str, a tuple, a list or a range. A str is indexed by bytes.
Value item_at(Heap& heap, Value container, std::size_t position) {
  if (container.is(Kind::Range)) {
    return Value::integer(container.as<Range>().at(static_cast<std::int64_t>(position)));
  }
  return container.is(Kind::Str) ? heap.str(std::string(1, container.as_str()[position]))
                                 : container.items()[position].current();
}

bool is_indexed(Value value) {
  return value.is_sequence() || value.is(Kind::Str) || value.is(Kind::Range);
}

}  // namespace

Value Interpreter::dict(Kind kind) { return {kind, &heap_.make<Dict>()}; }

Value Interpreter::as_set(Value iterable) {
  const Value result = dict(Kind::Set);
  for (const Value member : collect(iterable)) {
    put(result.as<Dict>(), member, {});
  }
  return result;
}

std::size_t Interpreter::hash_of(Value key) {
  tick();
  key = known(key);
  if (const auto method = special_method(key, "__hash__"); method && !method->is_none()) {
    return static_cast<std::size_t>(call(*method, {}).as_int());
  }
  key = plain(key);
  switch (key.kind()) {
    case Kind::Bool:
    case Kind::Int:
    case Kind::Float:
      return std::hash<double>()(key.as_float());
    case Kind::DType:
      return static_cast<std::size_t>(key.as_dtype());
    case Kind::Str:
      tick(key.as_str().size() / 256);
      return std::hash<std::string_view>()(key.as_str());
    case Kind::Foreign:
      return std::hash<std::string>()(key.as<Foreign>().path);
    case Kind::Tuple: {
      std::size_t hash = 0;
      for (const Value part : key.items()) {
        hash = hash * 31 + hash_of(part);
      }
      return hash;
    }
    case Kind::Set:
    case Kind::Range:
      return static_cast<std::size_t>(length(key));
    case Kind::List:
    case Kind::Dict:
      raise("TypeError", "a {} cannot be a key", type_name(key));
    default:
      return std::hash<const void*>()(key.object());
  }
}

std::optional<std::size_t> Interpreter::find_key(Dict& table, Value key) {
  const std::size_t hash = hash_of(key);
  std::vector<std::size_t> candidates;
  if (table.entries.size() > kLinearSearchKeys) {
    for (std::size_t i = table.positions.size(); i < table.entries.size(); ++i) {
      table.positions.emplace(table.entries[i].hash, i);
    }
    for (auto [match, end] = table.positions.equal_range(hash); match != end; ++match) {
      candidates.push_back(match->second);
    }
  } else {
    for (std::size_t i = 0; i < table.entries.size(); ++i) {
      if (table.entries[i].hash == hash) {
        candidates.push_back(i);
      }
    }
  }
  // A key's `__eq__` may change the table.
  for (const std::size_t i : candidates) {
    if (i < table.entries.size() && are_equal(table.entries[i].key, key) &&
        i < table.entries.size()) {
      return i;
    }
  }
  return std::nullopt;
}

void Interpreter::put(Dict& table, Value key, Value value) {
  if (const auto position = find_key(table, key)) {
    table.entries[*position].value = value;
    return;
  }
  heap_.charge(3 * sizeof(Dict::Entry));
  const std::size_t hash = hash_of(key);
  table.entries.push_back({key, value, hash});
}

void Interpreter::erase_entry(Dict& table, std::size_t position) {
  tick(table.entries.size());
  table.entries.erase(table.entries.begin() + static_cast<std::ptrdiff_t>(position));
  table.positions.clear();
}

void Interpreter::update(Dict& table, Value source) {
  source = known(source);
  if (plain(source).is(Kind::Dict)) {
    for (const Dict::Entry& entry : std::vector(plain(source).as<Dict>().entries)) {
      put(table, entry.key, entry.value);
    }
  } else if (source.is(Kind::Instance) && find_attribute(source, "keys")) {
    for (const Value key : collect(call_method(source, "keys", {}))) {
      put(table, key, item(source, key));
    }
  } else {
    for (const Value pair : collect(source)) {
      const std::vector<Value> parts = collect(pair);
      if (parts.size() != 2) {
        raise("ValueError", "a dict is made of pairs, not of {} items", parts.size());
      }
      put(table, parts[0], parts[1]);
    }
  }
}

Value Interpreter::range(std::int64_t start, std::int64_t stop, std::int64_t step) {
  if (step == 0) {
    raise("ValueError", "the step cannot be 0");
  }
  auto& result = heap_.make<Range>();
  const std::int64_t span =
      step > 0 ? checked_subtract(stop, start) : checked_subtract(start, stop);
  result.start = start;
  result.step = step;
  result.count =
      span <= 0 ? 0 : divide_rounding_up(span, step > 0 ? step : checked_subtract(0, step));
  return {Kind::Range, &result};
}

std::int64_t Interpreter::length(Value value) {
  value = known(value);
  if (const auto method = special_method(value, "__len__")) {
    return call(*method, {}).as_int();
  }
  value = plain(value);
  switch (value.kind()) {
    case Kind::Str:
      return std::ssize(value.as_str());
    case Kind::Tuple:
    case Kind::List:
      return std::ssize(value.items());
    case Kind::Dict:
    case Kind::Set:
      return std::ssize(value.as<Dict>().entries);
    case Kind::Range:
      return value.as<Range>().count;
    case Kind::Tensor:
      return tensor_op("__len__", {value}).as_int();
    case Kind::Class:
    case Kind::Foreign:
      return std::ssize(collect(value));
    default:
      raise("TypeError", "a {} has no length", type_name(value));
  }
}

bool Interpreter::contains(Value container, Value wanted) {
  container = known(container);
  if (const auto method = special_method(container, "__contains__")) {
    return is_true(call(*method, {wanted}));
  }
  container = plain(container);
  if (container.is(Kind::Dict) || container.is(Kind::Set)) {
    return find_key(container.as<Dict>(), wanted).has_value();
  }
  if (container.is(Kind::Str)) {
    tick(container.as_str().size() / kMovesPerStep);
    return container.as_str().find(plain(wanted).as_str()) != std::string_view::npos;
  }
  if (container.is_tensor()) {
    return is_true(tensor_op("__contains__", {container, wanted}));
  }
  Cursor cursor = iterate(container);
  while (const auto candidate = advance(cursor)) {
    if (are_equal(*candidate, wanted)) {
      return true;
    }
  }
  return false;
}

Value Interpreter::item(Value container, Value index) {
  container = container.current();
  if (container.is_tensor()) {
    return tensor_op("__getitem__", {container, index});
  }
  if (container.is_unknown()) {
    return free_item(container);
  }
  if (const auto method = special_method(container, "__getitem__")) {
    return call(*method, {index});
  }
  if (container.is(Kind::Class)) {
    // `list[int]` and a generic class's `Box[T]` stand for the class.
    const auto hook = inherited(container.as<Class>(), "__class_getitem__");
    return hook ? call(*hook, {container, index}) : container;
  }
  if (container.is(Kind::Foreign)) {
    const std::string& path = container.as<Foreign>().path;
    return path.starts_with("typing.") ? container : unknown(path + " is not known");
  }
  const Value content = plain(container);
  if (content.is(Kind::Dict)) {
    if (const auto position = find_key(content.as<Dict>(), index)) {
      return content.as<Dict>().entries[*position].value.current();
    }
    if (const auto missing = special_method(container, "__missing__")) {
      return call(*missing, {index});
    }
    raise("KeyError", "{}", excerpt(repr_of(*this, index)));
  }
  if (!is_indexed(content)) {
    raise("TypeError", "a {} cannot be indexed", type_name(container));
  }
  if (!index.is(Kind::Slice)) {
    return item_at(heap_, content, position_of(*this, content, index));
  }
  Range& positions = positions_of(*this, index.as<Slice>(), length(content));
  if (content.is(Kind::Range)) {
    positions.start = content.as<Range>().at(positions.start);
    positions.step = checked_multiply(positions.step, content.as<Range>().step);
    return {Kind::Range, &positions};
  }
  std::string text;
  std::vector<Value> items;
  for (std::int64_t i = 0; i < positions.count; ++i) {
    const auto position = static_cast<std::size_t>(positions.at(i));
    if (content.is(Kind::Str)) {
      text += content.as_str()[position];
    } else if (position < content.items().size()) {
      items.push_back(content.items()[position]);
    }
  }
  if (content.is(Kind::Str)) {
    return heap_.str(std::move(text));
  }
  const Value result(content.kind(), heap_.tuple(std::move(items)).object());
  result.as<Sequence>().is_size = content.as<Sequence>().is_size;
  return result;
}

void Interpreter::set_item(Value container, Value index, Value value) {
  container = container.current();
  if (container.is_tensor()) {
    tensor_op("__setitem__", {container, index, value});
    return;
  }
  if (container.is_unknown()) {
    return;
  }
  if (const auto method = special_method(container, "__setitem__")) {
    call(*method, {index, value});
    return;
  }
  const Value content = plain(container);
  if (content.is(Kind::Dict)) {
    put(content.as<Dict>(), index, value);
    return;
  }
  if (content.is(Kind::Foreign)) {
    return;
  }
  if (!content.is(Kind::List)) {
    raise("TypeError", "the items of a {} cannot be set", type_name(container));
  }
  std::vector<Value>& items = content.as<Sequence>().items;
  if (!index.is(Kind::Slice)) {
    const std::size_t position = position_of(*this, content, index);
    items[position] = value;
    return;
  }
  const std::vector<Value> added = collect(value);
  const Range& positions = positions_of(*this, index.as<Slice>(), length(content));
  if (positions.step == 1) {
    delete_item(content, index);
    heap_.charge(added.size() * sizeof(Value));
    items.insert(items.begin() + std::min(positions.start, std::ssize(items)), added.begin(),
                 added.end());
  } else if (positions.count != std::ssize(added)) {
    raise("ValueError", "{} values are assigned to {} items", added.size(), positions.count);
  } else {
    for (std::int64_t i = 0; i < positions.count; ++i) {
      set_item(content, Value::integer(positions.at(i)), added[static_cast<std::size_t>(i)]);
    }
  }
}

void Interpreter::delete_item(Value container, Value index) {
  container = known(container);
  if (const auto method = special_method(container, "__delitem__")) {
    call(*method, {index});
    return;
  }
  const Value content = plain(container);
  if (content.is(Kind::Dict)) {
    const std::optional<std::size_t> position = find_key(content.as<Dict>(), index);
    if (!position) {
      raise("KeyError", "{}", excerpt(repr_of(*this, index)));
    }
    erase_entry(content.as<Dict>(), *position);
    return;
  }
  if (!content.is(Kind::List)) {
    raise("TypeError", "the items of a {} cannot be deleted", type_name(container));
  }
  std::vector<Value>& items = content.as<Sequence>().items;
  if (!index.is(Kind::Slice)) {
    const auto position = static_cast<std::ptrdiff_t>(position_of(*this, content, index));
    tick((items.size() - static_cast<std::size_t>(position)) / kMovesPerStep);
    items.erase(items.begin() + position);
    return;
  }
  const Range& positions = positions_of(*this, index.as<Slice>(), length(content));
  for (std::int64_t i = 0; i < positions.count; ++i) {
    // From the last, so that the others stay where they are.
    delete_item(content,
                Value::integer(positions.at(positions.step > 0 ? positions.count - 1 - i : i)));
  }
}

Cursor Interpreter::iterate(Value iterable) {
  tick();
  iterable = known(iterable);
  if (const auto method = special_method(iterable, "__iter__")) {
    const Value source = known(call(*method, {}));
    return source.is(Kind::Instance) && special_method(source, "__next__") ? Cursor{source, 0}
                                                                           : iterate(source);
  }
  if (iterable.is(Kind::Class)) {
    if (const auto members = inherited(iterable.as<Class>(), "_members_")) {
      return iterate(*members);
    }
  }
  if (iterable.is_tensor()) {
    return iterate(tensor_op("__iter__", {iterable}));
  }
  if (iterable.is(Kind::Foreign)) {
    throw Undecided{unknown(iterable.as<Foreign>().path + " is not known")};
  }
  const Value content = plain(iterable);
  if (content.is(Kind::Set)) {
    // CPython keeps small ints in order. No code may rely on the order of other members.
    std::vector<Value> members;
    for (const Dict::Entry& entry : content.as<Dict>().entries) {
      members.push_back(entry.key);
    }
    if (std::all_of(members.begin(), members.end(), [](Value member) { return member.is_int(); })) {
      std::sort(members.begin(), members.end(),
                [](Value a, Value b) { return a.as_int() < b.as_int(); });
    }
    return {heap_.tuple(std::move(members)), 0};
  }
  if (!is_indexed(content) && !content.is(Kind::Dict) && !content.is(Kind::Iterator) &&
      !special_method(content, "__getitem__")) {
    raise("TypeError", "a {} is not iterable", type_name(iterable));
  }
  return {content, 0};
}

std::optional<Value> Interpreter::advance(Cursor& cursor) {
  tick();
  const Value source = known(cursor.source);
  if (source.is(Kind::Iterator)) {
    auto& object = source.as<Iterator>();
    if (object.is_running) {
      raise("ValueError", "the generator is already running");
    }
    const Scoped running(object.is_running, true);
    return object.next(std::nullopt);
  }
  const std::size_t position = cursor.position++;
  if (source.is(Kind::Instance)) {
    const std::optional<Value> next = special_method(source, "__next__");
    try {
      return next ? call(*next, {})
                  : known(item(source, Value::integer(static_cast<std::int64_t>(position))));
    } catch (const Raised& problem) {
      if (!is_exception(problem, next ? "StopIteration" : "IndexError")) {
        throw;
      }
      return std::nullopt;
    }
  }
  if (static_cast<std::int64_t>(position) >= length(source)) {
    return std::nullopt;
  }
  return source.is(Kind::Dict) ? source.as<Dict>().entries[position].key
                               : item_at(heap_, source, position);
}

std::vector<Value> Interpreter::collect(Value iterable) {
  iterable = known(iterable);
  if (iterable.is_sequence()) {
    tick(iterable.items().size() / kMovesPerStep);
    return iterable.items();
  }
  std::vector<Value> items;
  Cursor cursor = iterate(iterable);
  while (const auto next = advance(cursor)) {
    heap_.charge(2 * sizeof(Value));
    items.push_back(*next);
  }
  return items;
}

}  // namespace tenspect::python
