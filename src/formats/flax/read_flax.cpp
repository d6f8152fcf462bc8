// flax.serialization writes a tree of MessagePack maps. An array is an extension that holds
// MessagePack of its own: (shape, dtype's name, row-major bytes).

#include <algorithm>
#include <map>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/numpy/numpy_type.hpp"
#include "formats/numpy/saves.hpp"
#include "formats/pytorch/pickle_scalar.hpp"
#include "formats/readers.hpp"
#include "formats/token_reader.hpp"
#include "io/joined_source.hpp"
#include "io/paths.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

enum class FlaxExtension : std::uint8_t { Array = 1, Complex = 2, Scalar = 3 };

/// The first key of a map that stands for an array of over 1 GiB, cut into flat chunks.
constexpr std::string_view kChunkedArrayKey = "__msgpack_chunked_array__";

// One byte of the file can make a number with a long name, which takes about 400 bytes more.
constexpr Limit kFlaxValueLimit{"values other than arrays in a Flax file", 500'000};
constexpr Limit kFlaxListLimit{"numbers in the lists of a Flax file", 8'000'000};
constexpr Limit kFlaxNamesLimit{"bytes of names in a Flax file", 128 * kMiB};

bool is_extension(const PackedToken& token, FlaxExtension type) {
  return token.kind == PackedTokenKind::Extension &&
         *token.as<std::int64_t>() == static_cast<std::int64_t>(type);
}

bool is_flax_array(const PackedToken& token) {
  return is_extension(token, FlaxExtension::Array) || is_extension(token, FlaxExtension::Scalar);
}

struct FlaxArray {
  Shape shape;
  std::string dtype_name;
  ByteRange bytes;
};

TensorDescriptor describe_flax_array(const FlaxArray& array) {
  NumpyType type;
  try {
    type = parse_numpy_type(array.dtype_name);
  } catch (const Error& error) {
    rethrow_unless_of_content(error);
  }
  TensorDescriptor descriptor{
      .dtype = type.dtype, .layout = Layout::contiguous(array.shape), .bytes = array.bytes};
  if (type.dtype == DType::Opaque) {
    descriptor.dtype_name = excerpt(array.dtype_name);
    descriptor.unreadable_reason = "this dtype is not decoded; save it with astype('float32')";
  } else if (const std::int64_t needed_bytes =
                 packed_bytes(type.dtype, descriptor.layout.element_count());
             needed_bytes != array.bytes.size_bytes) {
    fail("the file is damaged: {} {} needs {}, and has {}", array.dtype_name,
         list_text(array.shape), count_text(needed_bytes, "byte"),
         count_text(array.bytes.size_bytes));
  }
  return descriptor;
}

class FlaxReader {
 public:
  FlaxReader(const SourcePtr& source, Saves& saves)
      : tokens_(source, TokenSyntax::Flax), saves_(saves) {}

  void run() && {
    const PackedToken root = tokens_.next();
    if (root.kind == PackedTokenKind::Value) {
      tokens_.fail_expected("a map or an array");
    }
    add({}, root, 0);
    saves_.skip_bytes(tokens_.source()->size_bytes() - tokens_.position_bytes());
  }

 private:
  void add(const std::string& name, const PackedToken& token, std::int64_t depth) {
    require_within(kNestingLimit, depth);
    require_within(kFlaxNamesLimit, name_bytes_ += std::ssize(name));
    if (is_flax_array(token)) {
      saves_.add(name, in_context({}, name, [&] { return describe_flax_array(array_in(token)); }));
    } else if (token.kind == PackedTokenKind::Map) {
      add_map(name, token, depth);
    } else if (token.kind == PackedTokenKind::Array) {
      add_list(name, token, depth);
    } else {
      add_plain(name.empty() ? "value" : name, token);
    }
  }

  void add_plain(const std::string& name, const PackedToken& token) {
    require_within(kFlaxValueLimit, ++value_count_);
    if (const std::optional<Scalar> number = number_in(token)) {
      saves_.add_numbers(name, describe_numbers({&*number, 1}, {}));
    } else if (token.kind != PackedTokenKind::Value && token.count > 0) {
      saves_.index().skip(name, fmt::format("{} of bytes are no array", bytes_text(token.count)),
                          content_of_unread({tokens_.source(), token.position_bytes, token.count}));
    }
    if (token.kind == PackedTokenKind::Value) {
      saves_.index().add_metadata(name, token.scalar);
    }
  }

  void add_map(const std::string& name, PackedToken map, std::int64_t depth) {
    while (tokens_.has_more(map)) {
      const std::string key = tokens_.next_key();
      if (key == kChunkedArrayKey) {
        tokens_.skip_rest(tokens_.next());
        saves_.add(name, in_context({}, name, [&] { return describe_flax_array(unchunked(map)); }));
      } else {
        add(join_name(name, key), tokens_.next(), depth + 1);
      }
    }
  }

  /// A list of numbers is one vector.
  void add_list(const std::string& name, PackedToken list, std::int64_t depth) {
    std::vector<Scalar> numbers;
    while (std::ssize(numbers) < list.count) {
      const std::optional<Scalar> number = number_in(tokens_.next());
      if (!number) {
        tokens_.seek(list.position_bytes);
        for (std::int64_t i = 0; tokens_.has_more(list); ++i) {
          add(join_name(name, std::to_string(i)), tokens_.next(), depth + 1);
        }
        return;
      }
      require_within(kFlaxListLimit, ++listed_count_);
      numbers.push_back(*number);
    }
    if (!numbers.empty()) {
      require_within(kFlaxValueLimit, ++value_count_);
      saves_.add_numbers(name.empty() ? "value" : name, describe_numbers(numbers, {list.count}));
    }
  }

  /// Reads the tuple of `size` values in the extension that was just passed.
  template <class Read>
  auto inside(const PackedToken& extension, std::int64_t size, Read read) {
    tokens_.seek(extension.position_bytes);
    if (const PackedToken tuple = tokens_.next();
        tuple.kind != PackedTokenKind::Array || tuple.count != size) {
      tokens_.fail_expected(fmt::format("a tuple of {}", size));
    }
    auto value = read();
    if (tokens_.position_bytes() != extension.position_bytes + extension.count) {
      tokens_.fail_expected("the end of an extension");
    }
    return value;
  }

  FlaxArray array_in(const PackedToken& extension) {
    return inside(extension, 3, [&] {
      FlaxArray array{tokens_.sizes_in(tokens_.next()), tokens_.next_key()};
      const PackedToken bytes = tokens_.next();
      if (bytes.kind != PackedTokenKind::Bytes) {
        tokens_.fail_expected("an array's bytes");
      }
      array.bytes = {tokens_.source(), bytes.position_bytes, bytes.count};
      return array;
    });
  }

  std::optional<Scalar> number_in(const PackedToken& token) {
    if (is_extension(token, FlaxExtension::Complex)) {
      const auto part = [&] {
        const PackedToken number = tokens_.next();
        if (number.as<double>() == nullptr) {
          tokens_.fail_expected("a float");
        }
        return *number.as<double>();
      };
      return inside(token, 2, [&] { return Complex{part(), part()}; });
    }
    return std::visit(
        [&]<class Value>(const Value& value) -> std::optional<Scalar> {
          if constexpr (std::is_arithmetic_v<Value>) {
            return token.kind == PackedTokenKind::Value ? std::optional<Scalar>(value)
                                                        : std::nullopt;
          } else {
            return std::nullopt;
          }
        },
        token.scalar.value);
  }

  /// A tuple is saved as a map with the keys "0", "1", ..., which may have been sorted as text.
  template <class Read>
  auto next_tuple(Read read) {
    std::map<std::int64_t, decltype(read())> by_position;
    PackedToken map = tokens_.next_map();
    const std::int64_t count = map.count;
    while (tokens_.has_more(map)) {
      require_within(kFlaxValueLimit, ++value_count_);
      const std::int64_t position = to_integer(tokens_.next_key()).value_or(-1);
      if (position < 0 || position >= count || !by_position.emplace(position, read()).second) {
        tokens_.fail_expected("a position in a tuple");
      }
    }
    std::vector<decltype(read())> items;
    items.reserve(by_position.size());
    for (auto& [position, item] : by_position) {
      items.push_back(std::move(item));
    }
    return items;
  }

  /// Reads the rest of `map`.
  FlaxArray unchunked(PackedToken& map) {
    std::optional<Shape> shape;
    std::vector<FlaxArray> chunks;
    while (tokens_.has_more(map)) {
      const std::string key = tokens_.next_key();
      if (key == "shape" && !shape) {
        shape = next_tuple([&] { return tokens_.sizes_in({PackedTokenKind::Array, {}, 1})[0]; });
      } else if (key == "chunks" && chunks.empty()) {
        chunks = next_tuple([&] {
          const PackedToken token = tokens_.next();
          if (!is_flax_array(token)) {
            tokens_.fail_expected("a chunk");
          }
          return array_in(token);
        });
      } else {
        tokens_.fail_expected("a shape and chunks");
      }
    }
    if (!shape || chunks.empty()) {
      tokens_.fail_expected("a shape and chunks");
    }
    require_within(kRankLimit, std::ssize(*shape));
    std::vector<ByteRange> ranges;
    for (const FlaxArray& chunk : chunks) {
      if (chunk.dtype_name != chunks[0].dtype_name) {
        tokens_.fail_expected("chunks of one dtype");
      }
      ranges.push_back(describe_flax_array(chunk).bytes);
    }
    return {*std::move(shape), chunks[0].dtype_name, whole(joined_source(std::move(ranges)))};
  }

  TokenReader tokens_;
  Saves& saves_;
  std::int64_t value_count_ = 0;
  std::int64_t listed_count_ = 0;
  std::int64_t name_bytes_ = 0;
};

}  // namespace

