#include "compiler/sources/starlark/evaluator.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/text.h"
#include "compiler/sources/starlark/builtins.h"
#include "compiler/sources/starlark/names.h"
#include "compiler/sources/starlark/operators.h"

namespace policyc::starlark {
namespace {

class ScriptEvaluator {
  using enum Syntax::Kind;
  enum class Flow : uint8_t { kNext, kLeaveLoop, kNextRound, kLeaveFunction };

  /// The variables of the file, of a call or of a comprehension.
  struct Scope {
    Scope* outer = nullptr;
    std::map<std::string_view, Value> variables;
  };

 public:
  ScriptEvaluator(Machine& machine, std::span<const HostFunction> functions) : machine_(machine), host_(functions) {}

  void run(Syntax& script) {
    resolve_names(script, [this](std::string_view name) { return predefined(name).has_value(); });
    execute(script, globals_);
  }

 private:
  /// The machine, with its failures placed at `node`.
  Machine& at(const Syntax& node) {
    machine_.place = node.place;
    return machine_;
  }

  Flow execute(const Syntax& node, Scope& scope) {
    const Machine::Level level(at(node));
    const Syntax* child = node.first;
    switch (node.kind) {
      case kBlock:
        for (; child != nullptr; child = child->next) {
          if (const Flow flow = execute(*child, scope); flow != Flow::kNext) return flow;
        }
        break;
      case kIf:
        while (child != nullptr && child->kind != kBlock) {
          if (evaluate(*child, scope).is_true()) return execute(*child->next, scope);
          child = child->next->next;
        }
        return child != nullptr ? execute(*child, scope) : Flow::kNext;
      case kFor:
        return loop(node, scope, scope, [&] { return execute(*child->next->next, scope); });
      case kAssign:
        assign(*child, node.text == "=" ? evaluate(*child->next, scope) : augmented(node, scope), scope);
        break;
      case kDef:
        define(node, scope);
        break;
      case kReturn:
        returned_ = evaluate(*child, scope);
        return Flow::kLeaveFunction;
      case kBreak:
        return Flow::kLeaveLoop;
      case kContinue:
        return Flow::kNextRound;
      default:
        evaluate(node, scope);
    }
    return Flow::kNext;
  }

  Flow loop(const Syntax& node, Scope& sequence_scope, Scope& scope, const std::function<Flow()>& body) {
    const Value sequence = evaluate(*node.first->next, sequence_scope);
    const std::span<const Value> items = at(node).items_of(sequence);
    ++sequence.items->loops;
    Flow flow = Flow::kNext;
    for (const Value& item : items) {
      assign(*node.first, item, scope);
      flow = body();
      if (flow == Flow::kLeaveLoop || flow == Flow::kLeaveFunction) break;
    }
    --sequence.items->loops;
    return flow == Flow::kLeaveFunction ? flow : Flow::kNext;
  }

  void assign(const Syntax& target, Value value, Scope& scope) {
    const Machine::Level level(at(target));
    if (target.kind == kName) {
      scope.variables[target.text] = value;
    } else if (target.kind == kIndex) {
      const Value subject = evaluate(*target.first, scope);
      const Value index = evaluate(*target.first->next, scope);
      set_item(at(target), subject, index, value);
    } else if (target.kind == kTuple || target.kind == kList) {
      // A copy, since assigning may change the list.
      const auto items = machine_.items_of(machine_.collection(Type::kTuple, machine_.items_of(value)));
      if (items.size() != count_from(target.first)) {
        machine_.fail(cat("cannot unpack ", items.size(), " values into ", count_from(target.first), " names"));
      }
      const Syntax* part = target.first;
      for (const Value& item : items) assign(*std::exchange(part, part->next), item, scope);
    } else {
      machine_.fail("this cannot be assigned to");
    }
  }

