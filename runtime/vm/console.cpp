#include "runtime/vm/console.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/text.h"

namespace policyc {

std::thread start_deaf_thread(std::function<void()> body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread(std::move(body));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

Console::Console(UniqueFd output, JailedProcess& monitor, std::chrono::seconds patience)
    : output_(std::move(output)),
      monitor_(monitor),
      listener_(start_deaf_thread([this, patience] { listen(patience); })) {}

void Console::listen(std::chrono::seconds patience) {
  constexpr size_t kKept = 16384;
  std::array<char, 4096> buffer;
  while (true) {
    std::array<pollfd, 2> watched{{{output_.get(), POLLIN, 0}, {monitor_.pidfd(), POLLIN, 0}}};
    const int ready = poll(watched.data(), watched.size(), static_cast<int>(patience.count() * 1000));
    if (ready < 0 && errno == EINTR) continue;
    fell_silent_ = ready == 0;
    if (fell_silent_) monitor_.kill();
    const ssize_t size = watched[0].revents != 0 ? read(output_.get(), buffer.data(), buffer.size()) : 0;
    if (size <= 0) return;
    std::copy_if(buffer.data(), buffer.data() + size, std::back_inserter(text_),
                 [](char c) { return c != 0 && c != '\r'; });
    if (text_.size() > 2 * kKept) text_.erase(0, text_.size() - kKept);
  }
}

void Console::finish() {
  monitor_.end();
  if (listener_.joinable()) listener_.join();
}

std::string Console::last_lines() const {
  constexpr size_t kLines = 20;
  const std::vector<std::string_view> lines = split(text_, '\n');
  // A panic's reason comes before a long trace.
  const auto panic =
      std::ranges::find_if(lines, [](std::string_view line) { return line.find("Kernel panic") != line.npos; });
  const size_t end = std::min<size_t>(lines.size(), panic - lines.begin() + 1);
  std::string shown;
  for (size_t index = end - std::min(end, kLines); index < end; ++index)
    shown += cat("\n  | ", printable(lines[index].substr(0, 400)));
  return shown;
}

}  // namespace policyc
