#include "cli/completion.h"

#include <vector>

#include "base/text.h"

namespace policyc {
namespace {

/// "words", "folders", "files" or "nothing".
std::string_view completed_with(const ArgumentHelp& argument) {
  if (!argument.choices.empty()) return "words";
  if (argument.value == "DIR") return "folders";
  if (argument.flags.empty())
    return argument.value == "SCRIPT" || argument.value.starts_with("HOST") ? "nothing" : "files";
  return argument.value == "FILE" || argument.value == "PATH" ? "files" : "nothing";
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) result += special.find(c) == std::string_view::npos ? cat(c) : cat('\\', c);
  return result;
}

std::vector<std::string> names_of_commands(std::span<const CommandHelp> commands) {
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const CommandHelp& command : commands) names.push_back(command.name);
  return names;
}

constexpr std::string_view kBashCompleter = R"sh(
_policyc() {
  local cur=$2 command=${COMP_WORDS[1]} kind flags argument position=0 pending='' word i
  COMPREPLY=()
  for ((i = 2; i < COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    if [[ $word == = ]]; then
      continue
    elif [[ $word == : ]]; then # bash splits HOST:PORT into three words.
      ((++i))
    elif [[ $pending ]]; then
      pending=''
    elif [[ $word == -- ]] && _policyc_argument "$command --"; then
      if declare -F _command_offset >/dev/null; then
        _command_offset $((i + 1))
        return
      fi
      pending=files
      ((i + 1 < COMP_CWORD)) || pending=commands
      break
    elif [[ $word == -* ]]; then
      _policyc_argument "$command $word" && pending=$argument
    else
      ((++position))
    fi
  done

  if ((COMP_CWORD == 1)); then
    _policyc_argument top
  elif [[ $pending ]]; then
    argument=$pending
  elif [[ $cur == -* ]] || ! { _policyc_argument "$command $position" || _policyc_argument "$command rest"; }; then
    _policyc_argument "$command flags" || return 0
  fi
  read -r kind flags <<<"$argument"
  case $kind in
    words) mapfile -t COMPREPLY < <(compgen -W "$flags" -- "$cur") ;;
    commands) mapfile -t COMPREPLY < <(compgen -c -- "$cur") ;;
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}
complete -F _policyc policyc
)sh";

std::string bash_completion(std::span<const CommandHelp> commands) {
  std::string text = "# Written by `policyc completion bash`.\n_policyc_argument() {\n  case $1 in\n";
  const auto add_row = [&text](const std::string& key, std::string_view kind, const std::vector<std::string>& words) {
    text += cat("    ", shell_word(key), ") argument=", shell_word(trim(cat(kind, ' ', join(words, " ")))), " ;;\n");
  };
  std::vector<std::string> names = names_of_commands(commands);
  add_row("help 0", "words", names);
  names.insert(names.end(), {"help", "--help", "--version"});
  add_row("top", "words", names);
  for (const CommandHelp& command : commands) {
    std::vector<std::string> flags{"--help"};
    for (const ArgumentHelp& option : command.options) {
      for (const std::string& flag : option.flags) {
        flags.push_back(flag);
        if (!option.value.empty()) add_row(cat(command.name, ' ', flag), completed_with(option), option.choices);
      }
    }
    for (size_t i = 0; i < command.positionals.size(); ++i) {
      const ArgumentHelp& argument = command.positionals[i];
      add_row(cat(command.name, ' ', argument.repeats ? "rest" : cat(i)), completed_with(argument), argument.choices);
    }
    if (command.takes_command) {
      flags.emplace_back("--");
      add_row(command.name + " --", "commands", {});
    }
    add_row(command.name + " flags", "words", flags);
  }
  return cat(text, "    *) return 1 ;;\n  esac\n}\n", kBashCompleter);
}

std::string zsh_value(const ArgumentHelp& argument) {
  const std::string_view kind = completed_with(argument);
  const std::string action = kind == "words"     ? cat('(', join(argument.choices, " "), ')')
                             : kind == "folders" ? "_files -/"
                             : kind == "files"   ? "_files"
                                                 : " ";
  return cat(':', with_backslashes(argument.value, "\\:"), ':', action);
}

std::string zsh_command(const CommandHelp& command) {
  std::string text = cat("    ", command.name, ")\n");
  if (command.takes_command) text += "      _policyc_wrapped && return\n";
  text += "      _arguments -S '--help[Show the options, and examples]'";
  const auto add_specification = [&text](const std::string& words) { text += " \\\n        " + shell_word(words); };
  for (const ArgumentHelp& option : command.options) {
    for (const std::string& flag : option.flags) {
      const bool has_value = !option.value.empty();
      add_specification(cat(option.repeats ? "*" : "", flag, has_value && flag.starts_with("--") ? "=" : "", '[',
                            with_backslashes(option.description, "\\[]"), ']', has_value ? zsh_value(option) : ""));
    }
  }
  for (const ArgumentHelp& argument : command.positionals) {
    add_specification(cat(argument.repeats ? "*" : "", zsh_value(argument)));
  }
  return text + " ;;\n";
}

