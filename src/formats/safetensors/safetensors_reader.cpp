#include <algorithm>

#include "base/byte_order.hpp"
#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/readers.hpp"
#include "formats/safetensors/safetensors_dtype.hpp"
#include "formats/safetensors/safetensors_header.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kSafetensorsLengthBytes = 8;

TensorDescriptor describe_safetensor(const SafetensorsEntry& entry, const SourcePtr& source,
                                     std::int64_t data_start_bytes) {
  if (!entry.dtype || !entry.shape || !entry.data_offsets) {
    fail("its entry in the safetensors header has no \"{}\"", !entry.dtype   ? "dtype"
                                                              : !entry.shape ? "shape"
                                                                             : "data_offsets");
  }
  const std::vector<std::int64_t>& offsets = *entry.data_offsets;
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    fail("its data_offsets {} are not a begin and an end", list_text(offsets));
  }
  TensorDescriptor descriptor{
      .layout = Layout::contiguous(*entry.shape),
      .bytes = {source, checked_add(data_start_bytes, offsets[0]), offsets[1] - offsets[0]}};
  const auto* const known =
      std::find_if(kSafetensorsDTypes.begin(), kSafetensorsDTypes.end(),
                   [&](const SafetensorsDType& row) { return row.name == *entry.dtype; });
  if (known == kSafetensorsDTypes.end()) {
    descriptor.dtype_name = excerpt(*entry.dtype);
    descriptor.unreadable_reason = "the safetensors dtype " + descriptor.dtype_name + " is unknown";
    return descriptor;
  }
  descriptor.dtype = known->dtype;
  if (descriptor.layout.element_count() % info_of(known->dtype).block_elements != 0) {
    fail("{} {} does not fill a whole number of bytes", name_of(known->dtype),
         list_text(*entry.shape));
  }
  const std::int64_t needed = packed_bytes(known->dtype, descriptor.layout.element_count());
  if (needed != descriptor.bytes.size_bytes) {
    fail("{} {} takes {}, but its data_offsets {} span {}", name_of(known->dtype),
         list_text(*entry.shape), count_text(needed, "byte"), list_text(offsets),
         count_text(descriptor.bytes.size_bytes));
  }
  return descriptor;
}

/// The format allows no byte that is in two tensors or in none.
void require_exact_cover(std::vector<SafetensorsEntry> entries, std::int64_t data_bytes) {
  std::sort(entries.begin(), entries.end(), [](const auto& left, const auto& right) {
    return *left.data_offsets < *right.data_offsets;
  });
  std::int64_t covered_bytes = 0;
  for (const SafetensorsEntry& entry : entries) {
    const std::int64_t begin = entry.data_offsets->front();
    if (begin != covered_bytes) {
      throw Error(fmt::format("its data starts at {}, but the data before it ends at {} ({})",
                              begin, covered_bytes, begin < covered_bytes ? "an overlap" : "a gap"),
                  {}, entry.name);
    }
    covered_bytes = entry.data_offsets->back();
  }
  if (covered_bytes != data_bytes) {
    fail("the file is too long: it has {} after its last tensor",
         count_text(data_bytes - covered_bytes, "byte"));
  }
}

}  // namespace

bool is_safetensors(const Input& input) {
  const std::string_view head = input.head;
  return std::ssize(head) > kSafetensorsLengthBytes &&
         load<std::uint64_t>(head.data()) < 4 * kGiB &&
         trimmed(head.substr(kSafetensorsLengthBytes)).starts_with('{');
}

void read_safetensors(const Input& input, FileIndex& index) {
  const auto length =
      load<std::uint64_t>(input.source->read_string(0, kSafetensorsLengthBytes).data());
  if (length >= 4 * kGiB && !input.head.substr(kSafetensorsLengthBytes).starts_with('{')) {
    fail("this is not a safetensors file: it starts with no header length and JSON object");
  }
  const std::int64_t header_bytes = checked_signed(length);
  require_within(kHeaderLimit, header_bytes);
  SafetensorsHeader header =
      parse_safetensors_header(input.source->read_string(kSafetensorsLengthBytes, header_bytes));
  const std::int64_t data_start_bytes = kSafetensorsLengthBytes + header_bytes;
  for (const SafetensorsEntry& entry : header.entries) {
    index.add(entry.name, in_context({}, entry.name, [&] {
                return describe_safetensor(entry, input.source, data_start_bytes);
              }));
  }
  require_exact_cover(std::move(header.entries), input.source->size_bytes() - data_start_bytes);
  for (MetadataEntry& entry : header.metadata) {
    index.add_metadata(std::move(entry.key), std::move(entry.value));
  }
}

}  // namespace tenspect
