#include "runtime/guest/host_streams.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace policyc {
namespace {

bool are_one_file(int first, int second) {
  struct stat one {};
  struct stat other {};
  return fstat(first, &one) == 0 && fstat(second, &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

UniqueFd copy_of_stream(int fd) { return UniqueFd(must(fcntl(fd, F_DUPFD_CLOEXEC, 3), "pass on a standard stream")); }

/// O_NONBLOCK on the stream itself would show in every process that shares it.
UniqueFd without_blocking(int fd) {
  struct stat status {};
  const bool is_writable = (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
  int number = 0;
  const bool is_terminal = isatty(fd) == 1 && ioctl(fd, TIOCGPTN, &number) < 0;  // A master would open as a new one.
  if (is_writable && fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || is_terminal)) {
    UniqueFd own(open(path_through(fd).c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (own) return own;
  }
  return copy_of_stream(fd);
}

}  // namespace

HostStreams::HostStreams() {
  using enum StreamLayout::Kind;
  auto& [input, output, errors] = layout_.kinds;
  if (isatty(STDOUT_FILENO) == 1) output = kTerminal;
  if (are_one_file(STDOUT_FILENO, STDERR_FILENO)) {
    errors = kSameAsOutput;  // One stream keeps their order.
  } else if (output != kTerminal && isatty(STDERR_FILENO) == 1) {
    errors = kTerminal;
  }
  terminal_ = output == kTerminal ? STDOUT_FILENO : errors == kTerminal ? STDERR_FILENO : -1;
  if (terminal_ < 0) return;
  must(tcgetattr(terminal_, &layout_.modes), "read the terminal's modes");
  layout_.window = window();
  // In a pipeline or in the background, the keyboard may be another program's.
  if (output == kTerminal && are_one_file(STDIN_FILENO, STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp()) {
    input = kTerminal;
  } else {
    layout_.modes.c_oflag &= ~OPOST;  // The host's terminal still does that.
  }
}

uint32_t HostStreams::window() const {
  winsize size{};
  return ioctl(terminal_, TIOCGWINSZ, &size) == 0 ? uint32_t{size.ws_row} << 16 | size.ws_col : 0;
}

void HostStreams::attach(Link& link) const {
  link.attach(STDIN_FILENO, copy_of_stream(STDIN_FILENO), Link::Use::kSource);
  link.attach(STDOUT_FILENO, without_blocking(STDOUT_FILENO), Link::Use::kSink);
  if (layout_.kinds[STDERR_FILENO] != StreamLayout::Kind::kSameAsOutput)
    link.attach(STDERR_FILENO, without_blocking(STDERR_FILENO), Link::Use::kSink);
}

void HostStreams::take_terminal() {
  if (layout_.kinds[STDIN_FILENO] != StreamLayout::Kind::kTerminal || tcgetpgrp(terminal_) != getpgrp()) return;
  termios raw = layout_.modes;
  cfmakeraw(&raw);
  is_raw_ = tcsetattr(terminal_, TCSANOW, &raw) == 0;
}

void HostStreams::restore_terminal() {
  if (std::exchange(is_raw_, false)) tcsetattr(terminal_, TCSANOW, &layout_.modes);
}

}  // namespace policyc