std::string zsh_completion(std::span<const CommandHelp> commands) {
  std::string text = R"sh(#compdef policyc
# Written by `policyc completion zsh`.
_policyc_wrapped() {
  local separator=${words[(ie)--]}
  ((separator < CURRENT)) || return 1
  shift $separator words
  ((CURRENT -= separator))
  _normal
  return 0
}

_policyc() {
  local -a subcommands=(
)sh";
  for (const CommandHelp& command : commands)
    text += cat("    ", shell_word(cat(command.name, ':', command.summary)), '\n');
  text += R"sh(  )
  if ((CURRENT == 2)); then
    if [[ $PREFIX == -* ]]; then compadd -- --help --version; else _describe command subcommands; fi
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
    help) _describe command subcommands ;;
)sh";
  for (const CommandHelp& command : commands) text += zsh_command(command);
  return text + R"sh(  esac
}

if [[ $funcstack[1] == _policyc ]]; then _policyc "$@"; else compdef _policyc policyc; fi
)sh";
}

std::string fish_word(std::string_view text) { return cat('\'', with_backslashes(text, "\\'"), '\''); }

std::string fish_value(const ArgumentHelp& argument) {
  const std::string_view kind = completed_with(argument);
  if (kind == "words") return " -f -a " + fish_word(join(argument.choices, " "));
  if (kind == "folders") return " -f -a '(__fish_complete_directories)'";
  return kind == "files" ? " -F" : " -f";
}

constexpr std::string_view kFishFunctions = R"sh(# Written by `policyc completion fish`.
# Whether the cursor is among the subcommand's own arguments.
function __policyc_in
    set -l words (commandline -opc)
    test "$words[2]" = $argv[1]; and not contains -- -- $words
end

# __policyc_at SUBCOMMAND POSITION FLAG...: whether it is at that positional argument. Each FLAG takes a value.
function __policyc_at
    __policyc_in $argv[1]; or return 1
    set -l words (commandline -opc)
    set -l position 0
    set -l previous ''
    for word in $words[3..]
        if not contains -- $previous $argv[3..]; and not string match -q -- '-*' $word
            set position (math $position + 1)
        end
        set previous $word
    end
    test $position = $argv[2]
end

function __policyc_after
    set -l words (commandline -opc)
    test "$words[2]" = $argv[1]; and contains -- -- $words
end

function __policyc_wrapped
    set -l words (commandline -opc)
    set -l separator (contains -i -- -- $words)
    set -e words[1..$separator]
    set words (string escape -- $words) (commandline -ct)
    complete --do-complete="$words"
end

complete -c policyc -f
complete -c policyc -n 'not contains -- -- (commandline -opc)' -l help -d 'Show the options, and examples'
complete -c policyc -n __fish_is_first_arg -l version -d 'Show the version'
)sh";

std::string fish_completion(std::span<const CommandHelp> commands) {
  std::string text(kFishFunctions);
  const auto add_rule = [&text](const std::string& condition, const std::string& rest) {
    text += cat("complete -c policyc -n ", fish_word(condition), rest, '\n');
  };
  add_rule("__policyc_at help 0", " -a " + fish_word(join(names_of_commands(commands), " ")));
  for (const CommandHelp& command : commands) {
    add_rule("__fish_is_first_arg", cat(" -a ", command.name, " -d ", fish_word(command.summary)));
    const std::string inside = "__policyc_in " + command.name;
    std::string flags_with_values;
    for (const ArgumentHelp& option : command.options) {
      std::string rule;
      for (const std::string& flag : option.flags) {
        rule += flag.starts_with("--") ? " -l " + flag.substr(2) : " -s " + flag.substr(1);
        if (!option.value.empty()) flags_with_values += ' ' + flag;
      }
      add_rule(inside, cat(rule, option.value.empty() ? "" : " -r" + fish_value(option), " -d ",
                           fish_word(option.description)));
    }
    for (size_t i = 0; i < command.positionals.size(); ++i) {
      const ArgumentHelp& argument = command.positionals[i];
      add_rule(argument.repeats ? inside : cat("__policyc_at ", command.name, ' ', i, flags_with_values),
               fish_value(argument));
    }
    if (command.takes_command) add_rule("__policyc_after " + command.name, " -a '(__policyc_wrapped)'");
  }
  return text;
}

}  // namespace

std::string completion_script(std::string_view shell, std::span<const CommandHelp> commands) {
  if (shell == "bash") return bash_completion(commands);
  return shell == "zsh" ? zsh_completion(commands) : fish_completion(commands);
}

}  // namespace policyc
