#include "formats/file_index.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "io/paths.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

// Broadcast and tied views let a small file declare any amount of work.
constexpr std::int64_t kDeclaredFactor = 64;
constexpr std::int64_t kDeclaredAllowanceBytes = 2 * kGiB;

}  // namespace

FileIndex::FileIndex(const std::string& path, std::string format, std::int64_t size_bytes) {
  file_.path = path;
  file_.files.push_back({path, std::move(format), size_bytes, 0, {}});
}

void FileIndex::add(std::string name, TensorDescriptor descriptor) {
  add_to(file_.tensors, std::move(name), std::move(descriptor));
}

void FileIndex::add_numbers(std::string name, TensorDescriptor descriptor) {
  add_to(file_.numbers, std::move(name), std::move(descriptor));
}

bool FileIndex::has_numbers(const std::string& name) const {
  return file_.numbers.get(name) != nullptr;
}

void FileIndex::add_to(NamedTensors& tensors, std::string name, TensorDescriptor descriptor) {
  require_within(kTensorCountLimit, static_cast<std::int64_t>(tensors.size()) + 1);
  require_within(kNameLimit, std::ssize(name));
  Tensor tensor = in_context({}, name, [&] {
    if (tensors.get(name) != nullptr) {
      fail("two tensors have this name");
    }
    StorageHandle handle = storage_for(descriptor);
    if (!provenance_ || provenance_->device != descriptor.device ||
        provenance_->dtype_name != descriptor.dtype_name ||
        provenance_->dtype_basis != descriptor.dtype_basis) {
      provenance_ = std::make_shared<const Provenance>(
          Provenance{file_.path, descriptor.device, descriptor.dtype_name, descriptor.dtype_basis});
    }
    return Tensor(descriptor.dtype, std::move(descriptor.layout), std::move(handle),
                  descriptor.location, provenance_);
  });
  tensors.register_tensor(std::move(name), std::move(tensor));
}

void FileIndex::add_unnamed(TensorDescriptor descriptor) {
  file_.naming = Naming::FromStem;
  add(stem_of(file_.path), std::move(descriptor));
}

bool FileIndex::has(const std::string& name) const { return file_.tensors.get(name) != nullptr; }

void FileIndex::add_data_file(FileInfo file) {
  file.role = FileRole::Data;
  file_.files.push_back(std::move(file));
}

void FileIndex::add_metadata(std::string key, MetadataValue value) {
  file_.files[0].metadata.push_back({std::move(key), std::move(value)});
}

void FileIndex::add_note(std::string note) {
  constexpr std::size_t kMostNotes = 20;
  std::vector<std::string>& notes = file_.notes;
  note = file_.path + ": " + note;
  if (notes.size() <= kMostNotes && std::find(notes.begin(), notes.end(), note) == notes.end()) {
    notes.push_back(notes.size() < kMostNotes ? note : file_.path + ": further notes are left out");
  }
}

void FileIndex::skip(std::string name, std::string reason, SkippedContent content) {
  require_within(kTensorCountLimit, std::ssize(file_.skipped) + 1);
  file_.files[0].has_unread_content = true;
  if (content == SkippedContent::Numbers) {
    add_note(name.empty() ? reason : excerpt(name) + ": " + reason);
  }
  file_.skipped.push_back({file_.path, std::move(name), std::move(reason), content});
}

void FileIndex::set_item_count(std::size_t count) { file_.item_count = count; }

void FileIndex::set_graph(GraphSignature graph) { file_.files[0].graph = std::move(graph); }

void FileIndex::add_table(std::shared_ptr<ItemTable> table) {
  file_.tables.push_back(std::move(table));
}

void FileIndex::set_format(std::string format) { file_.files[0].format = std::move(format); }

TensorFile FileIndex::finish() && {
  file_.files[0].tensor_count = file_.tensors.size();
  return std::move(file_);
}

StorageHandle FileIndex::storage_for(TensorDescriptor& descriptor) {
  static_cast<void>(packed_bytes(descriptor.dtype, descriptor.layout.element_count()));
  ByteRange& bytes = descriptor.bytes;
  if (bytes.source) {
    bytes.source->require_range(bytes.offset_bytes, bytes.size_bytes);
  }
  if (!descriptor.unreadable_reason.empty()) {
    return Existing{unreadable_storage(std::move(descriptor.unreadable_reason), std::move(bytes))};
  }
  if (!bytes.source && !descriptor.storage) {
    return NotInit{};
  }
  if (!descriptor.storage) {
    const std::int64_t needed = packed_bytes(descriptor.dtype, descriptor.layout.storage_end());
    if (needed > bytes.size_bytes) {
      fail(
          "the file is damaged: {} {} with strides {} and offset {} needs {}, but its storage has "
          "{}",
          name_of(descriptor.dtype), list_text(descriptor.layout.shape()),
          list_text(descriptor.layout.strides()), descriptor.layout.offset(),
          count_text(needed, "byte"), count_text(bytes.size_bytes));
    }
  }
  if (!descriptor.is_work_bounded && !is_within_work_limit(descriptor)) {
    return Existing{unreadable_storage(
        fmt::format("the file's views are past the limit on declared work, which is {} times its "
                    "data plus {}",
                    kDeclaredFactor, bytes_text(kDeclaredAllowanceBytes)),
        std::move(bytes))};
  }
  return Existing{descriptor.storage
                      ? std::move(descriptor.storage)
                      : saved_storage(descriptor.dtype, std::move(bytes), descriptor.encoding)};
}

bool FileIndex::is_within_work_limit(const TensorDescriptor& descriptor) {
  // An element of less than a byte takes no less work.
  const std::int64_t count = descriptor.layout.element_count();
  const auto declared = static_cast<double>(std::max(count, packed_bytes(descriptor.dtype, count)));
  const double file_bytes = static_cast<double>(file_.files[0].size_bytes);
  // Inflated members and external files hold more data than the file's own size shows.
  const ByteRange* const saved =
      descriptor.storage ? descriptor.storage->saved_bytes() : &descriptor.bytes;
  if (saved != nullptr && saved->source) {
    uncounted_sources_.push_back(saved->source);
  }
  const auto is_past = [&] {
    return declared_bytes_ + declared >
           kDeclaredFactor * std::max(source_bytes_, file_bytes) + kDeclaredAllowanceBytes;
  };
  for (; is_past() && !uncounted_sources_.empty(); uncounted_sources_.pop_back()) {
    if (const Source& source = *uncounted_sources_.back(); sources_.insert(&source).second) {
      source_bytes_ += static_cast<double>(source.size_bytes());
    }
  }
  if (is_past()) {
    return false;
  }
  declared_bytes_ += declared;
  return true;
}

}  // namespace tenspect
