// Starts programs for tests, as a chosen user.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/environment.h"
#include "base/unique_fd.h"

namespace policyc::test {

struct Launch {
  std::vector<std::string> argv;
  std::string folder = "/";
  Environment environment;
  uid_t user = getuid();
  std::string input;
  bool own_tmp = false;  ///< Cover /tmp with an empty one. Needs `enter_private_network`, for the right to mount.
};

struct Outcome {
  int status = -1;  ///< As a shell gives it: 128 plus the number of a fatal signal.
  std::string out;
  std::string err;
};

/// A program in a session of its own, which is killed if it is still running when its owner goes.
class Process {
 public:
  explicit Process(const Launch& launch);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t pid() const { return pid_; }
  /// Waits until standard output or error holds `text`. False if the program ends, or a minute passes, first.
  bool wait_for_output(const std::string& text);
  /// Waits for the program to end.
  Outcome finish();

 private:
  bool read_more(int timeout_ms);

  pid_t pid_ = -1;
  UniqueFd ended_;
  UniqueFd out_;
  UniqueFd err_;
  Outcome outcome_;
};

/// Whether `program` is on the PATH that tests give to commands.
bool have_program(const std::string& program);

inline bool have_oci_runtimes() { return have_program("runc") && have_program("runsc"); }
inline constexpr const char* kNoOciRuntimes = "runc or runsc is not installed";

inline constexpr const char* kTestPath = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

}  // namespace policyc::test
