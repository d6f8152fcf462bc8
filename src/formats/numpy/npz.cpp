#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/numpy/npy.hpp"
#include "formats/numpy/npy_header.hpp"
#include "formats/readers.hpp"
#include "formats/writers.hpp"
#include "io/codecs/zip_reader.hpp"
#include "io/codecs/zip_writer.hpp"
#include "io/url.hpp"
#include "tensor/passes/writing.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kNpzSuffix = ".npy";
/// Marks a member whose name `read_npz` must decode.
constexpr std::string_view kNpzEncodedComment = "percent-encoded name";

// Each field in a header becomes a tensor, so a small file may not inflate to many headers.
constexpr Limit kNpzHeadersLimit{"bytes of headers in a .npz, beyond 16 times its size", kMiB};
constexpr std::int64_t kNpzHeadersFreeRatio = 16;

/// Whether a zip file can hold `name`, and unzipping keeps it inside the folder on any system.
bool is_safe_member_name(const std::string& name) {
  std::string path = "/" + name;
  std::replace(path.begin(), path.end(), '\\', '/');
  const bool is_absolute = path.starts_with("//") || path.find(":/") == 2;
  return !is_absolute && path.find("/../") == std::string::npos &&
         name.find('\0') == std::string::npos && valid_utf8(name) == name;
}

std::string percent_encoded(std::string_view name) {
  std::string encoded;
  for (const char character : name) {
    const auto code = static_cast<unsigned char>(character);
    if (code < ' ' || code > '~' ||
        std::string_view("%/:\\").find(character) != std::string::npos) {
      encoded += fmt::format("%{:02X}", code);
    } else {
      encoded += character;
    }
  }
  return encoded;
}

std::string npz_key_of(const ZipMember& member) {
  std::string_view key = member.name;
  key.remove_suffix(key.ends_with(kNpzSuffix) ? kNpzSuffix.size() : 0);
  return member.comment == kNpzEncodedComment ? url_decoded(key) : std::string(key);
}

/// Empty if the member is not an array. Like NumPy, it goes by the content too.
std::optional<NpySave> read_npz_member(const ZipMember& member, PickleSpending& spending) {
  const SourcePtr source = source_of(member);
  // Nearly every header has this size, and a deflated member is best not read beyond it.
  const std::string head = source->read_string(0, std::min<std::int64_t>(128, member.size_bytes));
  // macOS adds a twin of each file to the archives that it makes.
  const bool is_named_as_array =
      member.name.ends_with(kNpzSuffix) && !member.name.starts_with("__MACOSX/");
  if (!is_named_as_array && !head.starts_with(kNpyMagic)) {
    return std::nullopt;
  }
  return read_npy_save(source, head, spending);
}

class NpzReader {
 public:
  NpzReader(Saves& saves, std::int64_t file_bytes)
      : saves_(saves),
        spending_{.file_bytes = file_bytes},
        excess_bytes_(-kNpzHeadersFreeRatio * file_bytes) {}

  void add_archive(const std::vector<ZipMember>& members) {
    const std::string prefix = saves_.begin_save();
    std::unordered_map<std::string_view, const ZipMember*> last_named;
    ReadPlan reads;
    for (const ZipMember& member : members) {
      last_named[member.name] = &member;
      member.saved.prefetch(0, kKiB, reads);
    }
    for (const ZipMember& member : members) {
      std::string key = npz_key_of(member);
      // As in np.load, the key "a" means a member "a" before it means "a.npy".
      if (key != member.name && !key.ends_with(kNpzSuffix) && last_named.contains(key)) {
        key = member.name;
      }
      key = join_name(prefix, key);
      if (last_named.at(member.name) == &member) {
        add_member(member, key);
      } else {
        saves_.index().skip(key, "a later member of the same name replaces this one",
                            SkippedContent::Other);
      }
    }
  }

  /// Throws `Error` if the file has members, and none could be read.
  void require_array() const {
    if (refusal_ && !has_array_) {
      throw Error(*refusal_);
    }
  }

 private:
  void add_member(const ZipMember& member, const std::string& name) {
    std::optional<NpySave> save;
    try {
      save = in_context({}, name, [&] { return read_npz_member(member, spending_); });
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) {
        throw;
      }
      refusal_ = error;
      saves_.index().skip(name, error.message(), SkippedContent::Numbers);
      return;
    }
    if (!save) {
      if (!refusal_) {
        refusal_.emplace(ErrorKind::Unsupported,
                         fmt::format("the zip file holds neither .npy arrays nor PyTorch's "
                                     "data.pkl, only files such as '{}'",
                                     printable(excerpt(member.name))));
      }
      saves_.skip_member(member, name);
      return;
    }
    has_array_ = true;
    excess_bytes_ += save->content.header_bytes;
    require_within(kNpzHeadersLimit, excess_bytes_);
    if (const std::int64_t tail_bytes = member.size_bytes - save->content.size_bytes;
        tail_bytes > 0) {
      saves_.index().skip(name,
                          fmt::format("ignored {} after the array", count_text(tail_bytes, "byte")),
                          SkippedContent::Numbers);
    }
    add_npy(saves_, name, std::move(*save), spending_);
  }

  Saves& saves_;
  PickleSpending spending_;
  std::int64_t excess_bytes_;
  bool has_array_ = false;
  std::optional<Error> refusal_;
};

/// np.load takes the key "a.npy" for the member of "a", so those two cannot be saved together.
void require_distinct_npz_key(const std::string& key, std::unordered_set<std::string>& taken) {
  if (!taken.insert(key).second || !taken.insert(key + std::string(kNpzSuffix)).second) {
    fail(ErrorKind::BadInput, Hint{"change one with {}", {{"rename"}}},
         "two tensors would be saved as '{}', or under names that np.load takes for one",
         printable(key));
  }
}

}  // namespace

bool is_npz(const Input& input) { return is_zip(input.head) && !is_pytorch(input); }

void read_npz(const Input& input, FileIndex& index) {
  if (!is_zip(input.head)) {
    fail("not a .npz file: it does not start as a zip file does");
  }
  const ZipListing listing = list_zip(input.source);
  Saves saves(index, {});
  NpzReader reader(saves, input.source->size_bytes());
  for (const std::vector<ZipMember>& members : listing.archives) {
    reader.add_archive(members);
  }
  reader.require_array();
  saves.skip_bytes(listing.unlisted_bytes);
  std::move(saves).finish();
}

void write_npz(OutputFile& file, const NamedTensors& tensors, const Metadata& /*metadata*/) {
  ZipWriter zip(file);
  std::unordered_set<std::string> keys;
  for (const NamedTensors::Entry& entry : tensors) {
    in_context(entry.tensor.provenance().file, entry.id, [&] {
      const bool is_safe = is_safe_member_name(entry.id);
      const std::string key = is_safe ? entry.id : percent_encoded(entry.id);
      require_distinct_npz_key(key, keys);
      const std::string header = npy_header_bytes(entry.tensor.dtype(), entry.tensor.shape());
      zip.begin_member(key + std::string(kNpzSuffix),
                       std::string(is_safe ? "" : kNpzEncodedComment),
                       checked_add(std::ssize(header), entry.tensor.size_bytes()));
      zip.append(bytes_of(header));
      stream_packed(entry.tensor, [&](std::span<const std::byte> bytes) { zip.append(bytes); });
    });
  }
  zip.finish();
}

}  // namespace tenspect
