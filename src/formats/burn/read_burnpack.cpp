#include <algorithm>
#include <optional>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/burn/burn_dtype.hpp"
#include "formats/readers.hpp"

namespace tenspect {
namespace {

/// "BURN" as a little-endian number.
constexpr std::string_view kBurnpackMagic = "NRUB";
constexpr std::int64_t kBurnpackAlignment = 256;
/// Burn itself stops at 100,000 tensors.
constexpr Limit kBurnpackEntryLimit{"tensors or metadata entries in a burnpack", 1'000'000};

struct BurnpackEntry {
  std::string name;
  BurnDType dtype;
  Shape shape;
  /// From the start of the data.
  std::int64_t begin_bytes = 0;
  std::int64_t end_bytes = 0;
};

BurnpackEntry read_burnpack_entry(TokenReader& reader, const std::string& name) {
  std::optional<BurnDType> dtype;
  std::optional<Shape> shape;
  std::vector<std::int64_t> offsets;
  for (PackedToken fields = reader.next_map(); reader.has_more(fields);) {
    const std::string key = reader.next_key();
    if (key == "dtype") {
      dtype = read_burn_dtype(reader);
    } else if (key == "shape") {
      shape = read_burn_shape(reader);
    } else if (key == "data_offsets") {
      offsets = reader.sizes_in(reader.next());
    } else {
      reader.skip_rest(reader.next());
    }
  }
  if (!dtype || !shape || offsets.size() != 2 || offsets[0] > offsets[1]) {
    fail("its entry needs a dtype, a shape and two rising data_offsets");
  }
  return {name, std::move(*dtype), std::move(*shape), offsets[0], offsets[1]};
}

std::vector<BurnpackEntry> read_burnpack_entries(TokenReader& reader) {
  std::vector<BurnpackEntry> entries;
  for (PackedToken tensors = reader.next_map(); reader.has_more(tensors);) {
    require_within(kBurnpackEntryLimit, std::ssize(entries) + 1);
    const std::string name = reader.next_key();
    entries.push_back(in_context({}, name, [&] { return read_burnpack_entry(reader, name); }));
  }
  return entries;
}

/// Values are text, or numbers wrapped in their type, as in `{"Int": 3}`.
void add_burnpack_metadata(TokenReader& reader, std::string_view prefix, std::int64_t& count,
                           FileIndex& index) {
  for (PackedToken entries = reader.next_map(); reader.has_more(entries);) {
    require_within(kBurnpackEntryLimit, ++count);
    const std::string key = reader.next_key();
    PackedToken wrapper = reader.next();
    PackedToken value = wrapper;
    if (wrapper.kind == PackedTokenKind::Map && reader.has_more(wrapper)) {
      reader.skip_rest(reader.next());
      value = reader.next();
      reader.skip_rest(value);
    }
    reader.skip_rest(wrapper);
    if (value.kind == PackedTokenKind::Value) {
      add_burn_scalar(join_name(prefix, key), std::move(value.scalar), index);
    } else {
      index.skip(join_name(prefix, key), "it is neither a tensor nor one value",
                 SkippedContent::Numbers);
    }
  }
}

std::vector<BurnpackEntry> read_burnpack_header(const ByteRange& cbor, FileIndex& index) {
  TokenReader reader(window_source(cbor), TokenSyntax::Cbor);
  std::optional<std::vector<BurnpackEntry>> entries;
  std::int64_t metadata_count = 0;
  for (PackedToken sections = reader.next_map(); reader.has_more(sections);) {
    const std::string section = reader.next_key();
    if (section == "tensors") {
      entries = read_burnpack_entries(reader);
    } else if (section == "metadata" || section == "scalars") {
      add_burnpack_metadata(reader, section == "scalars" ? "scalars" : "", metadata_count, index);
    } else {
      const PackedToken unknown = reader.next();
      reader.skip_rest(unknown);
      index.skip(
          section, "this section of the header is unknown",
          unknown.kind == PackedTokenKind::Value ? SkippedContent::Other : SkippedContent::Numbers);
    }
  }
  if (!entries) {
    fail("the burnpack header is damaged: it has no 'tensors'");
  }
  return std::move(*entries);
}

/// Burn 0.19 packs the data right after the header, and later releases align it, under one version
/// number. In both the file ends with the last tensor, which tells them apart.
std::int64_t burnpack_data_start(const std::vector<BurnpackEntry>& entries,
                                 std::int64_t header_end_bytes, std::int64_t file_bytes) {
  std::int64_t data_bytes = 0;
  std::int64_t used_bytes = 0;
  for (const BurnpackEntry& entry : entries) {
    data_bytes = std::max(data_bytes, entry.end_bytes);
    used_bytes = checked_add(used_bytes, entry.end_bytes - entry.begin_bytes);
  }
  const bool has_gaps = used_bytes < data_bytes;
  if (data_bytes == 0 || (!has_gaps && file_bytes - data_bytes == header_end_bytes)) {
    return header_end_bytes;
  }
  const std::int64_t aligned_start =
      divide_rounding_up(header_end_bytes, kBurnpackAlignment) * kBurnpackAlignment;
  const bool is_aligned = std::all_of(entries.begin(), entries.end(), [](const auto& entry) {
    return entry.begin_bytes % kBurnpackAlignment == 0;
  });
  const std::int64_t needed =
      checked_add(is_aligned ? aligned_start : header_end_bytes, data_bytes);
  if (file_bytes - data_bytes != aligned_start && file_bytes != needed) {
    fail("the file {}: it has {}, and its tensors end at {}",
         file_bytes < needed ? "is cut off" : "is too long to tell where its data starts",
         count_text(file_bytes, "byte"), count_text(needed));
  }
  return file_bytes - data_bytes;
}

}  // namespace

bool is_burnpack(const Input& input) {
  return input.head.starts_with(kBurnpackMagic) && (input.head.size() < 6 || input.head[5] == '\0');
}

void read_burnpack(const Input& input, FileIndex& index) {
  SourceReader reader(input.source);
  if (reader.read_string(std::ssize(kBurnpackMagic)) != kBurnpackMagic) {
    fail("is not a burnpack file: it does not start with '{}'", kBurnpackMagic);
  }
  if (const auto version = reader.read_number<std::uint16_t>(); version != 1) {
    fail(ErrorKind::Unsupported, "is burnpack version {}; version 1 is read", version);
  }
  const std::int64_t cbor_bytes = reader.read_number<std::uint32_t>();
  input.source->require_range(reader.position_bytes(), cbor_bytes);
  require_within(kHeaderLimit, cbor_bytes);

  const std::vector<BurnpackEntry> entries =
      read_burnpack_header({input.source, reader.position_bytes(), cbor_bytes}, index);
  const std::int64_t start_bytes = burnpack_data_start(
      entries, reader.position_bytes() + cbor_bytes, input.source->size_bytes());
  for (const BurnpackEntry& entry : entries) {
    const ByteRange bytes{input.source, start_bytes + entry.begin_bytes,
                          entry.end_bytes - entry.begin_bytes};
    index.add(entry.name, in_context({}, entry.name, [&] {
                return describe_burn_tensor(entry.dtype, entry.shape, bytes);
              }));
  }
}

}  // namespace tenspect
