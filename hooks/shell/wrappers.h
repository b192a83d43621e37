// Commands that run other commands, and what each use of one runs.
#pragma once

#include <optional>
#include <span>

#include "compiler/policy/command.h"
#include "hooks/shell/inquiry.h"

namespace policyc {

struct Wrapped {
  enum class Kind : uint8_t {
    kCommand,
    kScript,  ///< The one word is shell text.
    kInput,   ///< Shell text comes on standard input.
  };
  enum class Shell : uint8_t {
    kChild,
    kPlainChild,  ///< A shell that may lack bash's extensions.
    kSame,        ///< So a `cd` in it lasts.
    kLater,       ///< The same shell, at a time that cannot be told.
  };

  Kind kind = Kind::kCommand;
  Command command;
  Shell shell = Shell::kChild;
  bool stands_for_outer = false;
  std::vector<Word> moves;  ///< The folders that the wrapper changes to first, in order.
};

/// What the command `words` runs in turn; nothing for an ordinary command.
std::vector<Wrapped> unwrap(std::span<const Word> words, Inquiry& inquiry);

/// Whether reading `path` may give what another command writes, and not a file's content.
bool names_stream(const Word& path);

}  // namespace policyc
