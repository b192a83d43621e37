// The parts that the messages of all judgements share. Each is safe to print.
#pragma once

#include <string>
#include <string_view>

#include "hooks/judge.h"

namespace policyc {

inline constexpr size_t kLongestShownText = 200;

/// `text` in backquotes, cut short if it is long.
std::string shown_briefly(std::string_view text);
/// "RULE (SOURCE)".
std::string cite(const Verdict& verdict);

/// These give a sentence with a space in front, or nothing if there is no such way.
std::string how_to_allow(const Verdict& verdict);
std::string how_to_escalate(const Settings& settings);

/// A judgement that stops `action`, such as "Reading", on `target`.
Judgement stopped_access(Verdict verdict, std::string_view action, std::string_view target);
/// A denial of what cannot be judged.
Judgement unjudgeable(std::string_view why);

}  // namespace policyc
