#include "commands/diff/pairing.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "commands/diff/prefix_rename.hpp"
#include "commands/renaming.hpp"
#include "formats/text/text_file.hpp"
#include "io/codecs/utf16.hpp"
#include "io/file_source.hpp"

namespace tenspect {
namespace {

std::vector<TensorPair> pairs_by_name(const NamedTensors& expected, const NamedTensors& actual,
                                      const std::vector<std::string>& actual_names) {
  std::vector<TensorPair> pairs;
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

/// The one tensor of `file` that could meet `other`'s only tensor whatever its name, or null.
/// A selection does not make a file single, or it could pair a missing tensor with an extra one;
/// but it may pick the partner for a tensor that has no name.
const NamedTensors::Entry* lone_tensor(const TensorFile& file,
                                       const std::vector<std::string>& names,
                                       const TensorFile& other, const Selection& selection) {
  if (file.tensors.size() == 1) {
    return &*file.tensors.begin();
  }
  const auto is_kept = [&](const std::string& name) { return selection.keeps(name); };
  if (other.naming != Naming::FromStem || other.tensors.size() != 1 ||
      std::count_if(names.begin(), names.end(), is_kept) != 1) {
    return nullptr;
  }
  return &*std::next(file.tensors.begin(),
                     std::find_if(names.begin(), names.end(), is_kept) - names.begin());
}

std::vector<TensorPair> selected_pairs(const TensorFile& expected, const TensorFile& actual,
                                       const PairingOptions& options) {
  const std::vector<std::string> expected_names = expected.tensors.ids();
  const std::vector<std::string> actual_names = renamed(options.renames, actual.tensors.ids());
  const Selection& selection = options.selection;
  std::vector<std::string> names = expected_names;
  names.insert(names.end(), actual_names.begin(), actual_names.end());
  selection.require_matches(names);

  const auto* const lone_expected = lone_tensor(expected, expected_names, actual, selection);
  const auto* const lone_actual = lone_tensor(actual, actual_names, expected, selection);
  if (lone_expected != nullptr && lone_actual != nullptr) {
    if (std::none_of(names.begin(), names.end(),
                     [&](const std::string& name) { return selection.keeps(name); })) {
      return {};
    }
    return {{lone_expected->id, *lone_expected, *lone_actual}};
  }
  std::vector<TensorPair> pairs = pairs_by_name(expected.tensors, actual.tensors, actual_names);
  std::erase_if(pairs, [&](const TensorPair& pair) { return !selection.keeps(pair.name); });
  return pairs;
}

/// Gives the tensors of headerless files their partners' shapes where the counts agree.
void lend_shapes(std::vector<TensorPair>& pairs, const TensorFile& expected,
                 const TensorFile& actual) {
  std::unordered_map<std::string_view, bool> is_raw;
  for (const TensorFile* operand : {&expected, &actual}) {
    for (const FileInfo& file : operand->files) {
      is_raw[file.path] = file.format == "raw";
    }
  }
  const auto lend = [&](const Tensor& partner, Tensor& tensor) {
    const auto found = is_raw.find(tensor.provenance().file);
    if (found != is_raw.end() && found->second &&
        tensor.element_count() == partner.element_count()) {
      tensor = tensor.reshaped(partner.shape());
    }
  };
  for (TensorPair& pair : pairs) {
    if (pair.expected && pair.actual) {
      lend(pair.expected->tensor, pair.actual->tensor);
      lend(pair.actual->tensor, pair.expected->tensor);
    }
  }
}

/// What a line of `--order` may call a pair: by a name, or by a file, as `ls -tr` lists dumps.
std::vector<std::string_view> order_keys(const TensorPair& pair) {
  std::vector<std::string_view> keys{pair.name};
  for (const auto* side : {&pair.actual, &pair.expected}) {
    if (*side) {
      const std::string_view path = (*side)->tensor.provenance().file;
      keys.insert(keys.end(), {(*side)->id, path, path.substr(path.rfind('/') + 1)});
    }
  }
  return keys;
}

void put_in_order(Pairing& pairing, const std::vector<std::string>& order) {
  std::unordered_map<std::string_view, std::size_t> lines;
  for (const std::string& name : order) {
    lines.emplace(name, lines.size());
  }
  const auto line_of = [&](const TensorPair& pair) {
    for (const std::string_view key : order_keys(pair)) {
      if (const auto found = lines.find(key); found != lines.end()) {
        return found->second;
      }
    }
    return lines.size();
  };
  struct Place {
    std::size_t line;
    TensorPair* pair;
  };
  std::vector<Place> places;
  places.reserve(pairing.pairs.size());
  for (TensorPair& pair : pairing.pairs) {
    places.push_back({order.empty() ? 0 : line_of(pair), &pair});
  }
  std::sort(places.begin(), places.end(), [](const Place& left, const Place& right) {
    return left.line != right.line ? left.line < right.line
                                   : natural_less(left.pair->name, right.pair->name);
  });
  if (!order.empty() && places.front().line == lines.size()) {
    pairing.notes.push_back(fmt::format(
        "--order names none of the tensors (it starts with '{}'), so they are in natural order",
        excerpt(order.front())));
  }
  std::vector<TensorPair> ordered;
  ordered.reserve(places.size());
  for (const Place& place : places) {
    ordered.push_back(std::move(*place.pair));
  }
  pairing.pairs = std::move(ordered);
}

std::optional<std::string> rename_for(const std::vector<TensorPair>& pairs) {
  NameSets names;
  for (const TensorPair& pair : pairs) {
    (!pair.actual     ? names.missing
     : !pair.expected ? names.extra
                      : names.paired)
        .push_back(pair.name);
  }
  return suggest_prefix_rename(names);
}

}  // namespace

Pairing pair_tensors(const TensorFile& expected, const TensorFile& actual,
                     const PairingOptions& options) {
  Pairing pairing;
  pairing.pairs = selected_pairs(expected, actual, options);
  if (pairing.pairs.empty()) {
    fail("there is no tensor to compare in {} and {}{}", expected.path, actual.path,
         options.selection.keeps_all() ? "" : " after --only and --exclude");
  }
  pairing.suggested_rename = rename_for(pairing.pairs);
  if (options.unpaired == UnpairedTensors::Ignored) {
    const auto ignored = std::erase_if(
        pairing.pairs, [](const TensorPair& pair) { return !pair.expected || !pair.actual; });
    if (pairing.pairs.empty()) {
      fail("{} and {} have no name in common, so there is no tensor to compare (try --rename '{}')",
           expected.path, actual.path, pairing.suggested_rename.value_or("REGEX=NEW"));
    }
    if (ignored > 0) {
      pairing.notes.push_back("--common left out " +
                              count_text(static_cast<std::int64_t>(ignored), "tensor") +
                              " without a partner");
    }
  }
  if (options.is_raw_shapeless) {
    lend_shapes(pairing.pairs, expected, actual);
  }
  put_in_order(pairing, options.order);
  return pairing;
}

std::vector<std::string> read_order(const std::string& path) {
  return in_context(path, {}, [&] {
    const SourcePtr source = as_utf8(open_source(path));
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
