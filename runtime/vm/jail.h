// The host processes that a guest talks to, the monitor and the file server, are confined as if it had taken them over.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/unique_fd.h"

namespace policyc {

struct Jail {
  /// Become the descriptors 0, 1, 2 and so on, with /dev/null for -1. All others are closed.
  std::vector<int> files;
  std::vector<std::string> readable;
  std::vector<std::string> devices;  ///< Readable and writable.
  /// Without it the process keeps root's power to read other users' files, and sees their ids.
  bool wants_namespaces = true;
  /// If set, it runs in the new mount namespace before the rest is applied, and returns the one folder in which the
  /// process may make Unix sockets. Otherwise it can make no socket at all.
  std::function<std::string()> make_socket_folder;
};

/// A child in a session of its own, with no network, that dies with this object or this process.
class JailedProcess {
 public:
  /// This process must have one thread. What goes wrong in the child is written to its descriptor 2.
  JailedProcess(const Jail& jail, const std::function<void()>& body);
  ~JailedProcess() { end(); }
  JailedProcess(const JailedProcess&) = delete;
  JailedProcess& operator=(const JailedProcess&) = delete;

  /// Readable once the child has gone.
  int pidfd() const { return pidfd_.get(); }
  /// For any thread.
  void kill() const;
  /// Kills it and waits.
  void end();

 private:
  pid_t pid_ = -1;
  UniqueFd pidfd_;
};

}  // namespace policyc
