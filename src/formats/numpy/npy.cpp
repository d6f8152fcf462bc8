#include "formats/numpy/npy.hpp"

#include <array>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/numpy/npy_header.hpp"
#include "formats/pytorch/pickle.hpp"
#include "formats/readers.hpp"
#include "formats/writers.hpp"
#include "io/paths.hpp"
#include "layout/shape.hpp"
#include "tensor/passes/writing.hpp"

namespace tenspect {
namespace {

/// As `describe_npy`, where more may follow. Only its pickle says where an object array ends.
NpyContent describe_first_save(const SourcePtr& source, std::string_view head) {
  // About a tenth of a second of parsing. A larger pickle is left unparsed if the file ends with
  // an array's last opcodes.
  constexpr std::int64_t kParsedBytes = 4 * kMiB;
  NpyContent content = describe_npy(source, head);
  const std::int64_t size_bytes = source->size_bytes();
  if (!content.is_pickled ||
      (size_bytes > kParsedBytes && source->read_string(size_bytes - 2, 2) == "b.")) {
    return content;
  }
  SourceReader reader(source, content.header_bytes);
  static_cast<void>(Pickle(reader));
  return describe_npy(window_source({source, 0, reader.position_bytes()}));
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
  content.is_pickled = array.holds_objects();
  content.header_bytes = header.size_bytes;
  content.size_bytes = header.size_bytes + data_bytes;
  std::vector<TensorDescriptor> descriptors =
      describe_fields(array, {source, header.size_bytes, data_bytes});
  for (std::size_t i = 0; i < descriptors.size(); ++i) {
    if (!array.fields[i].type.note.empty()) {
      content.note = array.fields[i].type.note;
    }
    content.tensors.push_back({std::move(array.fields[i].name), std::move(descriptors[i])});
  }
  return content;
}

void add_npy(Saves& saves, const std::string& name, NpyContent content) {
  for (NpyTensor& tensor : content.tensors) {
    saves.add(join_name(name, tensor.field), std::move(tensor.descriptor));
  }
  if (!content.note.empty()) {
    saves.index().add_note(std::string(content.note));
  }
}

bool is_npy(const Input& input) { return input.head.starts_with(kNpyMagic); }

void read_npy(const Input& input, FileIndex& index) {
  Saves saves(index, stem_of(input.path));
  NpyContent content = describe_first_save(input.source, input.head);
  for (ByteRange rest = whole(input.source);;) {
    rest.offset_bytes += content.size_bytes;
    rest.size_bytes -= content.size_bytes;
    add_npy(saves, saves.begin_save(), std::move(content));
    if (rest.size_bytes < std::ssize(kNpyMagic) ||
        rest.source->read_string(rest.offset_bytes, std::ssize(kNpyMagic)) != kNpyMagic) {
      saves.skip_bytes(rest.size_bytes);
      break;
    }
    try {
      content = describe_first_save(window_source(rest), {});
    } catch (const Error& error) {
      rethrow_unless_of_content(error);
      saves.skip_bytes(rest.size_bytes, error.message());
      break;
    }
  }
  std::move(saves).finish();
}

bool npy_holds(DType dtype) { return !numpy_type_text(dtype).empty(); }

void write_npy(OutputFile& file, const NamedTensors& tensors, const Metadata& /*metadata*/) {
  const std::array entries{&*tensors.begin()};
  const Tensor& tensor = entries.front()->tensor;
  file.append(bytes_of(npy_header_bytes(tensor.dtype(), tensor.shape())));
  append_packed(file, entries);
}

}  // namespace tenspect
