#include "formats/zarr/zarr_array.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/zarr/zarr_filters.hpp"
#include "formats/zarr/zarr_json.hpp"
#include "formats/zarr/zarr_type.hpp"
#include "kernels/packing.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// A record is held in memory to fill missing chunks with.
constexpr Limit kZarrRecordLimit{"record size in bytes of a Zarr array", 64 * kKiB};
constexpr Limit kZarrCodecLimit{"codecs of a Zarr array", 16};

/// Follows an array through its codecs, in the order in which they encode.
class ZarrCodecChain {
 public:
  /// `array` has its records, in the order of the tensor's axes.
  explicit ZarrCodecChain(ChunkedArray& array) : array_(array), order_(array.records.shape.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    if (array.records.fields[0].name.empty()) {
      type_ = array.records.fields[0].type;
    }
  }

  void read_version_2(const JsonTree& document) {
    chunk_ = zarr_integers(document, "chunks");
    filing_.separator = separator_of(document.member("dimension_separator"), '.');
    const std::string& order = document.member("order").text;
    if (order != "C" && order != "F") {
      fail("the Zarr metadata is damaged: its order is neither C nor F");
    }
    if (order == "F") {
      std::ranges::reverse(order_);
    }
    for (const JsonTree& filter : document.member("filters").children) {
      add(ZarrExtension(filter));
    }
    if (const JsonTree& compressor = document.member("compressor");
        compressor.kind != JsonTree::Kind::Null) {
      add(ZarrExtension(compressor));
    }
  }

  void read_version_3(const JsonTree& document) {
    const ZarrExtension grid(document.member("chunk_grid"));
    if (grid.name != "regular") {
      grid.refuse("chunk grid");
    }
    chunk_ = zarr_integers(*grid.settings, "chunk_shape");
    const ZarrExtension keys(document.member("chunk_key_encoding"));
    if (keys.name != "default" && keys.name != "v2") {
      keys.refuse("key encoding");
    }
    filing_.has_prefix = keys.name == "default";
    filing_.separator = separator_of(keys["separator"], filing_.has_prefix ? '/' : '.');
    for (const JsonTree& transformer : document.member("storage_transformers").children) {
      ZarrExtension(transformer).refuse("storage transformer");
    }
    add_all(document.member("codecs"));
  }

  /// For an array that is one shard.
  void read_shard(const JsonTree& sharding) {
    chunk_ = array_.records.shape;
    add_sharding(ZarrExtension(sharding));
  }

  void finish(const ZarrFolder& folder, bool are_files_sequential) && {
    static_cast<void>(cell_counts(array_.records.shape, chunk_));
    array_.axes.resize(order_.size());
    array_.chunk.resize(order_.size());
    const Shape shape = array_.records.shape;
    filing_.chunk_bytes = static_cast<double>(array_.records.record_bytes);
    for (std::size_t stored = 0; stored < order_.size(); ++stored) {
      array_.axes[order_[stored]] = stored;
      array_.chunk[stored] = chunk_[order_[stored]];
      array_.records.shape[stored] = shape[order_[stored]];
      filing_.chunk_bytes *= static_cast<double>(chunk_[stored]);
    }
    if (array_.steps.empty() && are_files_sequential) {
      array_.steps.push_back(whole_chunk_step());
    }
    filing_.axes = array_.axes;
    filing_.is_read_in_parts = array_.steps.empty() || !filing_.shardings.empty();
    array_.finder = zarr_chunks(folder, std::move(filing_));
  }

 private:
  static char separator_of(const JsonTree& stated, char usual) {
    if (!stated.text.empty() && stated.text != "." && stated.text != "/") {
      fail("the Zarr metadata is damaged: its separator is neither . nor /");
    }
    return stated.text.empty() ? usual : stated.text[0];
  }

  static ByteOrder byte_order_of(const ZarrExtension& bytes) {
    const std::string& endian = bytes["endian"].text;
    if (!endian.empty() && endian != "little" && endian != "big") {
      bytes.refuse("codec", "with that byte order");
    }
    return endian == "big" ? ByteOrder::Big : ByteOrder::Little;
  }

