#include "formats/numpy/saves.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

bool starts_as_picture(std::string_view head) {
  constexpr std::array<std::string_view, 4> kMagics{"\x89PNG", "\xff\xd8\xff\xe0",
                                                    "\xff\xd8\xff\xe1", "GIF8"};
  return std::any_of(kMagics.begin(), kMagics.end(),
                     [&](std::string_view magic) { return head.starts_with(magic); });
}

/// UTF-8 without control characters. `head` may end inside a character.
bool starts_as_text(std::string_view head, bool is_cut) {
  const auto is_control = [](unsigned char code) { return code < ' ' && std::isspace(code) == 0; };
  const std::string valid = valid_utf8(head);
  const std::size_t kept_bytes = head.size() - (is_cut ? std::min<std::size_t>(head.size(), 3) : 0);
  return std::none_of(head.begin(), head.end(), is_control) &&
         valid.starts_with(head.substr(0, kept_bytes));
}

/// A table or a list of numbers, and not prose or a config, which have a word for every few.
bool is_text_of_numbers(std::string_view head) {
  std::string text = lower_case(head);
  const auto is_separator = [](unsigned char code) {
    return code != '.' && std::isalnum(code) == 0;
  };
  std::replace_if(text.begin(), text.end(), is_separator, ' ');
  std::int64_t numbers = 0;
  std::int64_t words = 0;
  bool has_nan = false;
  for (const std::string_view word : words_of(text)) {
    const bool is_nan = word == "nan" || word == "inf" || word == "infinity";
    has_nan = has_nan || is_nan;
    ++(is_nan || (word[0] >= '0' && word[0] <= '9') ? numbers : words);
  }
  // A single number is a version or a count. One word in ten leaves room for a header,
  // and three words to a number for the keys of a few results.
  return has_nan ? 3 * numbers >= words : numbers > 1 && numbers >= 9 * words;
}

}  // namespace

void rethrow_unless_of_content(const Error& error) {
  if (error.kind() == ErrorKind::System || error.kind() == ErrorKind::Cancelled) {
    throw error;
  }
}

SkippedContent content_of_unread(const ByteRange& bytes) {
  const std::string head =
      bytes.source->read_string(bytes.offset_bytes, std::min(bytes.size_bytes, kKiB));
  const bool is_other = starts_as_picture(head) || (starts_as_text(head, bytes.size_bytes > kKiB) &&
                                                    !is_text_of_numbers(head));
  return is_other ? SkippedContent::Other : SkippedContent::Numbers;
}

std::string Saves::begin_save() {
  if (++save_count_ == 1) {
    return {};
  }
  if (bare_) {
    add("part1", *std::exchange(bare_, std::nullopt));
  }
  index_.add_note("it holds several saves in a row; names in the later ones start with part2, ...");
  return fmt::format("part{}", save_count_);
}

void Saves::add(std::string name, TensorDescriptor descriptor) {
  if (name.empty() && !bare_) {
    bare_ = std::move(descriptor);
    return;
  }
  ++tensor_count_;
  // Different keys can spell one name: 1 and "1", or "a.b" and "b" inside "a".
  std::string unused = name;
  while (index_.has(unused)) {
    unused = fmt::format("{}#{}", name, ++name_counts_[name] + 1);
  }
  if (unused != name) {
    index_.add_note(fmt::format("another tensor is also named '{}', and is listed as '{}'",
                                printable(excerpt(name, 200)), printable(excerpt(unused, 200))));
  }
  index_.add(std::move(unused), std::move(descriptor));
}

void Saves::add_numbers(const std::string& name, TensorDescriptor descriptor) {
  std::string unused = name;
  while (index_.has_numbers(unused) || index_.has(unused)) {
    unused = fmt::format("{}#{}", name, ++name_counts_[name] + 1);
  }
  index_.add_numbers(std::move(unused), std::move(descriptor));
}

void Saves::skip_bytes(std::int64_t size_bytes, std::string_view cause) {
  if (size_bytes > 0) {
    index_.skip({},
                fmt::format("ignored {} outside what was saved{}{}", count_text(size_bytes, "byte"),
                            cause.empty() ? "" : ": ", cause),
                SkippedContent::Numbers);
  }
}

void Saves::skip_member(const ZipMember& member, std::string name) {
  // macOS adds a twin of each file to the archives that it makes, and a file to each folder.
  const bool is_of_macos =
      member.name.starts_with("__MACOSX/") || member.name.ends_with(".DS_Store");
  const bool is_readable =
      member.coding == ZipCoding::Stored || member.coding == ZipCoding::Deflated;
  SkippedContent content = is_of_macos ? SkippedContent::Other : SkippedContent::Numbers;
  if (is_readable && !is_of_macos) {
    content = content_of_unread(whole(source_of(member)));
  }
  index_.skip(std::move(name),
              fmt::format("zip member '{}' of {} is not read; unzip it to look inside",
                          printable(excerpt(member.name, 200)), bytes_text(member.size_bytes)),
              content);
}

void Saves::finish() && {
  if (bare_ && tensor_count_ == 0 && !stem_.empty()) {
    index_.add_unnamed(std::move(*bare_));
  } else if (bare_) {
    add(stem_, std::move(*bare_));
  }
}

}  // namespace tenspect
