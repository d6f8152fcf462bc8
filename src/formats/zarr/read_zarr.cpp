#include <algorithm>
#include <array>
#include <cstdlib>
#include <iterator>
#include <optional>
#include <set>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/chunked/attributes.hpp"
#include "formats/chunked/zipped.hpp"
#include "formats/readers.hpp"
#include "formats/zarr/zarr.hpp"
#include "formats/zarr/zarr_array.hpp"
#include "formats/zarr/zarr_json.hpp"
#include "io/paths.hpp"
#include "io/zip_store.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

/// Any of these files makes its folder an array or a group.
constexpr auto kZarrMarkers =
    std::to_array<std::string_view>({"zarr.json", ".zarray", ".zgroup", ".zmetadata"});

/// Its tree takes up to 50 times as much memory.
constexpr Limit kZarrDocumentLimit{"size in bytes of one file of Zarr's metadata", 32 * kMiB};
constexpr Limit kZippedMetadataLimit{
    "inflated size in bytes of Zarr's metadata, beyond 64 times its zip file's", kMiB};
constexpr std::int64_t kZippedMetadataFreeRatio = 64;

bool is_zarr_marker(std::string_view key) {
  return std::ranges::find(kZarrMarkers, file_name_of(key)) != kZarrMarkers.end();
}

/// A list that holds objects keeps their values alone.
MetadataValue metadata_of(const JsonTree& value) {
  switch (value.kind) {
    case JsonTree::Kind::Null:
      return {};
    case JsonTree::Kind::Boolean:
      return {value.text == "true"};
    case JsonTree::Kind::String:
      // As Zarr spells these floats, and as Python's bare ones are parsed.
      return matches_one_of("NaN Infinity -Infinity", value.text)
                 ? MetadataValue{std::strtod(value.text.c_str(), nullptr)}
                 : MetadataValue{value.text};
    case JsonTree::Kind::Number: {
      const std::optional<std::int64_t> integer = to_integer(value.text);
      return integer ? MetadataValue{*integer}
                     : MetadataValue{std::strtod(value.text.c_str(), nullptr)};
    }
    default: {
      MetadataValue::List items;
      std::ranges::transform(value.children, std::back_inserter(items), metadata_of);
      return {std::move(items)};
    }
  }
}

/// The bytes of the files below `folder`, or at least `enough` of them.
double bytes_below(const Store& store, const std::string& folder, double enough) {
  if (!store.can_list(folder)) {
    return enough;
  }
  double total = 0;
  for (const StoreEntry& entry : store.list(folder)) {
    if (total >= enough) {
      break;
    }
    if (entry.kind == EntryKind::File) {
      total += static_cast<double>(store.stat(entry.key).size_bytes);
    } else if (entry.kind == EntryKind::Folder && !entry.is_link) {
      total += bytes_below(store, entry.key, enough - total);
    }
  }
  return total;
}

/// Walks the groups of one dataset.
class ZarrWalk {
 public:
  /// `zip` is the file that the store lies in, if any.
  ZarrWalk(ZarrFolder top, const Input* zip, bool is_deflated, Scrutiny scrutiny, Saves& saves)
      : top_(std::move(top)),
        zip_(zip),
        is_deflated_(is_deflated),
        scrutiny_(scrutiny),
        saves_(saves),
        budget_([this, zip](double enough) {
          return zip != nullptr ? static_cast<double>(zip->source->size_bytes())
                                : bytes_below(*top_.store, top_.key, enough);
        }) {}

  void add_top() {
    // Consolidated metadata may be stale. It serves where each file is a request, unless a verdict
    // is wanted and the folders can be listed.
    const bool may_serve =
        is_url(top_.key) && (scrutiny_ == Scrutiny::Usual || !top_.store->can_list(top_.key));
    if (!may_serve || !add_consolidated()) {
      add_folder(top_, {}, 0);
    }
  }

 private:
  /// A JSON null if there is no such file.
  JsonTree document_in(const ZarrFolder& folder, const std::string& name) {
    const SourcePtr source = folder.open(name);
    if (!source) {
      return {};
    }
    require_within(kZarrDocumentLimit, source->size_bytes());
    document_bytes_ += source->size_bytes();
    if (zip_ != nullptr) {
      require_within(kZippedMetadataLimit,
                     document_bytes_ - kZippedMetadataFreeRatio * zip_->source->size_bytes());
    }
    const std::string subject = folder.key.substr(folder.top.size()) + name;
    JsonTree document =
        parse_json_tree(source->read_string(0, source->size_bytes()), printable(subject));
    if (document.kind != JsonTree::Kind::Object) {
      fail("{} is {}, not an object", printable(subject), document.description());
    }
    return document;
  }

  static bool is_array(const JsonTree& document) {
    return document.member("shape").kind != JsonTree::Kind::Null ||
           document.member("node_type").text == "array";
  }

