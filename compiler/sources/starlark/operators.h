// What Starlark's operators do to values.
#pragma once

#include "compiler/sources/starlark/value.h"

namespace policyc::starlark {

/// Any binary operator but `and` and `or`.
Value apply_operator(Machine& machine, std::string_view sign, const Value& a, const Value& b);
/// Orders two integers or two strings.
bool is_less(Machine& machine, const Value& a, const Value& b);
/// Where `part` first occurs in `text` at or after `from`, or npos. It takes linear time.
size_t find_text(std::string_view text, std::string_view part, size_t from = 0);

Value item_at(Machine& machine, const Value& subject, const Value& index);
void set_item(Machine& machine, const Value& subject, const Value& index, const Value& item);
/// A bound that is None is the start or the end.
Value slice_of(Machine& machine, const Value& subject, const Value& start, const Value& end);

}  // namespace policyc::starlark
