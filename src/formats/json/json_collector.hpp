#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/file_index.hpp"
#include "formats/json/json_node.hpp"
#include "formats/json/json_numbers.hpp"
#include "formats/json/json_parser.hpp"
#include "formats/json/json_text.hpp"
#include "formats/text/value_arena.hpp"

namespace tenspect {

/// The key under which a file's own object keeps metadata, numbers included.
inline constexpr std::string_view kJsonMetadataKey = "__metadata__";

/// What is worth saying once a file, however often it happens.
enum class JsonNote : std::uint8_t { RoundedInteger, StrayKey, RaggedList, Null };

/// What every dialect needs to turn the nodes of one file into tensors and metadata.
class JsonCollector {
 public:
  JsonCollector(const JsonText& text, JsonParser& parser, FileIndex& index);

  [[nodiscard]] const JsonText& text() const noexcept { return text_; }
  [[nodiscard]] JsonParser& parser() const noexcept { return parser_; }
  [[nodiscard]] FileIndex& index() const noexcept { return index_; }
  [[nodiscard]] ValueArena& arena() noexcept { return arena_; }

  /// `join_name`, within a budget: a long key over many children would multiply a small file.
  [[nodiscard]] std::string name_under(std::string_view parent, std::string_view child);

  /// `parse_numbers`, with a note if an integer was rounded. `node` is numbers, bare or in quotes.
  [[nodiscard]] NumberArray parse(const JsonNode& node, std::optional<DType> dtype = {});
  /// For numbers that are no part of the file's text.
  [[nodiscard]] NumberArray parse(const std::string& numbers, std::optional<DType> dtype = {});
  /// One integer or one for each axis, bare or in quotes; `node.key` names it in an `Error`.
  [[nodiscard]] std::vector<std::int64_t> integers(const JsonNode& node);
  /// One integer.
  [[nodiscard]] std::int64_t integer(const JsonNode& node);

  /// An empty name stands for the file's only tensor.
  void add_tensor(const std::string& name, TensorDescriptor descriptor);
  /// Those added so far, nulls that are read as NaN included.
  [[nodiscard]] std::int64_t tensor_count() const noexcept { return tensor_count_; }
  /// For a null that is metadata, and that `check` and `diff` read as NaN.
  void add_nan(const std::string& name, const JsonNode& null);

  /// Everything in `node`, numbers included.
  void add_metadata(const std::string& name, const JsonNode& node);
  /// For what a dialect has no tensor for. It is metadata, and is also skipped if it has a list of
  /// numbers or a NaN in it.
  void set_aside(const std::string& name, const JsonNode& node);
  /// `set_aside` for each member of `object` whose key is not one of `known`.
  void set_others_aside(const std::string& name, const JsonNode& object,
                        std::initializer_list<std::string_view> known);
  void note_once(JsonNote kind, std::string note);

 private:
  [[nodiscard]] NumberArray noting_rounded(NumberArray array);
  [[nodiscard]] MetadataValue metadata_of(const JsonNode& node);
  [[nodiscard]] MetadataValue metadata_of(std::string_view numbers, std::int64_t depth);

  const JsonText& text_;
  JsonParser& parser_;
  FileIndex& index_;
  ValueArena arena_;
  std::int64_t name_bytes_ = 0;
  std::int64_t tensor_count_ = 0;
  std::int64_t metadata_count_ = 0;
  std::set<JsonNote> noted_;
};

/// A row-major tensor with the shape in which the lists nest. The dtype has whole bytes.
[[nodiscard]] TensorDescriptor describe_numbers(NumberArray array);

/// A tensor that is listed, but has no numeric values.
[[nodiscard]] TensorDescriptor describe_unreadable(std::string dtype_name, Shape shape,
                                                   std::string reason);

}  // namespace tenspect