  void add_all(const JsonTree& codecs) {
    if (codecs.children.empty()) {
      fail("the Zarr metadata is damaged: it lists no codecs");
    }
    for (const JsonTree& each : codecs.children) {
      const ZarrExtension codec(each);
      if (codec.name == "sharding_indexed") {
        if (follows_order_) {
          codec.refuse("codec", "after a filter that follows the elements' order");
        }
        &each == &codecs.children.back() ? add_sharding(codec) : add_whole_shards(each);
      } else if (codec.name == "transpose") {
        add_transpose(codec);
      } else if (codec.name == "bytes" || codec.name == "endian") {
        add_byte_order(byte_order_of(codec));
      } else {
        add(codec);
      }
    }
  }

  void add(const ZarrExtension& codec) {
    require_within(kZarrCodecLimit, ++codec_count_);
    std::vector<ChunkStep>& steps = array_.steps;
    if (std::optional<ChunkStep> step = zarr_byte_step(codec, type_.width_bytes)) {
      steps.insert(steps.begin(), std::move(*step));
      follows_order_ = true;
    } else if (const std::optional<ZarrFilter> filter = zarr_filter(codec, type_)) {
      steps.insert(steps.begin(), filter->steps.begin(), filter->steps.end());
      type_ = filter->encoded;
      follows_order_ = follows_order_ || filter->follows_order;
      array_.widest_record_bytes = std::max(array_.widest_record_bytes, type_.width_bytes);
    } else {
      codec.refuse("codec");
    }
  }

  void add_byte_order(ByteOrder order) {
    if (array_.steps.empty()) {
      for (NumpyField& field : array_.records.fields) {
        if (std::exchange(field.type.byte_order, order) != order &&
            field.type.dtype != DType::Opaque && !array_.fill.empty()) {
          swap_bytes(std::as_writable_bytes(std::span(array_.fill))
                         .subspan(field.offset_bytes, field.type.width_bytes),
                     unpacked_width(part_dtype(field.type.dtype)));
        }
      }
    } else if (order != type_.byte_order && type_.dtype != DType::Opaque) {
      array_.steps.insert(array_.steps.begin(), swap_step(unpacked_width(part_dtype(type_.dtype))));
    }
  }

  void add_transpose(const ZarrExtension& codec) {
    if (follows_order_) {
      codec.refuse("codec", "after a filter that follows the elements' order");
    }
    const std::vector<std::size_t> before = order_;
    const Shape axes = zarr_integers(*codec.settings, "order");
    Shape all(order_.size());
    std::iota(all.begin(), all.end(), 0);
    if (!std::ranges::is_permutation(axes, all)) {
      fail("the Zarr metadata is damaged: {} is no order of {} axes", list_text(axes), all.size());
    }
    std::ranges::transform(axes, order_.begin(), [&](std::int64_t axis) { return before[axis]; });
  }

  [[nodiscard]] Shape stored_chunk() const {
    static_cast<void>(cell_counts(array_.records.shape, chunk_));
    Shape chunk;
    std::ranges::transform(order_, std::back_inserter(chunk),
                           [&](auto axis) { return chunk_[axis]; });
    return chunk;
  }

