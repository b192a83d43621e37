#include "compiler/policy/task_phase.h"

#include <algorithm>
#include <iterator>

namespace policyc {

void enter_setup_phase(Settings& settings) {
  std::ranges::copy(settings.task.setup_allow, std::back_inserter(settings.network.allow));
  std::ranges::copy(settings.task.secrets, std::back_inserter(settings.environment.allow));
  settings.network.allow_key = "task.setup_allow";
}

void enter_command_phase(Settings& settings) {
  for (const Rule& secret : settings.task.secrets) {
    settings.environment.deny.push_back(secret);
    std::erase_if(settings.environment.set, [&](const Rule& rule) { return rule.text.starts_with(secret.text + '='); });
    std::erase_if(settings.network.credentials, [&](const Rule& rule) { return rule.text == secret.text; });
  }
}

}  // namespace policyc
