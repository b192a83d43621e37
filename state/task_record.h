// Remembers how a workspace's last set-up went, and keeps its tasks out of each other's way. All of it is in a folder
// that is hidden from every sandbox.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/unique_fd.h"

namespace policyc {

/// What a set-up's result depends on, each as a SHA-256.
struct SetupDigests {
  std::string script;
  std::string policy;
  std::string engine;
  std::string workspace;
  std::string inputs;
};

struct SetupState {
  std::optional<SetupDigests> done;  ///< Set only if the last set-up succeeded.
  /// When the first set-up began whose files are not known to be free of secrets, by the file clock.
  std::optional<int64_t> unsearched_since;
};

class TaskRecord {
 public:
  TaskRecord(const std::string& home, const std::string& workspace);

  /// A record that is damaged, or of another version, reads as none.
  SetupState read() const;
  /// Needs the turn.
  void write(const SetupState& state) const;
  std::string log_path() const;

  /// Each lock lasts until its descriptor is closed, and calls `waiting` if it is not free at once. One task at a time
  /// has the turn, to read the record and act on it.
  [[nodiscard]] UniqueFd take_turn(const std::function<void()>& waiting) const;
  /// Commands share the workspace, and a set-up has it alone. Needs the turn.
  [[nodiscard]] UniqueFd occupy(bool alone, const std::function<void()>& waiting) const;

  /// Removes the record and log, or with `all` every workspace's. Returns the paths. Only `all` removes
  /// the record of a set-up whose files may still hold a secret.
  std::vector<std::string> forget(bool all) const;
  /// The same, and the locks too. Only for a workspace that no longer exists, where no task can be running.
  void discard() const;

 private:
  UniqueFd lock(const char* suffix, int kind, const std::function<void()>& waiting) const;

  std::string stem_;
};

}  // namespace policyc
