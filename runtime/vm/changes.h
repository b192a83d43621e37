// A guest's changes on their way to the host's files: read whole, judged into steps, then made all together or not at
// all. Only `commit_steps` writes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/vm/workspace_tree.h"

namespace policyc {

/// By host path. Each lies in a root, in a folder that was packed or that is among them.
using GuestChanges = std::map<std::string, ArchiveRecord>;

/// Throws unless the whole stream is valid.
GuestChanges read_changes(int disk, const PackedTree& packed, const DiskLimits& limits);

inline constexpr std::string_view kStagingPrefix = ".policyc-staging-";

/// One thing to do on the host, which the policy has allowed.
struct ChangeStep {
  std::string path;
  ArchiveRecord record;           ///< What is to be there. A folder with `old` only gets its mode.
  std::optional<EntryStamp> old;  ///< What it replaces or removes, which must still be so.
  /// For git's protected files, the vetted content and the present one. These never wait in a staging folder, where a
  /// command of another run could get at them.
  std::optional<std::string> vetted_text;
  std::optional<std::string> old_text;
  /// A folder or a link could not be moved there, so nothing is renamed there: a command of another run could have
  /// swapped one into the staging folder.
  bool rests_on_type = false;
};

struct JudgedChanges {
  std::vector<ChangeStep> steps;  ///< In the order in which they can be made.
  std::vector<std::string> notices;
};

JudgedChanges judge_changes(const Policy& policy, const PackedTree& packed, const GuestChanges& changes, int disk,
                            const DenialSink& report);

/// A step failed, and so did undoing an earlier one.
class PartlyCommitted : public Error {
 public:
  using Error::Error;
};

/// Follows no link. If it throws anything but `PartlyCommitted`, it has undone every step. Returns notices.
std::vector<std::string> commit_steps(const std::vector<DiskRoot>& roots, const std::vector<ChangeStep>& steps,
                                      int disk);

}  // namespace policyc
