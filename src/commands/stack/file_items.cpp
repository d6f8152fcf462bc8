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
        items_.sources.push_back({{file_.path, file_.naming == Naming::Stored ? name : ""}});
        places_.push_back({name, items_.sources.size() - 1, {}});
      } else {
        file_.tensors.remove(name);
      }
    }
  }

  /// The file is one item, or as many as it numbers.
  void split_by_field(std::optional<std::size_t> item_count) {
    items_.sources.push_back({{file_.path, {}},
                              item_count.value_or(1),
                              item_count ? ItemNaming::Numbered : ItemNaming::Own});
    for (const std::shared_ptr<ItemTable>& table : file_.tables) {
      add_table(*table);
    }
    for (const std::string& name : file_.tensors.ids()) {
      Place place = place_of(name, item_count);
      if (!selects(place.field)) {
        file_.tensors.remove(name);
      } else if (file_.tensors.get(name)->dtype() == DType::Opaque) {
        items_.bad_values.emplace_back(std::move(place.field),
                                       bad_value_of(place.item, *file_.tensors.remove(name)));
      } else {
        places_.push_back(std::move(place));
      }
    }
  }

  /// In JSON, Arrow and a pickle, what is not a tensor is still a field of the item. Other formats'
  /// metadata describes the file.
  void add_metadata_fields() {
    for (const FileInfo& info : file_.files) {
      const bool is_python = info.format == "pytorch" || info.format == "pickle";
      if (!is_python && info.format != "json" && !file_.item_count) {
        continue;
      }
      for (const MetadataEntry& entry : info.metadata) {
        Place place = place_of(entry.key, file_.item_count);
        if (!selects(place.field)) {
          continue;
        }
        if (auto tensor = is_python ? python_numbers(entry.value, info.path) : std::nullopt) {
          items_.blocks.emplace_back(std::move(place.field),
                                     ItemBlock::whole(std::move(*tensor), place.item));
        } else {
          items_.bad_values.emplace_back(
              std::move(place.field),
              bad_value_of(place.item, entry.value, is_python ? Spelling::Python : Spelling::Json));
        }
      }
    }
  }

  [[nodiscard]] FileItems finish() && {
    std::vector<std::pair<std::string, ItemBlock>> blocks;
    blocks.reserve(places_.size() + items_.blocks.size());
    // The fields keep the order that they have in the first item.
    if (!std::ranges::is_sorted(places_, {}, &Place::item)) {
      std::ranges::stable_sort(places_, {}, &Place::item);
    }
    for (Place& place : places_) {
      if (const auto found = scales_.find(place.name); found != scales_.end()) {
        items_.scaled_fields.emplace_back(place.field, found->second);
      }
      blocks.emplace_back(
          std::move(place.field),
          ItemBlock::whole(without_plain_provenance(*file_.tensors.remove(place.name)),
                           place.item));
    }
    std::ranges::move(items_.blocks, std::back_inserter(blocks));
    if (!file_.tables.empty()) {
      std::ranges::stable_sort(blocks, {},
                               [](const auto& each) { return each.second.first_item(); });
    }
    items_.blocks = std::move(blocks);
    return std::move(items_);
  }

 private:
  struct Place {
    std::string name;
    std::size_t item;
    std::string field;
  };

  void add_table(ItemTable& table) {
    for (ItemTable::Field& field : table.fields) {
      if (selects(field.name)) {
        for (ItemBlock& block : field.blocks) {
          items_.blocks.emplace_back(field.name, std::move(block));
        }
      }
    }
    std::ranges::copy_if(table.text_fields, std::back_inserter(items_.text_fields),
                         [&](const std::string& field) { return selects(field); });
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
    if (!rules_.selection.keeps_all()) {
      items_.selectable_names.push_back(name);
    }
  }

  TensorFile file_;
  std::unordered_map<std::string, std::string> scales_;
  const ItemRules& rules_;
  std::vector<Place> places_;
  FileItems items_;
};

/// Makes an item of each index along the first axis of each item's tensors.
void split_into_rows(FileItems& items) {
  // For each source, the first of its blocks.
  std::vector<const std::pair<std::string, ItemBlock>*> firsts(items.sources.size());
  for (const auto& each : items.blocks) {
    const auto& [field, block] = each;
    ItemSource& source = items.sources[block.first_item()];
    const auto*& first = firsts[block.first_item()];
    const Hint leave_out{"leave it out with {}", {{"exclude", escape_glob(field)}}};
    if (block.rank() == 0) {
      throw Error(ErrorKind::BadInput, "a scalar has no rows", field.empty() ? Hint{} : leave_out,
                  {}, join_name(source.origin.name, field));
    }
    first = first == nullptr ? &each : first;
    if (block.length(0) != first->second.length(0)) {
      throw Error(ErrorKind::BadInput,
                  fmt::format("it has {}, and '{}' has {}", count_text(block.length(0), "row"),
                              excerpt(first->first), count_text(first->second.length(0))),
                  leave_out, {}, field);
    }
    source = {source.origin, static_cast<std::size_t>(block.length(0)), ItemNaming::Rows};
  }
  std::vector<std::size_t> starts{0};
  for (const ItemSource& source : items.sources) {
    starts.push_back(starts.back() + source.item_count);
  }
  for (auto& [field, block] : items.blocks) {
    block = ItemBlock::rows(block.values(), starts[block.first_item()]);
  }
  for (auto& [field, value] : std::exchange(items.bad_values, {})) {
    items.text_fields.push_back(std::move(field));
  }
}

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
    FileItems items = std::move(splitter).finish();
    // The rows of a table are its items already.
    if (rules.extent == ItemExtent::Rows && (operand.selector || !item_count)) {
      split_into_rows(items);
    }
    return items;
  });
}

}  // namespace tenspect
