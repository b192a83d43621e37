// policyc's own standard streams, as the link carries them. No descriptor of the host's enters a guest.
#pragma once

#include <cstdint>

#include "runtime/guest/guest_job.h"
#include "runtime/guest/link.h"

namespace policyc {

class HostStreams {
 public:
  HostStreams();
  ~HostStreams() { restore_terminal(); }
  HostStreams(const HostStreams&) = delete;
  HostStreams& operator=(const HostStreams&) = delete;

  const StreamLayout& layout() const { return layout_; }
  /// As in `FrameKind::kWindow`; 0 with no terminal.
  uint32_t window() const;

  void attach(Link& link) const;
  /// If the command has the keyboard, passes every key on as it is, for the guest's terminal to interpret.
  void take_terminal();
  void restore_terminal();
  bool has_terminal() const { return is_raw_; }

 private:
  StreamLayout layout_;
  int terminal_ = -1;
  bool is_raw_ = false;
};

}  // namespace policyc
