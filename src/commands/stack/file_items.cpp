#include "commands/stack/file_items.hpp"

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "checkpoint/overwrite_guard.hpp"
#include "checkpoint/shard_name.hpp"
#include "commands/stack/metadata_numbers.hpp"

namespace tenspect {
namespace {

/// The item's origin names its file already, and 100,000 more copies would take 20 MiB.
Tensor without_plain_provenance(Tensor tensor) {
  const Provenance& provenance = tensor.provenance();
  if (!provenance.device.empty() || !provenance.dtype_name.empty() ||
      provenance.dtype_basis != DTypeBasis::Stated) {
    return tensor;
  }
  return {tensor.dtype(), tensor.layout(), tensor.handle(), tensor.location()};
}

/// Moves the tensors of one opened operand into its items.
class ItemSplitter {
 public:
  ItemSplitter(OpenedOperand opened, const ItemRules& rules)
      : file_(std::move(opened.file)), scales_(std::move(opened.scales)), rules_(rules) {
    items_.notes = std::move(file_.notes);
    // A selection picks fields, which in a file of many items are not its names.
    items_.skipped = file_.item_count ? file_.skipped : rules.selection.skipped_in(file_);
  }

  /// Each tensor is an item, in natural order.
  void split_by_tensor() {
    std::vector<std::string> names = file_.tensors.ids();
    std::sort(names.begin(), names.end(), natural_less);
    for (const std::string& name : names) {
      if (selects_unnamed(name)) {
        items_.origins.push_back({file_.path, file_.naming == Naming::Stored ? name : ""});
        places_.push_back({name, items_.origins.size() - 1, {}});
      } else {
        file_.tensors.remove(name);
      }
    }
  }

  /// The file is one item, or as many as it numbers.
  void split_by_field(std::optional<std::size_t> item_count) {
    for (std::size_t item = 0; item < item_count.value_or(1); ++item) {
      items_.origins.push_back({file_.path, item_count ? std::to_string(item) : ""});
    }
    for (const std::string& name : file_.tensors.ids()) {
      Place place = place_of(name, item_count);
      if (!selects(place.field)) {
        file_.tensors.remove(name);
      } else if (file_.tensors.get(name)->dtype() == DType::Opaque) {
        items_.fields_without_numbers.push_back(std::move(place.field));
        file_.tensors.remove(name);
      } else {
        places_.push_back(std::move(place));
      }
    }
  }

  /// In JSON and in a pickle, what is not a tensor is still a field of the item. Other formats'
  /// metadata describes the file.
  void add_metadata_fields() {
    for (const FileInfo& info : file_.files) {
      const bool is_json = info.format == "json" || info.format == "jsonl";
      if (!is_json && info.format != "pytorch" && info.format != "pickle") {
        continue;
      }
      for (const MetadataEntry& entry : info.metadata) {
        Place place = place_of(entry.key, file_.item_count);
        if (!selects(place.field)) {
          continue;
        }
        if (auto tensor = (is_json ? json_non_finite : python_numbers)(entry.value, info.path)) {
          (is_json ? items_.non_finite_values : python_values_)
              .push_back({place.item, std::move(place.field), std::move(*tensor)});
        } else {
          items_.fields_without_numbers.push_back(std::move(place.field));
        }
      }
    }
  }

  [[nodiscard]] FileItems finish() && {
    // A reader may list an item's tensors after those of later items.
    if (!std::is_sorted(places_.begin(), places_.end(), comes_earlier)) {
      std::stable_sort(places_.begin(), places_.end(), comes_earlier);
    }
    items_.values.reserve(places_.size() + python_values_.size());
    for (Place& place : places_) {
      if (const auto found = scales_.find(place.name); found != scales_.end()) {
        items_.scaled_fields.emplace_back(place.field, found->second);
      }
      items_.values.push_back({place.item, std::move(place.field),
                               without_plain_provenance(*file_.tensors.remove(place.name))});
    }
    std::move(python_values_.begin(), python_values_.end(), std::back_inserter(items_.values));
    return std::move(items_);
  }

