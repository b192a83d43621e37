#include "hooks/shell/folders.h"

#include "base/text.h"
#include "hooks/shell/wrapper_table.h"

namespace policyc {
namespace {

constexpr size_t kMaxFolderBytes = 4096;

}  // namespace

void FolderTracker::run(std::span<const Word> words) {
  const std::string& name = words.front().text;
  if (name != "cd" && name != "pushd" && name != "popd") return;
  words = words.subspan(1);
  while (!words.empty() && list_has("-L -P -e --", words.front().text)) words = words.subspan(1);
  if (name == "cd" && words.empty()) {
    move_to({"~", Word::Kind::kPattern});
  } else if (name != "popd" && words.size() == 1 && !words[0].text.starts_with('-') &&
             !words[0].text.starts_with('+')) {
    move_to(words.front());
  } else {
    move_to({"", Word::Kind::kUnknown});
  }
}

void FolderTracker::move_to(const Word& target) {
  ++state_.moves;
  const std::string& text = target.text;
  const bool from_home =
      target.kind == Word::Kind::kPattern && !target.may_split && (text == "~" || text.starts_with("~/"));
  Folder& folder = state_.folder;
  if (state_.lost || (target.kind != Word::Kind::kLiteral && !from_home)) {
    folder.reset();
  } else if (from_home || text.starts_with('/')) {
    folder = text;
  } else if (folder && folder->empty()) {
    folder = text.starts_with('~') ? cat("./", text) : text;
  } else if (folder && !text.empty()) {
    *folder += folder->ends_with('/') ? text : cat('/', text);
  }
  if (folder && folder->size() > kMaxFolderBytes) folder.reset();
}

void FolderTracker::open(FlowStep::Kind scope, bool in_subshell) {
  scopes_.push_back({scope, in_subshell, state_});
  if (scope == FlowStep::Kind::kFunction) state_.folder.reset();
}

void FolderTracker::branch(FlowStep::Kind step) {
  Scope& scope = scopes_.back();
  if (step != FlowStep::Kind::kAlternative && !scope.certain) scope.certain = state_;
  if (step != FlowStep::Kind::kAnd && state_.moves != scope.entry.moves) state_.folder.reset();
}

bool FolderTracker::close() {
  const Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  const State& before = scope.certain ? *scope.certain : scope.entry;
  const bool moved = state_.moves != before.moves;
  if (scope.in_subshell) {
    state_ = scope.entry;
  } else if (scope.kind != FlowStep::Kind::kGroup) {
    state_.folder = moved ? std::nullopt : before.folder;
    state_.lost = state_.lost || (moved && scope.kind == FlowStep::Kind::kFunction);
  }
  return moved && scope.kind == FlowStep::Kind::kLoop;
}

}  // namespace policyc
