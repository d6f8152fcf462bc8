#include <array>

#include "base/fail.hpp"
#include "formats/format.hpp"
#include "formats/readers.hpp"
#include "formats/writers.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

#define TENSPECT_READER(id, name, extensions, content) \
  Reader{name, extensions, Content::content, is_##id, read_##id},
constexpr std::array kReaders{TENSPECT_READERS(TENSPECT_READER)};
#undef TENSPECT_READER

#define TENSPECT_WRITER(id, extension, capacity, metadata_room, dtypes) \
  Writer{extension, Capacity::capacity, MetadataRoom::metadata_room, dtypes##_holds, write_##id},
constexpr std::array kWriters{TENSPECT_WRITERS(TENSPECT_WRITER)};
#undef TENSPECT_WRITER

}  // namespace

std::span<const Reader> readers() { return kReaders; }

const Reader* reader_for_extension(std::string_view extension) {
  extension = without_compression(extension);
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