 private:
  struct Place {
    std::string name;
    std::size_t item;
    std::string field;
  };

  static bool comes_earlier(const Place& left, const Place& right) {
    return left.item < right.item;
  }

  /// Item `i` of a numbered file holds the names `i` and `i.FIELD`.
  static Place place_of(const std::string& name, std::optional<std::size_t> item_count) {
    if (!item_count) {
      return {name, 0, name};
    }
    const std::size_t dot = name.find('.');
    const auto item = to_integer(std::string_view(name).substr(0, dot));
    if (!item || *item < 0 || static_cast<std::size_t>(*item) >= *item_count) {
      fail("'{}' belongs to none of the file's {} items", excerpt(name), *item_count);
    }
    return {name, static_cast<std::size_t>(*item),
            dot == std::string::npos ? "" : name.substr(dot + 1)};
  }

  bool selects(const std::string& field) {
    const std::string name = field.empty() ? std::string(kUnnamedFieldName) : field;
    offer(name);
    return rules_.selection.keeps(name);
  }

  /// Such an item answers to its own name, and to that of the stack.
  bool selects_unnamed(const std::string& own_name) {
    const std::string field(kUnnamedFieldName);
    offer(own_name);
    offer(field);
    const auto matches = [&](const std::vector<std::string>& globs) {
      return std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) {
        return picks_name(glob, own_name) || glob_matches(glob, field);
      });
    };
    return (rules_.selection.only.empty() || matches(rules_.selection.only)) &&
           !matches(rules_.selection.exclude);
  }

  void offer(const std::string& name) {
    if (!rules_.selection.only.empty()) {
      items_.selectable_names.push_back(name);
    }
  }

  TensorFile file_;
  std::unordered_map<std::string, std::string> scales_;
  const ItemRules& rules_;
  std::vector<Place> places_;
  std::vector<FieldValue> python_values_;
  FileItems items_;
};

/// An operand that is one whole file was compared with the outputs before it was opened.
void require_outputs_spare(const Operand& operand, const TensorFile& file,
                           const OutputPattern& output) {
  if (output.old_files().empty()) {
    return;
  }
  // A checkpoint has companions that it does not list, such as a config.
  if (file.files.empty() || file.files[0].path != file.path || !file.related_files.empty() ||
      parse_shard_name(file.path)) {
    for (const OldOutput& old : output.old_files()) {
      require_no_loss(old.path, {&file, 1});
    }
  } else if (operand.selector || file.files.size() > 1) {
    for (const FileInfo& part : file.files) {
      if (const OldOutput* const old = output.old_file_at(part.path)) {
        require_no_loss(old->path, {&file, 1});
      }
    }
  }
}

}  // namespace

FileItems items_of(const Operand& operand, OpenedOperand opened, const ItemRules& rules,
                   PickedName picked_name) {
  const TensorFile& file = opened.file;
  if (rules.output) {
    require_outputs_spare(operand, file, *rules.output);
  }
  const std::optional<std::size_t> item_count = file.item_count;
  const bool keeps_picked_name = operand.selector && picked_name == PickedName::Kept &&
                                 file.tensors.get(*operand.selector) != nullptr;
  const bool is_unnamed = !item_count && file.naming == Naming::FromStem;
  return in_context(operand.path, {}, [&] {
    ItemSplitter splitter(std::move(opened), rules);
    if (keeps_picked_name && !is_unnamed) {
      splitter.split_by_field(std::nullopt);
    } else if (operand.selector || is_unnamed) {
      splitter.split_by_tensor();
    } else {
      splitter.split_by_field(item_count);
      splitter.add_metadata_fields();
    }
    return std::move(splitter).finish();
  });
}

}  // namespace tenspect
