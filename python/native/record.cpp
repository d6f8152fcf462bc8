#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "bindings.hpp"
#include "checkpoint/recording.hpp"

namespace tenspect {
namespace {

/// A traceback may keep the Python object alive, so `close` gives up the files.
class ClosableRecording {
 public:
  ClosableRecording(const nb::str& path, std::vector<std::string> only,
                    std::vector<std::string> exclude)
      : recording_(std::in_place, native_text(path),
                   Selection{std::move(only), std::move(exclude)}) {}

  void add(const nb::str& name, const Tensor& tensor) {
    run_interruptibly([&, text = native_text(name)] { recording().add(text, tensor); });
  }
  void commit() {
    run_interruptibly([&] { recording().commit(); });
  }
  void close() { recording_.reset(); }

 private:
  Recording& recording() {
    if (!recording_) {
      fail(ErrorKind::BadUsage, "the recording has ended");
    }
    return *recording_;
  }

  std::optional<Recording> recording_;
};

}  // namespace

void bind_record(nb::module_& module) {
  nb::class_<ClosableRecording>(module, "Recording")
      .def(nb::init<const nb::str&, std::vector<std::string>, std::vector<std::string>>())
      .def("add", &ClosableRecording::add)
      .def("commit", &ClosableRecording::commit)
      .def("close", &ClosableRecording::close);
}

}  // namespace tenspect
