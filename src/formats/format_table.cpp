#include <array>

#include "base/fail.hpp"
#include "formats/format.hpp"
#include "formats/readers.hpp"
#include "formats/writers.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

// Formats with a magic number come before those that are told by their look.
constexpr auto kReaders = std::to_array<Reader>({
    {"npy", ".npy", Content::Binary, is_npy, read_npy},
    {"gguf", ".gguf", Content::Binary, is_gguf, read_gguf},
    {"burnpack", ".bpk", Content::Binary, is_burnpack, read_burnpack},
    {"safetensors", ".safetensors .sft", Content::Binary, is_safetensors, read_safetensors},
    {"pytorch", ".pt .pth .bin .ckpt", Content::Binary, is_pytorch, read_pytorch},
    {"npz", ".npz", Content::Binary, is_npz, read_npz},
    {"burn-mpk", ".mpk", Content::Binary, is_burn_mpk, read_burn_mpk},
    {"json", ".json .jsonl .ndjson", Content::Text, is_json, read_json},
    {"onnx", ".onnx .pb", Content::Binary, is_onnx, read_onnx},
    {"text", ".csv .tsv .txt", Content::Text, is_delimited, read_delimited},
});

constexpr auto kWriters = std::to_array<Writer>({
    {".npy", Capacity::OneTensor, MetadataRoom::None, npy_holds, write_npy},
    {".npz", Capacity::ManyTensors, MetadataRoom::None, npy_holds, write_npz},
    {".safetensors", Capacity::ManyTensors, MetadataRoom::Any, safetensors_holds,
     write_safetensors},
    {".json", Capacity::ManyTensors, MetadataRoom::Any, json_holds, write_json},
    {".bin", Capacity::OneTensor, MetadataRoom::None, raw_holds, write_raw},
});

}  // namespace

std::span<const Reader> readers() { return kReaders; }

const Reader* reader_for_extension(std::string_view extension) {
  if (extension.ends_with(".gz")) {
    extension.remove_suffix(3);
  }
  for (const Reader& reader : kReaders) {
    for (std::string_view rest = reader.extensions; !rest.empty();) {
      const std::string_view known = rest.substr(0, rest.find(' '));
      if (known == extension) {
        return &reader;
      }
      rest.remove_prefix(std::min(known.size() + 1, rest.size()));
    }
  }
  return nullptr;
}

const Writer& writer_for(const std::string& path) {
  const std::string extension = extension_of(path);
  std::string known;
  for (const Writer& writer : kWriters) {
    if (writer.extension == extension) {
      return writer;
    }
    known.append(known.empty() ? "" : ", ").append(writer.extension);
  }
  throw Error("the extension names no format that can be written (use " + known + ")", path);
}

}  // namespace tenspect
