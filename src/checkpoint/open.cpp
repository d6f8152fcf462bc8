#include "checkpoint/open.hpp"

#include <optional>

#include "checkpoint/folder.hpp"
#include "checkpoint/quantised/dequantise_weights.hpp"
#include "checkpoint/shards.hpp"
#include "checkpoint/unlisted_folder.hpp"
#include "formats/format.hpp"
#include "formats/zarr/zarr.hpp"
#include "io/paths.hpp"
#include "io/url.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

TensorFile open_as_stored(const Store& store, const std::string& key, const OpenOptions& options) {
  Input input;
  try {
    input = open_input(store, key, options);
  } catch (const Error& error) {
    // Asked only now, to spare each of many small files a system call.
    const bool is_folder = store.is_folder(key);
    // A web server need not admit to having a folder.
    const bool may_be_folder = is_folder || (is_url(key) && error.kind() == ErrorKind::NotFound);
    if (may_be_folder && is_zarr_folder(store, key)) {
      return read_zarr_folder(store, key, options.scrutiny);
    }
    if (!is_folder) {
      const std::string distributed = as_folder(key) + ".metadata";
      if (may_be_folder && store.open_if_present(distributed)) {
        return open_as_stored(store, distributed, options);
      }
      if (!may_be_folder || !is_unlisted_model(store, key)) {
        throw;
      }
    }
    return open_folder(store, key, options);
  }
  if (const std::optional<ShardIndex> index = read_shard_index(input)) {
    return open_indexed_shards(store, *index);
  }
  return with_other_shards(store, read_file(input));
}

}  // namespace

TensorFile open(const Store& store, const std::string& key, const OpenOptions& options) {
  TensorFile file = open_as_stored(store, key, options);
  if (options.dequantize) {
    dequantise_weights(store, file);
  }
  return file;
}

TensorFile open(const std::string& path, const OpenOptions& options) {
  const TensorFile* const stand_in = options.stand_in ? options.stand_in(path) : nullptr;
  if (stand_in == nullptr) {
    const auto open_key = [&] { return open(store_for(path), key_of_path(path), options); };
    // What a server has said is kept by a context.
    return is_url(path) && current_context() == nullptr ? Context().run(open_key) : open_key();
  }
  TensorFile file = *stand_in;
  if (options.dequantize) {
    // Tensors that were never in a file have no config.json beside them.
    const MemoryStore nowhere;
    const Store& store = store_for(file.path);
    dequantise_weights(store.exists(file.path) ? store : nowhere, file);
  }
  return file;
}

}  // namespace tenspect
