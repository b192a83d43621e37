#include "hooks/shell/inquiry.h"

#include "base/error.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kBaseAllowance = size_t{4} << 20;
constexpr size_t kAllowancePerByte = 48;

}  // namespace

Inquiry::Inquiry(size_t script_bytes) : allowance_(kBaseAllowance + kAllowancePerByte * script_bytes) {}

Inquiry::Level::Level(Inquiry& inquiry) : inquiry_(inquiry) {
  inquiry_.check_nesting(1);
  ++inquiry_.depth_;
}

void Inquiry::check_nesting(size_t more) const {
  if (depth_ + more > kMaxShellNesting) {
    throw Error(cat("the command is nested more than ", kMaxShellNesting, " levels deep; split it into simpler ones"));
  }
}

void Inquiry::spend(size_t bytes) {
  if (bytes > allowance_) throw Error("the command is too complex to analyse; split it into simpler ones");
  allowance_ -= bytes;
}

void Inquiry::doubt(std::string_view reason) {
  if (!doubt_) doubt_ = reason;
}

std::optional<std::string> Inquiry::reason_for_doubt() const {
  if (!doubt_ && holds_code_ && evaluates_) {
    return "it quotes a command substitution that arithmetic or a variable's name could run";
  }
  return doubt_;
}

}  // namespace policyc
