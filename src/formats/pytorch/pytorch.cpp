#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "formats/pytorch/torch_zip.hpp"
#include "formats/readers.hpp"
#include "io/codecs/zip_reader.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kTorchPickleName = "data.pkl";

struct TorchZipKind {
  /// The member that tells it. What comes before that in its path is the top folder.
  std::string_view sign;
  std::string_view format;
  void (*add)(TorchZip&, const std::string& prefix);
};

/// A package may hold a "data.pkl" too.
constexpr auto kTorchZipKinds = std::to_array<TorchZipKind>({
    {"archive_format", "pt2", add_torch_export},
    {"serialized_exported_program.json", "pt2", add_torch_export},
    {".data/extern_modules", "torch-package", add_torch_package},
    {kTorchPickleName, "pytorch", add_torch_save},
});

/// The kind and the top folder; a null kind if the archive is not PyTorch's.
std::pair<const TorchZipKind*, std::string_view> kind_of_torch_zip(
    const std::vector<ZipMember>& members) {
  for (const TorchZipKind& kind : kTorchZipKinds) {
    if (const ZipMember* sign = find_topmost(members, kind.sign)) {
      return {&kind, std::string_view(sign->name).substr(0, sign->name.size() - kind.sign.size())};
    }
  }
  return {};
}

bool has_torch_archive(const ZipListing& listing) {
  return std::ranges::any_of(listing.archives, [](const std::vector<ZipMember>& members) {
    return kind_of_torch_zip(members).first != nullptr;
  });
}

void read_torch_zip(const SourcePtr& source, Scrutiny scrutiny, Saves& saves) {
  const ZipListing listing = list_zip(source);
  PickleSpending spending{.file_bytes = source->size_bytes()};
  bool is_torch = false;
  for (const std::vector<ZipMember>& members : listing.archives) {
    const auto [kind, folder] = kind_of_torch_zip(members);
    if (kind != nullptr) {
      is_torch = true;
      saves.index().set_format(std::string(kind->format));
    }
    if (NamedTensors& tensors = saves.index().tensors(); tensors.empty()) {
      tensors.reserve(2 * members.size());  // A sparse table spares cache misses.
    }
    TorchZip zip(members, folder, spending, saves);
    const std::string prefix = saves.begin_save();
    (kind != nullptr ? kind->add : add_torch_save)(zip, prefix);
    if (kind != nullptr && kind->format == "pt2" && scrutiny == Scrutiny::FindNonFinite) {
      add_non_finite_example_inputs(zip, prefix);
    }
  }
  if (!is_torch) {
    fail("not a PyTorch file: it is a zip file without {}", kTorchPickleName);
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
  if (matches_one_of("data.pkl */data.pkl */.data/*.storage */data/weights/*",
                     std::string(first_name))) {
    return true;
  }
  if (first_name.ends_with(".npy")) {
    return false;
  }
  try {
    return has_torch_archive(list_zip(input.source));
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
    read_torch_zip(input.source, input.options.scrutiny, saves);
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
