// Puts what an agent wants to do to the policy, before it happens. Rules are guard rails; the sandbox is the boundary.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/policy.h"

namespace policyc {

struct Judgement {
  Verdict verdict;
  /// For the model or the person: what was stopped, by which rule, and what to do. Safe to print; empty for an allow.
  std::string message;
  std::vector<std::vector<std::string>> commands;  ///< For a script, every argv found in it.
  bool runs_outside = false;                       ///< Every part matches `commands.outside`, so it asks.
};

/// Finding the protected paths takes longer than all the rest of a hook, so it waits until a question needs it.
struct PolicyView {
  const Places& places;
  const Settings& settings;
  std::function<const FilePolicy&()> hidden;  ///< Right for `read` only.
  std::function<const FilePolicy&()> files;
  const FileView& file_view = disk();
};

/// `confined` is false for a script that asks to leave the sandbox: the command rules apply to it, but not the file
/// rules.
Judgement judge_script(const PolicyView& policy, std::string_view script, const std::string& folder,
                       bool confined = true);

/// For the tools that bypass the shell. Paths may be relative to `folder`. A write to a protected path, or outside the
/// writable folders, gets `kAsk`: a person may approve it. Where nobody can be asked, the caller denies it.
Judgement judge_read(const PolicyView& policy, std::string_view path, const std::string& folder);
Judgement judge_write(const PolicyView& policy, std::string_view path, const std::string& folder);
/// A search of file contents beneath `path`, which must not reach a hidden file. `glob` narrows it, and may be empty.
Judgement judge_search(const PolicyView& policy, std::string_view path, std::string_view glob,
                       const std::string& folder);
/// A tool's copy of files beneath the folder `from` into the folder `to`, where a rule may no longer hide them.
Judgement judge_copy(const PolicyView& policy, const std::string& from, const std::string& to);
Judgement judge_fetch(const PolicyView& policy, std::string_view url);

}  // namespace policyc
