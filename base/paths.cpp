#include "base/paths.h"

#include <algorithm>

#include "base/text.h"

namespace policyc {

std::string join_path(std::string_view folder, std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  std::string joined;
  joined.reserve(folder.size() + 1 + path.size());
  joined += folder;
  if (!path.empty() && !folder.ends_with('/')) joined += '/';
  joined += path;
  return joined;
}

std::string clean_path(std::string_view path) {
  std::string result;
  result.reserve(path.size());
  for (const std::string_view name : split(path, '/')) {
    if (name == "..") {
      if (!result.empty()) result.resize(result.rfind('/'));
    } else if (name != ".") {
      result.append("/").append(name);
    }
  }
  return result.empty() ? "/" : result;
}

std::string_view parent_of(std::string_view path) { return path.substr(0, std::max<size_t>(path.rfind('/'), 1)); }

std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || folder == "/" || path[folder.size()] == '/');
}

std::string_view relative_to(std::string_view path, std::string_view folder) {
  path.remove_prefix(folder.size());
  if (path.starts_with('/')) path.remove_prefix(1);
  return path;
}

}  // namespace policyc
