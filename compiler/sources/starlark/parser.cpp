#include "compiler/sources/starlark/parser.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace policyc::starlark {
namespace {

constexpr int kNotLevel = 3;
constexpr int kComparisonLevel = 4;
constexpr int kSignLevel = 7;
/// A higher level binds more tightly. Here "not" is the start of "not in".
constexpr std::pair<std::string_view, int> kOperatorLevels[] = {{"or", 1}, {"and", 2}, {"==", 4}, {"!=", 4}, {"<", 4},
                                                                {"<=", 4}, {">", 4},   {">=", 4}, {"in", 4}, {"not", 4},
                                                                {"+", 5},  {"-", 5},   {"*", 6},  {"%", 6},  {"//", 6}};

/// Appends to the children of a node.
class ChildList {
 public:
  explicit ChildList(Syntax* parent) : end_(&parent->first) {
    while (*end_ != nullptr) end_ = &(*end_)->next;
  }
  void add(Syntax* child) {
    *end_ = child;
    end_ = &child->next;
  }

 private:
  Syntax** end_;
};

class ScriptParser {
  using enum Syntax::Kind;

 public:
  ScriptParser(std::string_view text, Arena& arena) : lexer_(text, arena), arena_(arena), token_(lexer_.next()) {}

  Syntax* statements_until(Token::Kind end) {
    Syntax* block = make(kBlock, token_);
    ChildList children(block);
    while (!accept(end)) statement(children);
    return block;
  }

 private:
  void advance() { token_ = lexer_.next(); }
  Token take() {
    const Token taken = token_;
    advance();
    return taken;
  }
  bool at(std::string_view symbol) const {
    if (symbol.size() == 1) return token_.mark == symbol[0];
    return token_.kind == Token::Kind::kSymbol && token_.text == symbol;
  }
  bool at(Token::Kind kind) const { return token_.kind == kind; }
  bool accept(auto wanted) {
    if (!at(wanted)) return false;
    advance();
    return true;
  }
  void expect(std::string_view symbol) {
    if (!accept(symbol)) unexpected(in_quotes(symbol));
  }
  Token name() {
    if (!at(Token::Kind::kName)) unexpected("a name");
    return take();
  }

  [[noreturn]] void refuse(const std::string& message) const { throw ScriptError(token_.place, message); }
  [[noreturn]] void unexpected(std::string_view wanted) const {
    if (at(Token::Kind::kIndent)) refuse("this line is indented, but no block starts here");
    const bool is_end = token_.kind > Token::Kind::kFormatString;
    refuse(cat("expected ", wanted, ", but found ", is_end ? "nothing more" : quote_start(token_.text)));
  }

  void descend() {
    if (++depth_ > kMaxNesting) refuse(cat("this is nested more than ", kMaxNesting, " levels deep"));
  }

  Syntax* make(Syntax::Kind kind, const Token& token, std::initializer_list<Syntax*> children = {}) {
    auto* node = new (arena_.allocate(sizeof(Syntax), alignof(Syntax))) Syntax{kind, 0, token.place, token.text};
    ChildList list(node);
    for (Syntax* child : children) list.add(child);
    return node;
  }

  void statement(ChildList& into) {
    if (at("def")) return into.add(definition());
    if (at("if")) return into.add(branches());
    if (!at("for")) return simple_statements(into);
    Syntax* loop = for_clause(true);
    const bool was_in_loop = std::exchange(in_loop_, true);
    ChildList(loop).add(block());
    in_loop_ = was_in_loop;
    into.add(loop);
  }

  void simple_statements(ChildList& into) {
    do {
      if (!accept("pass")) into.add(simple_statement());
    } while (accept(";") && !at(Token::Kind::kNewline));
    if (!accept(Token::Kind::kNewline)) unexpected("the end of the line");
  }

