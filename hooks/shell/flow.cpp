#include "hooks/shell/flow.h"

#include <tree_sitter/api.h>

#include <algorithm>

#include "hooks/shell/piece_reader.h"

extern "C" const TSLanguage* tree_sitter_bash();

namespace policyc {
namespace {

using StepKind = FlowStep::Kind;
using OutlineTree = std::unique_ptr<TSTree, decltype(&ts_tree_delete)>;

struct ScopeNode {
  std::string_view type;
  StepKind kind;
};

constexpr ScopeNode kScopeNodes[] = {
    {"command", StepKind::kGroup},
    {"pipeline", StepKind::kGroup},
    {"subshell", StepKind::kGroup},
    {"compound_statement", StepKind::kGroup},
    {"list", StepKind::kList},
    {"if_statement", StepKind::kBranches},
    {"case_statement", StepKind::kBranches},
    {"while_statement", StepKind::kLoop},
    {"function_definition", StepKind::kFunction},
};

/// Null if the outline has an error or takes more than its share of work. Error recovery is slow, and of no use here.
OutlineTree parse_outline(TSParser* parser, std::string_view outline) {
  const auto read = [](void* payload, uint32_t offset, TSPoint, uint32_t* size) {
    const std::string_view text = *static_cast<std::string_view*>(payload);
    const std::string_view rest = text.substr(std::min<size_t>(offset, text.size()));
    *size = static_cast<uint32_t>(rest.size());
    return rest.data();
  };
  size_t checks_left = 16 + outline.size() / 4;  // The parser checks once in a hundred operations.
  const auto should_stop = [](TSParseState* state) {
    return state->has_error || --*static_cast<size_t*>(state->payload) == 0;
  };
  OutlineTree tree(ts_parser_parse_with_options(parser, nullptr, {&outline, read, TSInputEncodingUTF8, nullptr},
                                                {&checks_left, should_stop}),
                   ts_tree_delete);
  if (!tree) ts_parser_reset(parser);
  if (tree && ts_node_has_error(ts_tree_root_node(tree.get()))) tree.reset();
  return tree;
}

/// Walks with a cursor and no recursion, as a list of n commands is a tree n deep.
class FlowWalk {
 public:
  FlowWalk(const Script& script, TSNode root) : script_(script), cursor_(ts_tree_cursor_new(root)) {}
  FlowWalk(const FlowWalk&) = delete;
  FlowWalk& operator=(const FlowWalk&) = delete;
  ~FlowWalk() { ts_tree_cursor_delete(&cursor_); }

  /// Nothing unless every placeholder was met as a word of the tree.
  std::optional<std::vector<FlowStep>> walk() {
    for (;;) {
      enter(ts_tree_cursor_current_node(&cursor_));
      if (ts_tree_cursor_goto_first_child(&cursor_)) continue;
      for (leave(); !ts_tree_cursor_goto_next_sibling(&cursor_); leave()) {
        if (ts_tree_cursor_goto_parent(&cursor_)) continue;
        if (placeholder_ != script_.placeholders.size()) return std::nullopt;
        return std::move(steps_);
      }
    }
  }

 private:
  struct Ancestor {
    std::string_view type;
    std::optional<size_t> step;  ///< The one that opened its scope.
  };

  void enter(TSNode node) {
    const std::string_view type = ts_node_type(node);
    const std::string_view parent = ancestors_.empty() ? "" : ancestors_.back().type;
    ancestors_.push_back({type});
    const auto* scope = std::ranges::find(kScopeNodes, type, &ScopeNode::type);
    if (scope != std::end(kScopeNodes) && (type != "list" || parent != "list")) {
      ancestors_.back().step = steps_.size();
      steps_.push_back({scope->kind, type == "subshell" || parent == "pipeline"});
    } else if (type == "&&" || type == "||") {
      steps_.push_back({type == "&&" ? StepKind::kAnd : StepKind::kOr});
    } else if (type == "elif_clause" || type == "else_clause" || type == "case_item") {
      steps_.push_back({StepKind::kAlternative});
    } else if (type == "&") {
      steps_.at(last_scope_).in_subshell = true;
    } else if (ts_node_child_count(node) == 0) {
      add_pieces(node);
    }
  }

  void add_pieces(TSNode leaf) {
    const std::vector<Script::Placeholder>& all = script_.placeholders;
    if (placeholder_ == all.size() || ts_node_end_byte(leaf) != all[placeholder_].offset + 1) return;
    const size_t first = all[placeholder_++].first_piece;
    const size_t end = placeholder_ < all.size() ? all[placeholder_].first_piece : script_.pieces.size();
    for (size_t piece = first; piece < end; ++piece) steps_.push_back({StepKind::kPiece, end - first > 1, piece});
  }

  void leave() {
    if (const std::optional<size_t> step = ancestors_.back().step) {
      last_scope_ = *step;
      steps_.push_back({StepKind::kEnd});
    }
    ancestors_.pop_back();
  }

  const Script& script_;
  TSTreeCursor cursor_;
  std::vector<Ancestor> ancestors_;
  std::vector<FlowStep> steps_;
  size_t placeholder_ = 0;
  size_t last_scope_ = 0;
};

}  // namespace

void FlowParser::Deleter::operator()(TSParser* parser) const { ts_parser_delete(parser); }

std::vector<FlowStep> FlowParser::parse(const Script& script, Inquiry& inquiry) {
  if (!script.malformed && !script.outline.empty() && script.outline != "c ; ") {
    if (!parser_) {
      parser_.reset(ts_parser_new());
      ts_parser_set_language(parser_.get(), tree_sitter_bash());
    }
    inquiry.spend(4 * script.outline.size());
    if (const OutlineTree tree = parse_outline(parser_.get(), script.outline)) {
      if (auto steps = FlowWalk(script, ts_tree_root_node(tree.get())).walk()) return std::move(*steps);
    }
    inquiry.doubt(kNotValidShell);
  }
  std::vector<FlowStep> steps;
  for (size_t piece = 0; piece < script.pieces.size(); ++piece) steps.push_back({StepKind::kPiece, false, piece});
  return steps;
}

}  // namespace policyc
