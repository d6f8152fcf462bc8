// The methods of `str` that the others are written with, and the core of `re`.

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/builtins.hpp"

namespace tenspect::python {
namespace {

constexpr std::string_view kSpaces = " \t\n\r\f\v";

std::string_view text_at(const Call& call, std::size_t position) {
  const std::string_view text = plain(argument(call, position)).as_str();
  call.interpreter.tick(text.size() / 64);
  return text;
}

template <bool AtStart>
Value has_affix(Call& call) {
  if (call.arguments.size() > 2) {
    return call.unknown(fmt::format("{} with a position is not evaluated", call.name), Kind::Bool);
  }
  const std::string_view text = text_at(call, 0);
  const Value wanted = argument(call, 1);
  const std::vector<Value> options = wanted.is(Kind::Tuple) ? wanted.items() : std::vector{wanted};
  return Value::boolean(std::any_of(options.begin(), options.end(), [&](Value option) {
    return AtStart ? text.starts_with(plain(option).as_str())
                   : text.ends_with(plain(option).as_str());
  }));
}

template <bool AtStart, bool AtEnd>
Value strip(Call& call) {
  std::string_view text = text_at(call, 0);
  const std::string_view letters =
      call.find(1, "").value_or(Value()).is_none() ? kSpaces : text_at(call, 1);
  text.remove_prefix(AtStart ? std::min(text.find_first_not_of(letters), text.size()) : 0);
  return call.heap.str(
      std::string(AtEnd ? text.substr(0, text.find_last_not_of(letters) + 1) : text));
}

Value split(Call& call) {
  std::string_view text = text_at(call, 0);
  const Value separator = call.find(1, "sep").value_or(Value());
  const std::int64_t most = call.find(2, "maxsplit").value_or(Value::integer(-1)).as_int();
  const bool is_by_spaces = separator.is_none();
  if (!is_by_spaces && separator.as_str().empty()) {
    call.interpreter.raise("ValueError", "the separator is empty");
  }
  std::vector<Value> parts;
  while (true) {
    text.remove_prefix(is_by_spaces ? std::min(text.find_first_not_of(kSpaces), text.size()) : 0);
    const std::size_t end = std::ssize(parts) == most ? std::string_view::npos
                            : is_by_spaces            ? text.find_first_of(kSpaces)
                                                      : text.find(separator.as_str());
    if (!is_by_spaces || !text.empty()) {
      parts.push_back(call.heap.str(std::string(text.substr(0, end))));
    }
    if (end == std::string_view::npos) {
      return call.heap.list(std::move(parts));
    }
    text.remove_prefix(end + (is_by_spaces ? 1 : separator.as_str().size()));
  }
}

Value join(Call& call) {
  std::vector<std::string> parts;
  for (const Value part : call.interpreter.collect(argument(call, 1))) {
    call.heap.charge(plain(part).as_str().size() + text_at(call, 0).size());
    parts.emplace_back(plain(part).as_str());
  }
  return call.heap.str(joined(parts, text_at(call, 0)));
}

template <int (*Convert)(int)>
Value converted(Call& call) {
  std::string text(text_at(call, 0));
  for (char& letter : text) {
    letter = static_cast<char>(Convert(static_cast<unsigned char>(letter)));
  }
  return call.heap.str(std::move(text));
}

template <int (*Test)(int)>
Value is_all(Call& call) {
  const std::string_view text = text_at(call, 0);
  return Value::boolean(!text.empty() &&
                        std::all_of(text.begin(), text.end(),
                                    [](unsigned char letter) { return Test(letter) != 0; }));
}

/// `search(pattern, text, start, anchor)`, where an anchor of 1 ties the match to `start` and 2 to
/// both ends: the start and end of each group, or `None`.
Value search(Call& call) {
  RE2::Options options;
  options.set_log_errors(false);
  const RE2 pattern(std::string(text_at(call, 0)), options);
  if (!pattern.ok()) {
    return call.unknown(fmt::format("the pattern {} is not evaluated", excerpt(text_at(call, 0))),
                        Kind::Instance);
  }
  const std::string_view text = text_at(call, 1);
  call.interpreter.tick(static_cast<std::size_t>(pattern.ProgramSize()) * (8 + text.size() / 16));
  std::vector<re2::StringPiece> groups(static_cast<std::size_t>(pattern.NumberOfCapturingGroups()) +
                                       1);
  const std::int64_t anchor = argument(call, 3).as_int();
  const auto start = static_cast<std::size_t>(argument(call, 2).as_int());
  if (start > text.size() || !pattern.Match({text.data(), text.size()}, start, text.size(),
                                            anchor == 0   ? RE2::UNANCHORED
                                            : anchor == 1 ? RE2::ANCHOR_START
                                                          : RE2::ANCHOR_BOTH,
                                            groups.data(), static_cast<int>(groups.size()))) {
    return {};
  }
  std::vector<Value> spans;
  for (const re2::StringPiece& group : groups) {
    const std::int64_t first = group.data() == nullptr ? -1 : group.data() - text.data();
    spans.push_back(
        call.heap.int_tuple(std::array{first, first + static_cast<std::int64_t>(group.size())}));
  }
  return call.heap.list(std::move(spans));
}

constexpr auto kTextMethods = std::to_array<Builtin>({
    {"str.startswith", has_affix<true>},
    {"str.endswith", has_affix<false>},
    {"str.strip", strip<true, true>},
    {"str.lstrip", strip<true, false>},
    {"str.rstrip", strip<false, true>},
    {"str.split", split},
    {"str.join", join},
    {"str.lower", converted<std::tolower>},
    {"str.upper", converted<std::toupper>},
    {"str.isdigit", is_all<std::isdigit>},
    {"str.isdecimal", is_all<std::isdigit>},
    {"str.isnumeric", is_all<std::isdigit>},
    {"str.isalpha", is_all<std::isalpha>},
    {"str.isalnum", is_all<std::isalnum>},
    {"str.isspace", is_all<std::isspace>},
});

constexpr auto kTextFunctions = std::to_array<Builtin>({
    {"_native.search", search},
    {"builtins.ord",
     [](Call& call) {
       const std::string_view text = text_at(call, 0);
       return text.size() == 1 ? Value::integer(text[0])
                               : call.unknown("ord is evaluated for one ASCII letter", Kind::Int);
     }},
    {"builtins.chr",
     [](Call& call) {
       const std::int64_t code = argument(call, 0).as_int();
       return code >= 0 && code < 128 ? call.heap.str(std::string(1, static_cast<char>(code)))
                                      : call.unknown("chr is evaluated for ASCII", Kind::Str);
     }},
});

}  // namespace

std::span<const Builtin> text_methods() { return kTextMethods; }
std::span<const Builtin> text_functions() { return kTextFunctions; }

}  // namespace tenspect::python
