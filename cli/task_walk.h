// Walks a tree that commands have filled, from outside the sandbox: by descriptor, following no link, within bounds.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>

namespace policyc {

struct WalkedEntry {
  int folder;
  const std::string& name;
  const std::string& path;
  const struct stat& status;
};

class TreeWalk {
 public:
  static constexpr size_t kMaxEntries = 2'000'000;
  static constexpr int kMaxDepth = 128;

  /// Returns whether to enter the entry, if it is a folder.
  using Visitor = std::function<bool(const WalkedEntry&)>;

  /// Visits the clean path `top`, if it exists, and what is beneath it, in order of name.
  void walk(const std::string& top, const Visitor& visit);

  /// Reads a regular file in pieces, each of which repeats the last `overlap` bytes of the one before, until `take`
  /// returns false.
  void read(const WalkedEntry& file, size_t overlap, const std::function<bool(std::string_view)>& take);

  /// The first thing that was left out, and why. Safe to print; empty if nothing was.
  const std::string& gap() const { return gap_; }

 private:
  void enter(int folder, const std::string& name, const std::string& path, int depth, const Visitor& visit);
  void leave_out(const std::string& path, std::string_view why);

  size_t entries_ = 0;
  uint64_t bytes_ = 0;
  std::string buffer_;
  std::string gap_;
};

}  // namespace policyc
