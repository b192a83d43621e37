// The list of the placeholders that a user's runs have made, in a folder that no command can read or write. The file
// exists only while there are any.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/unique_fd.h"

namespace policyc {

/// Locked for as long as this lives. Where it cannot be kept, as in a read-only home, it lists nothing.
class PlaceholderJournal {
 public:
  /// In place of an identity, with the time after it: a folder is about to be made. The path's next entry cancels it.
  static constexpr char kIntent = '+';

  struct Entry {
    std::string path;
    std::string identity;  ///< Of a folder, which cannot say what it is while it is empty. A file has none.
  };

  PlaceholderJournal(const std::string& home, bool create);

  void add(const Entry& entry);
  /// What `add` could not write down.
  const std::vector<Entry>& unlisted() const { return unlisted_; }
  /// Calls `clear` on each entry, the deepest first, and keeps those for which it returns false. Call it last.
  void sweep(const std::function<bool(const Entry&)>& clear);

 private:
  std::string path_;
  UniqueFd file_;
  std::vector<Entry> unlisted_;
};

/// `flock`, giving up after a few seconds.
bool lock_soon(int fd, int operation);

/// Whether `fd` is still what `path` names.
bool is_still_at(int fd, const std::string& path);

}  // namespace policyc
