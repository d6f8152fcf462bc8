#include "commands/diff/pairing.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "commands/diff/mapped_diff.hpp"
#include "commands/diff/narrowing.hpp"
#include "commands/diff/prefix_rename.hpp"
#include "commands/renaming.hpp"
#include "formats/text/text_file.hpp"
#include "io/codecs/utf16.hpp"
#include "io/store.hpp"
#include "io/url.hpp"
#include "tenspect/selection.hpp"

namespace tenspect {
namespace {

std::vector<TensorDiff> pairs_by_name(const NamedTensors& expected, const NamedTensors& actual,
                                      const std::vector<std::string>& actual_names) {
  std::vector<TensorDiff> pairs;
  std::unordered_map<std::string_view, std::size_t> positions;
  for (const NamedTensors::Entry& entry : expected) {
    positions.emplace(entry.id, pairs.size());
    pairs.push_back({entry.id, entry, std::nullopt});
  }
  auto name = actual_names.begin();
  for (const NamedTensors::Entry& entry : actual) {
    if (const auto found = positions.find(*name); found != positions.end()) {
      pairs[found->second].actual = entry;
    } else {
      pairs.push_back({*name, std::nullopt, entry});
    }
    ++name;
  }
  return pairs;
}

/// The one tensor of `side` that could meet `other`'s only tensor whatever its name, or null.
/// A selection does not make a file single, or it could pair a missing tensor with an extra one;
/// but it may pick the partner for a tensor that has no name.
const NamedTensors::Entry* lone_tensor(const DiffOperand& side,
                                       const std::vector<std::string>& names,
                                       const DiffOperand& other, const Selection& selection) {
  const NamedTensors& tensors = side.file.tensors;
  if (tensors.size() == 1) {
    return side.pairs_with_any_name || other.pairs_with_any_name ? &*tensors.begin() : nullptr;
  }
  const auto is_kept = [&](const std::string& name) { return selection.keeps(name); };
  if (other.file.naming != Naming::FromStem || other.file.tensors.size() != 1 ||
      std::count_if(names.begin(), names.end(), is_kept) != 1) {
    return nullptr;
  }
  return &*std::next(tensors.begin(),
                     std::find_if(names.begin(), names.end(), is_kept) - names.begin());
}

TensorDiff lone_pair(const NamedTensors::Entry& expected, const NamedTensors::Entry& actual) {
  TensorDiff pair{expected.id, expected, actual};
  if (expected.id == kLoneTensorName) {
    pair.name = pair.expected->id = actual.id;
  } else if (actual.id == kLoneTensorName) {
    pair.actual->id = expected.id;
  }
  return pair;
}

std::vector<TensorDiff> selected_pairs(const DiffOperand& expected, const DiffOperand& actual,
                                       const DiffOptions& options, const MappedDiff* mapped) {
  const std::vector<std::string> expected_names = expected.file.tensors.ids();
  const std::vector<std::string> actual_names = renamed(options.rename, actual.file.tensors.ids());
  std::vector<TensorDiff> numbers =
      pairs_by_name(expected.file.numbers, actual.file.numbers,
                    renamed(options.rename, actual.file.numbers.ids()));
  std::vector<std::string> names = expected_names;
  names.insert(names.end(), actual_names.begin(), actual_names.end());
  const Selection selection{options.only, options.exclude};
  const bool keeps_a_tensor = std::any_of(
      names.begin(), names.end(), [&](const std::string& name) { return selection.keeps(name); });
  for (const TensorDiff& number : numbers) {
    names.push_back(number.name);
  }
  require_every_choice(options.only, names);

  std::vector<TensorDiff> pairs;
  const auto* const lone_expected = lone_tensor(expected, expected_names, actual, selection);
  const auto* const lone_actual = lone_tensor(actual, actual_names, expected, selection);
  if (mapped != nullptr) {
    pairs = mapped->pairs(actual.file.tensors, actual_names,
                          lone_expected == nullptr ? nullptr : lone_actual);
  } else if (lone_expected == nullptr || lone_actual == nullptr) {
    pairs = pairs_by_name(expected.file.tensors, actual.file.tensors, actual_names);
    std::erase_if(pairs, [&](const TensorDiff& pair) { return !selection.keeps(pair.name); });
  } else if (keeps_a_tensor) {
    pairs.push_back(lone_pair(*lone_expected, *lone_actual));
  }
  // What one side alone has is no difference: most formats cannot hold plain numbers.
  for (TensorDiff& number : numbers) {
    if (!options.structure && number.expected && number.actual && selection.keeps(number.name)) {
      number.is_number = true;
      pairs.push_back(std::move(number));
    }
  }
  return pairs;
}

/// Gives the vectors of headerless files and of printed C buffers their partners' shapes where the
/// counts agree.
void lend_shapes(std::vector<TensorDiff>& pairs, const DiffOperand& expected,
                 const DiffOperand& actual) {
  std::unordered_set<std::string_view> shapeless;
  for (const DiffOperand* operand : {&expected, &actual}) {
    for (const FileInfo& file : operand->file.files) {
      if ((operand->borrows_shapes && file.format == "raw") || file.format == "c-print") {
        shapeless.insert(file.path);
      }
    }
  }
  const auto lend = [&](const Tensor& partner, Tensor& tensor) {
    if (shapeless.contains(tensor.provenance().file) && tensor.rank() == 1 &&
        tensor.element_count() == partner.element_count()) {
      tensor = tensor.reshaped(partner.shape());
    }
  };
  for (TensorDiff& pair : pairs) {
    if (pair.expected && pair.actual) {
      lend(pair.expected->tensor, pair.actual->tensor);
      lend(pair.actual->tensor, pair.expected->tensor);
    }
  }
}

/// Throws `Error` on a glob or a choice that picks no pair: the gate would hold nothing to
/// changing.
void mark_expected_changes(std::vector<TensorDiff>& pairs, const DiffOptions& options,
                           const MappedDiff* mapped) {
  const Selection changing{options.expect_changed, {}};
  std::vector<std::string> all_names;
  for (TensorDiff& pair : pairs) {
    std::vector<std::string> names{pair.name};
    if (pair.conversion) {
      names.push_back(pair.conversion->to);
      for (const NamedTensors::Entry& source : mapped->result_of(pair).sources) {
        names.push_back(source.id);
      }
    }
    pair.is_expected_to_change =
        std::ranges::any_of(names, [&](const std::string& name) { return changing.keeps(name); });
    all_names.insert(all_names.end(), names.begin(), names.end());
  }
  require_every_choice(options.expect_changed, all_names);
}

/// What a line of an order may call a pair: by a name, or by a file, as `ls -tr` lists dumps.
std::vector<std::string_view> order_keys(const TensorDiff& pair) {
  std::vector<std::string_view> keys{pair.name};
  for (const auto* side : {&pair.actual, &pair.expected}) {
    if (*side) {
      const std::string_view path = (*side)->tensor.provenance().file;
      keys.insert(keys.end(), {(*side)->id, path, path.substr(path.rfind('/') + 1)});
    }
  }
  return keys;
}

std::optional<std::string> rename_for(const std::vector<TensorDiff>& pairs) {
  NameSets names;
  for (const TensorDiff& pair : pairs) {
    if (pair.is_number) {
      continue;
    }
    (!pair.actual     ? names.missing
     : !pair.expected ? names.extra
                      : names.paired)
        .push_back(pair.name);
  }
  return suggest_prefix_rename(names);
}

}  // namespace

std::optional<std::string> put_in_order(std::vector<TensorDiff>& pairs,
                                        const std::vector<std::string>& order) {
  std::unordered_map<std::string_view, std::size_t> lines;
  for (const std::string& name : order) {
    lines.emplace(name, lines.size());
  }
  const auto line_of = [&](const TensorDiff& pair) {
    for (const std::string_view key : order_keys(pair)) {
      if (const auto found = lines.find(key); found != lines.end()) {
        return found->second;
      }
    }
    return lines.size();
  };
  struct Place {
    std::size_t line;
    TensorDiff* pair;
  };
  std::vector<Place> places;
  places.reserve(pairs.size());
  for (TensorDiff& pair : pairs) {
    places.push_back({order.empty() ? 0 : line_of(pair), &pair});
  }
  std::stable_sort(places.begin(), places.end(), [](const Place& left, const Place& right) {
    const std::pair first(left.line, left.pair->is_number);
    const std::pair second(right.line, right.pair->is_number);
    return first != second ? first < second : natural_less(left.pair->name, right.pair->name);
  });
  std::optional<std::string> note;
  if (!order.empty() && !places.empty() && places.front().line == lines.size()) {
    note = fmt::format(
        "the given order names none of the tensors (it starts with '{}'), so they are "
        "in natural order",
        excerpt(order.front()));
  }
  std::vector<TensorDiff> ordered;
  ordered.reserve(places.size());
  for (const Place& place : places) {
    ordered.push_back(std::move(*place.pair));
  }
  pairs = std::move(ordered);
  return note;
}

Pairing pair_tensors(const DiffOperand& expected, const DiffOperand& actual,
                     const DiffOptions& options, const MappedDiff* mapped) {
  Pairing pairing;
  pairing.pairs = selected_pairs(expected, actual, options, mapped);
  pairing.prefix_rule = mapped == nullptr ? rename_for(pairing.pairs) : std::nullopt;
  if (options.common) {
    pairing.left_out = static_cast<std::int64_t>(std::erase_if(
        pairing.pairs, [](const TensorDiff& pair) { return !pair.expected || !pair.actual; }));
  }
  if (pairing.left_out > 0) {
    pairing.notes.push_back("left out " + count_text(pairing.left_out, "tensor") +
                            " without a partner");
  }
  lend_shapes(pairing.pairs, expected, actual);
  if (std::optional<std::string> note = put_in_order(pairing.pairs, options.order)) {
    pairing.notes.push_back(*std::move(note));
  }
  narrow_pairs(pairing.pairs, options, pairing.notes);
  if (!options.expect_changed.empty()) {
    mark_expected_changes(pairing.pairs, options, mapped);
  }
  return pairing;
}

std::vector<std::string> read_order(const std::string& path) {
  return in_context(key_of_path(path), {}, [&] {
    const SourcePtr source = as_utf8(store_for(path).open(path));
    require_within(kHeaderLimit, source->size_bytes());
    const TextFile file(*source);
    std::vector<std::string> names;
    for (std::string_view rest = file.text(); !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      if (!trimmed(line).empty()) {
        names.emplace_back(trimmed(line));
        require_within(kTensorCountLimit, std::ssize(names));
      }
    }
    return names;
  });
}

}  // namespace tenspect
