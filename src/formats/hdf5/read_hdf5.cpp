#include <algorithm>
#include <chrono>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/chunked/attributes.hpp"
#include "formats/chunked/zipped.hpp"
#include "formats/hdf5/hdf5_chunks.hpp"
#include "formats/readers.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kHdf5Signature = "\x89HDF\r\n\x1a\n";
/// How far a user block is looked for in a file whose name does not promise HDF5.
constexpr std::int64_t kLongestUnpromisedUserBlockBytes = 64 * kKiB;

/// The signature is at the start, or after a user block of 512, 1,024, 2,048... bytes.
bool has_hdf5_signature(const Source& source, std::int64_t most_offset_bytes) {
  const auto size_bytes = std::ssize(kHdf5Signature);
  for (std::int64_t offset = 0;
       offset <= std::min(most_offset_bytes, source.size_bytes() - size_bytes);
       offset = std::max<std::int64_t>(2 * offset, 512)) {
    if (source.read_string(offset, size_bytes) == kHdf5Signature) {
      return true;
    }
  }
  return false;
}

/// Objects are listed by name, so their headers are read back and forth, which no read-ahead helps.
/// Once those reads have taken as long as all of a remote file would, all of it is fetched.
class ScatteredReads final : public Source {
 public:
  explicit ScatteredReads(const Source& file) : file_(file) {}

  [[nodiscard]] std::int64_t size_bytes() const override { return file_.size_bytes(); }

 private:
  /// A link of 320 Mb/s, which a plan's many connections fill.
  static constexpr std::int64_t kBytesPerMicrosecond = 40;
  /// What a plan keeps ahead, in whatever order it is read.
  static constexpr std::int64_t kLargestFileBytes = 48 * kMiB;

  void read_checked(std::int64_t offset_bytes, std::span<std::byte> out) const override {
    if (plan_.is_empty() && size_bytes() <= kLargestFileBytes &&
        waited_ > std::chrono::microseconds(size_bytes() / kBytesPerMicrosecond)) {
      file_.prefetch(0, size_bytes(), plan_);
    }
    const auto start = std::chrono::steady_clock::now();
    file_.read(offset_bytes, out);
    waited_ += std::chrono::steady_clock::now() - start;
  }

  const Source& file_;
  // One thread lists a file.
  mutable std::chrono::nanoseconds waited_{0};
  mutable ReadPlan plan_;
};

bool is_hdf5_member(const ZipMember& member) {
  return matches_one_of(".h5 .hdf5", extension_of(member.name)) &&
         !member.name.starts_with("__MACOSX/");
}

std::string dotted(std::string name, std::string_view path) {
  for (const std::string_view part : words_of(path, '/')) {
    name = join_name(name, part);
  }
  return name;
}

void explain_opaque(NumpyType& type) {
  if (type.name == "opaque" && type.width_bytes == 2) {
    type = parse_numpy_type("V2");
  } else if (type.dtype == DType::Opaque) {
    type.unreadable_reason = type.name == "string"      ? kStringsReason
                             : type.name == "reference" ? "references have no numeric values"
                             : type.name == "sequence"  ? "sequences of varying length are not read"
                             : type.name == "opaque"    ? "opaque bytes have no numeric values"
                                                        : "no dtype holds numbers of this type";
  }
}

std::vector<TensorDescriptor> describe_hdf5(hdf5::Dataset dataset, const SourcePtr& file,
                                            ChunkBudget& budget) {
  if (dataset.storing == hdf5::Storing::Contiguous) {
    return describe_fields(dataset.records,
                           {file, dataset.offset_bytes, dataset.records.size_bytes()});
  }
  if (dataset.storing == hdf5::Storing::Inline) {
    return describe_fields(dataset.records, whole(memory_source(std::move(dataset.values))));
  }
  return describe_chunked(hdf5::chunked_array_of(std::move(dataset), file), budget);
}

void add_hdf5(const SourcePtr& file, const std::string& prefix, ChunkBudget& budget, Saves& saves) {
  if (!has_hdf5_signature(*file, file->size_bytes())) {
    fail("not an HDF5 file: it lacks the signature");
  }
  hdf5::Listing listing = hdf5::list_file(ScatteredReads(*file));
  for (hdf5::Dataset& dataset : listing.datasets) {
    const std::string name = dotted(prefix, dataset.path);
    for (NumpyField& field : dataset.records.fields) {
      explain_opaque(field.type);
    }
    const NumpyArray records = dataset.records;
    in_context({}, name, [&] {
      add_array(name, records, describe_hdf5(std::move(dataset), file, budget), saves);
    });
  }
  for (MetadataEntry& entry : listing.attributes) {
    add_attribute(dotted(prefix, entry.key), std::move(entry.value), saves);
  }
  for (Skipped& part : listing.skipped) {
    saves.index().skip(dotted(prefix, part.name), std::move(part.reason), part.content);
  }
}

/// Keras saves its weights in a zip file, beside the model's config.
void add_zipped_hdf5(const Input& input, ChunkBudget& budget, Saves& saves) {
  const std::vector<ZipMember> members = members_of_last_zip(input, saves);
  const std::int64_t count = std::ranges::count_if(members, is_hdf5_member);
  if (count == 0) {
    fail("not a Keras model: it is a zip file without model.weights.h5");
  }
  for (const ZipMember& member : members) {
    if (member.name == "model.weights.h5") {
      saves.index().set_format("keras");
    }
    if (is_hdf5_member(member)) {
      const std::string path = std::string(folder_of(member.name)) + stem_of(member.name);
      add_hdf5(source_of(member), count == 1 ? "" : dotted({}, path), budget, saves);
    } else if (member.name != "config.json" && member.name != "metadata.json") {
      saves.skip_member(member, member.name);
    }
  }
}

}  // namespace

bool is_hdf5(const Input& input) {
  if (is_zip(input.head)) {
    return zip_has_member(input, is_hdf5_member);
  }
  const Reader* const promised = reader_for_extension(input.extension);
  return input.head.starts_with(kHdf5Signature) ||
         ((promised == nullptr || promised->recognises == is_hdf5) &&
          has_hdf5_signature(*input.source, promised == nullptr ? kLongestUnpromisedUserBlockBytes
                                                                : input.source->size_bytes()));
}

void read_hdf5(const Input& input, FileIndex& index) {
  Saves saves(index, stem_of(input.path));
  ChunkBudget budget([&](double) { return static_cast<double>(input.source->size_bytes()); });
  is_zip(input.head) ? add_zipped_hdf5(input, budget, saves)
                     : add_hdf5(input.source, {}, budget, saves);
  std::move(saves).finish();
}

}  // namespace tenspect