  void add_folder(const ZarrFolder& folder, const std::string& name, std::int64_t depth) {
    throw_if_cancelled();
    require_within(kNestingLimit, depth);
    JsonTree document = document_in(folder, "zarr.json");
    if (document.kind != JsonTree::Kind::Null) {
      add_attributes(name, document.member("attributes"));
    } else {
      document = document_in(folder, ".zarray");
      add_attributes(name, document_in(folder, ".zattrs"));
    }
    if (is_array(document) ||
        (document.kind != JsonTree::Kind::Null && document.member("node_type").text != "group")) {
      add_zarr_array(folder, name, document);
      // Listing the chunks is worth its time only where all of them are about to be read.
      if (scrutiny_ != Scrutiny::Usual && !is_url(top_.key)) {
        skip_all_but_chunks(folder, folder.key, name, key_characters_of(document), depth);
      }
      return;
    }
    if (!folder.store->can_list(folder.key)) {
      fail(ErrorKind::Unsupported,
           "the server does not list this Zarr group, and it has no consolidated metadata (name "
           "one of its arrays)");
    }
    visited_.insert(folder.store->stat(folder.key).identity);
    const std::vector<StoreEntry> entries = folder.store->list(folder.key);
    const bool is_version_3 = document.kind != JsonTree::Kind::Null;
    ReadPlan plan;
    for (const StoreEntry& entry : entries) {
      for (const std::string_view file : {"/zarr.json", "/.zarray", "/.zattrs"}) {
        if (entry.kind == EntryKind::Folder && (!is_version_3 || file == "/zarr.json")) {
          folder.store->prefetch(entry.key + std::string(file), 64 * kKiB, plan);
        }
      }
    }
    for (const StoreEntry& entry : entries) {
      add_entry(entry, join_name(name, own_name_of(entry.key)), depth);
    }
  }

  /// What an array's chunks are named with. Version 2's early nested stores do not state their
  /// separator, so all their chunks seem to be missing.
  static std::string_view key_characters_of(const JsonTree& array) {
    return array.member("node_type").text == "array"         ? "0123456789./c"
           : array.member("dimension_separator").text == "/" ? "0123456789/"
                                                             : "0123456789.";
  }

  void skip_all_but_chunks(const ZarrFolder& array, const std::string& folder,
                           const std::string& name, std::string_view key_characters,
                           std::int64_t depth) {
    throw_if_cancelled();
    require_within(kNestingLimit, depth);
    for (const StoreEntry& entry : array.store->list(folder)) {
      const bool is_folder = entry.kind == EntryKind::Folder;
      const std::string key = entry.key.substr(array.key.size());
      if ((key + (is_folder ? "/" : "")).find_first_not_of(key_characters) != std::string::npos) {
        add_entry(entry, join_name(name, key), std::nullopt);
      } else if (is_folder && !entry.is_link) {
        skip_all_but_chunks(array, entry.key, name, key_characters, depth + 1);
      }
    }
  }

  /// `group_depth` is empty for an entry of an array's folder, where no other array may lie.
  void add_entry(const StoreEntry& entry, const std::string& name,
                 std::optional<std::int64_t> group_depth) {
    const std::string own_name(file_name_of(entry.key));
    if (is_zarr_marker(own_name) || own_name == ".zattrs") {
      return;
    }
    const auto skip = [&](std::string reason, SkippedContent content) {
      saves_.index().skip(name, std::move(reason), content);
    };
    if (matches_one_of(".git* .DS_Store ._* __MACOSX .ipynb_checkpoints", own_name)) {
      skip("another program's own", SkippedContent::Other);
      return;
    }
    if (entry.is_link && !stays_beside(*top_.store, top_.top, entry.key)) {
      skip("a link that leads out of the dataset is not followed", SkippedContent::Numbers);
    } else if (entry.kind != EntryKind::Folder) {
      skip("a file that is part of no Zarr array",
           entry.kind == EntryKind::File ? content_of_unread(whole(top_.store->open(entry.key)))
                                         : SkippedContent::Numbers);
    } else if (!group_depth) {
      skip("a folder that the array's metadata gives no chunks to", SkippedContent::Numbers);
    } else if (entry.is_link && visited_.contains(top_.store->stat(entry.key).identity)) {
      skip("a link to a group that has been read", SkippedContent::Other);
    } else {
      add_folder(folder_at(entry.key + '/'), name, *group_depth + 1);
    }
  }

  [[nodiscard]] ZarrFolder folder_at(std::string key) const {
    ZarrFolder folder = top_;
    folder.key = std::move(key);
    return folder;
  }

  /// False if there is no such metadata.
  bool add_consolidated() {
    const JsonTree top = document_in(top_, "zarr.json");
    const bool is_version_3 = top.kind != JsonTree::Kind::Null;
    const JsonTree joint = is_version_3 ? JsonTree{} : document_in(top_, ".zmetadata");
    const JsonTree& nodes =
        (is_version_3 ? top.member("consolidated_metadata") : joint).member("metadata");
    if (nodes.kind != JsonTree::Kind::Object) {
      return false;
    }
    add_attributes({}, top.member("attributes"));
    std::vector<const JsonTree*> sorted;
    for (const JsonTree& node : nodes.children) {
      sorted.push_back(&node);
    }
    std::ranges::sort(sorted, natural_less, &JsonTree::key);
    for (const JsonTree* node : sorted) {
      const std::string file = is_version_3 ? node->key + "/zarr.json" : node->key;
      std::string name;
      for (const std::string_view part : words_of(folder_of(file), '/')) {
        name = join_name(name, part);
      }
      add_attributes(name, file.ends_with(".zattrs") ? *node : node->member("attributes"));
      if (!file.ends_with(".zattrs") && is_array(*node)) {
        add_zarr_array(folder_at(std::string(folder_of(sibling_path(top_.key, file)))), name,
                       *node);
      }
    }
    return true;
  }

