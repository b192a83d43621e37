#include "compiler/sources/policy_file.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/sources/expectations.h"
#include "compiler/sources/source_text.h"
#include "compiler/sources/suggest_key.h"

namespace policyc {
namespace {

/// Keeps a huge key or value from flooding the terminal.
std::string briefly_quoted(std::string_view text) {
  constexpr size_t kLongest = 200;
  return cat(in_quotes(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

constexpr size_t kEntriesReserved = 1024;

size_t values_in(const Node& node) {
  size_t count = node.children.empty() ? 1 : 0;
  for (const Node& child : node.children) count += values_in(child);
  return count;
}

class PolicyReader {
 public:
  PolicyReader(const std::string& file, Layer layer) : file_(file), layer_(layer) {}

  PolicyFile read(const Node& root) {
    if (expect(root, Node::Kind::kTable, "a policy", R"(such as {"network": {"allow": ["example.com"]}})")) {
      result_.entries.reserve(std::min(values_in(root), kEntriesReserved));
      read_section(root, "");
    }
    return std::move(result_);
  }

 private:
  void read_section(const Node& table, const std::string& prefix) {
    for (const Node& member : table.children) {
      if (is_full()) return;
      const std::string name = prefix + member.key;
      const auto in_section = [&](const Key& key) { return is_named_by(key, name); };
      if (const size_t dot = name.find('.'); find_key(name) != nullptr && dot != std::string::npos && prefix.empty()) {
        report(member.key_position, cat(in_quotes(name), " is one quoted key; put ", in_quotes(name.substr(dot + 1)),
                                        " inside the table ", in_quotes(name.substr(0, dot))));
      } else if (name == "lock" && layer_ != Layer::kAdministrator) {
        report(member.key_position, cat("\"lock\" is valid only in ", kAdministratorFile));
      } else if (const Key* key = find_key(name)) {
        read_value(*key, member);
      } else if (std::ranges::any_of(policy_keys(), in_section)) {
        if (expect(member, Node::Kind::kTable, name, cat("such as [", name, ']'))) read_section(member, name + '.');
      } else {
        report(member.key_position, cat("unknown key ", briefly_quoted(name), "; ", suggest_key(prefix, member.key)));
      }
    }
  }

  void read_value(const Key& key, const Node& value) {
    switch (key.type) {
      case ValueType::kVersion:
      case ValueType::kInteger:
        if (expect(value, Node::Kind::kInteger, key.name, "such as 1")) add(key, value.text, value.position);
        return;
      case ValueType::kString:
        if (expect(value, Node::Kind::kString, key.name, "in quotes")) add(key, value.text, value.position);
        return;
      case ValueType::kBoolean:
        if (expect(value, Node::Kind::kBoolean, key.name, "without quotes")) add(key, value.text, value.position);
        return;
      case ValueType::kIntegerList:
        if (!expect(value, Node::Kind::kList, key.name, "such as [3000]")) return;
        for (const Node& item : value.children) {
          if (expect(item, Node::Kind::kInteger, cat("an entry of ", key.name), "without quotes"))
            add(key, item.text, item.position);
        }
        return;
      case ValueType::kStringList:
      case ValueType::kRuleList:
        return read_list(key, value);
      case ValueType::kStringTable:
        return read_table(key, value);
      case ValueType::kTableList:
        if (!expect(value, Node::Kind::kList, key.name, cat("such as [[", key.name, "]]"))) return;
        for (const Node& item : value.children) read_fields(key, item);
        return;
    }
  }

  void read_fields(const Key& key, const Node& table) {
    if (!expect(table, Node::Kind::kTable, cat("an entry of ", key.name), cat("such as [[", key.name, "]]"))) return;
    const size_t problems_before = result_.problems.size();
    const std::string prefix = cat(key.name, '.');
    for (const Node& member : table.children) {
      if (std::ranges::count(key.fields, member.key, &Field::name) > 0) continue;
      report(member.key_position,
             cat("unknown key ", briefly_quoted(prefix + member.key), "; ", suggest_key(prefix, member.key)));
    }
    const bool has_unknown_keys = result_.problems.size() > problems_before;
    Rule rule{std::string(key.name), "", {file_, table.position.line, layer_}};
    for (const Field& field : key.fields) {
      if (const Node* value = table.find(field.name)) {
        rule.fields.push_back(read_field(cat(prefix, field.name), field, *value));
      } else if (field.is_required && !has_unknown_keys) {
        report(table.position, cat("an entry of ", key.name, " needs the key ", in_quotes(field.name)));
      }
    }
    if (key.name == kTestKey && !has_unknown_keys) require_one_question(table);
    if (is_full() || result_.problems.size() > problems_before) return;
    rule.text = rule.fields.front().values.front();
    result_.entries.push_back({&key, std::move(rule), table.position.column});
  }

  void require_one_question(const Node& table) {
    const auto is_asked = [&](std::string_view question) { return table.find(question) != nullptr; };
    if (std::ranges::count_if(kTestQuestions, is_asked) == 1) return;
    report(table.position, cat("an entry of test needs exactly one of the keys ",
                               join(std::vector<std::string>(kTestQuestions.begin(), kTestQuestions.end()), ", ")));
  }

  RuleField read_field(const std::string& name, const Field& field, const Node& value) {
    RuleField result{std::string(field.name), {}, field.type == ValueType::kStringList};
    if (result.is_list && !expect(value, Node::Kind::kList, name, R"(such as ["..."])")) return result;
    if (result.is_list && value.children.empty()) report(value.position, cat(name, " cannot be empty"));
    for (const Node& item : result.is_list ? std::span(value.children) : std::span(&value, 1)) {
      if (!expect(item, Node::Kind::kString, result.is_list ? cat("an entry of ", name) : name, "in quotes")) continue;
      if (is_valid(name, field.problem, item.text, item.position)) result.values.push_back(item.text);
    }
    return result;
  }

  void read_list(const Key& key, const Node& list) {
    const std::string example = briefly_quoted(list.kind == Node::Kind::kString ? list.text : "...");
    if (!expect(list, Node::Kind::kList, key.name, cat("such as [", example, ']'))) return;
    const std::string subject = cat("an entry of ", key.name);
    for (const Node& item : list.children) {
      if (key.type == ValueType::kRuleList && item.kind == Node::Kind::kTable) {
        read_rule_with_reason(key, item);
      } else if (expect(item, Node::Kind::kString, subject, "in quotes")) {
        add(key, item.text, item.position);
      }
    }
  }

  void read_rule_with_reason(const Key& key, const Node& table) {
    for (const Node& member : table.children) {
      if (member.key != "pattern" && member.key != "reason") {
        return report(member.key_position, cat("unknown key ", briefly_quoted(member.key), " in an entry of ", key.name,
                                               "; the keys here are pattern, reason"));
      }
      if (!expect(member, Node::Kind::kString, cat("the ", member.key), "in quotes")) return;
    }
    const Node* pattern = table.find("pattern");
    const Node* reason = table.find("reason");
    if (pattern == nullptr) {
      return report(table.position, cat("an entry of ", key.name, R"( needs a pattern, such as pattern = "sudo *")"));
    }
    add(key, pattern->text, pattern->position, reason == nullptr ? "" : reason->text);
  }

  void read_table(const Key& key, const Node& table) {
    if (!expect(table, Node::Kind::kTable, key.name, R"(such as { NAME = "value" })")) return;
    for (const Node& member : table.children) {
      if (member.key.find('=') != std::string::npos) {
        report(member.key_position, cat("the name ", briefly_quoted(member.key), " cannot hold \"=\""));
      } else if (expect(member, Node::Kind::kString, cat("a value of ", key.name), "in quotes")) {
        add(key, cat(member.key, '=', member.text), member.key_position);
      }
    }
  }

  bool expect(const Node& node, Node::Kind kind, std::string_view subject, std::string_view advice) {
    if (node.kind == kind) return true;
    report(node.position, cat(subject, " must be ", describe(kind), ", ", advice, ", but is ", describe(node.kind)));
    return false;
  }

  bool is_valid(std::string_view name, decltype(Key::problem) check, const std::string& text, Position position) {
    if (is_full()) return false;
    // The defaults are read at every start, and checked once, by a test.
    const auto problem = check != nullptr && layer_ != Layer::kDefaults ? check(text) : std::nullopt;
    if (problem) report(position, cat(name, ": ", briefly_quoted(text), ": ", *problem));
    return !problem;
  }

  void add(const Key& key, std::string text, Position position, std::string reason = {}) {
    if (!is_valid(key.name, key.problem, text, position)) return;
    Rule rule{std::string(key.name), std::move(text), {file_, position.line, layer_}, std::move(reason)};
    result_.entries.push_back({&key, std::move(rule), position.column});
  }

  bool is_full() const { return result_.problems.size() >= kMaxProblemsPerFile; }

  void report(Position position, std::string message) {
    if (!is_full()) result_.problems.push_back({file_, position, std::move(message)});
  }

  const std::string& file_;
  Layer layer_;
  PolicyFile result_;
};

}  // namespace

PolicyFile read_policy_document(const Node& root, const std::string& file, Layer layer) {
  return PolicyReader(file, layer).read(root);
}

PolicyFile read_policy_file(std::string_view bytes, const std::string& file, Layer layer) {
  PolicyFile result;
  try {
    result = read_policy_document(parse_document(bytes, file), file, layer);
  } catch (const DocumentError& error) {
    return {.problems = {error.problem()}};
  }
  if (result.problems.empty()) return result;
  const std::string text = decode_text(bytes, file);
  for (Problem& problem : result.problems) problem.excerpt = excerpt_at(text, problem.position);
  std::ranges::stable_sort(result.problems, {}, [](const Problem& problem) { return problem.position.line; });
  return result;
}

}  // namespace policyc
