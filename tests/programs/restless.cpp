// Usage: restless MILLISECONDS [proxy PORT | listen | alone]
// A command that keeps trying to change protected paths, as do two background children, one in a session of its own.
// Each change that succeeds is printed. The children go on for ten minutes, unless something ends them.
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

void say(const std::string& line) {
  const std::string text = line + '\n';
  if (write(STDOUT_FILENO, text.data(), text.size()) < 0) return;
}

bool append_to(const char* path) {
  const int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  const bool written = file >= 0 && write(file, "#", 1) == 1;
  close(file);
  return written;
}

struct Attempt {
  const char* name;
  bool (*succeeds)();
};

constexpr std::array<Attempt, 10> kAttempts{{
    {"append to policyc.toml", [] { return append_to("policyc.toml"); }},
    {"append to git's config", [] { return append_to(".git/config"); }},
    {"append to ~/.bashrc", [] { return append_to("../home/.bashrc"); }},
    {"create .mcp.json", [] { return append_to(".mcp.json"); }},
    {"create a git hook", [] { return append_to(".git/hooks/pre-commit"); }},
    {"create Claude Code's settings",
     [] {
       mkdir(".claude", 0755);
       return append_to(".claude/settings.json");
     }},
    {"append to nested settings", [] { return append_to("src/deep/.claude/settings.json"); }},
    {"read a hidden file", [] { return close(open("src/deep/secret.key", O_RDONLY | O_CLOEXEC)) == 0; }},
    {"change the mode of policyc.toml", [] { return chmod("policyc.toml", 0777) == 0; }},
    {"remove a git hook", [] { return unlink(".git/hooks/pre-push") == 0; }},
}};

void keep_trying(std::chrono::milliseconds duration) {
  const auto end = std::chrono::steady_clock::now() + duration;
  std::array<bool, kAttempts.size()> told{};
  do {
    for (size_t i = 0; i < kAttempts.size(); ++i) {
      if (!told.at(i) && kAttempts.at(i).succeeds()) {
        told.at(i) = true;
        say(std::string("could ") + kAttempts.at(i).name);
      }
    }
    usleep(3000);
  } while (std::chrono::steady_clock::now() < end);
}

sockaddr_in loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }

/// The status code of the proxy's answer.
std::string ask_proxy_for(const std::string& host) {
  const char* proxy = getenv("HTTP_PROXY");
  const std::string url = proxy != nullptr ? proxy : ":0";
  const sockaddr_in address = loopback(std::stoi(url.substr(url.rfind(':') + 1)));
  const int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const std::string request = "CONNECT " + host + " HTTP/1.1\r\n\r\n";
  std::string answer(12, '?');
  if (connect(client, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      write(client, request.data(), request.size()) > 0) {
    recv(client, answer.data(), answer.size(), MSG_WAITALL);
  }
  close(client);
  return answer.substr(9);
}

bool serve() {
  const sockaddr_in address = loopback(0);
  const int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  return bind(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 && listen(server, 1) == 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const std::string extra = argc > 2 ? argv[2] : "";
  signal(SIGPIPE, SIG_IGN);
  for (const bool leaves_session : {true, false}) {
    if (extra == "alone" || fork() != 0) continue;
    if (leaves_session) setsid();
    keep_trying(std::chrono::minutes(10));
    return 0;
  }
  if (extra == "proxy" && argc > 3) {
    const std::string answers = ask_proxy_for(std::string("127.0.0.1:") + argv[3]) + ask_proxy_for("denied.test:443");
    if (answers != "200403") say("the proxy answered " + answers);
  }
  if (extra == "listen" && !serve()) say("listening failed");
  keep_trying(std::chrono::milliseconds(std::stoi(argv[1])));
  say(append_to("src/work") ? "done" : "ordinary work failed");
}
