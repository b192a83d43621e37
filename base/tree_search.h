// A search of a tree of folders, put as a question about one folder at a time so that its answers can be kept.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file_view.h"

namespace policyc {

/// What to do with one entry of a folder.
struct TreePick {
  FolderEntry entry;
  bool is_found = false;
  bool is_entered = false;  ///< Only for a folder.
};

struct TreeQuery {
  /// Two queries with the same key and root pick alike.
  std::string key;
  /// The entries of `folder` that matter. It looks at nothing but its arguments, and may run on any thread.
  std::function<std::vector<TreePick>(const std::string& folder, const std::vector<FolderEntry>& entries)> pick;
};

/// Into the order of a walk that takes each folder's names in order.
void sort_finds(std::vector<TreeFind>& finds);

/// `FileView::list` for a real folder that is open.
Result<std::vector<FolderEntry>> list_open_folder(int folder);

}  // namespace policyc
