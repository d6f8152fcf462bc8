#include "formats/arrow/arrow_batches.hpp"

#include <algorithm>
#include <utility>

#include "base/byte_order.hpp"
#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

// Positions in the tables of Arrow's Message.fbs and File.fbs.
enum MessageSlot : int { kMessageVersion, kMessageHeaderCode, kMessageHeader, kMessageBodySize };
enum BatchSlot : int { kBatchLength, kBatchNodes, kBatchBuffers, kBatchCompression, kBatchViews };
enum DictionarySlot : int { kDictionaryId, kDictionaryBatch, kDictionaryIsDelta };
enum FooterSlot : int { kFooterSchema = 1, kFooterDictionaries, kFooterBatches };
enum HeaderCode : std::uint8_t { kSchemaCode = 1, kDictionaryCode, kBatchCode };

/// `MetadataVersion::V4`, of Arrow 0.8, in which a union still has a validity bitmap.
constexpr std::int16_t kOldestArrowVersion = 3;

using ArrowDictionaries = std::map<std::int64_t, std::shared_ptr<ArrowDictionary>>;

/// Deals out a batch's nodes and buffers, which list its arrays in pre-order.
class ArrayDealer {
 public:
  ArrayDealer(const FlatTable& batch, std::int16_t version, ByteRange body,
              const ArrowDictionaries& dictionaries)
      : nodes_{batch.words(kBatchNodes, 2)},
        buffers_{batch.words(kBatchBuffers, 2)},
        view_buffer_counts_{batch.words(kBatchViews, 1)},
        body_(std::move(body)),
        unused_bytes_(body_.size_bytes),
        dictionaries_(dictionaries),
        version_(version) {
    if (const FlatTable compression = batch.table(kBatchCompression); compression.is_present()) {
      const std::uint8_t code = compression.integer<std::uint8_t>(0);
      if (code > 1 || compression.integer<std::uint8_t>(1) != 0) {
        fail(ErrorKind::Unsupported, "its compression is neither LZ4 nor zstd");
      }
      codec_ = code == 0 ? Codec::Lz4Frame : Codec::Zstd;
    }
  }

  /// The array that stands for `field` in a record batch.
  ArrowArray deal(const ArrowField& field) {
    if (!field.dictionary_id) {
      return deal_values(field);
    }
    ArrowArray indices = deal_node(field, 2);
    const auto found = dictionaries_.find(*field.dictionary_id);
    // A column of nulls may come before its dictionary.
    indices.dictionary =
        found != dictionaries_.end() ? found->second : std::make_shared<ArrowDictionary>();
    return indices;
  }

  ArrowArray deal_values(const ArrowField& field) {
    const bool is_old_union = field.type_name == "union" && version_ == kOldestArrowVersion;
    ArrowArray array = deal_node(field, field.buffer_count + (is_old_union ? 1 : 0) +
                                            (field.is_view ? view_buffer_counts_.take() : 0));
    for (const ArrowField& child : field.children) {
      array.children.push_back(deal(child));
      if (field.kind == ArrowKind::Struct && array.children.back().length < array.length) {
        fail("the file is damaged: '{}' is shorter than its struct", excerpt(child.name));
      }
    }
    return array;
  }

  void require_all_dealt() const {
    if (nodes_.next < nodes_.words.size() || buffers_.next < buffers_.words.size()) {
      fail("the file is damaged: a batch has more arrays than its schema");
    }
  }

 private:
  struct Words {
    std::vector<std::int64_t> words;
    std::size_t next = 0;

    std::int64_t take() {
      if (next == words.size() || words[next] < 0) {
        fail("the file is damaged: a batch lacks an array of its schema, or has a negative size");
      }
      return words[next++];
    }
  };

  ArrowArray deal_node(const ArrowField& field, std::size_t buffer_count) {
    ArrowArray array{&field, nodes_.take(), nodes_.take(), {}, codec_};
    while (array.buffers.size() < buffer_count) {
      const std::int64_t offset_bytes = buffers_.take();
      const std::int64_t size_bytes = buffers_.take();
      if (size_bytes > std::min(body_.size_bytes - offset_bytes, unused_bytes_)) {
        fail("the file is damaged: a buffer of '{}' does not fit its batch", excerpt(field.name));
      }
      unused_bytes_ -= size_bytes;
      array.buffers.push_back({body_.source, body_.offset_bytes + offset_bytes, size_bytes});
    }
    return array;
  }

  Words nodes_;
  Words buffers_;
  Words view_buffer_counts_;
  ByteRange body_;
  /// Buffers that overlap could declare any amount of work.
  std::int64_t unused_bytes_;
  const ArrowDictionaries& dictionaries_;
  std::optional<Codec> codec_;
  std::int16_t version_;
};

void find_dictionary_fields(const std::vector<ArrowField>& fields,
                            std::map<std::int64_t, const ArrowField*>& found) {
  for (const ArrowField& field : fields) {
    if (field.dictionary_id) {
      const ArrowField& first = *found.try_emplace(*field.dictionary_id, &field).first->second;
      if (first.kind != field.kind || first.dtype != field.dtype) {
        fail("the file is damaged: '{}' and '{}' share a dictionary, but not a type",
             excerpt(first.name), excerpt(field.name));
      }
    }
    find_dictionary_fields(field.children, found);
  }
}

}  // namespace

struct ArrowBatchReader::Message {
  std::int16_t version;
  std::uint8_t code;
  FlatTable header;
  ByteRange body;
};

