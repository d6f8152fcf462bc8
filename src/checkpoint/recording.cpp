#include "checkpoint/recording.hpp"

#include <cstdint>
#include <utility>

#include "base/fail.hpp"
#include "checkpoint/save.hpp"
#include "io/paths.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/passes/writing.hpp"
#include "tensor/storage/saved_storage.hpp"

namespace tenspect {
namespace {

const Writer& writer_of_many(const std::string& path) {
  const Writer& writer = writer_for(path);
  if (writer.capacity == Capacity::OneTensor) {
    throw Error(
        ErrorKind::BadUsage,
        fmt::format("a {} file holds one tensor (write .safetensors or .npz)", writer.extension),
        {}, path);
  }
  return writer;
}

}  // namespace

Recording::Recording(const std::string& path, Selection selection)
    : writer_(writer_of_many(path)),
      file_(path),
      selection_(std::move(selection)),
      spool_(std::make_shared<Spool>(std::string(folder_of(path)) + ".")) {}

void Recording::add(const std::string& name, const Tensor& tensor) {
  names_.push_back(name);
  if (!selection_.keeps(name)) {
    return;
  }
  const bool is_widened = !writer_.holds(tensor.dtype()) && is_real_float(tensor.dtype());
  const Tensor held = is_widened ? tensor.cast(DType::Float32) : tensor;
  const ByteRange bytes{spool_, spool_->size_bytes(), held.size_bytes()};
  in_context(file_.path(), name, [&] {
    stream_packed(held, [&](std::span<const std::byte> piece) { spool_->append(piece); });
  });
  NamedTensors added;
  added.register_tensor(name, Tensor(held.dtype(), Layout::contiguous(held.shape()),
                                     Existing{saved_storage(held.dtype(), bytes)}));
  require_values_writable(file_.path(), added);
  tensors_.register_tensor(name, *added.get(name));
}

void Recording::commit() {
  selection_.require_matches(names_);
  if (tensors_.empty()) {
    throw Error(ErrorKind::BadUsage, "no tensor was recorded", {}, file_.path());
  }
  require_writable(file_.path(), tensors_);
  // Names that happen to be sorted would otherwise be taken for a file that lost its order.
  const Metadata metadata{{"order", {std::string("run")}}};
  in_context(file_.path(), {}, [&] { writer_.write(file_, tensors_, metadata); });
  file_.commit();
}

}  // namespace tenspect
