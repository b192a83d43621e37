// The table of commands that run other commands, or that take flags before their subcommand. A new one is a new row.
#pragma once

#include <cstdint>
#include <string_view>

namespace policyc {

/// Lists of options are separated by spaces. An option that no list names takes no value.
struct Wrapper {
  /// What the words after the options and `operands` are.
  enum class Rest : uint8_t {
    kCommand,
    kCommandOrShell,  ///< Without a command it starts a shell.
    kSubcommand,      ///< They go to the same program: `git -C dir push` is also `git push`.
    kJoinedScript,    ///< Joined with spaces, they are shell text.
    kShellArguments,
    kSourcedFile,
    kTrap,
    kAliases,
    kFindExpression,
    kXargsCommand,
    kData,
  };
  /// When allowing the inner command allows this one.
  enum class Transparent : uint8_t { kNever, kWithoutOptions, kAlways };

  std::string_view names;
  Rest rest = Rest::kCommand;
  std::string_view valued;      ///< Options that take a value, besides those of `folder`, `script` and `split`.
  std::string_view attached;    ///< Options whose value is optional, and so is in the same word.
  std::string_view folder;      ///< Options that name the folder to run in.
  std::string_view script;      ///< Options whose value is shell text.
  std::string_view split;       ///< Options whose value is split into more arguments.
  std::string_view inert;       ///< Options with which nothing is run.
  std::string_view shell;       ///< Options with which a missing command means a shell.
  std::string_view direct;      ///< Options with which the rest is a command after all.
  std::string_view obscure;     ///< Options, or starts of values, with which what runs cannot be told.
  std::string_view subcommand;  ///< The row applies only if this is the first argument.
  uint8_t operands = 0;         ///< How many words come between the options and the rest.
  bool assignments = false;     ///< `NAME=value` may come before the command.
  bool permutes = false;        ///< Options may follow operands.
  bool same_shell = false;
  bool plain_sh = false;  ///< Its shell text may go to a shell other than bash.
  Transparent transparent = Transparent::kNever;
};

bool list_has(std::string_view list, std::string_view item);

/// Null for an ordinary program.
const Wrapper* find_wrapper(std::string_view program, std::string_view first_argument);

}  // namespace policyc
