#include <array>
#include <optional>
#include <string>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "layout/dtype_table.hpp"

namespace tenspect {
namespace {

struct Spelling {
  std::string_view written;
  std::string_view meant;
};

// Spellings are compared without underscores, so "F8_E4M3" and "FLOAT8E4M3FN" need no rows.
constexpr auto kDTypeAliases = std::to_array<Spelling>({
    {"half", "float16"},
    {"single", "float32"},
    {"double", "float64"},
    {"long", "int64"},
    {"short", "int16"},
    {"boolean", "bool"},
    {"torch.float", "float32"},
    {"torch.int", "int32"},
    {"chalf", "complex32"},
    {"cfloat", "complex64"},
    {"cdouble", "complex128"},
    {"f8e4m3", "float8e4m3fn"},
    {"fp8e4m3", "float8e4m3fn"},
    {"e4m3", "float8e4m3fn"},
    {"e4m3fn", "float8e4m3fn"},
    {"e5m2", "float8e5m2"},
    {"fp4", "float4e2m1fn"},
    {"float4", "float4e2m1fn"},
});

constexpr auto kDTypeAbbreviations = std::to_array<Spelling>({{"bf", "bfloat"},
                                                              {"fp", "float"},
                                                              {"f", "float"},
                                                              {"i", "int"},
                                                              {"s", "int"},
                                                              {"u", "uint"},
                                                              {"c", "complex"}});

constexpr auto kAmbiguousDTypes = std::to_array<Spelling>({
    {"f4", "float32 or float4_e2m1fn"},
    {"f8", "float64, float8_e4m3fn or float8_e5m2"},
    {"fp8", "float8_e4m3fn or float8_e5m2"},
    {"float8", "float8_e4m3fn or float8_e5m2"},
    {"i4", "int32 or int4"},
    {"u4", "uint32 or uint4"},
    {"i2", "int16 or int2"},
    {"u2", "uint16 or uint2"},
    {"float", "float32 or float64"},
    {"int", "int32 or int64"},
    {"complex", "complex64 or complex128"},
});

std::string without_underscores(std::string_view name) {
  std::string result(name);
  std::erase(result, '_');
  return result;
}

std::optional<DType> dtype_named(const std::string& word) {
  for (const DTypeInfo& info : dtype_table().subspan(1)) {
    const std::string name = without_underscores(info.name);
    if (name == word) {
      return info.dtype;
    }
  }
  return std::nullopt;
}

std::string spelled_out(const std::string& word) {
  for (const auto& [written, meant] : kDTypeAliases) {
    if (word == written) {
      return std::string(meant);
    }
  }
  const std::size_t digits = std::min(word.find_first_of("0123456789"), word.size());
  for (const auto& [written, meant] : kDTypeAbbreviations) {
    if (word.substr(0, digits) == written) {
      return std::string(meant) + word.substr(digits);
    }
  }
  return word;
}

/// "f4" in NumPy's "<f4", whose digits count bytes, as "f32".
std::string with_bytes_as_bits(std::string_view code) {
  const std::optional<std::int64_t> bytes = to_integer(code.substr(1));
  if (code == "b1" || code == "?") {
    return "bool";
  }
  return bytes && *bytes > 0 && *bytes <= 16 ? fmt::format("{}{}", code[0], *bytes * 8) : "";
}

/// "float32" out of "np.float32", "dtype('float32')", "<class 'numpy.float32'>" or "float32_t".
std::string bare_dtype_word(std::string_view text) {
  std::string word = lower_case(trimmed(text));
  if (const std::size_t quote = word.find_first_of("'\""); quote != word.find_last_of("'\"")) {
    word = word.substr(quote + 1, word.find_last_of("'\"") - quote - 1);
  }
  word.erase(0, word.starts_with("dtype=") ? 6 : 0);
  word.resize(word.size() - (word.ends_with("_t") ? 2 : 0));
  // These two mean one width each, which "float" and "int" do not.
  return word == "torch.float" || word == "torch.int" ? word : word.substr(word.rfind('.') + 1);
}

}  // namespace

DType parse_dtype(std::string_view text) {
  std::string word = bare_dtype_word(text);
  if (word.size() > 1 && std::string_view("<>|=").find(word[0]) != std::string_view::npos) {
    word = with_bytes_as_bits(std::string_view(word).substr(1));
  } else {
    for (const auto& [written, meant] : kAmbiguousDTypes) {
      if (word == written) {
        fail("the dtype '{}' is ambiguous: write {}", trimmed(text), meant);
      }
    }
  }
  word = spelled_out(without_underscores(word));
  // The suffix may be left out where only one kind exists, as in "F8_E8M0" and "FLOAT4E2M1".
  for (const char* suffix : {"", "fn", "fnu"}) {
    if (const std::optional<DType> dtype = dtype_named(word + suffix)) {
      return *dtype;
    }
  }
  std::vector<std::string> names;
  for (const DTypeInfo& info : dtype_table().subspan(1)) {
    names.emplace_back(info.name);
  }
  fail("unknown dtype '{}' (nearest: {})", excerpt(text), joined(nearest_names(word, names), ", "));
}

}  // namespace tenspect
