#include "formats/burn/listed_values.hpp"

#include <bit>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

bool fits_listed_dtype(std::int64_t value, const DTypeInfo& type) {
  const std::int64_t bits = 8 * type.block_bytes;
  if (type.kind == DTypeKind::Signed) {
    return value >> (bits - 1) == 0 || value >> (bits - 1) == -1;
  }
  return value >= 0 && (bits == 64 || value >> bits == 0);
}

/// The element's bytes are the low ones of the result.
std::uint64_t listed_value_bits(const PackedToken& token, const DTypeInfo& type) {
  const auto* integer = token.as<std::int64_t>();
  const auto* real = token.as<double>();
  if (type.kind == DTypeKind::Float && type.block_bytes > 2 && (integer || real)) {
    const double value = real != nullptr ? *real : static_cast<double>(*integer);
    return type.dtype == DType::Float64 ? std::bit_cast<std::uint64_t>(value)
                                        : std::bit_cast<std::uint32_t>(static_cast<float>(value));
  }
  if (integer != nullptr && type.dtype != DType::Bool && fits_listed_dtype(*integer, type)) {
    return static_cast<std::uint64_t>(*integer);
  }
  if (token.as<std::uint64_t>() != nullptr && type.dtype == DType::UInt64) {
    return *token.as<std::uint64_t>();
  }
  if (token.as<bool>() != nullptr && type.dtype == DType::Bool) {
    return *token.as<bool>() ? 1 : 0;
  }
  fail("it lists a value that {} cannot hold", type.name);
}

}  // namespace

std::optional<ListedValues> scan_listed_values(TokenReader& reader, PackedToken array) {
  ListedValues values{array};
  while (reader.has_more(array)) {
    const PackedToken token = reader.next();
    const auto* integer = token.as<std::int64_t>();
    values.fits_uint16 = values.fits_uint16 && integer && std::in_range<std::uint16_t>(*integer);
    if (token.as<double>() != nullptr) {
      values.has_floats = true;
    } else if (token.as<bool>() != nullptr) {
      values.has_booleans = true;
    } else if (integer == nullptr && token.as<std::uint64_t>() == nullptr) {
      return std::nullopt;
    }
  }
  return values;
}

ByteRange spool_listed_values(TokenReader& reader, PackedToken array, DType dtype,
                              const std::shared_ptr<Spool>& spool) {
  const DTypeInfo& type = info_of(dtype);
  const std::int64_t start_bytes = spool->size_bytes();
  std::string chunk;
  reader.seek(array.position_bytes);
  while (reader.has_more(array)) {
    const std::uint64_t bits = listed_value_bits(reader.next(), type);
    chunk.append(reinterpret_cast<const char*>(&bits), type.block_bytes);
    if (std::ssize(chunk) >= 64 * kKiB || array.count == 0) {
      spool->append(bytes_of(chunk));
      chunk.clear();
    }
  }
  return {spool, start_bytes, spool->size_bytes() - start_bytes};
}

}  // namespace tenspect
