// policyc as a VM's init: loads the drivers, reaches the host, and mounts what the host serves.
#include <fcntl.h>
#include <linux/fuse.h>
#include <linux/random.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/syscall.h>
// This needs the socket types.
#include <linux/vm_sockets.h>

#include <cstring>

#include "base/file_view.h"
#include "base/files.h"
#include "base/text.h"
#include "runtime/guest/guest.h"
#include "runtime/vm/console.h"
#include "runtime/vm/guest_root.h"
#include "runtime/vm/launcher.h"
#include "runtime/vm/machine.h"
#include "runtime/vm/view_server.h"

namespace policyc {
namespace {

void load_guest_modules(const std::string& channel) {
  const Result<std::string> order = read_file("/modules/" + channel, 1 << 16);
  if (!order) fail_to("read the list of modules", order.error());
  for (const std::string_view name : split(*order, '\n')) {
    const UniqueFd module(open(cat("/modules/", name, ".ko").c_str(), O_RDONLY | O_CLOEXEC));
    if (!module || (syscall(SYS_finit_module, module.get(), "", 0) < 0 && errno != EEXIST))
      fail_to(cat("load the module ", name));
  }
}

/// Devices appear, and ports connect, a moment after their driver is loaded. The host bounds the wait.
UniqueFd await_guest_device(std::string_view prefix, std::string_view suffix) {
  for (;; usleep(2000)) {
    const Result<std::vector<FolderEntry>> entries = disk().list("/dev");
    if (!entries) fail_to("list the devices", entries.error());
    for (const FolderEntry& entry : *entries) {
      if (!entry.name.starts_with(prefix) || !entry.name.ends_with(suffix)) continue;
      UniqueFd device(open(cat("/dev/", entry.name).c_str(), O_RDWR | O_CLOEXEC));
      if (!device) continue;
      for (pollfd state{device.get(), 0, 0}; poll(&state, 1, 0) != 0;) usleep(2000);
      return device;
    }
  }
}

UniqueFd open_guest_port(std::string_view channel, int port) {
  if (channel == "serial") return await_guest_device("vport", cat('p', port));
  UniqueFd stream(must(socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0), "use vsock"));
  const sockaddr_vm host{.svm_family = AF_VSOCK, .svm_port = static_cast<unsigned>(port), .svm_cid = VMADDR_CID_HOST};
  must(connect(stream.get(), reinterpret_cast<const sockaddr*>(&host), sizeof host), "reach the host");
  return stream;
}

void take_time_and_seed(int stream) {
  ViewGreeting greeting{};
  if (!write_all(stream, "?") || !read_exactly(stream, &greeting, sizeof greeting))
    throw Error("the host's file server does not answer");
  must(clock_settime(CLOCK_REALTIME, &greeting.now), "set the clock");
  struct {
    int bits = sizeof bytes * 8;
    int size = sizeof bytes;
    char bytes[sizeof ViewGreeting::seed];
  } entropy;
  std::memcpy(entropy.bytes, greeting.seed, sizeof entropy.bytes);
  must(ioctl(UniqueFd(open("/dev/urandom", O_WRONLY | O_CLOEXEC)).get(), RNDADDENTROPY, &entropy),
       "seed random numbers");
}

[[noreturn]] void stop_guest() {
  reboot(RB_AUTOBOOT);
  _exit(1);
}

/// These are threads of init, so no command can end them. Without its system folders, the guest is of no use.
void relay_view_requests(int device, int stream) {
  std::string buffer(2 * kLargestViewRequest, '\0');
  while (true) {
    const ssize_t size = read(device, buffer.data(), buffer.size());
    if (size < 0 && (errno == EINTR || errno == ENOENT)) continue;
    if (size <= 0 || !write_all(stream, {buffer.data(), static_cast<size_t>(size)})) stop_guest();
  }
}

void relay_view_replies(int device, int stream) {
  fuse_out_header header{};
  std::string buffer(sizeof header + kLargestViewRead, '\0');
  while (read_exactly(stream, &header, sizeof header) && header.len >= sizeof header && header.len <= buffer.size() &&
         read_exactly(stream, buffer.data() + sizeof header, header.len - sizeof header)) {
    std::memcpy(buffer.data(), &header, sizeof header);
    write_all(device, {buffer.data(), header.len});  // It fails if the caller has been killed.
  }
  stop_guest();
}

class VmGuest : public GuestHooks {
 public:
  explicit VmGuest(std::string channel) : channel_(std::move(channel)) {}

  UniqueFd open_link() override {
    start_deaf_thread([console = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)] {
      for (const char pulse = 0; write_all(console, {&pulse, 1}); std::this_thread::sleep_for(kGuestPulse)) continue;
    }).detach();
    mount_in_guest("devtmpfs", "/dev");
    load_guest_modules(channel_);
    return open_guest_port(channel_, kLinkPort);
  }

  void before(const std::string& extra) override {
    constexpr const char* kView = "/view";
    const int stream = open_guest_port(channel_, kViewPort).release();
    take_time_and_seed(stream);
    const int device = must(open("/dev/fuse", O_RDWR | O_CLOEXEC), "open /dev/fuse");
    mount_in_guest("fuse", kView, MS_RDONLY | MS_NOSUID | MS_NODEV,
                   cat("fd=", device, ",rootmode=40000,user_id=0,group_id=0,allow_other,default_permissions"));
    start_deaf_thread([=] { relay_view_requests(device, stream); }).detach();
    start_deaf_thread([=] { relay_view_replies(device, stream); }).detach();
    disk_ = await_guest_device("vda", "vda");
    enter_guest_root(GuestLayout::unpack(extra), kView, disk_.get(), files_);
    constexpr std::string_view kName = "localhost";
    must(sethostname(kName.data(), kName.size()), "name the guest");
  }

  std::string after(int /*wait_status*/) override {
    files_.pack_changes(disk_.get());
    return {};
  }

  void leave() override { stop_guest(); }

 private:
  std::string channel_;
  UniqueFd disk_;
  GuestFiles files_;
};

}  // namespace

void run_vm_guest(const std::vector<std::string>& arguments) {
  // Process 1 of a container has no list of modules.
  if (arguments.size() != 1 || access(cat("/modules/", arguments[0]).c_str(), R_OK) < 0)
    throw Error("this is not one of policyc's virtual machines");
  VmGuest guest(arguments[0]);
  run_guest(guest);
}

}  // namespace policyc
