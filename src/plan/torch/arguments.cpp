#include "plan/torch/arguments.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/word_list.hpp"

namespace tenspect::op {
namespace {

constexpr std::string_view kFactoryOptions =
    "* dtype? device? layout? requires_grad? pin_memory? memory_format? generator?";

enum class Taking : std::uint8_t { One, Spreadable, Rest, KeywordOnly };

struct Parameter {
  /// With '|' between.
  std::string_view keywords;
  Taking taking = Taking::One;
  /// As Python writes it; empty if the argument is required.
  std::string_view fallback;
  std::optional<Value> value;

  [[nodiscard]] std::string_view name() const { return keywords.substr(0, keywords.find('|')); }
};

void add_parameters(std::string_view text, std::vector<Parameter>& parameters) {
  Taking taking = Taking::One;
  for (std::string_view word : words_of(text)) {
    if (word == "OPTIONS") {
      add_parameters(kFactoryOptions, parameters);
    } else if (word == "*") {
      taking = Taking::KeywordOnly;
    } else if (word.starts_with("...")) {
      parameters.push_back({word.substr(3), Taking::Rest});
      taking = Taking::KeywordOnly;
    } else if (word != "**") {
      const bool spreads = word.starts_with('*');
      word.remove_prefix(spreads ? 1 : 0);
      const std::size_t end = std::min(word.find_first_of("=?"), word.size());
      parameters.push_back(
          {word.substr(0, end), spreads ? Taking::Spreadable : taking,
           word.ends_with('?') ? "None" : word.substr(std::min(end + 1, word.size()))});
    }
  }
}

std::vector<Parameter> parameters_of(const Op& op) {
  std::vector<Parameter> parameters;
  add_parameters(op.parameters, parameters);
  return parameters;
}

Value literal_value(std::string_view text, python::Heap& heap) {
  if (text == "None") {
    return {};
  }
  if (text == "True" || text == "False") {
    return Value::boolean(text == "True");
  }
  if (text.starts_with('\'')) {
    return heap.str(std::string(text.substr(1, text.size() - 2)));
  }
  return Value::integer(to_integer(text).value());
}

bool answers_to(const Parameter& parameter, std::string_view keyword, const Spelling& spelling) {
  struct Synonyms {
    std::string_view name;
    std::string_view in_numpy;
  };
  constexpr auto kSynonyms = std::to_array<Synonyms>({{"input", "a|x|x1|m|array|ary|arr|A|val"},
                                                      {"other", "x2|b"},
                                                      {"dim", "axis"},
                                                      {"keepdim", "keepdims"}});
  const bool is_numpy = spelling.home == Home::NumPy || spelling.home == Home::Array;
  // PyTorch's own parser knows NumPy's words, and its functions that are written in Python do not.
  if (!is_numpy && (spelling.name == "split" ||
                    (spelling.name == "unflatten" && spelling.home == Home::Tensor))) {
    return is_word_of(parameter.keywords, keyword, '|');
  }
  for (const Synonyms& synonyms : kSynonyms) {
    if (parameter.name() == synonyms.name) {
      if (is_word_of(synonyms.in_numpy, keyword, '|')) {
        return true;
      }
      if (is_numpy && keyword == synonyms.name) {
        return false;
      }
    }
  }
  return is_word_of(parameter.keywords, keyword, '|');
}

class Binder {
 public:
  Binder(const Spelling& spelling, python::Heap& heap)
      : spelling_(spelling), heap_(heap), parameters_(parameters_of(*spelling.op)) {}

  void take(std::span<const Value> values) {
    for (std::size_t place = 0; place < parameters_.size(); ++place) {
      Parameter& parameter = parameters_[place];
      if (parameter.taking == Taking::KeywordOnly ||
          (values.empty() && parameter.taking != Taking::Rest)) {
        break;
      }
      const bool takes_all = parameter.taking == Taking::Rest || is_spread(place, values);
      parameter.value = takes_all ? heap_.tuple({values.begin(), values.end()}) : values.front();
      values = values.subspan(takes_all ? values.size() : 1);
    }
    if (!values.empty()) {
      refuse("too many arguments");
    }
  }

  void take(const python::Keyword& keyword) {
    for (Parameter& parameter : parameters_) {
      if (answers_to(parameter, keyword.name, spelling_)) {
        if (parameter.value) {
          fail("'{}' is given twice", excerpt(keyword.name));
        }
        parameter.value = keyword.value;
        return;
      }
    }
    const bool is_out = keyword.name == "out" && !is_method() && !is_layout_op(*spelling_.op);
    if (!is_out && !spelling_.op->parameters.ends_with("**")) {
      refuse(fmt::format("unknown keyword '{}'", excerpt(keyword.name)));
    }
    extras_.push_back({keyword.name, keyword.value, true});
  }

  std::vector<Argument> finish() {
    std::vector<Argument> arguments;
    for (const Parameter& parameter : parameters_) {
      if (!parameter.value && parameter.fallback.empty()) {
        refuse(fmt::format("the argument '{}' is missing", parameter.name()));
      }
      arguments.push_back({parameter.name(), parameter.value
                                                 ? *parameter.value
                                                 : literal_value(parameter.fallback, heap_)});
    }
    arguments.insert(arguments.end(), extras_.begin(), extras_.end());
    return arguments;
  }

 private:
  [[nodiscard]] bool is_method() const {
    return spelling_.home == Home::Tensor || spelling_.home == Home::TensorInPlace ||
           spelling_.home == Home::Array;
  }

  /// Only the first parameter, a receiver aside, may be spread: `torch.permute(x, 1, 0)` is wrong.
  [[nodiscard]] bool is_spread(std::size_t place, std::span<const Value> values) const {
    const Value first = values.front();
    return parameters_[place].taking == Taking::Spreadable && place == (is_method() ? 1U : 0U) &&
           (first.is_number() || first.is_unknown() || (first.is_tensor() && values.size() > 1));
  }

  [[noreturn]] void refuse(const std::string& fault) const {
    std::vector<std::string_view> names = parameter_names(*spelling_.op);
    if (is_method() || (!names.empty() && names.front() == "input")) {
      names.erase(names.begin());
    }
    fail(is_layout_op(*spelling_.op) ? ErrorKind::BadInput : ErrorKind::Unsupported,
         "{}; it takes {}{}", fault, names.empty() ? "no other argument" : "",
         fmt::join(names, ", "));
  }

  const Spelling& spelling_;
  python::Heap& heap_;
  std::vector<Parameter> parameters_;
  std::vector<Argument> extras_;
};

}  // namespace

std::vector<std::string_view> parameter_names(const Op& op) {
  std::vector<std::string_view> names;
  for (const Parameter& parameter : parameters_of(op)) {
    names.push_back(parameter.name());
  }
  return names;
}

std::vector<Argument> bind_arguments(const Spelling& spelling, std::span<const Value> positional,
                                     std::span<const python::Keyword> keywords,
                                     python::Heap& heap) {
  Binder binder(spelling, heap);
  binder.take(positional);
  for (const python::Keyword& keyword : keywords) {
    binder.take(keyword);
  }
  return binder.finish();
}

}  // namespace tenspect::op
