#pragma once

#include <string>
#include <string_view>

namespace tenspect {

/// It lists the splits of a `DatasetDict` from Hugging Face's `datasets`, each a folder beside it.
inline constexpr std::string_view kSplitListName = "dataset_dict.json";

/// Throws `Error` if there is such a list at `path`, and it has several splits: one stack of them
/// would mix test items into the training batches.
void require_one_split(const std::string& path);

}  // namespace tenspect
