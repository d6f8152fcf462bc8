#include "formats/numpy/npy.hpp"

#include <array>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/numpy/npy_header.hpp"
#include "formats/pytorch/torch_tensor.hpp"
#include "formats/readers.hpp"
#include "formats/writers.hpp"
#include "io/paths.hpp"
#include "layout/shape.hpp"
#include "tensor/passes/writing.hpp"

namespace tenspect {
namespace {

/// Whether the object array at the root of `pickle` holds another array.
bool holds_arrays(const Pickle& pickle) {
  const std::optional<PickledObjects> objects = pickled_object_array(pickle.root());
  return objects && pickle.leads_to(is_pickled_tensor)[objects->list.id()];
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

NpySave read_npy_save(const SourcePtr& source, std::string_view head, PickleSpending& spending) {
  NpySave save{describe_npy(source, head)};
  if (!save.content.is_pickled) {
    return save;
  }
  SourceReader reader(source, save.content.header_bytes);
  try {
    spending.spend_on_parsing(0);
    save.pickle.emplace(reader);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::PastLimit) {
      throw;
    }
    // Millions of strings, say. It is still listed, and so are the file's other arrays.
    spending.parsing_steps += reader.position_bytes();
    for (NpyTensor& tensor : save.content.tensors) {
      tensor.descriptor.unreadable_reason = "its pickle is not read: " + error.message();
    }
    return save;
  }
  spending.parsing_steps += save.pickle->opcode_count();
  if (reader.remaining_bytes() > 0) {
    save.content = describe_npy(window_source({source, 0, reader.position_bytes()}));
  }
  if (!holds_arrays(*save.pickle)) {
    save.pickle.reset();
  }
  return save;
}

void add_npy(Saves& saves, const std::string& name, NpySave save, PickleSpending& spending) {
  if (save.pickle) {
    add_checkpoint(*save.pickle, {}, name, spending, saves);
    return;
  }
  NpyContent& content = save.content;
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
  PickleSpending spending{.file_bytes = input.source->size_bytes()};
  NpySave save = read_npy_save(input.source, input.head, spending);
  for (ByteRange rest = whole(input.source);;) {
    rest.offset_bytes += save.content.size_bytes;
    rest.size_bytes -= save.content.size_bytes;
    add_npy(saves, saves.begin_save(), std::move(save), spending);
    if (rest.size_bytes < std::ssize(kNpyMagic) ||
        rest.source->read_string(rest.offset_bytes, std::ssize(kNpyMagic)) != kNpyMagic) {
      saves.skip_bytes(rest.size_bytes);
      break;
    }
    try {
      save = read_npy_save(window_source(rest), {}, spending);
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
