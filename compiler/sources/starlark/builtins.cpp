#include "compiler/sources/starlark/builtins.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/text.h"
#include "compiler/sources/starlark/operators.h"

namespace policyc::starlark {
namespace {

constexpr std::string_view kStarlarkSpace = " \t\n\v\f\r";

struct BuiltinCall {
  Machine& machine;
  const Value& self;
  std::string_view name;
  std::span<const Argument> arguments;

  size_t size() const { return arguments.size(); }
  Value operator[](size_t i) const { return i < size() ? arguments[i].value : Value{}; }
  std::span<const Value> items(size_t i) const {
    return i < size() ? machine.items_of((*this)[i]) : std::span<Value>();
  }
  int64_t number(size_t i) const { return machine.require((*this)[i], Type::kInt, "the argument").number; }
  std::string_view text(size_t i) const { return machine.require((*this)[i], Type::kString, "the argument").text; }
  Value pair(const Value& a, const Value& b) const { return machine.collection(Type::kTuple, std::array{a, b}); }
  /// A list of `make(0)` to `make(count - 1)`.
  Value list_of(size_t count, auto make) const {
    const Value list = machine.collection(Type::kList);
    for (size_t i = 0; i < count; ++i) machine.append(list, make(i));
    return list;
  }
};

using Call = const BuiltinCall&;

Value builtin_len(Call call) {
  return call.machine.integer(call[0].type == Type::kString ? call.machine.ascii(call[0]).size()
                                                            : call.items(0).size());
}

Value builtin_range(Call call) {
  const int64_t start = call.size() > 1 ? call.number(0) : 0;
  const int64_t end = call.number(call.size() > 1 ? 1 : 0);
  const int64_t step = call.size() > 2 ? call.number(2) : 1;
  if (step == 0) call.machine.fail("the step of a range cannot be 0");
  const int64_t count = std::max<int64_t>((end - start + step + (step > 0 ? -1 : 1)) / step, 0);
  return call.list_of(count, [&](int64_t i) { return call.machine.integer(start + i * step); });
}

Value builtin_enumerate(Call call) {
  const int64_t start = call.size() > 1 ? call.number(1) : 0;
  return call.list_of(call.items(0).size(),
                      [&](int64_t i) { return call.pair(call.machine.integer(start + i), call.items(0)[i]); });
}

Value builtin_zip(Call call) {
  return call.list_of(std::min(call.items(0).size(), call.items(1).size()),
                      [&](size_t i) { return call.pair(call.items(0)[i], call.items(1)[i]); });
}

Value builtin_reorder(Call call) {
  const Value list = call.machine.collection(Type::kList, call.items(0));
  if (call.name == "reversed") {
    std::ranges::reverse(list.items->values);
  } else {
    std::ranges::sort(list.items->values, [&](const Value& a, const Value& b) { return is_less(call.machine, a, b); });
  }
  return list;
}

Value builtin_any_or_all(Call call) {
  call.machine.spend(call.items(0).size());
  const auto count = std::ranges::count_if(call.items(0), &Value::is_true);
  return Value::boolean(call.name == "any" ? count > 0 : count == std::ssize(call.items(0)));
}

Value builtin_type(Call call) {
  constexpr std::string_view kNames[] = {"NoneType", "bool", "int", "string", "list", "tuple", "dict", "function"};
  return call.machine.view(kNames[static_cast<size_t>(call[0].type)]);
}

Value string_split(Call call) {
  const bool at_spaces = call[0].type == Type::kNone;
  std::string_view rest = at_spaces ? call.machine.ascii(call.self) : call.self.text;
  if (!at_spaces && call.text(0).empty()) call.machine.fail("the separator cannot be empty");
  const Value list = call.machine.collection(Type::kList);
  for (int64_t splits = call.size() > 1 ? call.number(1) : -1;; --splits) {
    if (at_spaces) rest.remove_prefix(std::min(rest.find_first_not_of(kStarlarkSpace), rest.size()));
    if (at_spaces && rest.empty()) return list;
    size_t end = std::string_view::npos;
    if (splits != 0) end = at_spaces ? rest.find_first_of(kStarlarkSpace) : find_text(rest, call.text(0));
    call.machine.append(list, call.machine.view(rest.substr(0, end)));
    if (end == std::string_view::npos) return list;
    rest.remove_prefix(end + call[0].text.size());
  }
}

Value string_splitlines(Call call) {
  const Value list = call.machine.collection(Type::kList);
  for (std::string_view rest = call.self.text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    call.machine.append(list, call.machine.view(line));
    rest.remove_prefix(line.size());
    if (!rest.empty()) rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
  }
  return list;
}

Value string_join(Call call) {
  std::string text;
  std::string_view separator;
  for (const Value& item : call.items(0)) {
    call.machine.write(text, std::exchange(separator, call.self.text));
    call.machine.write(text, call.machine.require(item, Type::kString, "each item to join").text);
  }
  return call.machine.string(text);
}

Value string_strip(Call call) {
  std::string_view text = call.machine.ascii(call.self);
  const std::string_view unwanted = call.size() > 0 ? call.text(0) : kStarlarkSpace;
  call.machine.spend(text.size() * unwanted.size() / (kBytesPerStep * kBytesPerStep));
  if (call.name != "rstrip") text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  if (call.name != "lstrip") text = text.substr(0, text.find_last_not_of(unwanted) + 1);
  return call.machine.view(text);
}

Value string_upper(Call call) {
  std::string text(call.machine.ascii(call.self));
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return call.machine.string(text);
}

Value string_has_affix(Call call) {
  const auto has = [&](const Value& value) {
    const std::string_view affix = call.machine.require(value, Type::kString, "the argument").text;
    call.machine.spend_on(affix);
    return call.name == "startswith" ? call.self.text.starts_with(affix) : call.self.text.ends_with(affix);
  };
  return Value::boolean(call[0].type == Type::kTuple ? std::ranges::any_of(call.items(0), has) : has(call[0]));
}

Value string_remove_affix(Call call) {
  std::string_view text = call.self.text;
  if (call.name == "removeprefix" && text.starts_with(call.text(0))) text.remove_prefix(call.text(0).size());
  if (call.name == "removesuffix" && text.ends_with(call.text(0))) text.remove_suffix(call.text(0).size());
  return call.machine.view(text);
}

Value string_replace(Call call) {
  const std::string_view old = call.text(0);
  const std::string_view replacement = call.text(1);
  if (old.empty()) call.machine.fail("the text to replace cannot be empty");
  std::string text;
  std::string_view rest = call.self.text;
  for (size_t at = find_text(rest, old); at != std::string_view::npos; at = find_text(rest, old)) {
    call.machine.write(text, rest.substr(0, at));
    call.machine.write(text, replacement);
    rest.remove_prefix(at + old.size());
  }
  return call.machine.string(text.append(rest));
}

/// The argument for `{field}`, where `next` counts the empty fields so far.
Value format_argument(Call call, std::string_view field, size_t& next) {
  call.machine.spend(call.size());
  if (next > 0 && !field.empty() && !is_identifier(field)) call.machine.fail("a format cannot mix {} with {0}");
  size_t position = field.empty() ? next++ : call.size();
  if (std::from_chars(field.begin(), field.end(), position).ptr == field.end()) {
    if (position < call.size() && call.arguments[position].keyword.empty()) return call[position];
  } else if (const auto named = std::ranges::find(call.arguments, field, &Argument::keyword);
             named != call.arguments.end()) {
    return named->value;
  }
  call.machine.fail(cat("format() has no argument for the field ", quote_start(field)));
}

Value string_format(Call call) {
  std::string text;
  std::string_view rest = call.self.text;
  size_t next = 0;
  for (size_t at = rest.find_first_of("{}"); at != std::string_view::npos; at = rest.find_first_of("{}")) {
    call.machine.write(text, rest.substr(0, at));
    rest.remove_prefix(at);
    const bool doubled = rest.starts_with("{{") || rest.starts_with("}}");
    const size_t used = doubled ? 2 : rest.find('}') + 1;
    if (used < 2) call.machine.fail("a brace in a format has no partner; double it to keep it");
    call.machine.write(
        text, doubled ? rest.substr(0, 1) : call.machine.str(format_argument(call, rest.substr(1, used - 2), next)));
    rest.remove_prefix(used);
  }
  return call.machine.string(text.append(rest));
}

Value list_grow(Call call) {
  if (call.name == "append") {
    call.machine.append(call.self, call[0]);
  } else {
    call.machine.extend(call.self, call[0]);
  }
  return {};
}

Value dict_listing(Call call) {
  const std::span<const Value> keys = call.machine.items_of(call.self);
  return call.list_of(keys.size(), [&](size_t i) {
    if (call.name == "keys") return keys[i];
    const Value value = item_at(call.machine, call.self, keys[i]);
    return call.name == "values" ? value : call.pair(keys[i], value);
  });
}

Value dict_get(Call call) {
  const Value* found = call.machine.find(call.self, call[0]);
  return found != nullptr ? *found : call[1];
}

Value dict_update(Call call) {
  for (const Value& key : call.machine.items_of(call.machine.require(call[0], Type::kDict, "the argument"))) {
    call.machine.insert(call.self, key, item_at(call.machine, call[0], key));
  }
  return {};
}

struct Builtin {
  Type self;
  std::string_view name;
  size_t fewest;
  size_t most;
  Value (*run)(Call);
};

constexpr Builtin kBuiltins[] = {
    {Type::kNone, "all", 1, 1, builtin_any_or_all},
    {Type::kNone, "any", 1, 1, builtin_any_or_all},
    {Type::kNone, "bool", 0, 1, [](Call call) { return Value::boolean(call[0].is_true()); }},
    {Type::kNone, "enumerate", 1, 2, builtin_enumerate},
    {Type::kNone, "fail", 1, 1, [](Call call) -> Value { call.machine.fail(quote_start(call.machine.str(call[0]))); }},
    {Type::kNone, "len", 1, 1, builtin_len},
    {Type::kNone, "list", 0, 1, [](Call call) { return call.machine.collection(Type::kList, call.items(0)); }},
    {Type::kNone, "range", 1, 3, builtin_range},
    {Type::kNone, "reversed", 1, 1, builtin_reorder},
    {Type::kNone, "sorted", 1, 1, builtin_reorder},
    {Type::kNone, "str", 1, 1, [](Call call) { return call.machine.string(call.machine.str(call[0])); }},
    {Type::kNone, "tuple", 0, 1, [](Call call) { return call.machine.collection(Type::kTuple, call.items(0)); }},
    {Type::kNone, "type", 1, 1, builtin_type},
    {Type::kNone, "zip", 2, 2, builtin_zip},
    {Type::kString, "endswith", 1, 1, string_has_affix},
    {Type::kString, "format", 0, kMaxParameters, string_format},
    {Type::kString, "join", 1, 1, string_join},
    {Type::kString, "lower", 0, 0,
     [](Call call) { return call.machine.string(ascii_lower(call.machine.ascii(call.self))); }},
    {Type::kString, "lstrip", 0, 1, string_strip},
    {Type::kString, "removeprefix", 1, 1, string_remove_affix},
    {Type::kString, "removesuffix", 1, 1, string_remove_affix},
    {Type::kString, "replace", 2, 2, string_replace},
    {Type::kString, "rstrip", 0, 1, string_strip},
    {Type::kString, "split", 0, 2, string_split},
    {Type::kString, "splitlines", 0, 0, string_splitlines},
    {Type::kString, "startswith", 1, 1, string_has_affix},
    {Type::kString, "strip", 0, 1, string_strip},
    {Type::kString, "upper", 0, 0, string_upper},
    {Type::kList, "append", 1, 1, list_grow},
    {Type::kList, "extend", 1, 1, list_grow},
    {Type::kDict, "get", 1, 2, dict_get},
    {Type::kDict, "items", 0, 0, dict_listing},
    {Type::kDict, "keys", 0, 0, dict_listing},
    {Type::kDict, "update", 1, 1, dict_update},
    {Type::kDict, "values", 0, 0, dict_listing},
};

const Builtin* find_builtin(Type type, std::string_view name) {
  const auto* row = std::ranges::find_if(kBuiltins, [&](const Builtin& b) { return b.self == type && b.name == name; });
  return row == std::end(kBuiltins) ? nullptr : row;
}

}  // namespace

bool is_builtin(Type type, std::string_view name) { return find_builtin(type, name) != nullptr; }

Value call_builtin(Machine& machine, const Value& self, std::string_view name, std::span<const Argument> arguments) {
  const Builtin& builtin = *find_builtin(self.type, name);
  if (arguments.size() < builtin.fewest || arguments.size() > builtin.most) {
    machine.fail(cat("too ", arguments.size() < builtin.fewest ? "few" : "many", " arguments for ", name, "()"));
  }
  if (name != "format" && !arguments.empty() && !arguments.back().keyword.empty()) {
    machine.fail(cat(name, "() is supported only without keyword arguments"));
  }
  machine.spend(self.text.size() / 4);  // Most methods of a string look at each byte.
  return builtin.run({machine, self, name, arguments});
}

}  // namespace policyc::starlark
