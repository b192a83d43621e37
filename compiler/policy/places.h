// The folders that give a policy's paths their meaning.
#pragma once

#include <string>

#include "base/environment.h"

namespace policyc {

/// Every path is clean and free of symlinks, though it need not exist yet.
struct Places {
  std::string workspace;
  std::string home;
  std::string private_folder;  ///< This workspace's own writable folder, which holds $TMPDIR.
  std::string state;           ///< $XDG_STATE_HOME/policyc.
  std::string config;          ///< $XDG_CONFIG_HOME/policyc.
  std::string executable;      ///< policyc itself.
  Environment environment;     ///< policyc's own, for variables that move settings, such as CODEX_HOME.
  std::string cache_folder;    ///< This workspace's own package caches. Empty for none.
};

}  // namespace policyc
