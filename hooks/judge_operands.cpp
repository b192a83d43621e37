#include "hooks/judge_operands.h"

#include <algorithm>
#include <optional>
#include <span>

#include "base/text.h"
#include "compiler/policy/command_policy.h"

namespace policyc {
namespace {

enum class OperandShape : uint8_t {
  kFiles,
  kFirstFile,
  kScriptThenFiles,  ///< The first operand is a pattern or program, unless -e or -f gave it.
  kCopy,             ///< The last operand is written.
};

/// An option that is not listed could take the next word as its value, or change what the operands mean, so it ends
/// the attempt. One written as --name=value is passed over.
struct FileProgram {
  std::string_view names;
  FileUse use;
  OperandShape shape;
  std::string_view switches;    ///< Short options with no value.
  std::string_view with_value;  ///< Short options with one.
  std::string_view long_switches = {};
};

using enum FileUse;
using enum OperandShape;

constexpr FileProgram kFilePrograms[] = {
    {"cat", kRead, kFiles, "AbeEnstTuv", "", "--number"},
    {"head tail", kRead, kFiles, "0123456789fFqvz", "cn"},
    {"base64", kRead, kFiles, "di", "w", "--decode"},
    {"cmp diff", kRead, kFiles, "abBiqrsuwN", "U"},
    {"cut", kRead, kFiles, "sz", "bcdf"},
    {"less more nl tac od hexdump strings zcat md5sum sha1sum sha256sum sha512sum", kRead, kFiles, "aCcx", ""},
    {"sort", kRead, kFiles, "bfhnruV", "kt"},
    {"wc", kRead, kFiles, "clmwL", ""},
    {"source . uniq xxd", kRead, kFirstFile, "", ""},
    {"grep egrep fgrep", kRead, kScriptThenFiles, "0123456789abcEFGhHiIlLnoPqrRsvwxz", "ABCefm",
     "--color --count --ignore-case --line-number --recursive"},
    {"rg", kRead, kScriptThenFiles, "acFHiIlnNoPqsSuUvwx", "ABCefgmtT", "--hidden --no-ignore"},
    {"sed", kRead, kScriptThenFiles, "Einrsuz", "ef", "--in-place"},
    {"awk gawk mawk", kRead, kScriptThenFiles, "", "Ffv"},
    {"jq", kRead, kScriptThenFiles, "cCMrRsS", ""},
    {"cp", kRead, kCopy, "afLprRv", "", "--force --recursive"},
    {"mv", kRemove, kCopy, "fv", "", "--force"},
    {"rm unlink rmdir", kRemove, kFiles, "dfrRv", "", "--force --recursive"},
    {"tee", kWrite, kFiles, "aip", "", "--append"},
    {"touch", kWrite, kFiles, "am", "drt"},
    {"truncate", kWrite, kFiles, "", "s"},
    {"mkdir", kMakeFolder, kFiles, "pv", "m", "--parents"},
};

bool has_name(std::string_view names, std::string_view name) {
  for (size_t at = 0; !name.empty() && (at = names.find(name, at)) != std::string_view::npos; ++at) {
    const size_t end = at + name.size();
    if ((at == 0 || names[at - 1] == ' ') && (end == names.size() || names[end] == ' ')) return true;
  }
  return false;
}

struct SortedArguments {
  std::vector<const Word*> operands;
  bool has_script = false;
  bool in_place = false;
};

/// How many further words a cluster of short options takes; nothing if it holds an unlisted one.
std::optional<size_t> read_short_options(const FileProgram& program, std::string_view letters,
                                         SortedArguments& sorted) {
  for (size_t i = 0; i < letters.size(); ++i) {
    const char letter = letters[i];
    if (letter == 'i' && program.names == "sed") {
      sorted.in_place = true;
      return 0;  // The rest is the backup's suffix.
    }
    if (program.with_value.find(letter) != std::string_view::npos) {
      sorted.has_script |= letter == 'e' || letter == 'f';
      return i + 1 == letters.size() ? 1 : 0;
    }
    if (program.switches.find(letter) == std::string_view::npos) return std::nullopt;
  }
  return 0;
}

std::optional<SortedArguments> sort_arguments(const FileProgram& program, const std::vector<Word>& words) {
  SortedArguments sorted;
  bool options_ended = false;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string_view text = words[i].text;
    if (options_ended || !text.starts_with('-') || text == "-") {
      sorted.operands.push_back(&words[i]);
    } else if (text == "--") {
      options_ended = true;
    } else if (text.starts_with("--")) {
      const bool has_value = text.find('=') != std::string_view::npos && program.shape != kCopy;
      if (!has_value && !has_name(program.long_switches, text)) return std::nullopt;
      sorted.in_place |= text.starts_with("--in-place");
    } else if (const std::optional<size_t> values = read_short_options(program, text.substr(1), sorted)) {
      i += *values;
    } else {
      return std::nullopt;
    }
  }
  return sorted;
}

}  // namespace

std::vector<FileOperand> file_operands(const Command& command) {
  const std::string_view name = program_name(command);
  const std::string_view folder =
      std::string_view(command.words[0].text).substr(0, command.words[0].text.size() - name.size());
  if (!folder.empty() && folder != "/bin/" && folder != "/usr/bin/") return {};
  const FileProgram* program =
      std::ranges::find_if(kFilePrograms, [&](const FileProgram& row) { return has_name(row.names, name); });
  if (program == std::end(kFilePrograms)) return {};
  const std::optional<SortedArguments> sorted = sort_arguments(*program, command.words);
  if (!sorted || sorted->operands.empty()) return {};

  std::span<const Word* const> paths = sorted->operands;
  const Word* destination = program->shape == kCopy ? paths.back() : nullptr;
  if (program->shape == kFirstFile) paths = paths.first(1);
  if (program->shape == kScriptThenFiles && !sorted->has_script) paths = paths.subspan(1);
  if (destination != nullptr) paths = paths.first(paths.size() - 1);

  std::vector<FileOperand> operands;
  for (const Word* path : paths) {
    if (path->text == "-") continue;
    operands.push_back({*path, sorted->in_place ? kChange : program->use});
    if (destination != nullptr) operands.push_back({*destination, kWrite, path});
  }
  return operands;
}

}  // namespace policyc
