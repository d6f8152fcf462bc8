#include <algorithm>
#include <charconv>
#include <optional>
#include <unordered_set>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/numpy/npy.hpp"
#include "formats/numpy/npy_header.hpp"
#include "formats/readers.hpp"
#include "formats/writers.hpp"
#include "io/codecs/zip_reader.hpp"
#include "io/codecs/zip_writer.hpp"
#include "tensor/passes/writing.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kNpzSuffix = ".npy";
/// Marks a member whose name `read_npz` must decode.
constexpr std::string_view kNpzEncodedComment = "percent-encoded name";

// Each field in a header becomes a tensor, so a small file may not inflate to many headers.
constexpr Limit kNpzHeadersLimit{"bytes of headers in a .npz, beyond 16 times its size", kMiB};
constexpr std::int64_t kNpzHeadersFreeRatio = 16;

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

std::string npz_key_of(const ZipMember& member) {
  std::string_view key = member.name;
  key.remove_suffix(key.ends_with(kNpzSuffix) ? kNpzSuffix.size() : 0);
  return member.comment == kNpzEncodedComment ? percent_decoded(key) : std::string(key);
}

/// Empty if the member is not an array. Like NumPy, it goes by the content too.
std::optional<NpyContent> describe_npz_member(const ZipMember& member) {
  // macOS adds a twin of each file to the archives that it makes.
  if (member.name.starts_with("__MACOSX/")) {
    return std::nullopt;
  }
  const SourcePtr source = source_of(member);
  // Nearly every header has this size, and a deflated member is best not read beyond it.
  const std::string head = source->read_string(0, std::min<std::int64_t>(128, member.size_bytes));
  if (!member.name.ends_with(kNpzSuffix) && !head.starts_with(kNpyMagic)) {
    return std::nullopt;
  }
  return describe_npy(source, head);
}

void report_npz_skips(const std::vector<std::string_view>& skipped, std::size_t member_count,
                      FileIndex& index) {
  const std::string example = printable(excerpt(skipped.front()));
  if (skipped.size() == member_count) {
    fail("the zip file holds neither .npy arrays nor PyTorch's data.pkl, only files such as '{}'",
         example);
  }
  index.skip({},
             fmt::format("skipped {} without an array, such as '{}'",
                         count_text(std::ssize(skipped), "zip member"), example),
             SkippedContent::Numbers);
}

}  // namespace

bool is_npz(const Input& input) { return is_zip(input.head) && !is_pytorch(input); }

void read_npz(const Input& input, FileIndex& index) {
  if (!is_zip(input.head)) {
    fail("not a .npz file: it does not start as a zip file does");
  }
  const std::vector<ZipMember> members = list_zip(input.source);
  std::vector<std::string_view> skipped;
  std::int64_t excess_bytes = -kNpzHeadersFreeRatio * input.source->size_bytes();
  for (const ZipMember& member : members) {
    const std::string key = npz_key_of(member);
    std::optional<NpyContent> content =
        in_context({}, key, [&] { return describe_npz_member(member); });
    if (!content) {
      skipped.push_back(member.name);
      continue;
    }
    excess_bytes += content->header_bytes;
    require_within(kNpzHeadersLimit, excess_bytes);
    add_npy(index, key, std::move(*content));
  }
  if (!skipped.empty()) {
    report_npz_skips(skipped, members.size(), index);
  }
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
