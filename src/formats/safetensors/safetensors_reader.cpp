#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_order.hpp"
#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/readers.hpp"
#include "formats/safetensors/safetensors_dtype.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kSafetensorsLengthBytes = 8;

/// A field is empty if the header lacks it.
struct SafetensorsEntry {
  std::string name;
  std::optional<std::string> dtype;
  std::optional<Shape> shape;
  std::optional<std::vector<std::int64_t>> data_offsets;
};

struct SafetensorsHeader {
  /// In the header's order, repeated names included.
  std::vector<SafetensorsEntry> entries;
  Metadata metadata;
};

/// Reads events rather than a tree, which would be larger and would merge repeated names.
class SafetensorsHeaderEvents final : public nlohmann::json::json_sax_t {
 public:
  SafetensorsHeader header;

  bool start_object(std::size_t /*size*/) override {
    if (depth_ == kEntry && !is_metadata()) {
      require_within(kTensorCountLimit, std::ssize(header.entries) + 1);
      header.entries.push_back({name_});
    } else if (depth_ >= kField) {
      reject_unless_ignored();
    }
    return descend();
  }

  bool start_array(std::size_t /*size*/) override {
    if (depth_ == kField && list() != nullptr && !*list()) {
      list()->emplace();
    } else {
      reject_unless_ignored();
    }
    return descend();
  }

  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }

  bool key(std::string& text) override {
    if (depth_ <= kField) {
      (depth_ == kEntry ? name_ : field_) = text;
    }
    return true;
  }

  bool string(std::string& text) override {
    if (depth_ == kField && is_metadata()) {
      header.metadata.push_back({field_, {text}});
    } else if (depth_ == kField && field_ == "dtype" && !header.entries.back().dtype) {
      header.entries.back().dtype = text;
    } else {
      reject_unless_ignored();
    }
    return true;
  }

  bool number_unsigned(std::uint64_t number) override {
    if (depth_ != kNumber || list() == nullptr) {
      return reject_unless_ignored();
    }
    in_context({}, name_, [&] {
      require_within(kRankLimit, std::ssize(**list()) + 1);
      (*list())->push_back(checked_signed(number));
    });
    return true;
  }

  bool null() override { return (depth_ == kEntry && is_metadata()) || reject_unless_ignored(); }
  bool boolean(bool /*value*/) override { return reject_unless_ignored(); }
  bool number_integer(std::int64_t /*value*/) override { return reject_unless_ignored(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override {
    return reject_unless_ignored();
  }
  bool binary(binary_t& /*value*/) override { return reject_unless_ignored(); }

  bool parse_error(std::size_t position, const std::string& token,
                   const nlohmann::json::exception& /*error*/) override {
    fail("the safetensors header is not valid JSON at its byte {}, near '{}'", position,
         excerpt(token, 20));
  }

 private:
  // What a value is, by the number of containers around it.
  static constexpr int kEntry = 1;
  static constexpr int kField = 2;
  static constexpr int kNumber = 3;

  [[nodiscard]] bool is_metadata() const { return name_ == kSafetensorsMetadataKey; }

  /// The list that the current field names, or null.
  [[nodiscard]] std::optional<std::vector<std::int64_t>>* list() {
    if (is_metadata() || (field_ != "shape" && field_ != "data_offsets")) {
      return nullptr;
    }
    return field_ == "shape" ? &header.entries.back().shape : &header.entries.back().data_offsets;
  }

  bool descend() {
    require_within(kNestingLimit, ++depth_);
    return true;
  }

  /// Anything may stand in a field that the format does not define.
  bool reject_unless_ignored() {
    if (depth_ < kEntry) {
      fail("the safetensors header is not a JSON object");
    }
    if (is_metadata()) {
      fail("the safetensors header's {} must map strings to strings", kSafetensorsMetadataKey);
    }
    if (depth_ == kEntry) {
      throw Error("its entry in the safetensors header is not an object", {}, name_);
    }
    if (field_ == "dtype" || list() != nullptr) {
      throw Error(fmt::format("its \"{}\" must be one {}", field_,
                              field_ == "dtype" ? "string" : "list of whole numbers from 0 up"),
                  {}, name_);
    }
    return true;
  }

  int depth_ = 0;
  std::string name_;
  std::string field_;
};

SafetensorsHeader parse_safetensors_header(std::string_view json) {
  // The JSON parser would take it for the end.
  if (const std::size_t nul = json.find('\0'); nul != std::string_view::npos) {
    fail("the safetensors header is not valid JSON: its byte {} is a NUL", nul + 1);
  }
  SafetensorsHeaderEvents events;
  nlohmann::json::sax_parse(json.begin(), json.end(), &events);
  return std::move(events.header);
}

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
void require_exact_cover(std::vector<SafetensorsEntry> entries, std::int64_t data_start_bytes,
                         std::int64_t file_bytes) {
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
  if (const std::int64_t end_bytes = data_start_bytes + covered_bytes; end_bytes != file_bytes) {
    fail(
        "the file has {} after its last tensor, which safetensors loaders refuse (if they are not "
        "needed, cut a copy to length with truncate -s {})",
        count_text(file_bytes - end_bytes, "byte"), end_bytes);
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
  require_exact_cover(std::move(header.entries), data_start_bytes, input.source->size_bytes());
  for (MetadataEntry& entry : header.metadata) {
    index.add_metadata(std::move(entry.key), std::move(entry.value));
  }
}

}  // namespace tenspect
