#include "compiler/sources/named_programs.h"

#include <algorithm>
#include <climits>
#include <optional>
#include <span>
#include <tuple>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/settings_commands.h"

namespace policyc {
namespace {

constexpr size_t kMaxSettingsBytes = size_t{32} << 20;
constexpr int kMaxNestedShells = 3;

class ProgramFinder {
 public:
  using Words = std::span<const std::string>;

  ProgramFinder(const std::string& project, const ProgramSyntax& syntax, const Places& places, const FileView& files)
      : project_(project), syntax_(syntax), places_(places), files_(files) {}

  void read(const SettingsCommand& command) {
    folder_ = project_;
    if (!command.folder.empty()) change_folder(command.folder);
    // An MCP server's command is one word, even with spaces in it.
    if (!command.arguments.empty() || is_file(command.line)) {
      std::vector<std::string> words = command.arguments;
      if (!command.line.empty()) words.insert(words.begin(), command.line);
      read_words(words, 0);
    }
    read_line(command.line, 0);
  }

  std::vector<std::string> take_programs() { return std::move(programs_); }

 private:
  std::optional<std::string> value_of(std::string_view reference) const {
    const size_t fallback = reference.find(":-");
    std::string_view name = reference.substr(0, fallback);
    if (name.starts_with("env:")) name.remove_prefix(4);
    if (is_listed(syntax_.project_variables, name)) return project_;
    if (name == "HOME" || name == "userHome") return places_.home;
    if (std::string value = variable(places_.environment, name); !value.empty()) return value;
    if (fallback != std::string_view::npos) return std::string(reference.substr(fallback + 2));
    return std::nullopt;
  }

  /// The absolute path that `word` spells; nothing if that depends on a variable that is not known.
  std::optional<std::string> path_of(std::string_view word) const {
    constexpr std::string_view kNameCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    if (word.empty() || word.find('\0') != std::string_view::npos) return std::nullopt;
    std::string path;
    if (word.starts_with("~/")) {
      path = places_.home;
      word.remove_prefix(1);
    }
    for (size_t sign = word.find('$'); sign != std::string_view::npos; sign = word.find('$')) {
      path += word.substr(0, sign);
      word.remove_prefix(sign + 1);
      const size_t braces = word.starts_with('{') ? 1 : 0;
      const size_t end = std::min(braces > 0 ? word.find('}') : word.find_first_not_of(kNameCharacters), word.size());
      const auto value = value_of(word.substr(braces, end - braces));
      if (!value || path.size() >= PATH_MAX) return std::nullopt;
      path += *value;
      word.remove_prefix(std::min(end + braces, word.size()));
    }
    path += word;
    if (path.size() >= PATH_MAX) return std::nullopt;
    return join_path(folder_, path);
  }

  bool leads_to(const std::string& path, FileType wanted) const {
    Result<FileType> type = files_.type_of(path);
    if (type && *type == FileType::kLink) type = files_.type_of(resolve_path(files_, path).path);
    return type && *type == wanted;
  }

  bool is_file(std::string_view word) const {
    const auto path = path_of(word);
    return path && leads_to(*path, FileType::kFile);
  }

  void add(std::string_view word) {
    auto path = path_of(word);
    if (path && !leads_to(*path, FileType::kFolder)) programs_.push_back(std::move(*path));
  }

  void add_command(const std::string& word) {
    if (word.find_first_of(" \t") != std::string::npos && !is_file(word) && !word.starts_with('$')) return;
    if (word.find_first_of("/$") != std::string::npos) return add(word);
    const std::string search_path = variable(places_.environment, "PATH");
    for (const std::string_view folder : split(search_path, ':')) {
      if (const std::string path = join_path(folder, word); is_file(path)) return add(path);
    }
  }

  void change_folder(std::string_view word) { folder_ = path_of(word).value_or(folder_); }

  bool is_interpreter(std::string_view word) const {
    const std::string_view name = name_of(word);
    return name == "." ? word == name && is_listed(syntax_.interpreters, name)
                       : is_listed(syntax_.interpreters, name.substr(0, name.find_last_not_of("0123456789.") + 1));
  }

