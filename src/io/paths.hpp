#pragma once

#include <string>
#include <string_view>

namespace tenspect {

/// In lower case, with its dot; a compressor's keeps the one before it (".mpk.gz"). May be empty.
[[nodiscard]] std::string extension_of(std::string_view path);
/// ".mpk" for ".mpk.gz".
[[nodiscard]] std::string_view without_compression(std::string_view extension);
/// The file's name without its folder and `extension_of`; "stdin" for "-".
[[nodiscard]] std::string stem_of(std::string_view path);
[[nodiscard]] std::string_view file_name_of(std::string_view path);
/// As `file_name_of`, and without a web key's escapes: for naming tensors.
[[nodiscard]] std::string own_name_of(std::string_view path);
/// The path up to and with its last "/"; empty if it has none.
[[nodiscard]] std::string_view folder_of(std::string_view path);
/// With a "/" at its end.
[[nodiscard]] std::string as_folder(const std::string& path);

/// The file that `referrer` names as `relative`, found from the path as given, not through its
/// symbolic links. Throws `Error` if `relative` is absolute or leads out of that folder by "..".
[[nodiscard]] std::string sibling_path(std::string_view referrer, std::string_view relative);

}  // namespace tenspect
