#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/pytorch/checkpoint.hpp"
#include "formats/readers.hpp"
#include "io/codecs/zip_reader.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kTorchPickleName = "data.pkl";

// A pickle is held in memory, so a small file may not inflate to a large one.
constexpr Limit kInflatedPickleLimit{"inflated size in bytes, beyond 64 times a pickle's own",
                                     kMiB};
constexpr std::int64_t kPickleFreeRatio = 64;

/// Null if there is none. Of several, the one nearest the top.
const ZipMember* find_torch_pickle(const std::vector<ZipMember>& members) {
  const ZipMember* pickle = nullptr;
  for (const ZipMember& member : members) {
    if (file_name_of(member.name) == kTorchPickleName &&
        (pickle == nullptr || member.name.size() < pickle->name.size())) {
      pickle = &member;
    }
  }
  return pickle;
}

/// The archive's own records, and TorchScript's code with its debug data and example inputs.
bool is_torch_bookkeeping(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"version", "byteorder", ".format_version", ".storage_alignment", ".data/version",
       ".data/serialization_id", "bytecode.pkl", "traced_inputs.pkl", "callstack_debug_map.pkl",
       "mobile_debug_handles.pkl"});
  return std::find(kNames.begin(), kNames.end(), name) != kNames.end() ||
         name.starts_with("code/") || name.starts_with("traced_inputs/");
}

/// After `set_crc32_options(False)`, PyTorch writes 0 for every CRC.
ByteRange torch_member_content(const ZipMember& member) {
  return member.crc == 0 && member.coding == ZipCoding::Stored ? member.saved
                                                               : whole(source_of(member));
}

/// The members of a zip file that `torch.save` or `torch.jit.save` wrote.
class TorchArchive {
 public:
  TorchArchive(const std::vector<ZipMember>& members, PickleSpending& spending, Saves& saves)
      : members_(members), spending_(spending), saves_(saves), is_read_(members.size()) {}

  void add() && {
    const std::string prefix = saves_.begin_save();
    if (const ZipMember* pickle = find_torch_pickle(members_)) {
      folder_ = folder_of(pickle->name);
      add_record("data", prefix);
      // TorchScript keeps the tensors of traced and frozen code apart.
      add_record("constants", join_name(prefix, "CONSTANTS"));
    }
    for (std::size_t i = 0; i < members_.size(); ++i) {
      const std::string& path = members_[i].name;
      const std::string name = path.substr(path.starts_with(folder_) ? folder_.size() : 0);
      if (is_read_[i] || is_torch_bookkeeping(name)) {
        continue;
      }
      if (name.starts_with("data/") || name.starts_with("constants/")) {
        saves_.index().skip(join_name(prefix, name), "no tensor refers to this storage",
                            SkippedContent::Numbers);
      } else {
        saves_.skip_member(members_[i], join_name(prefix, name));
      }
    }
  }

 private:
  [[nodiscard]] const ZipMember* find(const std::string& name) const {
    const std::string path = folder_ + name;
    const auto found = std::find_if(members_.begin(), members_.end(),
                                    [&](const ZipMember& member) { return member.name == path; });
    return found == members_.end() ? nullptr : &*found;
  }

  /// Adds the pickle `record`.pkl, whose storages are in the folder `record`.
  void add_record(const std::string& record, const std::string& prefix) {
    const ZipMember* member = find(record + ".pkl");
    if (member == nullptr) {
      return;
    }
    is_read_[member - members_.data()] = true;
    require_within(kInflatedPickleLimit,
                   member->size_bytes - kPickleFreeRatio * member->saved.size_bytes);
    SourceReader reader(window_source(torch_member_content(*member)));
    const Pickle pickle(reader);
    saves_.skip_bytes(reader.remaining_bytes());
    if (record == "data" || !pickle.root().items().empty()) {
      add_checkpoint(pickle, take_storages(pickle, record), prefix, spending_, saves_);
    }
  }

  [[nodiscard]] TorchStorages take_storages(const Pickle& pickle, const std::string& record) {
    const auto referenced = referenced_storages(pickle);
    TorchStorages storages{{}, byte_order()};
    const std::string prefix = folder_ + record + '/';
    for (std::size_t i = 0; i < members_.size(); ++i) {
      const ZipMember& member = members_[i];
      std::string key = member.name.starts_with(prefix) ? member.name.substr(prefix.size()) : "";
      if (key.empty() || !referenced.contains(key)) {
        continue;
      }
      is_read_[i] = true;
      if (!storages.by_key.emplace(std::move(key), torch_member_content(member)).second) {
        fail("the zip file has two members named '{}'", printable(excerpt(member.name)));
      }
    }
    return storages;
  }

