#include "compiler/policy/git_config.h"

#include <algorithm>
#include <utility>

namespace policyc {
namespace {

// Git has its own character classes, which ignore the locale and leave out form feed and vertical tab.
bool is_git_space(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }
bool is_git_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_git_key_character(char c) { return is_git_letter(c) || (c >= '0' && c <= '9') || c == '-'; }
char git_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

void cut_at_nul(std::string& text) { text.resize(std::min(text.size(), text.find('\0'))); }

/// Git passes on one dotted name, and its readers split that at the first and the last dot.
GitConfigEntry git_entry_named(std::string name) {
  cut_at_nul(name);
  GitConfigEntry entry;
  const size_t first = name.find('.');
  const size_t last = name.rfind('.');
  if (first != std::string::npos) entry.section = name.substr(0, first);
  if (first != last) entry.subsection = name.substr(first + 1, last - first - 1);
  entry.key = name.substr(last + 1);
  return entry;
}

class GitConfigParser {
 public:
  explicit GitConfigParser(std::string_view text) : rest_(text) {
    if (rest_.starts_with("\xef\xbb\xbf")) rest_.remove_prefix(3);
  }

  GitConfig parse() && {
    while (!rest_.empty()) {
      const char c = peek();
      if (is_git_space(c)) {
        take();
      } else if (c == '#' || c == ';') {
        skip_to_line_end();
      } else if (!(c == '[' ? read_header() : read_entry())) {
        config_.bad_line = line_;
        break;
      }
    }
    return std::move(config_);
  }

 private:
  /// Each copy of a header costs memory, so a long one above many keys must not multiply the file's size without bound.
  static constexpr size_t kMaxNameBytes = 8 * kMaxGitConfigBytes;

  /// CRLF and the end of the text both read as a newline.
  char peek() const { return rest_.empty() || rest_.starts_with("\r\n") ? '\n' : rest_[0]; }

  char take() {
    const char c = peek();
    if (c == '\n' && !rest_.empty()) ++line_;
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<size_t>(rest_.size(), 1));
    return c;
  }

  bool accept(char wanted) {
    if (peek() != wanted) return false;
    take();
    return true;
  }

  void skip_to_line_end() {
    while (peek() != '\n') take();
  }

  bool read_header() {
    take();
    prefix_.clear();
    while (is_git_key_character(peek()) || peek() == '.') prefix_ += git_lower(take());
    if (is_git_space(peek()) && !read_subsection()) return false;
    if (prefix_.empty() || !accept(']')) return false;
    prefix_ += '.';
    return true;
  }

  bool read_subsection() {
    while (is_git_space(peek()) && peek() != '\n') take();
    if (!accept('"')) return false;
    prefix_ += '.';
    while (!accept('"')) {
      accept('\\');
      if (peek() == '\n') return false;
      prefix_ += take();
    }
    return true;
  }

  bool read_entry() {
    if (!is_git_letter(peek())) return false;
    std::string name = prefix_;
    while (is_git_key_character(peek())) name += git_lower(take());
    name_bytes_ += name.size();
    if (name_bytes_ > kMaxNameBytes) return false;
    GitConfigEntry entry = git_entry_named(std::move(name));
    entry.line = line_;
    while (peek() == ' ' || peek() == '\t') take();
    if (peek() != '\n' && !(accept('=') && read_value(entry.value.emplace()))) return false;
    config_.entries.push_back(std::move(entry));
    return true;
  }

  bool read_value(std::string& value) {
    bool quoted = false;
    std::string gap;  // Space that counts only if more of the value follows.
    while (peek() != '\n') {
      const char c = take();
      if (!quoted && is_git_space(c)) {
        if (!value.empty()) gap += c;
      } else if (!quoted && (c == '#' || c == ';')) {
        skip_to_line_end();
      } else {
        value += std::exchange(gap, {});
        if (c == '"') {
          quoted = !quoted;
        } else if (c != '\\') {
          value += c;
        } else if (!read_escape(value)) {
          return false;
        }
      }
    }
    cut_at_nul(value);
    return !quoted;
  }

  bool read_escape(std::string& value) {
    constexpr std::string_view kWritten = "tbn\\\"";
    constexpr std::string_view kMeant = "\t\b\n\\\"";
    if (accept('\n')) return true;
    const size_t index = kWritten.find(take());
    if (index == std::string_view::npos) return false;
    value += kMeant[index];
    return true;
  }

  std::string_view rest_;
  int line_ = 1;
  std::string prefix_;  ///< The current header as the start of a dotted name.
  size_t name_bytes_ = 0;
  GitConfig config_;
};

}  // namespace

std::string GitConfig::last(std::string_view section, std::string_view key) const {
  const auto found =
      std::find_if(entries.rbegin(), entries.rend(), [&](const auto& entry) { return entry.is(section, key); });
  return found == entries.rend() ? std::string() : found->value.value_or("");
}

GitConfig parse_git_config(std::string_view text) { return GitConfigParser(text).parse(); }

}  // namespace policyc
