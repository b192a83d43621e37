// `policyc diff`: says whether one policy file allows anything that another does not.
#pragma once

#include <string>

namespace policyc {

struct DiffOptions {
  std::string old_file;
  std::string new_file;
  std::string workspace;
  bool json = false;
  bool administrator = false;  ///< The files are drafts of the administrator's.
  bool anywhere = false;       ///< The verdict must not rest on this machine's paths.
};
int diff_command(const DiffOptions& options);

}  // namespace policyc
