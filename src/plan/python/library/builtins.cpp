// Python's built-in functions, and the constructors of its containers.

#include "plan/python/library/builtins.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/formatting.hpp"
#include "plan/word_list.hpp"

namespace tenspect::python {
namespace {

std::vector<Value> items_given(const Call& call) {
  return call.arguments.empty() ? std::vector<Value>()
                                : call.interpreter.collect(call.arguments[0]);
}

/// The result of `work`, or an unknown of which `type` is known.
template <class Work>
Value typed(const Call& call, Kind type, const Work& work) {
  try {
    return work();
  } catch (const Undecided& undecided) {
    return call.interpreter.derived(undecided.unknown, type);
  }
}

Value make_dict(Call& call) {
  const Value result = call.interpreter.dict();
  if (!call.arguments.empty()) {
    call.interpreter.update(result.as<Dict>(), call.arguments[0]);
  }
  for (const Keyword& keyword : call.keywords) {
    call.interpreter.put(result.as<Dict>(), call.heap.str(std::string(keyword.name)),
                         keyword.value);
  }
  return result;
}

Value make_range(Call& call) {
  const auto bound = [&](std::size_t i) { return call.interpreter.index_of(argument(call, i)); };
  return call.arguments.size() < 2
             ? call.interpreter.range(0, bound(0), 1)
             : call.interpreter.range(bound(0), bound(1), call.arguments.size() > 2 ? bound(2) : 1);
}

Value make_slice(Call& call) {
  return call.arguments.size() < 2 ? call.heap.slice({}, argument(call, 0), {})
                                   : call.heap.slice(call.arguments[0], call.arguments[1],
                                                     call.find(2, "").value_or(Value()));
}

Value make_iterator(Call& call) {
  Interpreter& interpreter = call.interpreter;
  const Cursor start = interpreter.iterate(argument(call, 0));
  return start.source.is(Kind::Iterator)
             ? start.source
             : interpreter.iterator([&interpreter, cursor = start](std::optional<Value>) mutable {
                 return interpreter.advance(cursor);
               });
}

Value next_item(Call& call) {
  Cursor cursor{argument(call, 0), 0};
  if (!known(cursor.source).is(Kind::Iterator) && !cursor.source.is(Kind::Instance)) {
    fail("a {} is not an iterator", type_name(cursor.source));
  }
  std::optional<Value> next = call.interpreter.advance(cursor);
  next = next ? next : call.find(1, "");
  if (!next) {
    call.interpreter.raise("StopIteration", "the iterator has no more items");
  }
  return *next;
}

Value zip(Call& call) {
  Interpreter& interpreter = call.interpreter;
  std::vector<Cursor> cursors;
  for (const Value iterable : call.arguments) {
    cursors.push_back(interpreter.iterate(iterable));
  }
  return interpreter.iterator([&interpreter,
                               cursors](std::optional<Value>) mutable -> std::optional<Value> {
    std::vector<Value> items;
    for (Cursor& cursor : cursors) {
      const std::optional<Value> next = interpreter.advance(cursor);
      if (!next) {
        return std::nullopt;
      }
      items.push_back(*next);
    }
    return items.empty() ? std::nullopt : std::optional(interpreter.heap().tuple(std::move(items)));
  });
}

Value sorted(Call& call) {
  Interpreter& interpreter = call.interpreter;
  const Value key = call.find(1, "key").value_or(Value());
  const bool is_reversed = interpreter.is_true(call.find(2, "reverse").value_or(Value()));
  struct Ranked {
    Value rank;
    Value item;
  };
  std::vector<Ranked> ranked;
  for (const Value item : items_given(call)) {
    ranked.push_back({key.is_none() ? item : interpreter.call(key, {item}), item});
  }
  // Insertion by binary search stays in bounds whatever the code's `<` answers.
  const auto goes_before = [&](const Ranked& a, const Ranked& b) {
    return interpreter.is_true(
        interpreter.compare(is_reversed ? Operator::Greater : Operator::Less, a.rank, b.rank));
  };
  for (auto next = ranked.begin(); next != ranked.end(); ++next) {
    const auto place = std::upper_bound(ranked.begin(), next, *next, goes_before);
    interpreter.tick(static_cast<std::size_t>(next - place) / 32);
    std::rotate(place, next, next + 1);
  }
  std::vector<Value> items(ranked.size());
  std::transform(ranked.begin(), ranked.end(), items.begin(),
                 [](const Ranked& each) { return each.item; });
  return call.heap.list(std::move(items));
}

template <Operator Better>
Value extreme(Call& call) {
  Interpreter& interpreter = call.interpreter;
  const std::vector<Value> items = call.arguments.size() == 1
                                       ? items_given(call)
                                       : std::vector(call.arguments.begin(), call.arguments.end());
  const Value key = call.find(call.arguments.size(), "key").value_or(Value());
  std::optional<Value> best;
  Value best_rank;
  for (const Value item : items) {
    const Value rank = key.is_none() ? item.current() : interpreter.call(key, {item});
    if (rank.is_unknown() && key.is_none()) {
      return interpreter.derived(rank, rank.as<Unknown>().type);
    }
    if (!best || interpreter.is_true(interpreter.compare(Better, rank, best_rank))) {
      best = item;
      best_rank = rank;
    }
  }
  best = best ? best : call.find(call.arguments.size(), "default");
  if (!best) {
    interpreter.raise("ValueError", "{} is given no items", call.name);
  }
  return *best;
}

/// `any` stops at a true item, and `all` at a false one.
template <bool Decisive>
Value quantify(Call& call) {
  return typed(call, Kind::Bool, [&] {
    Cursor cursor = call.interpreter.iterate(argument(call, 0));
    while (const auto next = call.interpreter.advance(cursor)) {
      if (call.interpreter.is_true(*next) == Decisive) {
        return Value::boolean(Decisive);
      }
    }
    return Value::boolean(!Decisive);
  });
}

constexpr auto kBuiltinFunctions = std::to_array<Builtin>({
    {"builtins.len",
     [](Call& call) {
       return typed(call, Kind::Int, [&] {
         return Value::integer(
             call.interpreter.length(call.interpreter.as_tensor(argument(call, 0))));
       });
     }},
    {"builtins.print", [](Call&) { return Value(); }},
    {"builtins.iter", make_iterator},
    {"builtins.next", next_item},
    {"builtins.zip", zip},
    {"builtins.sorted", sorted},
    {"builtins.min", extreme<Operator::Less>},
    {"builtins.max", extreme<Operator::Greater>},
    {"builtins.any", quantify<true>},
    {"builtins.all", quantify<false>},
    {"builtins.isinstance",
     [](Call& call) {
       return typed(call, Kind::Bool, [&] {
         return Value::boolean(call.interpreter.is_instance(argument(call, 0), argument(call, 1)));
       });
     }},
    {"builtins.repr",
     [](Call& call) {
       return typed(call, Kind::Str,
                    [&] { return call.heap.str(repr_of(call.interpreter, argument(call, 0))); });
     }},
    {"builtins.format",
     [](Call& call) {
       return typed(call, Kind::Str, [&] {
         const auto spec = call.find(1, "");
         return call.heap.str(
             formatted(call.interpreter, argument(call, 0), "", spec ? spec->as_str() : ""));
       });
     }},
    {"builtins.hash",
     [](Call& call) {
       return Value::integer(
           static_cast<std::int64_t>(call.interpreter.hash_of(argument(call, 0))));
     }},
    {"_native.str",
     [](Call& call) {
       return typed(call, Kind::Str, [&] {
         return call.heap.str(call.arguments.empty() ? ""
                                                     : str_of(call.interpreter, call.arguments[0]));
       });
     }},
    {"_native.bool",
     [](Call& call) {
       return typed(call, Kind::Bool, [&] {
         return Value::boolean(!call.arguments.empty() &&
                               call.interpreter.is_true(call.arguments[0]));
       });
     }},
    {"_native.tuple", [](Call& call) { return call.heap.tuple(items_given(call)); }},
    {"_native.list", [](Call& call) { return call.heap.list(items_given(call)); }},
    {"_native.Size",
     [](Call& call) { return call.heap.size(call.heap.tuple(items_given(call)).as_ints()); }},
    {"_native.set",
     [](Call& call) { return call.interpreter.as_set(call.heap.tuple(items_given(call))); }},
    {"_native.dict", make_dict},
    {"_native.range", make_range},
    {"_native.slice", make_slice},
});

}  // namespace

std::span<const Builtin> builtin_functions() { return kBuiltinFunctions; }

std::optional<Native> find_builtin(std::string_view path) {
  for (const auto rows :
       {builtin_functions(), number_functions(), reflection_functions(), text_functions()}) {
    for (const Builtin& row : rows) {
      if (row.path == path) {
        return Native{row.run, &row, true};
      }
    }
  }
  return std::nullopt;
}

Value argument(const Call& call, std::size_t position) {
  if (position >= call.arguments.size()) {
    fail("{} is given too few arguments", call.name);
  }
  return call.arguments[position].current();
}

bool is_builtin_type_name(std::string_view name) {
  return is_word_of("object bool int float str tuple list dict set slice range type super", name);
}

}  // namespace tenspect::python
