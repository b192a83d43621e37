// Downloads and many tunnels through the proxy.
#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/options.h"
#include "tests/bench/targets.h"
#include "tests/bench/timing.h"
#include "tests/support/test_server.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

constexpr size_t kMaxDownloadRounds = 9;
constexpr int kDownloadMib = 512;
constexpr int kTunnelsAtOnce = 1000;

struct Download {
  std::string name;
  Words argv;
  size_t baseline;  ///< The row that it is compared with.
  std::vector<double> speeds;
};

Words load_command(const Words& arguments, const std::string& policy = {}, size_t build = 0) {
  Words argv = {"python3", "proxy_load.py"};
  if (!policy.empty()) argv.insert(argv.begin(), {cat("policyc", build), "run", "--policy", policy, "--"});
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  return argv;
}

/// Waits for `announce` in proxy_load.py.
std::string announced_number(const World& world, Process& process, const std::string& mark) {
  if (!process.wait_for_output(mark)) throw Error(cat("the proxy benchmark got no \"", mark, '"'));
  return world.read("ws/" + mark);
}

/// Returns each median speed.
std::vector<double> compare_downloads(const World& world, std::vector<Download> downloads, size_t rounds) {
  for (size_t round = 0; round < rounds; ++round) {
    for (Download& download : downloads) {
      const Outcome outcome = Process(world.launch(download.argv)).finish();
      if (outcome.status != 0) throw Error(cat(download.name, " failed: ", outcome.err));
      download.speeds.push_back(std::stod(outcome.out));
    }
  }
  std::printf("\nDownload of %d MiB, %zu rounds\n%-20s %14s %10s\n", kDownloadMib, rounds, "", "median MiB/s",
              "of direct");
  std::vector<double> medians;
  for (Download& download : downloads) {
    std::ranges::sort(download.speeds);
    const double median = download.speeds[rounds / 2];
    std::printf("%-20s %14.0f %9.0f%%\n", download.name.c_str(), median,
                100 * median / downloads[download.baseline].speeds[rounds / 2]);
    medians.push_back(median);
  }
  return medians;
}

void hold_tunnels(const World& world, const std::string& policy, const std::string& port, int count) {
  Process run(world.launch(load_command({"hold", "allowed.test", port, cat(count)}, policy)));
  const int answered = std::stoi(announced_number(world, run, "answered"));
  const std::string status = *read_file(cat("/proc/", run.pid(), "/status"), size_t{1} << 16);
  const double peak_kib = std::stod(status.substr(status.find("VmHWM:") + 6));
  std::printf("%-20d %14d %10.1f\n", count, count - answered, peak_kib / 1024);
  if (answered != count) throw Error("the proxy lost connections");
}

}  // namespace

void bench_proxy(size_t rounds) {
  World world;
  const TestHosts hosts;
  const Words& executables = bench_options().executables;
  for (size_t i = 0; i < executables.size(); ++i) {
    std::filesystem::copy_file(executables[i], world.path(cat("bin/policyc", i)));
  }
  world.write("ws/proxy_load.py", *read_file(source_path("tests/bench/proxy_load.py"), size_t{1} << 16));
  world.prepare(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem "
      "-subj /CN=allowed.test -addext subjectAltName=DNS:allowed.test");
  world.environment["SSL_CERT_FILE"] = world.path("ws/cert.pem");
  const std::string allow = "version = 1\n[network]\nallow = [\"allowed.test\"]\n";
  const std::string open = world.write("open.toml", allow);
  const std::string ruled =
      world.write("ruled.toml", allow + "[[network.http]]\nhost = \"allowed.test\"\nmethods = [\"GET\"]\n");

  Process plain_server(world.launch(load_command({"serve"})));
  const std::string port = announced_number(world, plain_server, "ready");
  Process tls_server(world.launch(load_command({"serve", "tls"})));
  const Words plain = {"download", "allowed.test", port, cat(kDownloadMib)};
  const Words tls = {"download", "allowed.test", announced_number(world, tls_server, "ready"), cat(kDownloadMib),
                     "tls"};
  std::vector<Download> downloads = {{"direct", load_command(plain), 0},
                                     {"tunnelled", load_command(plain, open), 0},
                                     {"TLS, direct", load_command(tls), 2},
                                     {"TLS, tunnelled", load_command(tls, open), 2},
                                     {"TLS, intercepted", load_command(tls, ruled), 2}};
  for (size_t i = 1; i < executables.size(); ++i) {
    downloads.push_back({build_name("tunnelled", i), load_command(plain, open, i), 0});
  }
  const std::vector<double> speeds = compare_downloads(world, downloads, std::min(rounds, kMaxDownloadRounds));
  record_at_least("download: speed of a tunnel over that of a direct one", speeds[1] / speeds[0], 0.5);

  std::printf("\n%-20s %14s %10s\n", "Tunnels at once", "lost", "peak MiB");
  for (const int count : {1, kTunnelsAtOnce}) hold_tunnels(world, open, port, count);
}

}  // namespace policyc::test
