#include "compiler/sources/foreign/codex_rules.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/command_policy.h"
#include "compiler/policy/host.h"
#include "compiler/sources/source_text.h"
#include "compiler/sources/starlark/evaluator.h"

namespace policyc {
namespace {

constexpr std::string_view kPrefixRuleParameters[] = {"pattern", "decision", "match", "not_match", "justification"};
constexpr std::string_view kNetworkRuleParameters[] = {"host", "protocol", "decision", "justification"};
constexpr std::string_view kHostExecutableParameters[] = {"name", "paths"};

struct CodexProtocol {
  std::string_view name;
  std::optional<uint16_t> port;  ///< What allowing it opens, when the host names no port. Nothing for UDP.
};

constexpr CodexProtocol kCodexProtocols[] = {
    {"http", 80},          {"https", 443},           {"https_connect", 443},
    {"http-connect", 443}, {"socks5_tcp", kAnyPort}, {"socks5_udp", std::nullopt}};

/// The words of an example, by a shell's quoting alone. Nothing if a quote or an escape is left open.
std::optional<std::vector<std::string>> split_rule_example(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == 0 && (c == ' ' || c == '\t' || c == '\n' || (c == '#' && !in_word))) {
      if (c == '#') i = std::min(text.find('\n', i), text.size());
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == '\\' && quote != '\'') {
      if (++i == text.size()) return std::nullopt;
      if (quote != 0 && std::string_view("$`\"\\\n").find(text[i]) == std::string_view::npos) words.back() += c;
      if (text[i] != '\n') words.back() += text[i];
    } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  return quote == 0 ? std::optional(std::move(words)) : std::nullopt;
}

/// Codex also tries a program that is given by path as a clean absolute path.
bool fits_rule_example(const CommandRules& rules, const std::vector<std::string>& words) {
  Command command;
  for (const std::string& word : words) command.words.push_back({word});
  if (rules.granting(command) != nullptr) return true;
  command.words[0].text = clean_path(join_path("/", words[0]));
  return words[0].find('/') != std::string::npos && rules.granting(command) != nullptr;
}

void append_alternatives(std::string& text, const std::vector<std::string>& alternatives) {
  if (alternatives.size() > 1) text += '(';
  for (const std::string& word : alternatives) {
    if (&word != alternatives.data()) text += '|';
    text += shell_word(word);
  }
  if (alternatives.size() > 1) text += ')';
}

/// Such as "git (push|fetch) *". Different prefixes read differently.
std::string describe_codex_prefix(const CommandPrefix& prefix) {
  std::string text;
  for (const auto& alternatives : prefix.words) {
    append_alternatives(text, alternatives);
    text += ' ';
  }
  text += '*';
  if (prefix.program_paths) {
    text += prefix.program_paths->empty() ? " (by name only" : " (by name or as ";
    append_alternatives(text, *prefix.program_paths);
    text += ')';
  }
  return text;
}

class CodexRulesReader {
  using Value = starlark::Value;
  using Type = starlark::Type;
  using Arguments = std::span<const Value>;

  struct Example {
    std::vector<std::string> words;
    bool must_match;
  };

  /// It waits for the end of the file, since a later `host_executable` applies to it too.
  struct PrefixRule {
    const Key* key;
    starlark::Place place;
    CommandPrefix prefix;
    std::string_view reason;
    std::vector<Example> examples;
  };

 public:
  CodexRulesReader(const std::string& file, Layer layer) : file_(file), layer_(layer) {}

  std::vector<Entry> read(std::string_view text) {
    const starlark::HostFunction functions[] = {
        {{"prefix_rule", kPrefixRuleParameters, 1}, [this](Arguments given) { prefix_rule(given); }},
        {{"network_rule", kNetworkRuleParameters, 3}, [this](Arguments given) { network_rule(given); }},
        {{"host_executable", kHostExecutableParameters, 2}, [this](Arguments given) { host_executable(given); }},
    };
    starlark::run_script(text, machine_, functions);
    entries_.reserve(entries_.size() + prefix_rules_.size());
    for (PrefixRule& rule : prefix_rules_) finish(rule);
    return std::move(entries_);
  }

