#include <algorithm>
#include <array>
#include <bit>
#include <unordered_set>
#include <vector>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/gguf/block_order.hpp"
#include "formats/gguf/gguf_header.hpp"
#include "formats/readers.hpp"
#include "io/paths.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// By ggml's type id. The gaps are retired types.
// clang-format off
constexpr auto kGgmlTypes = std::to_array<DType>({
    /*  0 */ DType::Float32, DType::Float16, DType::Q4_0, DType::Q4_1, DType::Opaque,
    /*  5 */ DType::Opaque, DType::Q5_0, DType::Q5_1, DType::Q8_0, DType::Q8_1,
    /* 10 */ DType::Q2_K, DType::Q3_K, DType::Q4_K, DType::Q5_K, DType::Q6_K,
    /* 15 */ DType::Q8_K, DType::IQ2_XXS, DType::IQ2_XS, DType::IQ3_XXS, DType::IQ1_S,
    /* 20 */ DType::IQ4_NL, DType::IQ3_S, DType::IQ2_S, DType::IQ4_XS, DType::Int8,
    /* 25 */ DType::Int16, DType::Int32, DType::Int64, DType::Float64, DType::IQ1_M,
    /* 30 */ DType::BFloat16, DType::Opaque, DType::Opaque, DType::Opaque, DType::TQ1_0,
    /* 35 */ DType::TQ2_0, DType::Opaque, DType::Opaque, DType::Opaque, DType::MXFP4,
    /* 40 */ DType::NVFP4, DType::Q1_0, DType::Q2_0,
});
// clang-format on

std::int64_t gguf_alignment(const Metadata& metadata) {
  for (const MetadataEntry& entry : metadata) {
    if (entry.key == "general.alignment") {
      const auto* alignment = std::get_if<std::int64_t>(&entry.value.value);
      if (alignment == nullptr) {
        fail("general.alignment is not an integer, so the data cannot be found");
      }
      if (*alignment <= 0 || !std::has_single_bit(static_cast<std::uint64_t>(*alignment))) {
        fail("general.alignment is {}, which is not a power of two", *alignment);
      }
      return *alignment;
    }
  }
  return 32;
}

/// The part of a file after its header.
class GgufData {
 public:
  GgufData(SourcePtr source, const GgufHeader& header, std::int64_t alignment)
      : source_(std::move(source)), byte_order_(header.byte_order) {
    start_bytes_ = checked_multiply(divide_rounding_up(header.size_bytes, alignment), alignment);
    for (const GgufTensorInfo& info : header.tensors) {
      if (std::count(info.shape.begin(), info.shape.end(), 0) == 0) {
        sorted_offsets_.push_back(info.offset_bytes);
      }
    }
    std::sort(sorted_offsets_.begin(), sorted_offsets_.end());
  }

  [[nodiscard]] TensorDescriptor describe(const GgufTensorInfo& info) const {
    TensorDescriptor tensor;
    tensor.dtype = info.ggml_type < kGgmlTypes.size() ? kGgmlTypes[info.ggml_type] : DType::Opaque;
    tensor.layout = Layout::contiguous(info.shape);
    tensor.encoding.byte_order = byte_order_;
    tensor.bytes = {source_, checked_add(start_bytes_, info.offset_bytes), 0};
    if (tensor.layout.element_count() == 0) {
      // A file may end without the padding before an empty tensor.
      tensor.bytes.offset_bytes = std::min(tensor.bytes.offset_bytes, source_->size_bytes());
    }
    if (tensor.dtype == DType::Opaque) {
      tensor.dtype_name = fmt::format("ggml_type_{}", info.ggml_type);
      tensor.unreadable_reason = fmt::format("GGUF type {} is retired or unknown", info.ggml_type);
      tensor.bytes.size_bytes = tensor.layout.element_count() == 0 ? 0 : room_for(info);
      return tensor;
    }
    const DTypeInfo& type = info_of(tensor.dtype);
    if ((info.shape.empty() ? 1 : info.shape.back()) % type.block_elements != 0) {
      fail("the last axis of {} {} is not a multiple of its block of {} elements", type.name,
           list_text(info.shape), type.block_elements);
    }
    tensor.bytes.size_bytes = packed_bytes(tensor.dtype, tensor.layout.element_count());
    source_->require_range(tensor.bytes.offset_bytes, tensor.bytes.size_bytes);
    if (tensor.bytes.size_bytes > room_for(info)) {
      fail("the file is damaged: {} {} needs {}, but the next tensor starts after {}", type.name,
           list_text(info.shape), count_text(tensor.bytes.size_bytes, "byte"),
           count_text(room_for(info)));
    }
    return tensor;
  }