  Syntax* simple_statement() {
    if (at("break") || at("continue")) {
      if (!in_loop_) refuse(cat(in_quotes(token_.text), " is outside a loop"));
      const Syntax::Kind kind = at("break") ? kBreak : kContinue;
      return make(kind, take());
    }
    if (at("return")) {
      if (!in_function_) refuse("\"return\" is outside a function");
      const Token start = take();
      return make(kReturn, start, {at_list_end() ? make(kOmitted, start) : expressions()});
    }
    Syntax* left = expressions();
    if (!at("=") && !at("+=") && !at("-=")) return left;
    if (!at("=") && left->kind != kName) refuse(cat(in_quotes(token_.text), " is supported only after a name"));
    const Token sign = take();
    return make(kAssign, sign, {left, expressions()});
  }

  Syntax* block() {
    expect(":");
    descend();
    Syntax* result = nullptr;
    if (accept(Token::Kind::kNewline)) {
      if (!accept(Token::Kind::kIndent)) unexpected("an indented block");
      result = statements_until(Token::Kind::kOutdent);
    } else {
      ChildList children(result = make(kBlock, token_));
      simple_statements(children);
    }
    --depth_;
    return result;
  }

  Syntax* branches() {
    Syntax* node = make(kIf, take());
    ChildList children(node);
    do {
      children.add(expression());
      children.add(block());
    } while (accept("elif"));
    if (accept("else")) children.add(block());
    return node;
  }

  Syntax* for_clause(bool is_statement) {
    const Token start = take();
    Syntax* target = bare_tuple(&ScriptParser::postfixed);
    expect("in");
    return make(kFor, start, {target, is_statement ? expression() : operation(1)});
  }

  Syntax* definition() {
    if (in_function_) refuse("a function inside a function is not supported in a rules file");
    take();
    Syntax* node = make(kDef, name());
    expect("(");
    arguments(node);
    const bool was_in_loop = std::exchange(in_loop_, false);
    in_function_ = true;
    Syntax* body = block();
    in_function_ = false;
    in_loop_ = was_in_loop;
    body->next = std::exchange(node->first, body);
    return node;
  }

  void arguments(Syntax* node) {
    ChildList children(node);
    bool after_keyword = false;
    while (!at(")")) {
      if (at("*")) refuse("*args and **kwargs are not supported in a rules file");
      Syntax* argument = expression();
      if (argument->kind == kName && accept("=")) {
        argument->kind = kKeyword;
        argument->first = expression();
        after_keyword = true;
      } else if (after_keyword || (node->kind == kDef && argument->kind != kName)) {
        throw ScriptError(argument->place, "expected name = value");
      }
      children.add(argument);
      if (!accept(",")) break;
    }
    expect(")");
  }

  bool at_list_end() const { return at(Token::Kind::kNewline) || at(")") || at("=") || at(";") || at("in"); }

  /// One item, or a tuple if a comma follows it.
  Syntax* bare_tuple(Syntax* (ScriptParser::*item)()) {
    const Token start = token_;
    Syntax* first = (this->*item)();
    if (!at(",")) return first;
    Syntax* tuple = make(kTuple, start, {first});
    ChildList children(tuple);
    while (accept(",") && !at_list_end()) children.add((this->*item)());
    return tuple;
  }

  Syntax* expressions() { return bare_tuple(&ScriptParser::expression); }

  Syntax* expression() {
    Syntax* value = operation(1);
    if (!at("if")) return value;
    descend();
    const Token start = take();
    Syntax* condition = operation(1);
    expect("else");
    value = make(kConditional, start, {value, condition, expression()});
    --depth_;
    return value;
  }

  int operator_level() const {
    if (at(",") || at(")") || at("]") || at("=")) return 0;  // Nearly every operand ends so.
    const auto* found = std::ranges::find_if(kOperatorLevels, [this](const auto& row) { return at(row.first); });
    return found == std::end(kOperatorLevels) ? 0 : found->second;
  }

