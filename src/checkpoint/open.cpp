#include "checkpoint/folder.hpp"
#include "checkpoint/shards.hpp"
#include "formats/format.hpp"
#include "io/file_source.hpp"
#include "io/paths.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

TensorFile open(const std::string& path, const OpenOptions& options) {
  SourcePtr source;
  try {
    source = open_source(path);
  } catch (const Error&) {
    // Asked only now, to spare each of many small files a system call.
    if (!is_folder(path)) {
      throw;
    }
    return open_folder(path, options);
  }
  const Input input = make_input(path, std::move(source), options);
  if (const std::optional<ShardIndex> index = read_shard_index(input)) {
    return open_indexed_shards(*index);
  }
  return with_other_shards(read_file(input));
}

}  // namespace tenspect