ArrowBatchReader::ArrowBatchReader(SourcePtr source, FileIndex& index, DecodingBudget& budget)
    : source_(std::move(source)), index_(index), budget_(budget) {
  if (source_->read_string(0, std::ssize(kArrowFileMagic)) == kArrowFileMagic) {
    read_footer();
  } else if (const std::optional<Message> first = next_message();
             first && first->code == kSchemaCode) {
    schema_ = read_arrow_schema(first->header);
  } else {
    fail(ErrorKind::Unsupported, "it does not start with an Arrow schema, so it is no table");
  }
  find_dictionary_fields(schema_.fields, dictionary_fields_);
}

void ArrowBatchReader::read_footer() {
  constexpr std::int64_t kTailBytes = sizeof(std::int32_t) + kArrowFileMagic.size();
  const std::int64_t tail_offset = std::max<std::int64_t>(source_->size_bytes() - kTailBytes, 0);
  const std::string tail = source_->read_string(tail_offset, kTailBytes);
  const std::int64_t size_bytes = load<std::uint32_t>(tail.data());
  if (!tail.ends_with(kArrowFileMagic) || size_bytes > tail_offset) {
    fail("the Arrow file has no footer (is it cut off, or was its writer never closed?)");
  }
  const FlatTable footer({source_, tail_offset - size_bytes, size_bytes});
  if (!footer.table(kFooterSchema).is_present()) {
    fail("the file is damaged: its footer has no schema");
  }
  schema_ = read_arrow_schema(footer.table(kFooterSchema));
  offsets_bytes_.emplace();
  // A block is an offset, the size of the metadata, and that of the body.
  for (const int slot : {kFooterDictionaries, kFooterBatches}) {
    const std::vector<std::int64_t> blocks = footer.words(slot, 3);
    for (std::size_t at = 0; at < blocks.size(); at += 3) {
      offsets_bytes_->push_back(blocks[at]);
    }
  }
  std::ranges::reverse(*offsets_bytes_);
}

std::optional<ArrowBatchReader::Message> ArrowBatchReader::next_message() {
  std::int64_t start = read_bytes_;
  if (offsets_bytes_) {
    if (offsets_bytes_->empty()) {
      return std::nullopt;
    }
    start = offsets_bytes_->back();
    offsets_bytes_->pop_back();
  } else if (start == source_->size_bytes()) {
    index_.add_note("the Arrow stream has no end mark, so its writer may not have finished");
    return std::nullopt;
  }
  std::string word = source_->read_string(start, 4);
  std::int64_t offset = start + 4;
  if (word == kArrowContinuation) {
    word = source_->read_string(std::exchange(offset, offset + 4), 4);
  }
  const std::int64_t size_bytes = load<std::uint32_t>(word.data());
  if (size_bytes == 0 && !offsets_bytes_) {
    if (const std::int64_t rest = source_->size_bytes() - offset; rest > 0) {
      index_.skip({},
                  fmt::format("{} follow the end of the Arrow stream", count_text(rest, "byte")),
                  SkippedContent::Numbers);
    }
    return std::nullopt;
  }
  const FlatTable table({source_, offset, size_bytes});
  Message message{table.integer<std::int16_t>(kMessageVersion),
                  table.integer<std::uint8_t>(kMessageHeaderCode),
                  table.table(kMessageHeader),
                  {source_, offset + size_bytes, table.integer<std::int64_t>(kMessageBodySize)}};
  if (message.version < kOldestArrowVersion) {
    fail(ErrorKind::Unsupported, "it is from before Arrow 0.8, which is not read");
  }
  source_->require_range(message.body.offset_bytes, message.body.size_bytes);
  read_bytes_ += message.body.offset_bytes + message.body.size_bytes - start;
  if (!message.header.is_present() || read_bytes_ > source_->size_bytes()) {
    fail("the file is damaged: the message at byte {} is empty, or overlaps another", start);
  }
  return message;
}

void ArrowBatchReader::read_dictionary(const Message& message) {
  const auto id = message.header.integer<std::int64_t>(kDictionaryId);
  const auto field = dictionary_fields_.find(id);
  if (field == dictionary_fields_.end()) {
    fail("the file is damaged: no column has the dictionary {}", id);
  }
  std::shared_ptr<ArrowDictionary>& dictionary = dictionaries_[id];
  if (!dictionary || message.header.integer<std::uint8_t>(kDictionaryIsDelta) == 0) {
    dictionary = std::make_shared<ArrowDictionary>();
  }
  // A column of any other kind is not read.
  if (field->second->kind <= ArrowKind::TextView) {
    const ArrowArray values = ArrayDealer(message.header.table(kDictionaryBatch), message.version,
                                          message.body, dictionaries_)
                                  .deal_values(*field->second);
    const std::int64_t old_bytes = std::ssize(dictionary->bytes);
    ArrayCursor(values, budget_).append_to(*dictionary);
    budget_.spend(std::ssize(dictionary->bytes) - old_bytes);
  }
}

std::optional<ArrowBatch> ArrowBatchReader::next() {
  std::optional<Message> message = next_message();
  for (; message && message->code == kDictionaryCode; message = next_message()) {
    read_dictionary(*message);
  }
  if (!message) {
    return std::nullopt;
  }
  if (message->code != kBatchCode) {
    fail("the file is damaged: a message of type {} is among its batches", message->code);
  }
  ArrowBatch batch{message->header.integer<std::int64_t>(kBatchLength)};
  ArrayDealer dealer(message->header, message->version, message->body, dictionaries_);
  for (const ArrowField& field : schema_.fields) {
    batch.arrays.push_back(dealer.deal(field));
  }
  dealer.require_all_dealt();
  if (batch.row_count < 0 || std::ranges::any_of(batch.arrays, [&](const ArrowArray& array) {
        return array.length != batch.row_count;
      })) {
    fail("the file is damaged: the columns of a batch do not all have its {} rows",
         batch.row_count);
  }
  return batch;
}

}  // namespace tenspect