 private:
  /// Up to the next tensor or the end of the file, which is all that is known of the size of an
  /// unknown type.
  [[nodiscard]] std::int64_t room_for(const GgufTensorInfo& info) const {
    const auto next =
        std::upper_bound(sorted_offsets_.begin(), sorted_offsets_.end(), info.offset_bytes);
    const std::int64_t end =
        next == sorted_offsets_.end() ? source_->size_bytes() - start_bytes_ : *next;
    return std::max(end, info.offset_bytes) - info.offset_bytes;
  }

  SourcePtr source_;
  ByteOrder byte_order_;
  std::int64_t start_bytes_ = 0;
  /// Of the tensors that are not empty.
  std::vector<std::int64_t> sorted_offsets_;
};

void add_gguf_metadata(Metadata metadata, FileIndex& index) {
  std::unordered_set<std::string> keys;
  bool has_repeats = false;
  for (MetadataEntry& entry : metadata) {
    if (keys.insert(entry.key).second) {
      index.add_metadata(std::move(entry.key), std::move(entry.value));
    } else if (!std::exchange(has_repeats, true)) {
      index.add_note(fmt::format("metadata keys such as {} repeat; the first value of each is used",
                                 excerpt(entry.key)));
    }
  }
}

/// ggml refuses such a file, and its writer may have padded the header wrongly too.
void note_misaligned_offsets(const GgufHeader& header, std::int64_t alignment, FileIndex& index) {
  for (const GgufTensorInfo& info : header.tensors) {
    if (info.offset_bytes % alignment != 0) {
      index.add_note(fmt::format("{} starts at {}, no multiple of the file's alignment of {}",
                                 excerpt(info.name), info.offset_bytes, alignment));
      return;
    }
  }
}

/// "ggml", "ggmf", "ggjt" or "ggla" as a little-endian number, and then a small number.
bool is_ggml_before_gguf(std::string_view head) {
  const std::string_view magic = head.substr(0, 4);
  return head.size() >= 8 && head[7] == '\0' &&
         (magic == "lmgg" || magic == "fmgg" || magic == "tjgg" || magic == "algg");
}

/// Large models are shared as "NAME.gguf.part1of2" or "NAME.gguf-split-a", cut at any byte.
bool is_named_as_gguf_part(const Input& input) {
  const std::string name = lower_case(file_name_of(input.path));
  return name.find(".gguf.part") != std::string::npos ||
         name.find(".gguf-split-") != std::string::npos;
}

void read_whole_gguf(const Input& input, FileIndex& index) {
  GgufHeader header = read_gguf_header(input.source);
  const std::int64_t alignment = gguf_alignment(header.metadata);
  const GgufData data(input.source, header, alignment);
  std::vector<TensorDescriptor> tensors;
  std::int64_t end_bytes = header.size_bytes;
  for (const GgufTensorInfo& info : header.tensors) {
    tensors.push_back(in_context({}, info.name, [&] { return data.describe(info); }));
    end_bytes =
        std::max(end_bytes, tensors.back().bytes.offset_bytes + tensors.back().bytes.size_bytes);
  }
  if (header.byte_order == ByteOrder::Big) {
    settle_block_order(tensors, index);
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    index.add(header.tensors[i].name, std::move(tensors[i]));
  }
  if (const std::int64_t rest_bytes = input.source->size_bytes() - end_bytes;
      rest_bytes >= alignment) {
    index.skip({},
               fmt::format("{} follow its last tensor, as where split files were joined with cat",
                           count_text(rest_bytes, "byte")),
               SkippedContent::Numbers);
  }
  if (!header.tensors.empty()) {
    index.add_note("shapes are outermost axis first; GGUF's own tools print axes in reverse order");
  }
  note_misaligned_offsets(header, alignment, index);
  add_gguf_metadata(std::move(header.metadata), index);
}

}  // namespace

bool is_gguf(const Input& input) {
  // The middle of the version is zero in either byte order, and never in text.
  return (input.head.starts_with("GGUF") && (input.head.size() < 6 || input.head[5] == '\0')) ||
         is_ggml_before_gguf(input.head) || is_named_as_gguf_part(input);
}

void read_gguf(const Input& input, FileIndex& index) {
  if (is_ggml_before_gguf(input.head)) {
    fail(ErrorKind::Unsupported,
         "is in a GGML format from before GGUF, which is not read (convert it to GGUF)");
  }
  try {
    read_whole_gguf(input, index);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::BadInput || !is_named_as_gguf_part(input)) {
      throw;
    }
    fail(
        "this is one part of a GGUF file that was cut up, or an unfinished download (join all the "
        "parts in order with cat, into one .gguf)");
  }
}

}  // namespace tenspect
