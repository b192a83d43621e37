#include "compiler/sources/starlark/operators.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace policyc::starlark {
namespace {

bool holds_item(Machine& machine, const Value& whole, const Value& part) {
  if (whole.type == Type::kDict) return machine.find(whole, part) != nullptr;
  if (whole.type != Type::kString) {
    return std::ranges::any_of(machine.items_of(whole), [&](const Value& item) { return machine.equal(item, part); });
  }
  machine.spend_on(whole.text);
  return find_text(whole.text, machine.require(part, Type::kString, "the left side").text) != std::string_view::npos;
}

Value percent_format(Machine& machine, std::string_view format, const Value& operand) {
  std::span<const Value> values = operand.type == Type::kTuple ? machine.items_of(operand) : std::span(&operand, 1);
  std::string text;
  for (size_t at = format.find('%'); at != std::string_view::npos; at = format.find('%')) {
    machine.write(text, format.substr(0, at));
    const std::string_view field = format.substr(at, 2);
    format.remove_prefix(at + field.size());
    if (field == "%%") {
      machine.write(text, "%");
      continue;
    }
    if (field != "%s" && field != "%d" && field != "%r") machine.fail("a format can hold only %s, %d, %r and %%");
    if (values.empty()) machine.fail("the format has more fields than values");
    if (field == "%d") machine.require(values[0], Type::kInt, "the value for %d");
    machine.write(text, field == "%r" ? machine.repr(values[0]) : machine.str(values[0]));
    values = values.subspan(1);
  }
  if (!values.empty()) machine.fail("the format has fewer fields than values");
  return machine.string(text.append(format));
}

Value integer_arithmetic(Machine& machine, std::string_view sign, int64_t a, int64_t b) {
  if (sign == "+") return machine.integer(a + b);
  if (sign == "-") return machine.integer(a - b);
  if (sign == "*") return machine.integer(a * b);
  if (b == 0) machine.fail("division by zero");
  const int64_t remainder = (a % b + b) % b;  // It has the sign of the divisor.
  return machine.integer(sign == "%" ? remainder : (a - remainder) / b);
}

Value repeated(Machine& machine, const Value& value, int64_t times) {
  if (!value.is_true()) times = 0;
  if (value.type == Type::kString) {
    std::string text;
    while (times-- > 0) machine.write(text, value.text);
    return machine.string(text);
  }
  const Value result = machine.collection(value.type);
  while (times-- > 0) machine.extend(result, value);
  return result;
}

int64_t indexable_size(Machine& machine, const Value& subject) {
  if (subject.type == Type::kString) return std::ssize(machine.ascii(subject));
  if (!subject.is_sequence()) machine.fail(cat(type_name(subject.type), " has no positions to index"));
  return std::ssize(subject.items->values);
}

size_t checked_index(Machine& machine, const Value& subject, const Value& index) {
  const int64_t size = indexable_size(machine, subject);
  const int64_t at = machine.require(index, Type::kInt, "an index").number;
  if (at < -size || at >= size) machine.fail(cat("the index ", at, " is out of range for a length of ", size));
  return at < 0 ? at + size : at;
}

}  // namespace

size_t find_text(std::string_view text, std::string_view part, size_t from) {
  if (part.empty()) return from;
  if (from >= text.size()) return std::string_view::npos;
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

bool is_less(Machine& machine, const Value& a, const Value& b) {
  if (a.type != b.type || (a.type != Type::kInt && a.type != Type::kString)) {
    machine.fail(cat("cannot order ", type_name(a.type), " and ", type_name(b.type)));
  }
  machine.spend_on(a.text);
  return a.type == Type::kInt ? a.number < b.number : a.text < b.text;
}

Value apply_operator(Machine& machine, std::string_view sign, const Value& a, const Value& b) {
  if (sign == "==" || sign == "!=") return Value::boolean(machine.equal(a, b) == (sign == "=="));
  if (sign == "<" || sign == ">=") return Value::boolean(is_less(machine, a, b) == (sign == "<"));
  if (sign == ">" || sign == "<=") return Value::boolean(is_less(machine, b, a) == (sign == ">"));
  if (sign == "in" || sign == "not in") return Value::boolean(holds_item(machine, b, a) == (sign == "in"));
  if (a.type == Type::kInt && b.type == Type::kInt) return integer_arithmetic(machine, sign, a.number, b.number);
  if (sign == "%" && a.type == Type::kString) return percent_format(machine, a.text, b);
  if (sign == "+" && a.type == b.type && a.type == Type::kString) return machine.string(cat(a.text, b.text));
  if (sign == "+" && a.type == b.type && a.is_sequence()) {
    const Value sum = machine.collection(a.type, machine.items_of(a));
    machine.extend(sum, b);
    return sum;
  }
  if (sign == "*" && b.type == Type::kInt && (a.is_sequence() || a.type == Type::kString)) {
    return repeated(machine, a, b.number);
  }
  machine.fail(cat("cannot apply ", in_quotes(sign), " to ", type_name(a.type), " and ", type_name(b.type)));
}

Value item_at(Machine& machine, const Value& subject, const Value& index) {
  if (subject.type == Type::kDict) {
    if (const Value* found = machine.find(subject, index)) return *found;
    machine.fail(cat("the dict has no key ", quote_start(machine.str(index))));
  }
  const size_t at = checked_index(machine, subject, index);
  return subject.is_sequence() ? subject.items->values[at] : machine.view(subject.text.substr(at, 1));
}

void set_item(Machine& machine, const Value& subject, const Value& index, const Value& item) {
  if (subject.type == Type::kDict) return machine.insert(subject, index, item);
  machine.check_changeable(machine.require(subject, Type::kList, "what is assigned into"));
  subject.items->values[checked_index(machine, subject, index)] = item;
}

Value slice_of(Machine& machine, const Value& subject, const Value& start, const Value& end) {
  const int64_t size = indexable_size(machine, subject);
  const auto bound = [&](const Value& value, int64_t omitted) {
    const int64_t at = value.type == Type::kNone ? omitted : machine.require(value, Type::kInt, "a bound").number;
    return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size);
  };
  const int64_t from = bound(start, 0);
  const int64_t count = std::max<int64_t>(bound(end, size) - from, 0);
  if (subject.type == Type::kString) return machine.view(subject.text.substr(from, count));
  return machine.collection(subject.type, machine.items_of(subject).subspan(from, count));
}

}  // namespace policyc::starlark
