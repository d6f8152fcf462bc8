#include "plan/python/library/stand_ins.hpp"

#include "plan/python/library/builtins.hpp"
#include "plan/word_list.hpp"

namespace tenspect::python {
namespace {

/// Those that model code imports and that have no stand-in.
constexpr std::string_view kOtherLibraries =
    "__future__ argparse array ast asyncio base64 bisect codecs concurrent contextvars csv ctypes "
    "datetime decimal difflib errno fnmatch fractions gc glob gzip hashlib heapq http io json "
    "multiprocessing packaging pathlib pickle pkgutil platform pprint queue random secrets shutil "
    "signal statistics string struct subprocess tarfile tempfile textwrap time tokenize traceback "
    "unicodedata unittest urllib uuid weakref zipfile typing_extensions";

}  // namespace

std::string_view top_package(std::string_view path) { return path.substr(0, path.find('.')); }

std::string_view stand_in_source(std::string_view module) {
  for (const auto rows : {core_stand_ins(), standard_stand_ins(), torch_stand_ins()}) {
    for (const StandIn& row : rows) {
      if (is_word_of(row.modules, module)) {
        return row.source;
      }
    }
  }
  return {};
}

bool is_in_tensor_library(std::string_view path) {
  return is_word_of("torch numpy einops", top_package(path));
}

bool is_in_library(std::string_view path) {
  return is_in_tensor_library(path) || is_word_of(kOtherLibraries, top_package(path)) ||
         !stand_in_source(top_package(path)).empty();
}

bool is_unread(Value value) {
  return value.is(Kind::Foreign) && !is_in_library(value.as<Foreign>().path);
}

bool is_namespace_of_library(std::string_view path) {
  return !stand_in_source(path).empty() ||
         is_word_of(
             "torch.nn.functional torch.fft torch.linalg torch.special torch.utils "
             "torch.library torch.channels_last torch.channels_last_3d",
             path);
}

bool is_absent_from_library(std::string_view path) {
  return is_word_of("torch.hpu torch.mlu torch.musa torch.neuron torch.npu torch.xla", path);
}

}  // namespace tenspect::python
