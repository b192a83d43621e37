// A compiled policy: all that is needed to answer a question about it, with no further I/O.
#pragma once

#include "compiler/policy/file_policy.h"
#include "compiler/policy/network_policy.h"
#include "compiler/policy/places.h"
#include "compiler/policy/settings.h"

namespace policyc {

struct Policy {
  Places places;
  Settings settings;
  FilePolicy files;
  NetworkPolicy network;
};

}  // namespace policyc
