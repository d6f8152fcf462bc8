#include <optional>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/burn/burn_dtype.hpp"
#include "formats/burn/listed_values.hpp"
#include "formats/readers.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

constexpr Limit kRecordValueLimit{"fields in a Burn record", 1'000'000};
constexpr Limit kRecordNamesLimit{"bytes in the names of a Burn record's fields", 64 * kMiB};

/// A map of `bytes`, `shape` and `dtype`, or up to Burn 0.13 of `value` and `shape`.
struct RecordTensor {
  std::optional<PackedToken> bytes;
  std::optional<ListedValues> listed;
  std::optional<Shape> shape;
  std::optional<BurnDType> dtype;
};

class RecordWalker {
 public:
  RecordWalker(const SourcePtr& source, FileIndex& index)
      : reader_(source, TokenSyntax::MessagePack), index_(index) {}

  void read_file() {
    PackedToken root = reader_.next_map();
    if (!try_tensor(root, {})) {
      read_record(root);
    }
    if (const std::int64_t rest_bytes = reader_.source()->size_bytes() - reader_.position_bytes();
        rest_bytes > 0) {
      index_.skip({}, fmt::format("{} follow the record", count_text(rest_bytes, "byte")),
                  SkippedContent::Numbers);
    }
  }

 private:
  void read_record(PackedToken root) {
    bool has_item = false;
    while (reader_.has_more(root)) {
      const std::string key = reader_.next_key();
      has_item = has_item || key == "item";
      walk(key == "item" ? "" : key, 1);
    }
    if (!has_item) {
      fail("is MessagePack, but not a Burn record: it has no 'item'");
    }
  }

  void walk(const std::string& name, std::int64_t depth) {
    require_within(kNestingLimit, depth);
    require_within(kRecordValueLimit, ++value_count_);
    require_within(kNameLimit, std::ssize(name));
    require_within(kRecordNamesLimit, name_bytes_ += std::ssize(name));
    PackedToken token = reader_.next();
    if (token.kind == PackedTokenKind::Array) {
      for (std::int64_t i = 0; reader_.has_more(token); ++i) {
        walk(join_name(name, std::to_string(i)), depth + 1);
      }
    } else if (token.kind == PackedTokenKind::Map) {
      walk_map(token, name, depth);
    } else if (token.kind == PackedTokenKind::Bytes) {
      index_.skip(name,
                  fmt::format("its {} have no dtype and shape", count_text(token.count, "byte")),
                  SkippedContent::Numbers);
    } else if (token.as<std::monostate>() == nullptr) {
      keep_metadata(name, std::move(token.scalar));
    }
  }

  void walk_map(PackedToken map, const std::string& name, std::int64_t depth) {
    if (try_tensor(map, name)) {
      return;
    }
    const bool is_wrapper = is_parameter(map);
    while (reader_.has_more(map)) {
      const std::string key = reader_.next_key();
      if (is_wrapper && key == "id") {
        reader_.skip_rest(reader_.next());
      } else {
        walk(is_wrapper ? name : join_name(name, key), depth + 1);
      }
    }
  }

  void keep_metadata(const std::string& name, MetadataValue value) {
    if (const auto* text = std::get_if<std::string>(&value.value)) {
      float_dtype_ = name == "metadata.float" ? dtype_of_rust_type(*text) : float_dtype_;
      int_dtype_ = name == "metadata.int" ? dtype_of_rust_type(*text) : int_dtype_;
    }
    add_burn_scalar(name.empty() ? "item" : name, std::move(value), index_);
  }

  /// `{"id": ..., "param": ...}`. Leaves the reader where it was.
  bool is_parameter(const PackedToken& map) {
    if (map.count != 2) {
      return false;
    }
    const std::string first = reader_.next_key();
    bool is_pair = false;
    if (first == "id" || first == "param") {
      reader_.skip_rest(reader_.next());
      is_pair = reader_.next_key() == (first == "id" ? "param" : "id");
    }
    reader_.seek(map.position_bytes);
    return is_pair;
  }

  /// Adds `map` and passes over it if it is a tensor; else leaves the reader where it was.
  bool try_tensor(const PackedToken& map, const std::string& name) {
    std::optional<TensorDescriptor> tensor;
    in_context({}, name, [&] {
      if (const std::optional<RecordTensor> fields = read_tensor_fields(map)) {
        const std::int64_t end_bytes = reader_.position_bytes();
        tensor = describe(*fields);
        reader_.seek(end_bytes);
      }
    });
    if (!tensor) {
      reader_.seek(map.position_bytes);
      return false;
    }
    if (name.empty()) {
      index_.add_unnamed(std::move(*tensor));
    } else {
      index_.add(name, std::move(*tensor));
    }
    return true;
  }

