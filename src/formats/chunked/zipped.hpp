#pragma once

#include <vector>

#include "formats/format.hpp"
#include "formats/numpy/saves.hpp"
#include "io/codecs/zip_reader.hpp"

namespace tenspect {

/// Whether `input` is a sound zip file with such a member. One that starts as a .npz is not listed.
[[nodiscard]] bool zip_has_member(const Input& input, bool (*is_wanted)(const ZipMember&));

/// The members that Python's zipfile sees. Whatever else the file holds is skipped.
[[nodiscard]] std::vector<ZipMember> members_of_last_zip(const Input& input, Saves& saves);

}  // namespace tenspect