  /// Shards that are compressed again can only be read whole, each as an array in memory.
  void add_whole_shards(const JsonTree& sharding) {
    // An entry of the index, and a codec's header.
    constexpr std::int64_t kInnerChunkOverheadBytes = 128;
    if (type_.dtype == DType::Opaque || !array_.steps.empty()) {
      ZarrExtension(sharding).refuse("codec", "between other codecs, or for records under one");
    }
    ChunkedArray blank{array_.records};
    blank.records.shape = stored_chunk();
    blank.fill = array_.fill;
    const auto shard_in = [blank, sharding](std::shared_ptr<const Store> store) {
      ChunkedArray shard = blank;
      ZarrCodecChain chain(shard);
      chain.read_shard(sharding);
      std::move(chain).finish({std::move(store)}, false);
      return shard;
    };
    const std::int64_t inner_count = element_count_of(shard_in(nullptr).chunk);
    array_.widest_record_bytes =
        type_.width_bytes + divide_rounding_up(kInnerChunkOverheadBytes, inner_count);
    const std::string key =
        joined(std::vector<std::string>(std::max<std::size_t>(order_.size(), 1), "0"), ".");
    array_.steps.emplace_back(
        [shard_in, key](std::span<const std::byte> in, std::span<std::byte> room) {
          const auto store = std::make_shared<MemoryStore>();
          store->put(key, std::string(text_of(in)));
          ChunkBudget budget([&](double /*enough*/) { return static_cast<double>(in.size()); });
          const TensorDescriptor shard = describe_chunked(shard_in(store), budget)[0];
          if (!shard.storage) {
            fail("{}", shard.unreadable_reason);
          }
          const auto out = room_for(packed_bytes(shard.dtype, shard.layout.element_count()), room);
          shard.storage->gather(shard.layout, out.data());
          return out;
        });
  }

  /// The inner shape and the index follow the axes as they have been transposed so far.
  void add_sharding(const ZarrExtension& codec) {
    const Shape inner = zarr_integers(*codec.settings, "chunk_shape");
    const Shape outer = stored_chunk();
    const Layout entries = Layout::contiguous(cell_counts(outer, inner));
    ZarrSharding sharding{Shape(inner.size()), Strides(inner.size()),
                          codec["index_location"].text != "start"};
    for (std::size_t stored = 0; stored < inner.size(); ++stored) {
      if (inner[stored] < 1 || outer[stored] % inner[stored] != 0) {
        fail("chunks of {} do not divide shards of {}", list_text(inner), list_text(outer));
      }
      sharding.counts[order_[stored]] = entries.shape()[stored];
      sharding.entry_strides[order_[stored]] = entries.strides()[stored];
      chunk_[order_[stored]] = inner[stored];
    }
    for (const JsonTree& each : codec["index_codecs"].children) {
      if (const ZarrExtension step(each); step.name == "bytes") {
        sharding.index_order = byte_order_of(step);
      } else if (step.name == "crc32c" && !sharding.has_checksum) {
        sharding.has_checksum = true;
      } else {
        step.refuse("codec", "in a shard's index");
      }
    }
    filing_.shardings.push_back(std::move(sharding));
    add_all(codec["codecs"]);
  }

  ChunkedArray& array_;
  ZarrFiling filing_;
  /// In the order of the tensor's axes.
  Shape chunk_;
  /// The tensor's axis for each of the stored ones.
  std::vector<std::size_t> order_;
  /// Of the elements at this point of the chain; opaque for records.
  NumpyType type_;
  bool follows_order_ = false;
  std::int64_t codec_count_ = 0;
};

}  // namespace

ChunkedArray zarr_array(const JsonTree& document, const ZarrFolder& folder,
                        bool are_files_sequential) {
  const std::int64_t version = zarr_integer(document.member("zarr_format"));
  if (version != 2 && version != 3) {
    fail(ErrorKind::Unsupported, "version {} of Zarr is not read", version);
  }
  ChunkedArray array{zarr_records(document.member(version == 2 ? "dtype" : "data_type"))};
  array.records.shape = zarr_integers(document, "shape");
  if (std::ranges::all_of(array.records.fields,
                          [](const auto& field) { return field.type.dtype == DType::Opaque; })) {
    return array;
  }
  require_within(kZarrRecordLimit, array.records.record_bytes);
  try {
    ZarrCodecChain chain(array);
    array.fill = zarr_fill(array.records, document.member("fill_value"));
    version == 2 ? chain.read_version_2(document) : chain.read_version_3(document);
    std::move(chain).finish(folder, are_files_sequential);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) {
      throw;
    }
    array.unreadable_reason = error.message();
  }
  return array;
}

}  // namespace tenspect