 private:
  std::string_view text_of(const Value& value, std::string_view subject) {
    machine_.spend_on(value.text);
    return machine_.require(value, Type::kString, subject).text;
  }

  Arguments list_of(const Value& value, std::string_view subject) {
    return machine_.items_of(machine_.require(value, Type::kList, subject));
  }

  std::vector<std::string> words_of(const Value& list, std::string_view subject) {
    std::vector<std::string> words;
    for (const Value& word : list_of(list, subject)) words.emplace_back(text_of(word, "each word"));
    if (words.empty()) machine_.fail(cat(subject, " cannot be empty"));
    return words;
  }

  std::string_view reason_of(const Value& value) {
    if (value.type != Type::kNone && trim(text_of(value, "justification")).empty()) {
      machine_.fail("justification cannot be empty; leave it out instead");
    }
    return value.text;
  }

  Decision decision_of(const Value& value) {
    const std::string_view name = text_of(value, "decision");
    if (name == "allow") return Decision::kAllow;
    if (name == "prompt") return Decision::kAsk;
    if (name == "forbidden") return Decision::kDeny;
    machine_.fail(cat(R"(decision must be "allow", "prompt" or "forbidden", but is )", starlark::quote_start(name)));
  }

  void check_rule_count(size_t count) const {
    if (count >= kMaxCodexRules) machine_.fail(cat("this file makes more than ", kMaxCodexRules, " rules"));
  }

  void prefix_rule(Arguments given) {
    check_rule_count(prefix_rules_.size());
    const Decision decision = given[1].type == Type::kNone ? Decision::kAllow : decision_of(given[1]);
    PrefixRule rule{command_keys_[static_cast<size_t>(decision)], machine_.place, {}, reason_of(given[4])};
    rule.prefix.words.reserve(list_of(given[0], "pattern").size());
    for (const Value& item : list_of(given[0], "pattern")) {
      if (item.type == Type::kList) {
        rule.prefix.words.push_back(words_of(item, "a list of alternatives"));
      } else {
        rule.prefix.words.emplace_back().emplace_back(text_of(item, "a word of a pattern"));
      }
    }
    if (rule.prefix.words.empty()) machine_.fail("pattern cannot be empty");
    read_examples(given[2], true, rule.examples);
    read_examples(given[3], false, rule.examples);
    prefix_rules_.push_back(std::move(rule));
  }

  void read_examples(const Value& list, bool must_match, std::vector<Example>& examples) {
    if (list.type == Type::kNone) return;
    for (const Value& example : list_of(list, must_match ? "match" : "not_match")) {
      machine_.spend(example.text.size());
      auto words = example.type == Type::kString ? split_rule_example(example.text) : words_of(example, "an example");
      if (!words || words->empty()) machine_.fail(cat(starlark::quote_start(example.text), " is not a whole command"));
      examples.push_back({std::move(*words), must_match});
    }
  }

  void host_executable(Arguments given) {
    const std::string_view name = text_of(given[0], "name");
    if (name.empty() || name == "." || name == ".." || name.find('/') != std::string_view::npos) {
      machine_.fail(cat("name must be a program's name with no folder, but is ", starlark::quote_start(name)));
    }
    std::vector<std::string> paths;
    for (const Value& value : list_of(given[1], "paths")) {
      const std::string_view path = text_of(value, "each path");
      if (!path.starts_with('/') || name_of(paths.emplace_back(clean_path(path))) != name) {
        machine_.fail(cat(starlark::quote_start(path), " is not an absolute path to ", starlark::quote_start(name)));
      }
    }
    program_paths_[name] = std::move(paths);
  }

