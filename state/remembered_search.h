// `FileView::search` on the real file system, which lists only the folders that have changed since an earlier search.
// Every folder is still looked at every time, so the answer is always that of a fresh walk.
#pragma once

#include <string>
#include <vector>

#include "base/tree_search.h"
#include "state/memo_store.h"

namespace policyc {

std::vector<TreeFind> remembered_search(const MemoStore& memos, const std::string& root, const TreeQuery& query);

}  // namespace policyc
