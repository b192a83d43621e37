#include "runtime/supervisor/made_settings.h"

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {

bool is_unvetted_setting(const Policy& policy, const NestedSettings& nested, const std::string& path) {
  return nested.would_be_protected(path) && policy.files.gate(path) == GateKind::kNone;
}

void note_made_settings(const Policy& policy, const std::set<std::string>& made, std::vector<std::string>& notices) {
  constexpr size_t kMaxNamed = 8;
  std::vector<std::string> names;
  size_t count = 0;
  for (const std::string& path : made) {
    if (disk().type_of(path) && ++count <= kMaxNamed)
      names.push_back(printable(relative_to(path, policy.places.workspace)));
  }
  if (names.empty()) return;
  notices.push_back(
      cat("the command made ", join(names, ", "), count > kMaxNamed ? cat(" and ", count - kMaxNamed, " more") : "",
          ": these nested settings are not protected, so look before you work there outside the sandbox"));
}

}  // namespace policyc
