#include <algorithm>

#include "base/fail.hpp"
#include "base/limits.hpp"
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

/// The members of a zip file that `torch.save` or `torch.jit.save` wrote.
class TorchArchive {
 public:
  explicit TorchArchive(const SourcePtr& source) : members_(list_zip(source)) {
    const ZipMember* pickle = find_torch_pickle(members_);
    if (pickle == nullptr) {
      fail("not a PyTorch file: it is a zip file without {}", kTorchPickleName);
    }
    folder_ = folder_of(pickle->name);
  }

  [[nodiscard]] const ZipMember* find(const std::string& name) const {
    const std::string path = folder_ + name;
    const auto found = std::find_if(members_.begin(), members_.end(),
                                    [&](const ZipMember& member) { return member.name == path; });
    return found == members_.end() ? nullptr : &*found;
  }

  /// For the pickle `record`.pkl, whose storages are in the folder `record`.
  [[nodiscard]] Pickle pickle(const std::string& record) const {
    const ZipMember& member = *find(record + ".pkl");
    require_within(kInflatedPickleLimit,
                   member.size_bytes - kPickleFreeRatio * member.saved.size_bytes);
    SourceReader reader(source_of(member));
    return Pickle(reader);
  }

  [[nodiscard]] TorchStorages storages(const std::string& record) const {
    TorchStorages storages{{}, byte_order()};
    const std::string prefix = folder_ + record + '/';
    for (const ZipMember& member : members_) {
      if (member.name.starts_with(prefix) &&
          !storages.by_key.emplace(member.name.substr(prefix.size()), content_of(member)).second) {
        fail("the zip file has two members named '{}'", printable(excerpt(member.name)));
      }
    }
    return storages;
  }

 private:
  [[nodiscard]] ByteOrder byte_order() const {
    const ZipMember* member = find("byteorder");
    if (member == nullptr) {
      return ByteOrder::Little;
    }
    const std::string text =
        source_of(*member)->read_string(0, std::min<std::int64_t>(member->size_bytes, 16));
    if (text != "little" && text != "big") {
      fail("its byte order is '{}', which is neither little nor big", printable(text));
    }
    return text == "big" ? ByteOrder::Big : ByteOrder::Little;
  }

  std::vector<ZipMember> members_;
  std::string folder_;
};

void read_torch_zip(const Input& input, FileIndex& index) {
  const TorchArchive archive(input.source);
  const std::string stem = stem_of(input.path);
  add_checkpoint(archive.pickle("data"), archive.storages("data"), {}, stem, index);
  // TorchScript keeps the tensors of traced and frozen code apart.
  if (archive.find("constants.pkl") != nullptr) {
    const Pickle constants = archive.pickle("constants");
    if (!constants.root().items().empty()) {
      add_checkpoint(constants, archive.storages("constants"), "CONSTANTS", stem, index);
    }
  }
}

bool is_torch_tar(std::string_view head) {
  constexpr std::size_t kTarMagicOffset = 257;
  return head.size() > kTarMagicOffset && head.substr(kTarMagicOffset).starts_with("ustar");
}

bool starts_as_pickle(std::string_view head) {
  return head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5 &&
         std::string_view("\x95}]c(").find(head[2]) != std::string_view::npos;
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
    return find_torch_pickle(list_zip(input.source)) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

/// Three bytes are too few to tell a pickle by, so its extension or its last opcode must agree.
bool is_plain_pickle(const Input& input) {
  return starts_as_pickle(input.head) &&
         (input.extension == ".pkl" || input.extension == ".pickle" ||
          input.source->read_string(input.source->size_bytes() - 1, 1) == ".");
}

}  // namespace

bool is_pytorch(const Input& input) {
  return is_zip(input.head) ? is_torch_zip(input)
                            : is_legacy_torch(input.head) || is_plain_pickle(input);
}

void read_pytorch(const Input& input, FileIndex& index) {
  if (is_zip(input.head)) {
    read_torch_zip(input, index);
  } else if (is_legacy_torch(input.head)) {
    const LegacyTorchFile file = read_legacy_torch(input.source);
    add_checkpoint(file.pickle, file.storages, {}, stem_of(input.path), index);
  } else if (starts_as_pickle(input.head)) {
    SourceReader reader(input.source);
    const Pickle pickle(reader);
    index.set_format("pickle");
    add_checkpoint(pickle, {}, {}, stem_of(input.path), index);
    if (reader.remaining_bytes() > 0) {
      index.skip({},
                 fmt::format("ignored {} after the first pickle",
                             count_text(reader.remaining_bytes(), "byte")),
                 SkippedContent::Numbers);
    }
  } else if (is_torch_tar(input.head)) {
    fail(
        "this is a tar archive, as the first versions of PyTorch wrote, and is not read; load it "
        "and save it again with torch.save, or unpack it if it holds other files");
  } else {
    fail(
        "not a PyTorch file: it is neither a zip file nor a pickle of protocol 2 to 5 (for bare "
        "values, pipe it in with --raw DTYPE[:SHAPE])");
  }
}

}  // namespace tenspect
