#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/arrow/arrow_array.hpp"
#include "formats/file_index.hpp"

namespace tenspect {

inline constexpr std::string_view kArrowFileMagic = "ARROW1";
/// It comes before the size of each message, from Arrow 0.15 on.
inline constexpr std::string_view kArrowContinuation = "\xff\xff\xff\xff";

struct ArrowBatch {
  std::int64_t row_count = 0;
  /// One for each field of the schema.
  std::vector<ArrowArray> arrays;
};

/// The record batches of an Arrow stream, or of a file by its footer.
class ArrowBatchReader {
 public:
  /// `index` is told of what follows a stream's end, or that it has none.
  ArrowBatchReader(SourcePtr source, FileIndex& index, DecodingBudget& budget);

  [[nodiscard]] const ArrowSchema& schema() const noexcept { return schema_; }
  /// Nothing after the last. It may add to the dictionaries of earlier batches.
  [[nodiscard]] std::optional<ArrowBatch> next();

 private:
  struct Message;

  void read_footer();
  [[nodiscard]] std::optional<Message> next_message();
  void read_dictionary(const Message& message);

  SourcePtr source_;
  FileIndex& index_;
  DecodingBudget& budget_;
  ArrowSchema schema_;
  /// For a file: where each message is that is still to come, last first.
  std::optional<std::vector<std::int64_t>> offsets_bytes_;
  /// The size of the messages so far, which in a stream is the place of the next.
  std::int64_t read_bytes_ = 0;
  std::map<std::int64_t, const ArrowField*> dictionary_fields_;
  std::map<std::int64_t, std::shared_ptr<ArrowDictionary>> dictionaries_;
};

}  // namespace tenspect
