#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/format.hpp"
#include "io/output_file.hpp"
#include "io/spool.hpp"
#include "tenspect/selection.hpp"

namespace tenspect {

/// A file of tensors that arrive one by one, and may change or go away once added. A header comes
/// before its values, so they wait on the output's disk until `commit`. Without that, nothing is
/// left behind. Not for use by two threads at once.
class Recording {
 public:
  /// Throws `Error` now if `path` cannot be written, or its format holds only one tensor.
  Recording(const std::string& path, Selection selection);

  /// Reads the values now, unless the selection leaves the name out. A float that the format lacks
  /// is widened.
  void add(const std::string& name, const Tensor& tensor);
  /// Writes them in the order added. Throws `Error` if there are none, or a glob picked none.
  void commit();

 private:
  const Writer& writer_;
  OutputFile file_;
  Selection selection_;
  std::shared_ptr<Spool> spool_;
  NamedTensors tensors_;
  /// With those that were left out.
  std::vector<std::string> names_;
};

}  // namespace tenspect
