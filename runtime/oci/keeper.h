// The process between policyc and the runtime. It is process 1 of namespaces that hold the runtime, the container and
// the bundle, and it dies with policyc, so the kernel clears all of them away however a run ends.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/unique_fd.h"
#include "compiler/targets/oci_root.h"
#include "runtime/engines/job.h"
#include "runtime/oci/runtimes.h"
#include "runtime/sandbox/limits.h"

namespace policyc {

struct ContainerOrder {
  const Job& job;
  const OciRuntime& runtime;
  std::string program;
  OciRoot root;
  const Limits& limits;
};

class ContainerKeeper {
 public:
  /// Starts it. This process must have one thread. Throws.
  explicit ContainerKeeper(const ContainerOrder& order);
  /// Returns once no process of the container is left.
  ~ContainerKeeper();
  ContainerKeeper(const ContainerKeeper&) = delete;
  ContainerKeeper& operator=(const ContainerKeeper&) = delete;

  UniqueFd take_link() { return std::move(link_); }
  /// Readable once it has ended.
  int ended() const { return ended_.get(); }

  /// After a failure: ends it, and returns what it or the runtime had to say, safe to print. May be empty.
  std::string last_words();

 private:
  void end();

  std::string_view program_;
  pid_t pid_ = -1;
  UniqueFd ended_;
  UniqueFd link_;
  UniqueFd own_words_;
  UniqueFd runtime_words_;
};

}  // namespace policyc
