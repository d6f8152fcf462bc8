#include "formats/pytorch/torch_zip.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

// A pickle is held in memory, so a small file may not inflate to a large one.
constexpr Limit kInflatedPickleLimit{"inflated size in bytes, beyond 64 times a pickle's own",
                                     kMiB};
constexpr std::int64_t kPickleFreeRatio = 64;

constexpr auto kTorchZipRecords = std::to_array<std::string_view>(
    {"version", "byteorder", ".format_version", ".storage_alignment", ".data/version",
     ".data/serialization_id", ".data/extern_modules", ".data/python_version", "archive_format",
     "archive_version"});

/// After `set_crc32_options(False)`, PyTorch writes 0 for every CRC. Each member is a source of its
/// own either way, as it is in a remote archive.
ByteRange torch_member_content(const ZipMember& member) {
  const bool lacks_crc = member.crc == 0 && member.coding == ZipCoding::Stored;
  return whole(lacks_crc ? window_source(member.saved) : source_of(member));
}

void require_small_inflation(const ZipMember& member) {
  require_within(kInflatedPickleLimit,
                 member.size_bytes - kPickleFreeRatio * member.saved.size_bytes);
}

}  // namespace

TorchZip::TorchZip(const std::vector<ZipMember>& members, std::string_view folder,
                   PickleSpending& spending, Saves& saves)
    : members_(members),
      folder_(folder),
      spending_(spending),
      saves_(saves),
      contents_(members.size()),
      slots_(std::bit_ceil(2 * members.size() + 1)) {
  for (std::uint32_t i = 0; i < members.size(); ++i) {
    if (!members[i].name.starts_with(folder_)) {
      continue;
    }
    std::size_t slot = first_slot(name_of(members[i]));
    for (; slots_[slot] != 0; slot = (slot + 1) % slots_.size()) {
      if (members[slots_[slot] - 1].name == members[i].name) {
        fail("the zip file has two members named '{}'", printable(excerpt(members[i].name)));
      }
    }
    slots_[slot] = i + 1;
  }
}

std::size_t TorchZip::first_slot(std::string_view name) const {
  return std::hash<std::string_view>()(name) & (slots_.size() - 1);
}

std::string_view TorchZip::name_of(const ZipMember& member) const {
  return std::string_view(member.name)
      .substr(member.name.starts_with(folder_) ? folder_.size() : 0);
}

const ZipMember* TorchZip::find(std::string_view name) const {
  if (next_place_ < members_.size() && members_[next_place_].name.starts_with(folder_) &&
      name_of(members_[next_place_]) == name) {
    return &members_[next_place_++];
  }
  for (std::size_t slot = first_slot(name); slots_[slot] != 0; slot = (slot + 1) % slots_.size()) {
    if (const ZipMember& member = members_[slots_[slot] - 1]; name_of(member) == name) {
      next_place_ = slots_[slot];
      return &member;
    }
  }
  return nullptr;
}

std::vector<const ZipMember*> TorchZip::untaken() const {
  std::vector<const ZipMember*> members;
  for (const ZipMember& member : members_) {
    if (!is_taken(member) && std::ranges::count(kTorchZipRecords, name_of(member)) == 0) {
      members.push_back(&member);
    }
  }
  return members;
}

bool TorchZip::is_taken(const ZipMember& member) const {
  return contents_[&member - members_.data()].source != nullptr;
}

const ByteRange& TorchZip::take(const ZipMember& member) {
  ByteRange& content = contents_[&member - members_.data()];
  if (!content.source) {
    content = torch_member_content(member);
  }
  return content;
}

std::string TorchZip::take_text(const ZipMember& member) {
  require_small_inflation(member);
  require_within(kHeaderLimit, member.size_bytes);
  spending_.spend_on_parsing(member.size_bytes);
  return window_source(take(member))->read_string(0, member.size_bytes);
}

