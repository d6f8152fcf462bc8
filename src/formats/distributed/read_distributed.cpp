// The .metadata of torch.distributed.checkpoint, which says where each shard of each tensor lies.

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/chunked/chunked_array.hpp"
#include "formats/distributed/shard_set.hpp"
#include "formats/pytorch/torch_dtype.hpp"
#include "formats/pytorch/torch_zip.hpp"
#include "formats/readers.hpp"
#include "io/paths.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

/// A member of a dataclass; empty if it is absent or None.
std::optional<PickleValue> find_member(PickleValue object, std::string_view name) {
  // The largest of these classes has five.
  constexpr std::size_t kMostMembers = 32;
  const PickleList members = (object.states().empty() ? object : object.states()[0]).entries();
  for (std::size_t i = 0; i + 1 < std::min(members.size(), 2 * kMostMembers); i += 2) {
    if (members[i].is_text(name) && members[i + 1].kind() != PickleKind::None) {
      return members[i + 1];
    }
  }
  return std::nullopt;
}

PickleValue member_of(PickleValue object, std::string_view name) {
  const std::optional<PickleValue> member = find_member(object, name);
  if (!member) {
    fail("the checkpoint's metadata is damaged: it lacks '{}'", name);
  }
  return *member;
}

TorchDType dtype_of_properties(PickleValue properties) {
  const bool is_tuple = !properties.states().empty() && !properties.states()[0].items().empty();
  return torch_dtype_named(
      (is_tuple ? properties.states()[0].items()[0] : member_of(properties, "dtype")).name());
}

/// An entry of the state dict: a tensor, or any other object.
struct DistributedItem {
  std::string name;
  std::optional<TorchDType> dtype;
  Shape shape;
  /// By where they start. An object has one.
  std::map<Index, SavedShard> shards;
  std::string unreadable_reason;
};

class DistributedReader {
 public:
  DistributedReader(const Input& input, FileIndex& index) : input_(input), index_(index) {}

