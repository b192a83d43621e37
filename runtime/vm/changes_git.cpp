#include "runtime/vm/changes_git.h"

#include <fcntl.h>

#include <climits>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/git_config.h"
#include "runtime/git/gate_rules.h"
#include "runtime/git/git_gate.h"

namespace policyc {
namespace {

Verdict git_gate_denial(std::string_view reason) {
  return {Decision::kDeny, cat("always protected: ", reason), std::string(kBuiltIn)};
}

bool pass_git_config(const Policy& policy, ChangeStep& step, std::string after, Verdict& denial) {
  const std::string before = step.old_text.value_or("");
  const WorkTreeCheck check = work_tree_check(policy, step.path);
  denial = {Decision::kAllow};
  if (const auto objection = git_config_objection(before, after, check)) {
    // The file holds a whole run's edits, so one bad key should not cost a new repository its config.
    denial = git_gate_denial(*objection);
    after = harmless_git_config(after, check);
    if (after == harmless_git_config(before, check) || git_config_objection(before, after, check)) return false;
  }
  if (step.old && after == before) return false;
  step.record.mode = step.old ? step.old->mode & 0777 : (step.record.mode & 0664) | 0600;
  step.vetted_text = std::move(after);
  return true;
}

bool pass_git_pointer(const Policy& policy, ChangeStep& step, std::string_view text, Verdict& denial) {
  if (parent_of(step.path) == policy.places.workspace || text.size() > PATH_MAX) return false;
  VettedPointer pointer = vet_git_pointer(policy, step.path, text, step.old.has_value());
  denial = pointer.text || pointer.is_unchanged ? Verdict{Decision::kAllow} : git_gate_denial(kPointerObjection);
  step.record.mode = 0644;
  step.vetted_text = std::move(pointer.text);
  return step.vetted_text.has_value();
}

/// The content of a small regular file, reached through no link.
Result<std::string> read_gated_file(const std::string& path) {
  const UniqueFd file = open_without_links(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file) return Errno{};
  return read_all(file.get(), kMaxGitConfigBytes);
}

/// False if there is something at the path, and it is not a small file.
bool load_old_text(ChangeStep& step) {
  if (!step.old) return true;
  Result<std::string> text = S_ISREG(step.old->mode) ? read_gated_file(step.path) : Errno{EINVAL};
  if (text) step.old_text = std::move(*text);
  return step.old_text.has_value();
}

}  // namespace

bool pass_git_gate(const Policy& policy, int disk, ChangeStep& step, Verdict& denial) {
  const GateKind gate = policy.files.gate(step.path);
  if (gate == GateKind::kNone || step.record.size > kMaxGitConfigBytes || !load_old_text(step)) return false;
  std::string text = read_archive_bytes(disk, step.record.offset, step.record.size);
  if (gate == GateKind::kGitConfig) return pass_git_config(policy, step, std::move(text), denial);
  if (gate == GateKind::kGitFile) return pass_git_pointer(policy, step, text, denial);

  if (text != kCommonDirText || !may_make_common_dir(policy, step.path) || step.old_text.value_or(text) != text)
    return false;
  denial = {Decision::kAllow};
  step.record.mode = 0644;
  step.vetted_text = std::move(text);
  return !step.old;
}

bool pass_git_gate_to_remove(const Policy& policy, ChangeStep& step) {
  return policy.files.gate(step.path) != GateKind::kNone && load_old_text(step) &&
         may_remove_git_file(policy, step.path, step.old_text);
}

}  // namespace policyc