/// A checkpoint such as "checkpoint_1000" has no extension, and MessagePack has no signature. So
/// it has to be well formed up to its first array.
bool is_flax(const Input& input) {
  // Room for a config ahead of the weights.
  constexpr int kMostTokens = 4096;
  const auto first = static_cast<unsigned char>(input.head.empty() ? 0 : input.head[0]);
  const bool is_container = (first > 0x80 && first <= 0x9f) || (first >= 0xdc && first <= 0xdf);
  const bool is_bare_array = (first >= 0xc7 && first <= 0xc9) || first == 0xd8;
  if (!is_container && !is_bare_array) {
    return false;
  }
  try {
    TokenReader tokens(input.source, TokenSyntax::Flax);
    std::int64_t due_count = 1;
    for (int i = 0; i < kMostTokens && due_count-- > 0; ++i) {
      const PackedToken token = tokens.next();
      if (is_flax_array(token)) {
        // A tuple of three, whose first is a short one.
        const std::string start = input.source->read_string(token.position_bytes, 2);
        return start[0] == '\x93' && (static_cast<unsigned char>(start[1]) & 0xf0U) == 0x90;
      }
      due_count += token.kind == PackedTokenKind::Map     ? 2 * token.count
                   : token.kind == PackedTokenKind::Array ? token.count
                                                          : 0;
    }
  } catch (const Error& error) {
    rethrow_unless_of_content(error);
  }
  return false;
}

void read_flax(const Input& input, FileIndex& index) {
  Saves saves(index, stem_of(input.path));
  FlaxReader(input.source, saves).run();
  std::move(saves).finish();
}

}  // namespace tenspect
