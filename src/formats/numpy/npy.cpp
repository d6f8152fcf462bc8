#include "formats/numpy/npy.hpp"

#include <array>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/numpy/npy_header.hpp"
#include "formats/readers.hpp"
#include "formats/writers.hpp"
#include "layout/shape.hpp"
#include "tensor/passes/writing.hpp"

namespace tenspect {
namespace {

std::string note_on_npy_tail(const Source& source, std::int64_t end_bytes) {
  const std::int64_t tail_bytes = source.size_bytes() - end_bytes;
  if (source.access() == Access::Random && tail_bytes >= std::ssize(kNpyMagic) &&
      source.read_string(end_bytes, std::ssize(kNpyMagic)) == kNpyMagic) {
    return fmt::format("more arrays follow the first ({}); like np.load, this reads only the first",
                       bytes_text(tail_bytes));
  }
  return fmt::format("ignored {} after the array", count_text(tail_bytes, "byte"));
}

}  // namespace

NpyContent describe_npy(const SourcePtr& source, std::string_view head) {
  NpyHeader header = read_npy_header(*source, head);
  NumpyArray& array = header.array;
  const std::int64_t held_bytes = source->size_bytes() - header.size_bytes;
  const std::int64_t data_bytes = array.holds_objects() ? held_bytes : array.size_bytes();
  if (data_bytes > held_bytes) {
    fail(
        "the file is cut off: shape {} needs {} after the header, and it has {}; copy or download "
        "it again",
        list_text(array.shape), count_text(data_bytes, "byte"), count_text(held_bytes));
  }

  NpyContent content;
  content.header_bytes = header.size_bytes;
  if (data_bytes < held_bytes) {
    content.note_on_tail = note_on_npy_tail(*source, header.size_bytes + data_bytes);
  }
  std::vector<TensorDescriptor> descriptors =
      describe_fields(array, {source, header.size_bytes, data_bytes});
  for (std::size_t i = 0; i < descriptors.size(); ++i) {
    if (descriptors[i].dtype == DType::BFloat16) {
      content.notes.emplace_back("read NumPy's type V2 as bfloat16, which ml_dtypes saves so");
    }
    content.tensors.push_back({std::move(array.fields[i].name), std::move(descriptors[i])});
  }
  return content;
}

void add_npy(FileIndex& index, const std::string& name, NpyContent content) {
  for (NpyTensor& tensor : content.tensors) {
    index.add(join_name(name, tensor.field), std::move(tensor.descriptor));
  }
  if (!content.note_on_tail.empty()) {
    index.skip({}, std::move(content.note_on_tail), SkippedContent::Numbers);
  }
  for (std::string& note : content.notes) {
    index.add_note(std::move(note));
  }
}

bool is_npy(const Input& input) { return input.head.starts_with(kNpyMagic); }

void read_npy(const Input& input, FileIndex& index) {
  NpyContent content = describe_npy(input.source, input.head);
  if (content.tensors.front().field.empty()) {
    index.add_unnamed(std::move(content.tensors.front().descriptor));
    content.tensors.clear();
  }
  add_npy(index, {}, std::move(content));
}

bool npy_holds(DType dtype) { return !numpy_type_text(dtype).empty(); }

void write_npy(OutputFile& file, const NamedTensors& tensors, const Metadata& /*metadata*/) {
  const std::array entries{&*tensors.begin()};
  const Tensor& tensor = entries.front()->tensor;
  file.append(bytes_of(npy_header_bytes(tensor.dtype(), tensor.shape())));
  append_packed(file, entries);
}

}  // namespace tenspect