  void add_zarr_array(const ZarrFolder& folder, const std::string& name, const JsonTree& document) {
    in_context({}, name, [&] {
      ChunkedArray array = zarr_array(document, folder, is_deflated_);
      const NumpyArray records = array.records;
      add_array(name, records, describe_chunked(std::move(array), budget_), saves_);
    });
  }

  /// Objects, and lists that hold any, become a key for each of their values.
  void add_attributes(const std::string& key, const JsonTree& attributes) {
    const auto is_object = [](const JsonTree& value) {
      return value.kind == JsonTree::Kind::Object;
    };
    std::int64_t position = 0;
    for (const JsonTree& value : attributes.children) {
      std::string inner =
          join_name(key, is_object(attributes) ? value.key : std::to_string(position++));
      require_within(kHeaderLimit, attribute_key_bytes_ += std::ssize(inner));
      if (is_object(value) || std::ranges::any_of(value.children, is_object)) {
        add_attributes(inner, value);
      } else {
        add_attribute(std::move(inner), metadata_of(value), saves_);
      }
    }
  }

  ZarrFolder top_;
  const Input* zip_;
  bool is_deflated_;
  Scrutiny scrutiny_;
  Saves& saves_;
  ChunkBudget budget_;
  /// The groups' identities.
  std::set<std::string> visited_;
  std::int64_t document_bytes_ = 0;
  std::int64_t attribute_key_bytes_ = 0;
};

/// The marker nearest the top, as when a folder was zipped with its name; null if there is none.
const ZipMember* top_zarr_marker(const std::vector<ZipMember>& members) {
  const ZipMember* top = nullptr;
  for (const ZipMember& member : members) {
    if (is_zarr_marker(member.name) &&
        (top == nullptr || folder_of(member.name).size() < folder_of(top->name).size())) {
      top = &member;
    }
  }
  return top;
}

}  // namespace

bool is_zarr(const Input& input) {
  return is_zip(input.head) &&
         zip_has_member(input, [](const ZipMember& member) { return is_zarr_marker(member.name); });
}

void read_zarr(const Input& input, FileIndex& index) {
  if (!is_zip(input.head)) {
    fail("not a Zarr dataset, which is a folder or a zip file");
  }
  Saves saves(index, stem_of(input.path));
  const std::vector<ZipMember> members = members_of_last_zip(input, saves);
  const ZipMember* const marker = top_zarr_marker(members);
  if (marker == nullptr) {
    fail("not a Zarr dataset: it is a zip file without zarr.json, .zarray or .zgroup");
  }
  const std::string_view marked = folder_of(marker->name);
  // Several datasets side by side are read as one group.
  const bool is_all_inside = std::ranges::all_of(members, [&](const ZipMember& member) {
    return member.name.starts_with(marked) || !is_zarr_marker(member.name);
  });
  const std::string_view top = is_all_inside ? marked : "";
  for (const ZipMember& member : members) {
    if (!member.name.starts_with(top) && !member.name.starts_with("__MACOSX/")) {
      saves.skip_member(member, member.name);
    }
  }
  const bool is_deflated = std::ranges::any_of(
      members, [](const ZipMember& member) { return member.coding == ZipCoding::Deflated; });
  const std::string key(top.substr(top.starts_with("./") ? 2 : 0));
  ZarrWalk({std::make_shared<ZipStore>(members), key}, &input, is_deflated, input.options.scrutiny,
           saves)
      .add_top();
  std::move(saves).finish();
}

bool is_zarr_folder(const Store& store, const std::string& folder) {
  ReadPlan plan;
  for (const std::string_view marker : kZarrMarkers) {
    store.prefetch(as_folder(folder).append(marker), 64 * kKiB, plan);
  }
  return std::ranges::any_of(kZarrMarkers, [&](std::string_view marker) {
    return store.is_file(as_folder(folder).append(marker));
  });
}

TensorFile read_zarr_folder(const Store& store, const std::string& folder, Scrutiny scrutiny) {
  return in_context(folder, {}, [&] {
    // A lone array is named after its folder, whose size would take a look at every chunk.
    FileIndex index(folder.substr(0, folder.find_last_not_of('/') + 1), "zarr", 0);
    Saves saves(index, "zarr");
    const std::string key = as_folder(folder);
    const std::shared_ptr<const Store> borrowed(std::shared_ptr<const Store>(), &store);
    ZarrWalk({borrowed, key, key, as_folder(store.resolve(key))}, nullptr, false, scrutiny, saves)
        .add_top();
    std::move(saves).finish();
    return std::move(index).finish();
  });
}

}  // namespace tenspect
