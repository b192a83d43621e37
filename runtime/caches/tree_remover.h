// Removes a tree that commands have filled. Everything is done by descriptor, and no link or mount in it is followed.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace policyc {

class TreeRemover {
 public:
  /// Returns 0, or the first errno. It removes all that it can either way.
  int remove(int holder, const std::string& name);

  uint64_t freed() const { return freed_; }

 private:
  void note_failure(int error);
  void remove_entry(int folder, const std::string& name, int depth);
  void empty_folder(int folder, const std::string& pinned, int depth);

  int top_ = -1;
  dev_t device_ = 0;
  bool moved_ = false;
  int error_ = 0;
  uint64_t freed_ = 0;
};

}  // namespace policyc