  [[nodiscard]] ByteOrder byte_order() const {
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

  const std::vector<ZipMember>& members_;
  PickleSpending& spending_;
  Saves& saves_;
  /// By member.
  std::vector<bool> is_read_;
  std::string folder_;
};

bool has_torch_pickle(const ZipListing& listing) {
  return std::any_of(listing.archives.begin(), listing.archives.end(), find_torch_pickle);
}

void read_torch_zip(const SourcePtr& source, Saves& saves) {
  const ZipListing listing = list_zip(source);
  if (!has_torch_pickle(listing)) {
    fail("not a PyTorch file: it is a zip file without {}", kTorchPickleName);
  }
  PickleSpending spending;
  for (const std::vector<ZipMember>& members : listing.archives) {
    TorchArchive(members, spending, saves).add();
  }
  saves.skip_bytes(listing.unlisted_bytes);
}

LegacyTorchFile read_one_save(const SourcePtr& source, std::int64_t start_bytes) {
  constexpr std::int64_t kMagicBytes = 32;
  if (is_legacy_torch(source->read_string(
          start_bytes, std::min(kMagicBytes, source->size_bytes() - start_bytes)))) {
    return read_legacy_torch(source, start_bytes);
  }
  SourceReader reader(source, start_bytes);
  Pickle pickle(reader);
  return {std::move(pickle), {}, reader.position_bytes()};
}

/// Plain pickles and files of the legacy format, in a row.
void read_pickles(const SourcePtr& source, Saves& saves) {
  PickleSpending spending;
  for (std::int64_t start_bytes = 0; start_bytes < source->size_bytes();) {
    std::optional<LegacyTorchFile> file;
    try {
      file = read_one_save(source, start_bytes);
    } catch (const Error& error) {
      if (start_bytes == 0) {
        throw;
      }
      rethrow_unless_of_content(error);
      saves.skip_bytes(source->size_bytes() - start_bytes, error.message());
      return;
    }
    add_checkpoint(file->pickle, file->storages, saves.begin_save(), spending, saves);
    start_bytes = file->end_bytes;
  }
}

bool is_torch_tar(std::string_view head) {
  constexpr std::size_t kTarMagicOffset = 257;
  return head.size() > kTarMagicOffset && head.substr(kTarMagicOffset).starts_with("ustar");
}

bool starts_with_protocol(std::string_view head) {
  return head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

bool is_torch_zip(const Input& input) {
  const std::string_view first_name = first_zip_name(input.head);
  if (file_name_of(first_name) == kTorchPickleName) {
    return true;
  }
  if (first_name.ends_with(".npy")) {
    return false;
  }
  try {
    return has_torch_pickle(list_zip(input.source));
  } catch (const Error& error) {
    rethrow_unless_of_content(error);
    return false;
  }
}

/// Its first bytes are too few to tell a pickle by, so its extension or its opcodes must agree.
bool is_plain_pickle(const Input& input) {
  const bool has_extension = input.extension == ".pkl" || input.extension == ".pickle";
  // Protocols 0 and 1 have no header. Most start with a container or a class.
  const bool has_protocol = starts_with_protocol(input.head);
  const bool starts_as_pickle = has_protocol || input.head.find_first_of("(}])c") == 0;
  if (starts_as_pickle && (has_extension || (has_protocol && input.extension == ".joblib"))) {
    return true;
  }
  if (!has_extension &&
      (!starts_as_pickle || input.source->read_string(input.source->size_bytes() - 1, 1) != ".")) {
    return false;
  }
  try {
    return has_protocol || read_one_save(input.source, 0).end_bytes > 0;
  } catch (const Error& error) {
    rethrow_unless_of_content(error);
    return false;
  }
}

}  // namespace

bool is_pytorch(const Input& input) {
  return is_zip(input.head) ? is_torch_zip(input)
                            : is_legacy_torch(input.head) || is_plain_pickle(input);
}

void read_pytorch(const Input& input, FileIndex& index) {
  Saves saves(index, stem_of(input.path));
  if (is_zip(input.head)) {
    read_torch_zip(input.source, saves);
  } else if (is_legacy_torch(input.head)) {
    read_pickles(input.source, saves);
  } else if (starts_with_protocol(input.head) || is_plain_pickle(input)) {
    index.set_format("pickle");
    read_pickles(input.source, saves);
  } else if (is_torch_tar(input.head)) {
    fail(ErrorKind::Unsupported,
         "this is a tar archive, as the first versions of PyTorch wrote, and is not read; load it "
         "and save it again with torch.save, or unpack it if it holds other files");
  } else {
    fail(ErrorKind::BadInput,
         Hint{"for bare values, pipe it in with {}", {{"raw", "DTYPE[:SHAPE]"}}},
         "not a PyTorch file: it is neither a zip file nor a pickle");
  }
  std::move(saves).finish();
}

}  // namespace tenspect
