// A folder that cannot be opened for want of a descriptor looks like one with nothing in it to protect. So the room is
// checked before a policy is read.
#pragma once

namespace policyc {

/// Throws unless this process may open 32 more descriptors.
void require_descriptor_room();

}  // namespace policyc