  /// An expression with no operator below the level `lowest`.
  Syntax* operation(int lowest) {
    descend();
    Syntax* left = nullptr;
    if (at("-") || (lowest <= kNotLevel && at("not"))) {
      const Token sign = take();
      left = make(kUnary, sign, {operation(sign.text == "-" ? kSignLevel : kNotLevel)});
    } else {
      left = postfixed();
    }
    for (int level = operator_level(); level >= lowest; level = operator_level()) {
      Token sign = take();
      if (sign.text == "not") {
        expect("in");
        sign.text = "not in";
      }
      left = make(kBinary, sign, {left, operation(level + 1)});
      if (level == kComparisonLevel && operator_level() == level) refuse("comparisons cannot be chained; use \"and\"");
    }
    --depth_;
    return left;
  }

  Syntax* postfixed() {
    const Token start = token_;
    for (Syntax* node = operand();;) {
      if (accept("(")) {
        arguments(node = make(kCall, start, {node}));
      } else if (accept(".")) {
        node = make(kMethodCall, name(), {node});
        expect("(");
        arguments(node);
      } else if (accept("[")) {
        node = make(kIndex, start, {node, at(":") ? make(kOmitted, token_) : expression()});
        if (accept(":")) {
          node->kind = kSlice;
          ChildList(node).add(at("]") ? make(kOmitted, token_) : expression());
        }
        expect("]");
      } else {
        return node;
      }
    }
  }

  Syntax* operand() {
    if (at(Token::Kind::kString)) return make(kString, take());
    if (at(Token::Kind::kName)) return make(kName, take());
    if (at(Token::Kind::kInteger)) return make(kInteger, take());
    if (at(Token::Kind::kFormatString)) return format_string(take());
    if (at("[")) return collection(kList, "]");
    if (at("{")) return collection(kDict, "}");
    if (!accept("(")) unexpected("a value");
    Syntax* inner = at(")") ? make(kTuple, token_) : expressions();
    expect(")");
    return inner;
  }

  Syntax* collection(Syntax::Kind kind, std::string_view closer) {
    const Token start = take();
    Syntax* node = make(kind, start);
    ChildList items(node);
    while (!at(closer)) {
      Syntax* item = expression();
      if (kind == kDict) {
        expect(":");
        item = make(kTuple, start, {item, expression()});
      }
      items.add(item);
      if (!accept(",")) {
        if (at("for") && node->first == item) node = comprehension(make(kComprehension, start, {node}));
        break;
      }
    }
    expect(closer);
    return node;
  }

  Syntax* comprehension(Syntax* node) {
    ChildList clauses(node);
    while (at("for") || at("if")) {
      const Token start = token_;
      clauses.add(accept("if") ? make(kIf, start, {operation(1)}) : for_clause(false));
    }
    return node;
  }

  Syntax* format_string(const Token& token) {
    Syntax* node = make(kFormatString, token);
    ChildList parts(node);
    const auto add = [&](Syntax::Kind kind, std::string_view text) {
      parts.add(make(kind, {.text = text, .place = token.place}));
    };
    for (std::string_view rest = token.text; !rest.empty();) {
      size_t used = std::min(rest.find_first_of("{}"), rest.size());
      if (used > 0) {
        add(kString, rest.substr(0, used));
      } else if (rest.starts_with("{{") || rest.starts_with("}}")) {
        add(kString, rest.substr(0, 1));
        used = 2;
      } else {
        used = rest.find('}') + 1;
        if (used < 2 || !is_identifier(rest.substr(1, used - 2))) {
          throw ScriptError(token.place, "braces in an f-string must hold one name, or be doubled");
        }
        add(kName, rest.substr(1, used - 2));
      }
      rest.remove_prefix(used);
    }
    return node;
  }

  Lexer lexer_;
  Arena& arena_;
  Token token_;
  int depth_ = 0;
  bool in_loop_ = false;
  bool in_function_ = false;
};

}  // namespace

Syntax& parse_script(std::string_view text, Arena& arena) {
  return *ScriptParser(text, arena).statements_until(Token::Kind::kEnd);
}

}  // namespace policyc::starlark
