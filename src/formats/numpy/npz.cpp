#include <algorithm>
#include <charconv>
#include <unordered_set>

#include "core/checked.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "formats/numpy/npy.hpp"
#include "formats/numpy/npy_header.hpp"
#include "formats/readers.hpp"
#include "formats/writers.hpp"
#include "io/zip_reader.hpp"
#include "io/zip_writer.hpp"
#include "tensor/writing.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kNpzSuffix = ".npy";
/// Marks a member whose name `read_npz` must decode.
constexpr std::string_view kNpzEncodedComment = "percent-encoded name";

/// Whether a zip file can hold `name`, and unzipping keeps it inside the folder on any system.
bool is_safe_member_name(const std::string& name) {
  std::string path = "/" + name;
  std::replace(path.begin(), path.end(), '\\', '/');
  const bool is_absolute = path.starts_with("//") || path.find(":/") == 2;
  return !is_absolute && path.find("/../") == std::string::npos &&
         name.find('\0') == std::string::npos && valid_utf8(name) == name;
}

std::string percent_encoded(std::string_view name) {
  std::string encoded;
  for (const char character : name) {
    const auto code = static_cast<unsigned char>(character);
    if (code < ' ' || code > '~' ||
        std::string_view("%/:\\").find(character) != std::string::npos) {
      encoded += fmt::format("%{:02X}", code);
    } else {
      encoded += character;
    }
  }
  return encoded;
}

std::string percent_decoded(std::string_view text) {
  std::string name;
  while (!text.empty()) {
    unsigned char code = text.front();
    const char* next = text.data() + 1;
    if (code == '%' && text.size() >= 3) {
      next = std::from_chars(next, next + 2, code, 16).ptr;
    }
    name += static_cast<char>(code);
    text.remove_prefix(next - text.data());
  }
  return name;
}

/// Returns false if the member is not an array. Like NumPy, it goes by the content too.
bool add_npz_member(const ZipMember& member, FileIndex& index) {
  const bool has_suffix = member.name.ends_with(kNpzSuffix);
  std::string name =
      member.name.substr(0, member.name.size() - (has_suffix ? kNpzSuffix.size() : 0));
  if (member.comment == kNpzEncodedComment) {
    name = percent_decoded(name);
  }
  return in_context({}, name, [&] {
    const ByteRange bytes = content_of(member);
    const SourcePtr source = member.is_deflated ? bytes.source : window_source(bytes);
    // Nearly every header has this size, and a deflated member is best not read beyond it.
    const std::string head = source->read_string(0, std::min<std::int64_t>(128, bytes.size_bytes));
    if (!has_suffix && !head.starts_with(kNpyMagic)) {
      return false;
    }
    add_npy(index, name, describe_npy(source, head));
    return true;
  });
}

}  // namespace

bool is_npz(const Input& input) {
  return is_zip(input.head) && (first_zip_name(input.head).ends_with(kNpzSuffix) ||
                                zip_has_name_ending(input.source, kNpzSuffix));
}

void read_npz(const Input& input, FileIndex& index) {
  if (!is_zip(input.head)) {
    fail("not a .npz file: it does not start as a zip file does");
  }
  const std::vector<ZipMember> members = list_zip(input.source);
  std::vector<std::string_view> skipped;
  for (const ZipMember& member : members) {
    // macOS adds a twin of each file to the archives that it makes.
    if (member.name.starts_with("__MACOSX/") || !add_npz_member(member, index)) {
      skipped.push_back(member.name);
    }
  }
  if (skipped.empty()) {
    return;
  }
  const std::string example = printable(excerpt(skipped.front()));
  if (skipped.size() == members.size()) {
    fail("the zip file holds no .npy arrays, only other files such as '{}'", example);
  }
  index.add_note(fmt::format("skipped {} without an array, such as '{}'",
                             count_text(std::ssize(skipped), "zip member"), example));
}

void write_npz(OutputFile& file, const NamedTensors& tensors, const Metadata& /*metadata*/) {
  ZipWriter zip(file);
  std::unordered_set<std::string> keys;
  for (const NamedTensors::Entry& entry : tensors) {
    in_context(entry.tensor.provenance().file, entry.id, [&] {
      const bool is_safe = is_safe_member_name(entry.id);
      const std::string key = is_safe ? entry.id : percent_encoded(entry.id);
      if (!keys.insert(key).second) {
        fail("two tensors would be saved as '{}' (change one with --rename)", printable(key));
      }
      const std::string header = npy_header_bytes(entry.tensor.dtype(), entry.tensor.shape());
      zip.begin_member(key + std::string(kNpzSuffix),
                       std::string(is_safe ? "" : kNpzEncodedComment),
                       checked_add(std::ssize(header), entry.tensor.size_bytes()));
      zip.append(bytes_of(header));
      stream_packed(entry.tensor, [&](std::span<const std::byte> bytes) { zip.append(bytes); });
    });
  }
  zip.finish();
}

}  // namespace tenspect