Pickle TorchZip::take_pickle(const ZipMember& member) {
  require_small_inflation(member);
  SourceReader reader(window_source(take(member)));
  Pickle pickle(reader);
  spending_.spend_on_parsing(pickle.opcode_count());
  saves_.skip_bytes(reader.remaining_bytes());
  return pickle;
}

TorchStorages TorchZip::take_storages(const Pickle& pickle, std::string_view folder) {
  const auto take_storage = [this, start = std::string(folder)](const std::string& key) {
    const ZipMember* member = find(start + key);
    member = member != nullptr ? member : find(start + key + ".storage");
    return member != nullptr ? &take(*member) : nullptr;
  };
  // Also those whose values no reader asks for, such as a sparse tensor's indices.
  for_each_storage_reference(
      pickle, [&](const StorageReference& reference) { take_storage(reference.key); });
  return {take_storage, byte_order()};
}

ByteOrder TorchZip::byte_order() const {
  const ZipMember* member = find("byteorder");
  if (member == nullptr) {
    return ByteOrder::Little;
  }
  const std::string text = window_source(torch_member_content(*member))
                               ->read_string(0, std::min<std::int64_t>(member->size_bytes, 16));
  if (text != "little" && text != "big") {
    fail("its byte order is '{}', which is neither little nor big", printable(text));
  }
  return text == "big" ? ByteOrder::Big : ByteOrder::Little;
}

void TorchZip::skip(const ZipMember& member, const std::string& prefix) const {
  const std::string_view name = name_of(member);
  if (matches_one_of("data/[0-9]* constants/* .data/*.storage data/weights/* data/constants/*",
                     std::string(name))) {
    saves_.index().skip(join_name(prefix, name), "no tensor refers to this storage",
                        SkippedContent::Numbers);
  } else {
    saves_.skip_member(member, join_name(prefix, name));
  }
}

void add_torch_save(TorchZip& zip, const std::string& prefix) {
  if (const ZipMember* member = zip.find("data.pkl")) {
    const Pickle pickle = zip.take_pickle(*member);
    add_checkpoint(pickle, zip.take_storages(pickle, "data/"), prefix, zip.spending(), zip.saves());
  }
  // TorchScript keeps the tensors of traced and frozen code apart.
  if (const ZipMember* member = zip.find("constants.pkl")) {
    if (const Pickle pickle = zip.take_pickle(*member); !pickle.root().items().empty()) {
      add_checkpoint(pickle, zip.take_storages(pickle, "constants/"),
                     join_name(prefix, "CONSTANTS"), zip.spending(), zip.saves());
    }
  }
  // TorchScript's code, with its debug data and example inputs.
  constexpr std::string_view kCodeNames =
      "code/* bytecode.pkl traced_inputs.pkl traced_inputs/* callstack_debug_map.pkl "
      "mobile_debug_handles.pkl";
  for (const ZipMember* member : zip.untaken()) {
    if (!matches_one_of(kCodeNames, std::string(zip.name_of(*member)))) {
      zip.skip(*member, prefix);
    }
  }
}

void add_inner_save(const ByteRange& bytes, const std::string& prefix, PickleSpending& spending,
                    Saves& saves) {
  if (bytes.size_bytes == 0) {
    return;
  }
  const ZipListing listing = list_zip(window_source(bytes));
  for (const std::vector<ZipMember>& members : listing.archives) {
    const ZipMember* const pickle = find_topmost(members, "data.pkl");
    TorchZip inner(members, pickle != nullptr ? folder_of(pickle->name) : "", spending, saves);
    add_torch_save(inner, prefix);
  }
  saves.skip_bytes(listing.unlisted_bytes);
}

const ZipMember* find_topmost(const std::vector<ZipMember>& members, std::string_view name) {
  const ZipMember* found = nullptr;
  for (const ZipMember& member : members) {
    const std::string& path = member.name;
    if (path.ends_with(name) && (path == name || path[path.size() - name.size() - 1] == '/') &&
        (found == nullptr || path.size() < found->name.size())) {
      found = &member;
    }
  }
  return found;
}

}  // namespace tenspect
