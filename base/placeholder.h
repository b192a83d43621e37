// What stands at an absent protected path while a mount guards it. Each kind says in its content what it is, so that
// nothing else is ever taken for one.
#pragma once

#include <string>
#include <string_view>

#include "base/file_view.h"

namespace policyc {

/// All that a placeholder folder holds. Git neither lists nor cleans a folder whose content is ignored.
inline constexpr const char* kPlaceholderMark = ".gitignore";
inline constexpr std::string_view kPlaceholderMarkText = "# policyc placeholder 1: removed when the last run ends\n*\n";

/// The content for a name at which a folder would break the program that reads it. Empty for any other name.
std::string_view placeholder_text(std::string_view name);

/// Whether `path` is a placeholder folder to which nothing has been added. It counts as absent.
bool is_placeholder_folder(const FileView& files, const std::string& path);

/// Whether `path` may be a placeholder folder that is just coming or going: absent, empty, or with only the mark's
/// name.
bool is_vacant_folder(const FileView& files, const std::string& path);

}  // namespace policyc
