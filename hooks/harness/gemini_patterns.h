// What a pattern of Gemini CLI's `read_many_files` can reach. Unlike a search, it ignores case and follows links.
#pragma once

#include <functional>
#include <string>

namespace policyc {

/// Calls `accept` with each file or folder at or beneath which a match could lie, until it returns false. Throws for a
/// pattern whose reach cannot be told.
void visit_gemini_pattern(const std::string& pattern, const std::string& folder,
                          const std::function<bool(const std::string& path)>& accept);

}  // namespace policyc
