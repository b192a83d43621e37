// Follows `cd` through a script. A `cd` that is reached is taken to succeed; one that may not be reached makes the
// folder unknown from where the paths join.
#pragma once

#include <optional>
#include <span>

#include "compiler/policy/command.h"
#include "hooks/shell/flow.h"

namespace policyc {

class FolderTracker {
 public:
  using Folder = std::optional<std::string>;  ///< As in `FoundCommand`.

  const Folder& current() const { return state_.folder; }

  /// Follows `cd`, `pushd` and `popd`, and ignores other commands.
  void run(std::span<const Word> words);
  void move_to(const Word& target);

  void open(FlowStep::Kind scope, bool in_subshell);
  /// Takes kAnd, kOr or kAlternative.
  void branch(FlowStep::Kind step);
  /// True if this ends a loop that moves, so that the folders given out inside it held only for its first round.
  bool close();

 private:
  struct State {
    Folder folder = "";
    size_t moves = 0;
    bool lost = false;  ///< A function or trap moves, and any later command may call it.
  };
  struct Scope {
    FlowStep::Kind kind;
    bool in_subshell;
    State entry;
    std::optional<State> certain;  ///< In a list, the state after its first command.
  };

  State state_;
  std::vector<Scope> scopes_;
};

}  // namespace policyc
