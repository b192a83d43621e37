#include "compiler/sources/starlark/names.h"

#include <set>

#include "base/text.h"

namespace policyc::starlark {
namespace {

using Kind = Syntax::Kind;

struct NameScope {
  const NameScope* outer = nullptr;
  std::set<std::string_view> names;

  void add_target(const Syntax& target) {
    if (target.kind == Kind::kName) names.insert(target.text);
    if (target.kind != Kind::kTuple && target.kind != Kind::kList) return;
    for (const Syntax* part = target.first; part != nullptr; part = part->next) add_target(*part);
  }

  /// Adds what the statements or clauses in `node` assign.
  void add_assigned(const Syntax& node) {
    for (const Syntax* child = node.first; child != nullptr; child = child->next) {
      if (child->kind == Kind::kDef) names.insert(child->text);
      if (child->kind == Kind::kAssign || child->kind == Kind::kFor) add_target(*child->first);
      if (child->kind == Kind::kBlock || child->kind == Kind::kIf || child->kind == Kind::kFor) add_assigned(*child);
    }
  }
};

struct NameResolver {
  const std::function<bool(std::string_view)>& is_predefined;

  void resolve(Syntax& name, const NameScope* scope) const {
    for (; scope != nullptr && !scope->names.contains(name.text); scope = scope->outer) ++name.scopes_out;
    if (scope == nullptr && !is_predefined(name.text)) {
      throw ScriptError(name.place,
                        cat(quote_start(name.text), " is not defined, or is not supported in a rules file"));
    }
  }

  void visit(Syntax& node, const NameScope& scope, int depth) const {
    if (depth > kMaxDepth) throw ScriptError(node.place, cat("this is nested more than ", kMaxDepth, " levels deep"));
    if (node.kind == Kind::kName) return resolve(node, &scope);
    if (node.kind == Kind::kDef) return visit_function(node, scope, depth + 1);
    if (node.kind == Kind::kComprehension) return visit_comprehension(node, scope, depth + 1);
    for (Syntax* child = node.first; child != nullptr; child = child->next) visit(*child, scope, depth + 1);
  }

  void visit_function(Syntax& node, const NameScope& outer, int depth) const {
    NameScope inner{&outer};
    for (Syntax* parameter = node.first->next; parameter != nullptr; parameter = parameter->next) {
      if (!inner.names.insert(parameter->text).second)
        throw ScriptError(parameter->place, "two parameters have one name");
      if (parameter->kind == Kind::kKeyword) visit(*parameter->first, outer, depth);
    }
    inner.add_assigned(*node.first);
    visit(*node.first, inner, depth);
  }

  void visit_comprehension(Syntax& node, const NameScope& outer, int depth) const {
    NameScope inner{&outer};
    inner.add_assigned(node);
    Syntax& first_loop = *node.first->next;
    visit(*node.first, inner, depth);
    visit(*first_loop.first, inner, depth);
    visit(*first_loop.first->next, outer, depth);
    for (Syntax* clause = first_loop.next; clause != nullptr; clause = clause->next) visit(*clause, inner, depth);
  }
};

}  // namespace

void resolve_names(Syntax& script, const std::function<bool(std::string_view)>& is_predefined) {
  NameScope globals;
  globals.add_assigned(script);
  NameResolver{is_predefined}.visit(script, globals, 0);
}

}  // namespace policyc::starlark
