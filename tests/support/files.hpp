#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tenspect/file.hpp"

namespace tenspect::test {

/// A path under the project's root.
[[nodiscard]] std::string project_path(std::string_view relative);
/// A path under data/.
[[nodiscard]] std::string data_path(std::string_view relative);
/// A path under $TENSPECT_CORPUS, for the tests tagged [.corpus]. Throws if it is not set.
[[nodiscard]] std::string corpus_path(std::string_view relative);

[[nodiscard]] std::string read_text(const std::string& path);
/// The lines that are not empty.
[[nodiscard]] std::vector<std::string> lines_of(std::string_view text);

/// Reads `bytes` as if they were the file `path`.
[[nodiscard]] TensorFile open_bytes(const std::string& path, std::string bytes,
                                    const OpenOptions& options = {});

/// A folder that is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder(TemporaryFolder&&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(TemporaryFolder&&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::string& root() const { return root_; }
  [[nodiscard]] std::string path(std::string_view name) const;
  /// These make any folders in `name`, and return the file's path.
  std::string write(std::string_view name, std::string_view bytes);
  std::string save(std::string_view name, const Tensor& tensor);
  std::string save(std::string_view name, const std::vector<NamedTensors::Entry>& tensors);
  /// The names in the folder, hidden ones too, sorted.
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  std::string root_;
};

}  // namespace tenspect::test