  Value augmented(const Syntax& node, Scope& scope) {
    const Value old = evaluate(*node.first, scope);
    const Value operand = evaluate(*node.first->next, scope);
    if (old.type != Type::kList || node.text != "+=")
      return apply_operator(at(node), node.text.substr(0, 1), old, operand);
    at(node).extend(old, operand);
    return old;
  }

  static size_t count_from(const Syntax* node) {
    size_t count = 0;
    for (; node != nullptr; node = node->next) ++count;
    return count;
  }

  void define(const Syntax& node, Scope& scope) {
    const Syntax* parameter = node.first->next;
    if (count_from(parameter) > kMaxParameters) machine_.fail(cat("more than ", kMaxParameters, " parameters"));
    Value function = machine_.collection(Type::kFunction);
    function.text = node.text;
    function.items->definition = &node;
    for (; parameter != nullptr; parameter = parameter->next) {
      machine_.append(function, parameter->kind == kKeyword ? evaluate(*parameter->first, scope) : Value{});
    }
    scope.variables[node.text] = function;
  }

  Value evaluate(const Syntax& node, Scope& scope) {
    const Machine::Level level(at(node));
    const Syntax* child = node.first;
    switch (node.kind) {
      case kName:
        return look_up(node, scope);
      case kString:
        return machine_.view(node.text);
      case kInteger:
        return integer(node.text);
      case kFormatString: {
        std::string text;
        for (; child != nullptr; child = child->next) machine_.write(text, machine_.str(evaluate(*child, scope)));
        return machine_.string(text);
      }
      case kList:
      case kTuple:
      case kDict: {
        const Value result = empty_like(node);
        result.items->values.reserve(count_from(child));
        for (size_t count = 1; child != nullptr; child = child->next, ++count) {
          add_item(result, *child, scope);
          if (result.items->values.size() != count) at(*child->first).fail("this key is repeated");
        }
        return result;
      }
      case kComprehension: {
        const Value result = empty_like(*child);
        Scope inner{&scope};
        loop(*child->next, scope, inner, [&] { return comprehend(child->next->next, *child->first, result, inner); });
        return result;
      }
      case kConditional:
        return evaluate(evaluate(*child->next, scope).is_true() ? *child : *child->next->next, scope);
      case kCall:
      case kMethodCall:
        return call(node, scope);
      case kOmitted:
        return {};
      default:
        return operate(node, scope);
    }
  }

  Value operate(const Syntax& node, Scope& scope) {
    const Value a = evaluate(*node.first, scope);
    if (node.kind == kUnary) {
      return node.text == "not" ? Value::boolean(!a.is_true()) : apply_operator(at(node), "-", machine_.integer(0), a);
    }
    const Syntax& second = *node.first->next;
    if (node.kind == kBinary && (node.text == "and" || node.text == "or")) {
      return a.is_true() == (node.text == "or") ? a : evaluate(second, scope);
    }
    const Value b = evaluate(second, scope);
    if (node.kind == kBinary) return apply_operator(at(node), node.text, a, b);
    if (node.kind == kIndex) return item_at(at(node), a, b);
    const Value end = evaluate(*second.next, scope);
    return slice_of(at(node), a, b, end);
  }

  Value integer(std::string_view text) const {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{} || end != text.end() || (text[0] == '0' && text.size() > 1)) {
      machine_.fail(cat(quote_start(text), " is not a small decimal integer"));
    }
    return machine_.integer(number);
  }

  const HostFunction* find_host_function(std::string_view name) const {
    const auto found = std::ranges::find(host_, name, [](const HostFunction& each) { return each.signature.name; });
    return found == host_.end() ? nullptr : &*found;
  }

  std::optional<Value> predefined(std::string_view name) const {
    if (name == "True" || name == "False") return Value::boolean(name == "True");
    if (name == "None") return Value{};
    if (find_host_function(name) == nullptr && !is_builtin(Type::kNone, name)) return std::nullopt;
    return Value{.type = Type::kFunction, .items = nullptr, .text = name};
  }

