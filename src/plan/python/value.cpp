#include "plan/python/value.hpp"

#include <array>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

IndexItem index_item_of(const Value& value) {
  if (const auto* range = value.as<IndexRange>()) {
    return *range;
  }
  if (value.is<NoneValue>()) {
    return IndexNewAxis{};
  }
  if (value.is<IndexEllipsis>()) {
    return IndexEllipsis{};
  }
  if (value.is<Sequence>() || value.is<TensorId>() || value.is<bool>()) {
    fail_advanced_indexing();
  }
  return integer_of(value);
}

}  // namespace

std::string value_text(const Value& value) {
  if (const auto* truth = value.as<bool>()) {
    return *truth ? "True" : "False";
  }
  if (const auto* integer = value.as<std::int64_t>()) {
    return std::to_string(*integer);
  }
  if (const auto* real = value.as<double>()) {
    return fmt::format("the float {}", *real);
  }
  if (const auto* text = value.as<std::string>()) {
    return fmt::format("'{}'", excerpt(*text));
  }
  if (const auto* sequence = value.as<Sequence>()) {
    std::vector<std::string> items;
    for (const Value& item : sequence->items) {
      items.push_back(value_text(item));
    }
    return fmt::format("({})", excerpt(joined(items, ", ")));
  }
  if (value.is<TensorId>()) {
    return "a tensor";
  }
  if (value.is<PartsId>()) {
    return "a tuple of tensors";
  }
  if (value.is<IndexRange>()) {
    return "a slice";
  }
  return value.is<NoneValue>() ? "None" : "'...'";
}

std::int64_t integer_of(const Value& value) {
  if (const auto* integer = value.as<std::int64_t>()) {
    return *integer;
  }
  fail("expected an integer, not {}{}", value_text(value),
       value.is<double>() ? "; divide with // or wrap it in int()" : "");
}

std::vector<std::int64_t> integers_of(const Value& value) {
  const auto* sequence = value.as<Sequence>();
  if (sequence == nullptr) {
    return {integer_of(value)};
  }
  std::vector<std::int64_t> integers;
  for (const Value& item : sequence->items) {
    integers.push_back(integer_of(item));
  }
  return integers;
}

double real_of(const Value& value) {
  if (const auto* real = value.as<double>()) {
    return *real;
  }
  if (const auto* integer = value.as<std::int64_t>()) {
    return static_cast<double>(*integer);
  }
  fail("expected a number, not {}", value_text(value));
}

Value tuple_of(const std::vector<std::int64_t>& integers) {
  Sequence tuple;
  for (const std::int64_t integer : integers) {
    append(tuple, {integer});
  }
  return {std::move(tuple)};
}

void append(Sequence& sequence, Value item) {
  if (item.is<Sequence>() || item.is<std::string>()) {
    fail("expected a number, not {}{}", value_text(item),
         item.is<Sequence>() ? "; put * before a tuple to unpack it" : "");
  }
  require_within(kTupleLimit, std::ssize(sequence.items) + 1);
  sequence.items.push_back(std::move(item));
}

Value item_of(const Sequence& sequence, const Value& index) {
  const std::int64_t size = std::ssize(sequence.items);
  if (const auto* range = index.as<IndexRange>()) {
    const Layout picked = apply_index(Layout::contiguous({size}), std::array<IndexItem, 1>{*range});
    Sequence part{{}, sequence.brackets};
    for (std::int64_t place = 0; place < picked.element_count(); ++place) {
      part.items.push_back(sequence.items[picked.position_of({place})]);
    }
    return {std::move(part)};
  }
  const std::int64_t place = integer_of(index);
  if (place < -size || place >= size) {
    fail("index {} is out of range for {}", place, value_text({sequence}));
  }
  return sequence.items[place < 0 ? place + size : place];
}

std::vector<IndexItem> index_items_of(const Value& index) {
  const auto* tuple = index.as<Sequence>();
  if (tuple == nullptr || tuple->brackets == Brackets::List) {
    return {index_item_of(index)};
  }
  std::vector<IndexItem> items;
  for (const Value& item : tuple->items) {
    items.push_back(index_item_of(item));
  }
  return items;
}

void fail_advanced_indexing() {
  fail(
      "indexing by a list, a tensor or a mask always copies, and is not planned; "
      "use integers, slices, '...' and None");
}

}  // namespace tenspect
