#include "formats/zarr/zarr_filters.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/fail.hpp"
#include "kernels/decode.hpp"
#include "kernels/encode.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

using FilterInput = std::span<const std::byte>;
using FilterRoom = std::span<std::byte>;

constexpr auto kZarrCompressors = std::to_array<std::pair<std::string_view, Codec>>({
    {"blosc", Codec::Blosc},
    {"zstd", Codec::Zstd},
    {"gzip", Codec::Gzip},
    {"zlib", Codec::Zlib},
    {"bz2", Codec::Bzip2},
    {"lzma", Codec::Lzma},
});

struct ZarrChecksum {
  std::string_view name;
  Checksum checksum;
  std::string_view usual_location;
};

constexpr auto kZarrChecksums = std::to_array<ZarrChecksum>({
    {"crc32c", Checksum::Crc32c, "end"},
    {"crc32", Checksum::Crc32, "start"},
    {"adler32", Checksum::Adler32, "start"},
    {"fletcher32", Checksum::Fletcher32, "end"},
});

/// Version 3 has version 2's codecs under a prefix.
std::string_view plain_codec_name(const ZarrExtension& codec) {
  constexpr std::string_view kPrefix = "numcodecs.";
  return std::string_view(codec.name).substr(codec.name.starts_with(kPrefix) ? kPrefix.size() : 0);
}

ChunkStep cast_step(DType from, DType to) {
  return [=](FilterInput in, FilterRoom room) {
    const std::size_t count = in.size() / unpacked_width(from);
    const FilterRoom out = room_for(count * unpacked_width(to), room);
    cast_elements(from, in.data(), to, out.data(), count);
    return out;
  };
}

template <class Number>
FilterInput running_sums(FilterInput in, FilterRoom room) {
  const FilterRoom out = room_for(in.size(), room);
  Number sum = 0;
  for (std::size_t at = 0; at + sizeof(Number) <= in.size(); at += sizeof(Number)) {
    const auto next = load<Number>(&in[at]);
    sum = at == 0 ? next : static_cast<Number>(sum + next);
    store(&out[at], sum);
  }
  return out;
}

/// Null for a dtype that is not summed. Integers wrap, as NumPy's do.
ChunkStep delta_step(DType dtype) {
  if (!is_integer(dtype)) {
    return dtype == DType::Float32   ? running_sums<float>
           : dtype == DType::Float64 ? running_sums<double>
                                     : nullptr;
  }
  const std::size_t width = unpacked_width(dtype);
  return width == 1   ? running_sums<std::uint8_t>
         : width == 2 ? running_sums<std::uint16_t>
         : width == 4 ? running_sums<std::uint32_t>
                      : running_sums<std::uint64_t>;
}

/// NumPy's `(x / scale + offset).astype(to)`, which is in float32 only if `x` is.
ChunkStep unscale_step(DType from, DType to, double scale, double offset) {
  return [=](FilterInput in, FilterRoom room) {
    const std::size_t count = in.size() / unpacked_width(from);
    const FilterRoom out = room_for(count * unpacked_width(to), room);
    std::array<double, 1024> buffer{};
    for (std::size_t first = 0; first < count; first += buffer.size()) {
      const std::span values = std::span(buffer).first(std::min(buffer.size(), count - first));
      decode(from, &in[first * unpacked_width(from)], values);
      for (double& value : values) {
        value = from == DType::Float32 ? static_cast<float>(value) / static_cast<float>(scale) +
                                             static_cast<float>(offset)
                                       : value / scale + offset;
        value = is_integer(to) ? std::trunc(value) : value;
      }
      cast_elements(DType::Float64, std::as_bytes(values).data(), to,
                    &out[first * unpacked_width(to)], values.size());
    }
    return out;
  };
}

/// The first byte counts the bits that pad the last.
FilterInput unpack_bools(FilterInput in, FilterRoom room) {
  if (in.empty() || static_cast<std::size_t>(in[0]) > 8 * (in.size() - 1)) {
    fail("its packed bits are cut off");
  }
  const FilterRoom out = room_for(8 * (in.size() - 1) - static_cast<std::size_t>(in[0]), room);
  for (std::size_t i = 0; i < out.size(); ++i) {
    out[i] = in[1 + i / 8] >> (7 - i % 8) & std::byte{1};
  }
  return out;
}

}  // namespace

std::optional<ChunkStep> zarr_byte_step(const ZarrExtension& codec, std::int64_t width_bytes) {
  const std::string_view name = plain_codec_name(codec);
  if (name == "lzma" && codec["format"].text == "3") {
    codec.refuse("codec", "in its raw format");
  }
  for (const auto& [known, compressor] : kZarrCompressors) {
    if (name == known) {
      return decompress_step(compressor);
    }
  }
  for (const ZarrChecksum& known : kZarrChecksums) {
    if (name == known.name) {
      const std::string_view stated = codec["location"].text;
      const bool is_at_end = (stated.empty() ? known.usual_location : stated) == "end";
      return checksum_step(known.checksum, is_at_end ? ChecksumPlace::End : ChecksumPlace::Start);
    }
  }
  if (name == "lz4") {
    return sized_lz4_step();
  }
  if (name == "shuffle") {
    const JsonTree& stated = codec["elementsize"];
    return unshuffle_step(
        std::max<std::int64_t>(stated.text.empty() ? width_bytes : zarr_integer(stated), 1));
  }
  return std::nullopt;
}

std::optional<ZarrFilter> zarr_filter(const ZarrExtension& codec, const NumpyType& given) {
  const std::string_view name = plain_codec_name(codec);
  const auto type_of = [&](std::string_view key, const NumpyType& unstated) {
    return codec[key].text.empty() ? unstated : parse_numpy_type(codec[key].text);
  };
  if (name == "bitround") {
    return ZarrFilter{given};
  }
  if (name == "packbits") {
    return ZarrFilter{parse_numpy_type("u1"), {unpack_bools}, true};
  }
  const bool is_cast = name == "astype";
  if (!is_cast && name != "delta" && name != "quantize" && name != "fixedscaleoffset") {
    return std::nullopt;
  }
  const NumpyType decoded = type_of(is_cast ? "decode_dtype" : "dtype", given);
  ZarrFilter filter{type_of(is_cast ? "encode_dtype" : "astype", decoded), {}, name == "delta"};
  const DType from = filter.encoded.dtype;
  const DType to = decoded.dtype;
  // NumPy would compute in float16 where that is stored.
  const bool is_scaled = name == "fixedscaleoffset";
  if (from == DType::Opaque || to == DType::Opaque || (name == "delta" && !delta_step(to)) ||
      (is_scaled && !is_integer(from) && from != DType::Float32 && from != DType::Float64)) {
    codec.refuse("filter", fmt::format("from {} to {}", name_of(from), name_of(to)));
  }
  const auto add_swap = [&](const NumpyType& type) {
    if (type.byte_order == ByteOrder::Big) {
      filter.steps.push_back(swap_step(unpacked_width(part_dtype(type.dtype))));
    }
  };
  add_swap(filter.encoded);
  if (is_scaled) {
    filter.steps.push_back(
        unscale_step(from, to, zarr_real(codec["scale"]), zarr_real(codec["offset"])));
  } else if (is_real_float(from) && is_integer(to)) {
    filter.steps.push_back(unscale_step(from, to, 1, 0));
  } else if (from != to) {
    filter.steps.push_back(cast_step(from, to));
  }
  if (name == "delta") {
    filter.steps.push_back(delta_step(to));
  }
  add_swap(decoded);
  return filter;
}

}  // namespace tenspect
