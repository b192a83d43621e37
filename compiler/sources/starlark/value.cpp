#include "compiler/sources/starlark/value.h"

#include <algorithm>
#include <bitset>
#include <utility>

#include "base/text.h"

namespace policyc::starlark {

bool Value::is_true() const {
  if (is_collection()) return !items->values.empty();
  return type == Type::kString || type == Type::kFunction ? !text.empty() : number != 0;
}

std::string_view type_name(Type type) {
  constexpr std::string_view kNames[] = {"None",   "a bool",  "an integer", "a string",
                                         "a list", "a tuple", "a dict",     "a function"};
  return kNames[static_cast<size_t>(type)];
}

void Machine::fail_at_limit() const {
  fail(steps_ > kMaxSteps ? cat("this file takes more than ", kMaxSteps, " steps to evaluate")
                          : cat("calls or values nest more than ", kMaxDepth, " levels deep"));
}

const Value& Machine::require(const Value& value, Type type, std::string_view subject) const {
  if (value.type != type) fail(cat(subject, " must be ", type_name(type), ", but is ", type_name(value.type)));
  return value;
}

std::string_view Machine::ascii(const Value& value) {
  spend_on(require(value, Type::kString, "this value").text);
  if (std::ranges::any_of(value.text, [](unsigned char c) { return c >= 0x80; })) {
    fail(cat("this is supported only for ASCII text, unlike ", quote_start(value.text)));
  }
  return value.text;
}

Value Machine::integer(int64_t number) const {
  if (!std::in_range<int32_t>(number)) fail("an integer must fit in 32 bits");
  return {.type = Type::kInt, .number = number};
}

Value Machine::view(std::string_view text) const {
  if (text.size() > kMaxStringBytes) fail(cat("a string is longer than ", kMaxStringBytes, " bytes"));
  return {.type = Type::kString, .number = 0, .text = text};
}

Value Machine::string(std::string_view text) {
  spend_on(text);
  return view(keep_text(arena, text));
}

Value Machine::collection(Type type, std::span<const Value> values) {
  spend(2 + values.size());
  std::pmr::polymorphic_allocator<> allocator(&arena);
  auto* items = new (allocator.allocate_object<Items>()) Items{{values.begin(), values.end(), allocator}};
  if (type == Type::kDict) items->members = allocator.new_object<std::pmr::map<std::string_view, Value>>();
  return {.type = type, .items = items};
}

void Machine::write(std::string& to, std::string_view text) {
  spend_on(text);
  view(to.append(text));
}

std::span<const Value> Machine::items_of(const Value& value) const {
  if (!value.is_collection()) fail(cat("expected a list, a tuple or a dict, but found ", type_name(value.type)));
  return value.items->values;
}

void Machine::check_changeable(const Value& collection) const {
  if (collection.items->loops > 0) fail(cat(type_name(collection.type), " cannot change during a loop over it"));
}

void Machine::append(const Value& list, Value item) {
  spend(1);
  check_changeable(list);
  if (list.items->values.size() >= kMaxItems) fail(cat(type_name(list.type), " has more than ", kMaxItems, " items"));
  list.items->values.push_back(item);
}

void Machine::extend(const Value& list, const Value& more) {
  // By index, as the two may be one list.
  for (size_t i = 0, count = items_of(more).size(); i < count; ++i) append(list, more.items->values[i]);
}

const Value* Machine::find(const Value& dict, const Value& key) {
  std::string name;
  write_repr(name, key, true);
  const auto found = dict.items->members->find(name);
  return found == dict.items->members->end() ? nullptr : &found->second;
}

void Machine::insert(const Value& dict, const Value& key, const Value& value) {
  check_changeable(dict);
  std::string name;
  write_repr(name, key, true);
  if (dict.items->members->insert_or_assign(string(name).text, value).second) append(dict, key);
}

bool Machine::equal(const Value& a, const Value& b) {
  const Level level(*this);
  if (a.type != b.type) return false;
  if (a.type == Type::kFunction) return a.items == b.items && a.text == b.text;
  if (!a.is_collection()) {
    spend_on(a.text);
    return a.number == b.number && a.text == b.text;
  }
  if (a.items->values.size() != b.items->values.size()) return false;
  if (a.is_sequence()) {
    return std::ranges::equal(items_of(a), items_of(b), [this](const Value& x, const Value& y) { return equal(x, y); });
  }
  return std::ranges::all_of(items_of(a), [&](const Value& key) {
    const Value* other = find(b, key);
    return other != nullptr && equal(*find(a, key), *other);
  });
}

std::string Machine::repr(const Value& value) {
  std::string text;
  write_repr(text, value, false);
  return text;
}

void Machine::write_repr(std::string& to, const Value& value, bool as_key) {
  const Level level(*this);
  if (value.type == Type::kNone) return write(to, "None");
  if (value.type == Type::kBool) return write(to, value.is_true() ? "True" : "False");
  if (value.type == Type::kInt) return write(to, cat(value.number));
  if (value.type == Type::kString) {
    spend(value.text.size() / 4);
    return write(to, in_quotes(value.text));
  }
  if (as_key && value.type != Type::kTuple) fail(cat(type_name(value.type), " cannot be the key of a dict"));
  if (value.type == Type::kFunction) fail("a function cannot be turned into text");
  const std::string_view brackets = value.type == Type::kList ? "[]" : value.type == Type::kTuple ? "()" : "{}";
  write(to, brackets.substr(0, 1));
  std::string_view separator;
  for (const Value& item : items_of(value)) {
    write(to, std::exchange(separator, ", "));
    write_repr(to, item, as_key);
    if (value.type != Type::kDict) continue;
    write(to, ": ");
    write_repr(to, *find(value, item), false);
  }
  if (value.type == Type::kTuple && items_of(value).size() == 1) write(to, ",");
  write(to, brackets.substr(1));
}

void bind_arguments(Machine& machine, const Signature& signature, std::span<const Argument> arguments,
                    std::span<Value> slots) {
  const auto& [name, parameters, required] = signature;
  std::bitset<kMaxParameters> given;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view keyword = arguments[i].keyword;
    const size_t slot = keyword.empty() ? i : std::ranges::find(parameters, keyword) - parameters.begin();
    if (slot >= parameters.size()) {
      machine.fail(keyword.empty() ? cat("too many arguments for ", name, "()")
                                   : cat(name, "() has no parameter ", quote_start(keyword)));
    }
    if (given[slot]) machine.fail(cat(name, "() is given ", quote_start(keyword), " twice"));
    given[slot] = true;
    slots[slot] = arguments[i].value;
  }
  for (size_t slot = 0; slot < required; ++slot) {
    if (!given[slot]) machine.fail(cat(name, "() needs the argument ", quote_start(parameters[slot])));
  }
}

}  // namespace policyc::starlark