  Value look_up(const Syntax& name, const Scope& innermost) const {
    const Scope* scope = &innermost;
    for (int i = 0; i < name.scopes_out; ++i) scope = scope->outer;
    if (scope == nullptr) return predefined(name.text).value();
    const auto found = scope->variables.find(name.text);
    if (found == scope->variables.end()) machine_.fail(cat(quote_start(name.text), " has no value yet"));
    return found->second;
  }

  Value empty_like(const Syntax& literal) {
    return machine_.collection(literal.kind == kList   ? Type::kList
                               : literal.kind == kDict ? Type::kDict
                                                       : Type::kTuple);
  }

  void add_item(const Value& collection, const Syntax& node, Scope& scope) {
    const Value item = evaluate(node, scope);
    if (collection.type != Type::kDict) return machine_.append(collection, item);
    machine_.insert(collection, item.items->values[0], item.items->values[1]);
  }

  Flow comprehend(const Syntax* clause, const Syntax& item, const Value& result, Scope& scope) {
    const Machine::Level level(machine_);
    if (clause == nullptr) {
      add_item(result, item, scope);
    } else if (clause->kind == kFor) {
      loop(*clause, scope, scope, [&] { return comprehend(clause->next, item, result, scope); });
    } else if (evaluate(*clause->first, scope).is_true()) {
      comprehend(clause->next, item, result, scope);
    }
    return Flow::kNext;
  }

  Value call(const Syntax& node, Scope& scope) {
    const Value subject = evaluate(*node.first, scope);
    std::vector<Argument> arguments;
    arguments.reserve(count_from(node.first->next));
    for (const Syntax* argument = node.first->next; argument != nullptr; argument = argument->next) {
      const bool is_named = argument->kind == kKeyword;
      arguments.push_back({is_named ? argument->text : "", evaluate(is_named ? *argument->first : *argument, scope)});
    }
    machine_.place = node.place;
    if (node.kind == kMethodCall) {
      if (subject.type == Type::kNone || !is_builtin(subject.type, node.text)) {
        machine_.fail(cat("the method ", quote_start(node.text), " is not supported for ", type_name(subject.type)));
      }
      return call_builtin(machine_, subject, node.text, arguments);
    }
    machine_.require(subject, Type::kFunction, "what is called");
    if (subject.items != nullptr) return call_defined(subject, arguments);
    const HostFunction* host = find_host_function(subject.text);
    if (host == nullptr) return call_builtin(machine_, {}, subject.text, arguments);
    if (std::ranges::any_of(arguments, [](const Argument& each) { return each.value.type == Type::kNone; })) {
      machine_.fail(cat(subject.text, "() does not take None; leave the argument out"));
    }
    slots_.assign(host->signature.parameters.size(), {});
    bind_arguments(machine_, host->signature, arguments, slots_);
    host->run(slots_);
    return {};
  }

  Value call_defined(const Value& function, std::span<const Argument> arguments) {
    const Syntax& body = *function.items->definition->first;
    std::vector<std::string_view> names;
    size_t required = 0;
    for (const Syntax* parameter = body.next; parameter != nullptr; parameter = parameter->next) {
      names.push_back(parameter->text);
      required += parameter->kind == kName;
    }
    machine_.spend(names.size());
    slots_.assign(function.items->values.begin(), function.items->values.end());
    bind_arguments(machine_, {function.text, names, required}, arguments, slots_);
    Scope scope{&globals_};
    for (size_t i = 0; i < names.size(); ++i) scope.variables.emplace(names[i], slots_[i]);
    return execute(body, scope) == Flow::kLeaveFunction ? returned_ : Value{};
  }

  Machine& machine_;
  std::span<const HostFunction> host_;
  Scope globals_;
  std::vector<Value> slots_;  ///< The arguments of the call that is starting.
  Value returned_;
};

}  // namespace

void run_script(std::string_view text, Machine& machine, std::span<const HostFunction> functions) {
  ScriptEvaluator(machine, functions).run(parse_script(text, machine.arena));
}

}  // namespace policyc::starlark