  std::optional<RecordTensor> read_tensor_fields(PackedToken map) {
    const std::int64_t field_count = map.count;
    if (field_count != 2 && field_count != 3) {
      return std::nullopt;
    }
    RecordTensor fields;
    std::optional<std::int64_t> shape_position;
    std::optional<std::int64_t> dtype_position;
    while (reader_.has_more(map)) {
      const std::string key = reader_.next_key();
      if (key == "shape" || (key == "dtype" && field_count == 3)) {
        (key == "shape" ? shape_position : dtype_position) = reader_.position_bytes();
        reader_.skip_rest(reader_.next());
      } else if (!(key == "bytes" || key == "value") || !read_values(fields)) {
        return std::nullopt;
      }
    }
    if (!shape_position || (dtype_position ? !fields.bytes && !fields.listed : !fields.listed)) {
      return std::nullopt;
    }
    // Only now is it sure that these are a tensor's, and not a module's fields of the same name.
    const std::int64_t end_bytes = reader_.position_bytes();
    reader_.seek(*shape_position);
    fields.shape = read_burn_shape(reader_);
    if (dtype_position) {
      reader_.seek(*dtype_position);
      fields.dtype = read_burn_dtype(reader_);
    }
    reader_.seek(end_bytes);
    return fields;
  }

  bool read_values(RecordTensor& fields) {
    const PackedToken values = reader_.next();
    if (values.kind == PackedTokenKind::Bytes) {
      fields.bytes = values;
      return true;
    }
    fields.listed =
        values.kind == PackedTokenKind::Array ? scan_listed_values(reader_, values) : std::nullopt;
    return fields.listed.has_value();
  }

  TensorDescriptor describe(const RecordTensor& fields) {
    if (fields.dtype) {
      const ByteRange bytes =
          fields.bytes
              ? ByteRange{reader_.source(), fields.bytes->position_bytes, fields.bytes->count}
              : spool_listed_values(reader_, fields.listed->array, DType::UInt8, spool_);
      return describe_burn_tensor(*fields.dtype, *fields.shape, bytes);
    }
    TensorDescriptor tensor;
    tensor.dtype = dtype_of(*fields.listed);
    tensor.layout = Layout::contiguous(*fields.shape);
    if (tensor.layout.element_count() != fields.listed->array.count) {
      fail("the shape {} needs {}, but the file lists {}", list_text(*fields.shape),
           count_text(tensor.layout.element_count(), "value"), fields.listed->array.count);
    }
    tensor.bytes = spool_listed_values(reader_, fields.listed->array, tensor.dtype, spool_);
    return tensor;
  }

  /// Old records name only one float type and one integer type for the whole file.
  DType dtype_of(const ListedValues& values) {
    const bool is_half = float_dtype_ == DType::Float16 || float_dtype_ == DType::BFloat16;
    if (values.has_booleans) {
      return DType::Bool;
    }
    if (is_half && values.fits_uint16) {
      index_.add_note(
          fmt::format("this old record names no dtypes; integers from 0 to 65535 are "
                      "read as the bits of {}, its float type",
                      name_of(float_dtype_)));
      return float_dtype_;
    }
    if (values.has_floats || values.array.count == 0) {
      return float_dtype_ == DType::Float32 ? DType::Float32 : DType::Float64;
    }
    return is_integer(int_dtype_) ? int_dtype_ : DType::Int64;
  }

  TokenReader reader_;
  FileIndex& index_;
  std::shared_ptr<Spool> spool_ = std::make_shared<Spool>();
  DType float_dtype_ = DType::Opaque;
  DType int_dtype_ = DType::Opaque;
  std::int64_t value_count_ = 0;
  std::int64_t name_bytes_ = 0;
};

/// Bincode starts with the float type's name, the integer type's and the recorder's.
bool is_burn_bincode(std::string_view head) {
  constexpr std::size_t kLongestTypeNames = 64;
  const std::size_t recorder = head.find("burn_core::record::");
  return recorder < kLongestTypeNames &&
         (head.starts_with("\3f32") || head.starts_with("\3f64") || head.find("half::") == 1);
}

}  // namespace

bool is_burn_mpk(const Input& input) {
  const std::string_view head = input.head;
  if (head.starts_with('\x82') || head.starts_with('\x83')) {
    return head.substr(1).starts_with("\xa8metadata") ||
           head.starts_with(std::string("\x83\xa5") + "bytes");
  }
  return is_burn_bincode(head);
}

void read_burn_mpk(const Input& input, FileIndex& index) {
  if (is_burn_bincode(input.head)) {
    fail(ErrorKind::Unsupported,
         "is a Burn record in bincode, which cannot be read without the model's code (save it as "
         ".bpk, or with NamedMpkFileRecorder)");
  }
  RecordWalker(input.source, index).read_file();
}

}  // namespace tenspect
