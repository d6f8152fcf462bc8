#include "formats/foreign_content.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/readers.hpp"

namespace tenspect {
namespace {

struct ForeignFormat {
  std::size_t offset_bytes;
  std::string_view magic;
  std::string_view description;
};

constexpr auto kForeignFormats = std::to_array<ForeignFormat>({
    {0, "MATLAB 5",
     "a MATLAB file from before version 7.3, which is not read (save it with '-v7.3')"},
    {0, "CDF", "a classic NetCDF file, which is not read (convert it with nccopy -k nc4)"},
    {4, "TFL3", "a TensorFlow Lite model, which tenspect does not read"},
    {0, "PAR1", "a Parquet file, which tenspect does not read"},
});

std::string_view opening_text(const Input& input) {
  std::string_view text = input.head;
  text.remove_prefix(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
  return trimmed(text);
}

/// Empty for anything but a web page.
std::string_view page_kind(const Input& input) {
  const std::string start = lower_case(opening_text(input).substr(0, 48));
  for (const std::string_view tag :
       {"<!doctype html", "<html", "<head", "<body", "<script", "<meta ", "<title", "<!--"}) {
    if (start.starts_with(tag)) {
      return "HTML";
    }
  }
  return start.starts_with("<?xml") ? "XML or HTML" : "";
}

}  // namespace

void reject_download_leftover(const Input& input) {
  if (input.head.empty()) {
    fail("the file is empty");
  }
  // An HDF5 file may start with any text.
  if (is_pointer_or_page(input) && !is_hdf5(input)) {
    reject_pointer_or_page(input);
  }
}

bool is_lfs_pointer(const Input& input) {
  return opening_text(input).starts_with("version https://git-lfs");
}

bool is_pointer_or_page(const Input& input) {
  return is_lfs_pointer(input) || !page_kind(input).empty();
}

void reject_pointer_or_page(const Input& input) {
  if (is_lfs_pointer(input)) {
    fail("this is a Git LFS pointer, not the file itself (run git lfs pull)");
  }
  if (const std::string_view kind = page_kind(input); !kind.empty()) {
    fail("this is an {} page, not a tensor file (an error or login page from a download?)", kind);
  }
}

void reject_foreign_format(const Input& input) {
  const std::string_view head = input.head;
  for (const ForeignFormat& format : kForeignFormats) {
    if (head.substr(std::min(format.offset_bytes, head.size())).starts_with(format.magic)) {
      fail(ErrorKind::Unsupported, "this is {}", format.description);
    }
  }
  const bool names_format = input.extension != ".bin" && reader_for_extension(input.extension);
  if (names_format && std::ssize(head) == kHeadBytes &&
      head.find_first_not_of('\0') == std::string_view::npos) {
    fail("the file starts with zeros where its header should be (an unfinished download or copy?)");
  }
}

void reject_short_message(const Input& input) {
  const Reader* const promised = reader_for_extension(input.extension);
  const std::string_view text = opening_text(input);
  const auto is_text = [](char letter) {
    return (letter >= ' ' && letter <= '~') || letter == '\n' || letter == '\r' || letter == '\t';
  };
  // A file that is cut off inside its magic number is shorter than any message.
  constexpr std::size_t kShortestMessageBytes = 9;
  if (promised != nullptr && promised->content == Content::Binary &&
      input.source->size_bytes() <= kHeadBytes && text.size() >= kShortestMessageBytes &&
      std::all_of(text.begin(), text.end(), is_text)) {
    fail("this is not a {} file but the text '{}' (an error message from a download?)",
         input.extension, excerpt(text, 100));
  }
}

}  // namespace tenspect