  bool has_script_suffix(std::string_view word) const {
    return std::ranges::any_of(syntax_.script_suffixes, [&](const auto& suffix) { return word.ends_with(suffix); });
  }

  void read_line(std::string line, int depth) {
    if (line.size() > PATH_MAX * size_t{4}) line.resize(PATH_MAX * size_t{4});
    for (const std::string_view project : {"$(git rev-parse --show-toplevel)", "$(pwd)"}) {
      for (size_t at = line.find(project); at != std::string::npos; at = line.find(project, at)) {
        line.replace(at, project.size(), "${PWD}");
      }
    }
    for (const std::vector<std::string>& words : rough_shell_words(line)) read_words(words, depth);
  }

  void read_words(Words words, int depth) {
    // Wrappers, their options and numbers, and assignments come before the command.
    const auto command = std::ranges::find_if(words, [&](const std::string& word) {
      return !word.empty() && !is_listed(syntax_.wrappers, name_of(word)) && word[0] != '-' &&
             word.find('=') == std::string::npos && word.find_first_not_of("0123456789sm") != std::string::npos;
    });
    if (command == words.end()) return;
    if (*command == "cd") return change_folder(command + 1 == words.end() ? "" : command[1]);
    add_command(*command);
    // An interpreter may come later, as in `npx tsx server.ts`. There "." is a folder.
    const auto interpreter = std::find_if(command, words.end(), [&](const std::string& word) {
      return is_interpreter(word) && (word != "." || &word == &*command);
    });
    if (interpreter != words.end()) read_interpreter_arguments({interpreter + 1, words.end()}, depth);
  }

  /// The script is the first operand that is one. What follows it is only data.
  void read_interpreter_arguments(Words words, int depth) {
    for (size_t i = 0; i < words.size(); ++i) {
      const std::string& word = words[i];
      const std::string_view option = i > 0 && words[i - 1].starts_with('-') ? std::string_view(words[i - 1]) : "";
      if (word.starts_with('-')) {
        if (has_script_suffix(word) && word.find('=') != std::string::npos) add(word.substr(word.find('=') + 1));
      } else if (option == "--directory") {
        change_folder(word);
      } else if (option == "-m") {
        return add_python_module(word);
      } else if (option.ends_with('c') && !option.starts_with("--")) {
        return depth < kMaxNestedShells ? read_line(word, depth + 1) : void();
      } else if (is_interpreter(word)) {
        continue;
      } else if (has_script_suffix(word) || is_file(word)) {
        add(word);
        if (option != "-r" && !option.starts_with("--")) return;  // As in `node --require setup.js server.js`.
      } else if (option.empty() && word != "run" && word != "watch") {
        return;
      }
    }
  }

  void add_python_module(std::string module) {
    std::ranges::replace(module, '.', '/');
    for (const char* ending : {".py", "/__main__.py", "/__init__.py"}) {
      if (is_file(module + ending)) add(module + ending);
    }
  }

  const std::string& project_;
  const ProgramSyntax& syntax_;
  const Places& places_;
  const FileView& files_;
  std::string folder_;
  std::vector<std::string> programs_;
};

}  // namespace

std::vector<std::string> NamedPrograms::find(const std::string& path, const std::string& project) {
  auto known = commands_.find(path);
  if (known == commands_.end()) {
    const Result<std::string> text = files_.read(path, kMaxSettingsBytes);
    if (!text) return {};
    std::vector<SettingsCommand> commands = find_settings_commands(*text, syntax_.keys);
    // One hook is often named for several events.
    const auto fields = [](const SettingsCommand& c) { return std::tie(c.line, c.arguments, c.folder); };
    commands.erase(std::ranges::unique(commands, {}, fields).begin(), commands.end());
    known = commands_.emplace(path, std::move(commands)).first;
  }
  ProgramFinder finder(project, syntax_, places_, files_);
  for (const SettingsCommand& command : known->second) finder.read(command);
  return finder.take_programs();
}

}  // namespace policyc
