#include "compiler/sources/settings_commands.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/text.h"
#include "compiler/sources/document.h"
#include "compiler/sources/protected_list.h"

namespace policyc {
namespace {

/// ~/.claude.json grows to megabytes, and parsing all of that would cost more than the rest of a start.
constexpr size_t kMaxWhollyParsedBytes = size_t{16} << 10;
constexpr size_t kMaxCommandBytes = size_t{16} << 10;

void add_command_value(SettingsCommand& command, const Node& value) {
  if (value.kind == Node::Kind::kString) command.line = value.text;
  if (value.kind != Node::Kind::kList) return;
  for (const Node& word : value.children) command.arguments.push_back(word.text);
}

void collect_settings_commands(const Node& node, const std::vector<std::string>& keys,
                               std::vector<SettingsCommand>& commands) {
  for (const Node& child : node.children) {
    collect_settings_commands(child, keys, commands);
    if (!is_listed(keys, child.key) && !child.key.ends_with("Helper")) continue;
    SettingsCommand& command = commands.emplace_back();
    add_command_value(command, child);
    if (const Node* arguments = node.find("args"); arguments != nullptr && arguments->kind == Node::Kind::kList) {
      add_command_value(command, *arguments);
    }
    if (const Node* folder = node.find("cwd")) command.folder = folder->text;
  }
}

/// The string or flat list that follows the key which ends just before `rest`, parsed on its own.
std::optional<Node> salvage_value(std::string_view rest) {
  rest = rest.substr(0, kMaxCommandBytes);
  const size_t sign = rest.find_first_not_of("\" \t");
  if (sign == std::string_view::npos || (rest[sign] != ':' && rest[sign] != '=')) return std::nullopt;
  const size_t start = rest.find_first_not_of(" \t\r\n", sign + 1);
  if (start == std::string_view::npos || std::string_view("\"'[").find(rest[start]) == std::string_view::npos) {
    return std::nullopt;
  }
  char quote = 0;
  size_t end = start;
  for (; end < rest.size(); ++end) {
    const char c = rest[end];
    if (quote == '"' && c == '\\') {
      ++end;
    } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    }
    if (quote == 0 && (rest[start] != '[' || c == ']')) break;
  }
  const std::string_view value = rest.substr(start, end + 1 - start);
  try {
    return (rest[sign] == ':' ? parse_json(cat("{\"v\":", value, '}'), {}) : parse_toml(cat("v=", value), {}))
        .children.at(0);
  } catch (const DocumentError&) {
    return std::nullopt;
  }
}

std::vector<SettingsCommand> salvage_settings_commands(std::string_view text, const std::vector<std::string>& keys) {
  constexpr size_t kMaxSalvaged = 2000;
  std::vector<SettingsCommand> commands;
  size_t tried = 0;
  // One pass over the signs, since a search for each key would read the text many times.
  const char sign = trim(text).starts_with('{') || text.find("\":") != std::string_view::npos ? ':' : '=';
  for (size_t at = text.find(sign); at != std::string_view::npos && tried < kMaxSalvaged;
       at = text.find(sign, at + 1)) {
    const std::string_view before = text.substr(0, text.substr(0, at).find_last_not_of("\" \t") + 1);
    const bool is_arguments = before.ends_with("args") && !commands.empty();
    if (!is_arguments && std::ranges::none_of(keys, [&](const auto& key) { return before.ends_with(key); })) continue;
    ++tried;
    const std::optional<Node> value = salvage_value(text.substr(at));
    if (!value || (is_arguments && value->kind != Node::Kind::kList)) continue;
    add_command_value(is_arguments ? commands.back() : commands.emplace_back(), *value);
  }
  return commands;
}

}  // namespace

std::vector<SettingsCommand> find_settings_commands(std::string_view text, const std::vector<std::string>& keys) {
  if (text.size() > kMaxWhollyParsedBytes) return salvage_settings_commands(text, keys);
  try {
    std::vector<SettingsCommand> commands;
    collect_settings_commands(parse_document(text, {}), keys, commands);
    return commands;
  } catch (const Error&) {
    // The agent may accept what we do not, such as a repeated key, or will once a slip is mended.
    return salvage_settings_commands(text, keys);
  }
}

std::vector<std::vector<std::string>> rough_shell_words(std::string_view line) {
  std::vector<std::vector<std::string>> commands(1);
  std::string word;
  bool redirected = false;
  const auto end_word = [&] {
    if (word.empty()) return;
    if (!std::exchange(redirected, false)) commands.back().push_back(word);
    word.clear();
  };
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '\\' && quote != '\'' && i + 1 < line.size()) {
      word += line[++i];
    } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else if (quote != 0 || std::string_view(" \t<>;&|()`\n").find(c) == std::string_view::npos) {
      word += c;
    } else {
      end_word();
      if (c == '<' || c == '>') {
        redirected = true;
      } else if (c != ' ' && c != '\t' && !redirected) {
        commands.emplace_back();
      }
    }
  }
  end_word();
  std::erase_if(commands, [](const auto& words) { return words.empty(); });
  return commands;
}

}  // namespace policyc