  /// Each rank may have saved its own.
  void add_metadata(const SourcePtr& source) {
    SourceReader reader(source);
    const Pickle pickle(reader);
    const PickleList items = member_of(pickle.root(), "state_dict_metadata").entries();
    const PickleList places = member_of(pickle.root(), "storage_data").entries();
    std::map<std::pair<std::size_t, Index>, PickleValue> place_of;
    for (std::size_t i = 0; i + 1 < places.size(); i += 2) {
      const std::optional<PickleValue> offset = find_member(places[i], "offset");
      place_of.emplace(
          std::pair(number_of(member_of(places[i], "fqn")), offset ? offset->integers() : Index{}),
          places[i + 1]);
    }
    open_data_files(places);
    // Items may share one list of chunks, but a sound file spells each chunk out.
    const Limit shard_limit{
        "shards in a distributed checkpoint, which is one for each pickled value",
        static_cast<std::int64_t>(pickle.value_count())};
    std::int64_t shard_count = 0;
    for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
      throw_if_cancelled();
      const std::size_t number = number_of(items[i]);
      DistributedItem& item = items_[number];
      in_context({}, item.name, [&] {
        for (Box& box : describe_item(items[i + 1], item)) {
          require_within(shard_limit, ++shard_count);
          if (const auto place = place_of.find({number, box.start}); place != place_of.end()) {
            add_shard(std::move(box), place->second, item);
          }
        }
      });
    }
  }

  void finish() && {
    Saves saves(index_, {});
    ChunkBudget budget([&](double /*enough*/) { return static_cast<double>(data_bytes_); });
    PickleSpending spending{.file_bytes = data_bytes_};
    ReadPlan plan;
    for (const DistributedItem& item : items_) {
      if (!item.dtype && !item.shards.empty()) {
        item.shards.begin()->second.bytes.prefetch(plan);
      }
    }
    for (DistributedItem& item : items_) {
      const std::string name = item.name;
      in_context({}, name, [&] {
        item.dtype ? saves.add(name, describe_tensor(std::move(item), budget))
                   : add_object(item, spending, saves);
      });
    }
    std::move(saves).finish();
  }

 private:
  std::size_t number_of(PickleValue name) {
    const auto [found, is_new] = numbers_.emplace(name.text(), items_.size());
    if (is_new) {
      items_.push_back({found->first});
    }
    return found->second;
  }

  void open_data_files(PickleList places) {
    ReadPlan plan;
    std::vector<std::string> names;
    for (std::size_t i = 1; i < places.size(); i += 2) {
      std::string name = member_of(places[i], "relative_path").text();
      if (files_.emplace(name, nullptr).second) {
        input_.store->prefetch(sibling_path(input_.path, name), 1, plan);
        names.push_back(std::move(name));
      }
    }
    for (const std::string& name : names) {
      const std::string key = sibling_path(input_.path, name);
      if (SourcePtr source = input_.store->open_if_present(key)) {
        require_beside(*input_.store, input_.path, key);
        if (identities_.insert(input_.store->resolve(key)).second) {
          data_bytes_ += source->size_bytes();
          index_.add_data_file({key, "distcp", source->size_bytes()});
        }
        files_[name] = std::move(source);
      }
    }
  }

  /// Returns the boxes of its shards.
  static std::vector<Box> describe_item(PickleValue stated, DistributedItem& item) {
    if (!stated.name().ends_with(".TensorStorageMetadata")) {
      return {Box{}};
    }
    const TorchDType dtype = dtype_of_properties(member_of(stated, "properties"));
    const Shape shape = member_of(stated, "size").integers();
    if (item.dtype && (item.dtype->name != dtype.name || item.shape != shape)) {
      fail("the ranks disagree: it is {} {} and {} {}", item.dtype->name, list_text(item.shape),
           dtype.name, list_text(shape));
    }
    item.dtype = dtype;
    item.shape = shape;
    std::vector<Box> boxes;
    const PickleList chunks = member_of(stated, "chunks").items();
    for (std::size_t i = 0; i < chunks.size(); ++i) {
      boxes.push_back(
          {member_of(chunks[i], "offsets").integers(), member_of(chunks[i], "sizes").integers()});
    }
    return boxes;
  }

  void add_shard(Box box, PickleValue place, DistributedItem& item) const {
    if (box.element_count() == 0) {
      return;
    }
    const std::string file = member_of(place, "relative_path").text();
    SavedShard shard{std::move(box),
                     {files_.at(file), member_of(place, "offset").integer(),
                      member_of(place, "length").integer()}};
    if (!shard.bytes.source) {
      item.unreadable_reason =
          fmt::format("its shard is in {}, which is missing", printable(excerpt(file)));
      return;
    }
    in_context(sibling_path(input_.path, file), {}, [&] {
      shard.bytes.source->require_range(shard.bytes.offset_bytes, shard.bytes.size_bytes);
    });
    const std::optional<PickleValue> transforms = find_member(place, "transform_descriptors");
    if (transforms && !transforms->items().empty()) {
      const PickleList names = transforms->items();
      shard.is_compressed = true;
      if (names.size() > 1 || !names[0].is_text("stream.zstd/1")) {
        item.unreadable_reason = fmt::format("the stream transform '{}' is not read",
                                             printable(excerpt(names[names.size() - 1].text())));
      }
    }
    item.shards.emplace(shard.box.start, shard);
  }

  static TensorDescriptor describe_tensor(DistributedItem item, ChunkBudget& budget) {
    TensorDescriptor descriptor{item.dtype->dtype, Layout::contiguous(item.shape)};
    std::vector<SavedShard> shards;
    for (auto& [start, shard] : item.shards) {
      shards.push_back(std::move(shard));
    }
    std::string& reason = descriptor.unreadable_reason = std::move(item.unreadable_reason);
    if (descriptor.dtype == DType::Opaque || is_packed(descriptor.dtype)) {
      descriptor.dtype = DType::Opaque;
      descriptor.dtype_name = item.dtype->name;
      reason = fmt::format("shards of {} are not read", printable(item.dtype->name));
    }
    if (reason.empty() && !tile_exactly(shards, item.shape)) {
      reason = "its shards leave a gap, or overlap";
    }
    if (reason.empty()) {
      reason = budget.spend(
          static_cast<double>(packed_bytes(descriptor.dtype, descriptor.layout.element_count())),
          static_cast<double>(shards.size()));
    }
    if (reason.empty()) {
      descriptor.storage = sharded_storage(descriptor.dtype, item.shape, std::move(shards));
      descriptor.is_work_bounded = true;
    }
    return descriptor;
  }

  /// It was saved as a file of its own, and may hold numbers, metadata and tensors.
  static void add_object(const DistributedItem& item, PickleSpending& spending, Saves& saves) {
    const SourcePtr source = item.unreadable_reason.empty() && !item.shards.empty()
                                 ? content_of(item.shards.begin()->second, 0)
                                 : nullptr;
    if (!source ||
        !is_zip(source->read_string(0, std::min<std::int64_t>(source->size_bytes(), 4)))) {
      saves.index().skip(item.name,
                         item.unreadable_reason.empty() ? "it is not what torch.save writes"
                                                        : item.unreadable_reason,
                         SkippedContent::Numbers);
      return;
    }
    add_inner_save(whole(source), item.name, spending, saves);
  }

  const Input& input_;
  FileIndex& index_;
  std::vector<DistributedItem> items_;
  std::map<std::string, std::size_t> numbers_;
  /// By their names in the metadata. Null for one that is missing.
  std::map<std::string, SourcePtr> files_;
  std::set<std::string> identities_;
  std::int64_t data_bytes_ = 0;
};

}  // namespace

bool is_distributed(const Input& input) {
  // The pickle starts by naming its class.
  const std::string_view start = std::string_view(input.head).substr(0, 80);
  return start.starts_with('\x80') &&
         start.find("torch.distributed.checkpoint.metadata") != std::string_view::npos;
}

void read_distributed(const Input& input, FileIndex& index) {
  if (input.store == nullptr || input.path == "-") {
    fail(ErrorKind::Unsupported, "this is a distributed checkpoint's metadata; name its folder");
  }
  DistributedReader reader(input, index);
  reader.add_metadata(input.source);
  // Ranks that save without collectives each write their own.
  for (int rank = 1; file_name_of(input.path) == "__0.metadata"; ++rank) {
    const std::string key = sibling_path(input.path, fmt::format("__{}.metadata", rank));
    const SourcePtr source = input.store->open_if_present(key);
    if (!source) {
      break;
    }
    require_beside(*input.store, input.path, key);
    index.add_data_file({key, "distcp", source->size_bytes()});
    in_context(key, {}, [&] { reader.add_metadata(source); });
  }
  std::move(reader).finish();
}

}  // namespace tenspect
