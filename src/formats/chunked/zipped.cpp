#include "formats/chunked/zipped.hpp"

#include <algorithm>
#include <utility>

namespace tenspect {

bool zip_has_member(const Input& input, bool (*is_wanted)(const ZipMember&)) {
  if (first_zip_name(input.head).ends_with(".npy")) {
    return false;
  }
  try {
    return std::ranges::any_of(list_zip(input.source).archives.back(), is_wanted);
  } catch (const Error& error) {
    rethrow_unless_of_content(error);
    return false;
  }
}

std::vector<ZipMember> members_of_last_zip(const Input& input, Saves& saves) {
  ZipListing listing = list_zip(input.source);
  saves.skip_bytes(listing.unlisted_bytes);
  if (listing.archives.size() > 1) {
    saves.index().skip({}, "an earlier zip file in the same file is not read",
                       SkippedContent::Numbers);
  }
  return std::move(listing.archives.back());
}

}  // namespace tenspect