  void network_rule(Arguments given) {
    const std::string_view host = trim(text_of(given[0], "host"));
    std::optional<Endpoint> endpoint = Endpoint::parse(host);
    if (!endpoint) machine_.fail(cat("host must be one exact name or address, but is ", starlark::quote_start(host)));
    const auto* protocol = std::ranges::find(kCodexProtocols, text_of(given[1], "protocol"), &CodexProtocol::name);
    if (protocol == std::end(kCodexProtocols)) {
      machine_.fail(R"(protocol must be "http", "https", "socks5_tcp" or "socks5_udp")");
    }
    const std::string_view reason = reason_of(given[3]);
    // The proxy cannot prompt. A denial leads to the retry outside the sandbox, which does.
    if (text_of(given[2], "decision") == "deny" || decision_of(given[2]) != Decision::kAllow) {
      add(find_key("network.deny"), Endpoint{endpoint->host}.str(), reason);
    } else if (protocol->port) {
      if (endpoint->port == kAnyPort) endpoint->port = *protocol->port;
      add(find_key("network.allow"), endpoint->str(), reason);
    }
  }

  /// Makes one entry, or one for each program if some of them have paths of their own.
  void finish(PrefixRule& rule) {
    machine_.place = rule.place;
    const size_t first = entries_.size();
    const auto has_paths = [this](const std::string& program) { return program_paths_.contains(program); };
    if (std::ranges::none_of(rule.prefix.words[0], has_paths)) {
      add_prefix(rule, std::move(rule.prefix));
    } else {
      for (const std::string& program : std::exchange(rule.prefix.words[0], {})) {
        CommandPrefix prefix = rule.prefix;
        prefix.words[0] = {program};
        if (has_paths(program)) prefix.program_paths = program_paths_[program];
        add_prefix(rule, std::move(prefix));
      }
    }
    if (!rule.examples.empty()) check(rule.examples, std::span(entries_).subspan(first));
  }

  void add_prefix(const PrefixRule& rule, CommandPrefix prefix) {
    Rule& added = add(rule.key, describe_codex_prefix(prefix), rule.reason);
    added.prefix = std::make_shared<const CommandPrefix>(std::move(prefix));
  }

  void check(const std::vector<Example>& examples, std::span<const Entry> entries) {
    Rules rules;
    for (const Entry& entry : entries) {
      machine_.spend(examples.size() * (1 + entry.rule.text.size() / 4));
      rules.push_back(entry.rule);
    }
    const CommandRules matcher(rules);
    for (const auto& [words, must_match] : examples) {
      if (fits_rule_example(matcher, words) == must_match) continue;
      machine_.fail(cat("the pattern ", must_match ? "does not match its" : "matches its not_match", " example ",
                        starlark::quote_start(join(words, " "))));
    }
  }

  Rule& add(const Key* key, std::string text, std::string_view reason) {
    check_rule_count(entries_.size());
    machine_.spend(text.size() / 4);
    machine_.spend_on(reason);
    Rule rule{std::string(key->name), std::move(text), {file_, machine_.place.line, layer_}, std::string(reason)};
    entries_.push_back({key, std::move(rule)});
    return entries_.back().rule;
  }

  const std::string& file_;
  Layer layer_;
  /// In the order of `Decision`.
  const Key* command_keys_[3] = {find_key("commands.allow"), find_key("commands.ask"), find_key("commands.deny")};
  starlark::Machine machine_;
  std::pmr::deque<PrefixRule> prefix_rules_{&machine_.arena};
  std::map<std::string_view, std::vector<std::string>> program_paths_;
  std::vector<Entry> entries_;
};

}  // namespace

PolicyFile read_codex_rules(std::string_view bytes, const std::string& file, Layer layer) {
  std::string decoded;
  std::string_view text = bytes;
  try {
    // Decoding would add a third to the time, and plain ASCII needs none.
    const auto is_plain = [](signed char c) { return c > 0 && c != '\r'; };
    if (bytes.size() > kMaxDocumentBytes || !std::ranges::all_of(bytes, is_plain))
      text = decoded = decode_text(bytes, file);
    return {.entries = CodexRulesReader(file, layer).read(text)};
  } catch (const DocumentError& error) {
    return {.problems = {error.problem()}};
  } catch (const starlark::ScriptError& error) {
    const Position position = PositionFinder(text).at(error.place.offset);
    return {.problems = {{file, position, error.what(), excerpt_at(text, position)}}};
  }
}

}  // namespace policyc
