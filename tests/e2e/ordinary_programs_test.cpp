// Programs cannot tell the supervisor from the kernel. Each script works at the top of the workspace, where the
// supervisor performs the calls, and must print the same with and without the sandbox.
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/lacking.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

void check_prints_either_way(const std::string& script, const std::string& expected, uid_t user = ordinary_user(),
                             const std::string& preparation = "true") {
  for (const bool confined : {false, true}) {
    const World world(user);
    world.prepare(preparation);
    const Outcome outcome = confined ? world.inside(script) : world.outside(script);
    INFO((confined ? "inside: " : "outside: ") << outcome.err);
    CHECK(outcome.out == expected);
    CHECK_THAT(outcome.err, !has("policyc: denied"));
  }
}

/// `attempt` gives "ok" or the name of the errno.
std::string python_script(std::string_view body) {
  return cat(R"(python3 -u - <<'END'
import ctypes, errno, fcntl, os, resource, select, signal, threading
libc = ctypes.CDLL(None, use_errno=True)
CREATE = os.O_WRONLY | os.O_CREAT
def attempt(action, *arguments, **options):
    try: action(*arguments, **options)
    except OSError as error: return errno.errorcode[error.errno]
    return "ok"
def call_alone():  # After this, the idle workers have kept this caller's handles.
    for _ in range(100): os.utime(".")
)",
             body, "\nEND");
}

}  // namespace

TEST_CASE("more FIFOs than there are workers can wait for their other ends") {
  check_prints_either_way(R"(mkfifo f{1..24}; for n in {1..24}; do echo $n >f$n & done
    touch other; cat f{24..1} | wc -l; wait)",
                          "24\n");
}

TEST_CASE("the workers that a burst of blocked calls leaves behind do not use up the descriptors") {
  const World world;
  world.write("outside/burst", python_script(R"(
os.mkfifo("fifo")
fifo = os.path.abspath("fifo")
writers = [threading.Thread(target=lambda: os.close(os.open(fifo, os.O_WRONLY))) for _ in range(50)]
for writer in writers: writer.start()
select.select([], [], [], 0.5)
reader = os.open(fifo, os.O_RDONLY)
for writer in writers: writer.join()
os.unlink(fifo)
results = set()
for _ in range(600):
    results |= {attempt(os.mkdir, "folder"), attempt(os.rmdir, "folder"), attempt(os.fchmod, 999, 0)}
print(*sorted(results)))"));
  for (const char* prefix : {"", "policyc run -- "})
    CHECK(world.outside(cat("prlimit --nofile=150 ", prefix, "bash ../outside/burst")).out == "EBADF ok\n");
}

TEST_CASE("openat2 turns down the arguments that the kernel would") {
  NEEDS_FULL_ENGINE("openat2 is absent");
  SKIP_UNLESS(syscall(SYS_landlock_create_ruleset, nullptr, 0, 1) >= 3, "below Landlock ABI 3, openat2 is absent");
  check_prints_either_way(python_script(R"(
import struct
def openat2(flags, mode=0, resolve=0, more=b""):
    how = struct.pack("QQQ", flags, mode, resolve) + more
    fd = libc.syscall(437, -100, b"file", how, ctypes.c_size_t(len(how)))
    return errno.errorcode[ctypes.get_errno()] if fd < 0 else "ok"
print(openat2(CREATE, 0o644, more=bytes(8)), openat2(os.O_WRONLY | 1 << 50), openat2(os.O_WRONLY, 0o644),
      openat2(os.O_WRONLY, resolve=1 << 50), openat2(os.O_WRONLY, more=b"x"), openat2(CREATE, resolve=0x20)))"),
                          "ok EINVAL EINVAL EINVAL E2BIG EAGAIN\n");
}

TEST_CASE("others are served while a lone caller's open waits for them") {
  // The supervisor expects a FIFO to block, but not a file with a lease on it.
  check_prints_either_way(python_script(R"(
os.mkfifo("fifo")
open("leased", "w").close()
signal.alarm(30)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
for turn in range(10):
    ready, tell = os.pipe()
    if os.fork() == 0:
        file = os.open("leased", os.O_RDONLY)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        os.write(tell, b"x")
        signal.sigwait([signal.SIGIO])
        os.mkdir(f"first{turn}")
        os.close(file)
        select.select([], [], [], 0.02)
        os.mkdir(f"second{turn}")
        os.open("fifo", os.O_RDONLY)
        os._exit(0)
    os.read(ready, 1)
    for name, made in ("leased", "first"), ("fifo", "second"):
        call_alone()
        os.close(os.open(name, os.O_WRONLY))
        assert os.path.isdir(f"{made}{turn}")
    os.wait()
print("served"))"),
                          "served\n");
}

TEST_CASE("no call is lost as callers work alone and together by turns") {
  check_prints_either_way(python_script(R"(
signal.alarm(120)
def work(name):
    for turn in range(40):
        for step in range(turn * 2): os.utime(".")
        os.mkdir(f"made-{name}-{turn}")
        select.select([], [], [], turn * name % 7 / 1000)
threads = [threading.Thread(target=work, args=[name]) for name in range(1, 7)]
for thread in threads: thread.start()
for thread in threads: thread.join()
print(sum(name.startswith("made-") for name in os.listdir())))"),
                          "240\n");
}

TEST_CASE("each call sees the folder, descriptors and umask that its thread has by then") {
  // The second thread's own become those of the first one's id when it runs a program.
  check_prints_either_way(python_script(R"py(
LOOK = """
import os
os.fchmod(9, mode)
os.close(os.open("made", os.O_WRONLY | os.O_CREAT, 0o666))
"""
def move_to(name, mask):
    os.mkdir(top + name, 0o700)
    os.chdir(top + name)
    os.dup2(os.open("held", CREATE, 0o600), 9)
    os.umask(mask)
top = os.getcwd() + "/"
for name, mask, mode in ("a", 0o22, 0o601), ("b", 0o77, 0o602):
    call_alone()
    move_to(name, mask)
    exec(LOOK)
def take_over():
    libc.unshare(0x200 | 0x400)  # CLONE_FS and CLONE_FILES, where the host allows that.
    move_to("c", 0o27)
    ready.set()
    looked.wait()
    os.execvp("python3", ["python3", "-c", "mode = 0o603" + LOOK])
ready, looked = threading.Event(), threading.Event()
threading.Thread(target=take_over).start()
ready.wait()
call_alone()
os.utime(9)
os.close(os.open("other", CREATE))
looked.set()
signal.pause())py") + "\nstat -c %a {a,b,c}/{held,made} | xargs",
                          "601 644 602 600 603 640\n");
}

TEST_CASE("a signal interrupts or restarts an open that waits on a FIFO") {
  check_prints_either_way(python_script(R"(
os.mkfifo("fifo")
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.03, 0.03)
print(libc.open(b"fifo", os.O_WRONLY), errno.errorcode[ctypes.get_errno()])
signal.siginterrupt(signal.SIGALRM, False)
threading.Timer(0.15, os.open, ["fifo", os.O_RDONLY]).start()
print(libc.open(b"fifo", os.O_WRONLY) > 0)
signal.setitimer(signal.ITIMER_REAL, 0))"),
                          "-1 EINTR\nTrue\n");
  check_prints_either_way("mkfifo f; timeout 0.05 sh -c 'echo >f'; echo $?", "124\n");
}

TEST_CASE("a signal for the whole process interrupts only the waiting thread that the kernel picks") {
  // SIGCHLD goes to the thread that started the child. The main thread's open ends only once the other's has.
  check_prints_either_way(python_script(R"(
def open_fifo(name): return "ok" if libc.open(name, os.O_WRONLY) > 0 else errno.errorcode.get(ctypes.get_errno())
def start_child():
    os.posix_spawn("/bin/sleep", ["sleep", "0.5"], {})
    print(open_fifo(b"other"))
    os.open("main", os.O_RDONLY | os.O_NONBLOCK)
os.mkfifo("main")
os.mkfifo("other")
signal.alarm(30)
signal.signal(signal.SIGCHLD, lambda *_: None)
threading.Thread(target=start_child, daemon=True).start()
print(open_fifo(b"main")))"),
                          "EINTR\nok\n");
}

TEST_CASE("new files get the umask of the process that makes them") {
  check_prints_either_way(R"(umask 022; : >a; umask 077; : >b; (umask 002; mkdir c; mkfifo d); : >e; umask 027; : >f
    stat -c %a a b c d e f | xargs)",
                          "644 600 775 664 600 640\n");
}

TEST_CASE("/proc/self and /dev/stderr and /dev/fd mean the caller") {
  check_prints_either_way(R"({ echo a >/dev/stderr; } 2>log; { echo b >>/proc/self/fd/7; } 7>>log
    echo c | tee -a /dev/fd/8 8>>log >/dev/null; mkdir sub; (cd sub; echo d >/proc/self/cwd/file); cat log sub/file)",
                          "a\nb\nc\nd\n");
}

TEST_CASE("an unnamed file can be linked into place") {
  check_prints_either_way(python_script(R"(
before = set(os.listdir())
file = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o600)
os.write(file, b"text")
print(set(os.listdir()) - before)
os.link(f"/proc/self/fd/{file}", "named", dst_dir_fd=os.open(".", os.O_RDONLY))
print(open("named").read()))"),
                          "set()\ntext\n");
}

TEST_CASE("a closed file holds no lock and can be run at once") {
  check_prints_either_way(python_script(R"(
program = open("/bin/true", "rb").read()
results = set()
for _ in range(100):
    with open("lock", "w") as file: results.add(attempt(fcntl.flock, file, fcntl.LOCK_EX | fcntl.LOCK_NB))
    file = os.open("program", CREATE, 0o755)
    os.write(file, program)
    os.close(file)
    os.waitpid(os.posix_spawn("./program", ["program"], {}), 0)
print(results))"),
                          "{'ok'}\n");
}

TEST_CASE("no call runs twice or takes effect unreported under a stream of signals") {
  // Without SA_RESTART a call can fail with EINTR, but then it has not run.
  const std::string interrupts = GENERATE("False", "True");
  check_prints_either_way(python_script("interrupts = " + interrupts + R"(
signal.signal(signal.SIGALRM, lambda *_: None)
signal.siginterrupt(signal.SIGALRM, interrupts)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
results = set()
for _ in range(500):
    for action in os.mkdir, os.rmdir:
        while (result := attempt(action, "folder")) == "EINTR" and interrupts: pass
        results.add(result)
    results.add(attempt(os.umask, 0o22))
signal.setitimer(signal.ITIMER_REAL, 0)
print(results))"),
                          "{'ok'}\n");
}

TEST_CASE("a non-dumpable process can write and use its own descriptors") {
  NEEDS_FULL_ENGINE("a program that cannot be read cannot be supervised");
  const uid_t user = GENERATE(from_range(test_users()));
  check_prints_either_way(python_script(R"(
SET_DUMPABLE = 4
libc.prctl(SET_DUMPABLE, 0)
file = os.open("file", CREATE)
print(attempt(os.mkdir, "folder", dir_fd=os.open(".", os.O_RDONLY)), attempt(os.fchmod, file, 0o600),
      attempt(os.open, f"/proc/self/fd/{file}", os.O_WRONLY), attempt(os.chmod, f"/dev/fd/{file}", 0o640)))"),
                          "ok ok ok ok\n", user);
  check_prints_either_way("./unreadable made; ls -d made", "made\n", user, "install -m 111 /bin/mkdir unreadable");
}

TEST_CASE("ssh-agent answers on a socket in the workspace") {
  SKIP_UNLESS(have_program("ssh-agent"), "needs ssh-agent");
  check_prints_either_way(
      "ssh-agent -s -a $PWD/agent >settings; . ./settings >/dev/null; ssh-add -l; kill $SSH_AGENT_PID",
      "The agent has no identities.\n");
}

TEST_CASE("a folder that is removed and made again is writable") {
  check_prints_either_way("rm -rf src; mkdir -p src/deep; echo new >src/deep/file; cat src/deep/file", "new\n",
                          ordinary_user(), "mkdir -p src/deep; echo old >src/deep/file");
}

TEST_CASE("writing through a dangling link makes its target unless the open is exclusive") {
  check_prints_either_way(python_script(R"(
os.symlink("second", "first")
os.symlink("target", "second")
print(attempt(os.open, "first", CREATE | os.O_EXCL), attempt(os.open, "first", CREATE | os.O_NOFOLLOW),
      attempt(os.open, "first", os.O_WRONLY), attempt(os.open, "first", CREATE), os.path.isfile("target")))"),
                          "EEXIST ELOOP ENOENT ok True\n");
  check_prints_either_way(python_script("print(attempt(os.mkdir, '.claude'))"), "EEXIST\n", ordinary_user(),
                          "mkdir .claude");
}

TEST_CASE("a dangling link with a slash after it makes no file") {
  check_prints_either_way(python_script(R"(
os.symlink("target", "link")
os.symlink("link/", "chain")
print(attempt(os.open, "link/", CREATE), attempt(os.open, "chain", CREATE), os.path.exists("target")))"),
                          "EISDIR EISDIR False\n");
}

TEST_CASE("an exclusive open that finds no free descriptor can be tried again") {
  check_prints_either_way(python_script(R"(
for limit in 3, 64:
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, 64))
    print(attempt(os.open, "lock", CREATE | os.O_EXCL)))"),
                          "EMFILE\nok\n");
}

TEST_CASE("truncate keeps to the caller's limit on file size") {
  check_prints_either_way(python_script(R"(
os.open("file", CREATE)
signal.signal(signal.SIGXFSZ, lambda *_: print("signal"))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
print(attempt(os.truncate, "file", 100), attempt(os.truncate, "file", 101)))"),
                          "signal\nok EFBIG\n");
}

TEST_CASE("64 writers at once lose nothing") {
  check_prints_either_way(R"(for w in {1..64}; do
      (umask $((w % 2 * 77)); for n in {1..5}; do echo $w >f$w-$n; echo $w >>log; done) &
    done; wait; cat f* | wc -l; wc -l <log; find . -name 'f*' -perm 600 | wc -l)",
                          "320\n320\n160\n");
}

TEST_CASE("root unpacks an archive with its owners and modes and times") {
  SKIP_UNLESS(getuid() == 0, "needs root");
  check_prints_either_way("tar xpf ../outside/a.tar && stat -c '%u:%g %a %Y' d d/f d/l",
                          "71:72 500 1000\n71:72 400 1000\n71:72 777 1000\n", 0,
                          R"(chown 64123 .; cd ../outside; mkdir d; touch d/f; ln -s f d/l; chmod 400 d/f; chmod 500 d
    tar cf a.tar --owner=:71 --group=:72 --mtime=@1000 d)");
}

TEST_CASE("pseudo-terminals can be made and found by name") {
  check_prints_either_way(python_script(R"(
master, terminal = os.openpty()
os.write(os.open(os.ttyname(terminal), os.O_WRONLY | os.O_NOCTTY), b"text")
print(os.read(master, 4), attempt(os.chmod, os.ttyname(terminal), 0o600)))"),
                          "b'text' ok\n");
  SKIP_UNLESS(have_program("script"), "needs script");
  check_prints_either_way("script -qec 'echo a >/dev/tty; echo b >$(tty)' log </dev/null", "a\r\nb\r\n");
}

TEST_CASE("/dev/shm works and is the sandbox's own") {
  NEEDS_FULL_ENGINE("/dev/shm is the host's");
  const World world;
  const Outcome outcome = world.inside(R"(f=$(mktemp -p /dev/shm) && echo text >$f && chmod 640 $f && mv $f $f.x &&
    cat $f.x && echo $f.x >name && python3 -c 'import multiprocessing; multiprocessing.Lock()')");
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "text\n");
  CHECK(world.outside("test -e $(<name)").status == 1);
}

TEST_CASE("touching /dev/null succeeds and leaves the host's node alone") {
  NEEDS_LISTENER("the times of /dev/null cannot be set");
  const World world(GENERATE(from_range(test_users())));
  const Outcome outcome =
      world.inside("a=$(stat -c %y /dev/null); touch /dev/null && [[ $a = $(stat -c %y /dev/null) ]]");
  CHECK(outcome.status == 0);
  CHECK(outcome.err == "");
}

TEST_CASE("files can be made and removed deeper than PATH_MAX and rules still hold there") {
  const std::string descend = R"(
for _ in range(25):
    os.makedirs("d" * 200, exist_ok=True)
    os.chdir("d" * 200)
)";
  check_prints_either_way(python_script(descend + R"(print(attempt(os.open, "a", CREATE), attempt(os.chmod, "a", 0o600),
      attempt(os.link, "a", "b"), attempt(os.rename, "a", "c"), sorted(os.listdir())))") +
                              "\nrm -r d* && find . -name 'd*'",
                          "ok ok ok ok ['b', 'c']\n");

  NEEDS_LISTENER("a write deny with wildcards is refused");
  const World world;
  world.write("ws/policyc.toml", "[filesystem]\ndeny_write = ['**/*.pem']\n");
  const std::string script = python_script(descend + R"(print(attempt(os.open, "a", CREATE),
      attempt(os.open, "a.pem", CREATE), attempt(os.chmod, "a.pem", 0o600), attempt(os.rename, "a", "b.pem")))");
  CHECK(world.outside(script).out == "ok ok ok ok\n");
  CHECK(world.inside(script + "\nrm -rf d*; find . -name '*.pem' -printf '%f\n'").out ==
        "ok EACCES EACCES EACCES\na.pem\nb.pem\n");
  world.prepare("rm -r d*");  // Too deep for the scratch folder's own removal.
}

TEST_CASE("the supervisor does not follow its own links in /proc for a caller") {
  NEEDS_LISTENER("no supervisor acts for a caller");
  const World world(GENERATE(from_range(test_users())));
  const std::string script = python_script(R"(
def results(process):
    return {attempt(os.open, f"{process}/cwd/a", CREATE), attempt(os.open, f"{process}/root{os.getcwd()}/b", CREATE),
            attempt(os.chmod, f"{process}/cwd", 0o755)}
os.open("first", CREATE)
threads = os.listdir(f"/proc/{os.getppid()}/task")
print(set().union(*(results(f"/proc/{t}") | results(f"/proc/{os.getppid()}/task/{t}") for t in threads)), os.listdir())
print({attempt(os.utime, f"/proc/{os.getppid()}/fd/{n}") for n in range(32)} - {"ENOENT"})
print(results(f"/proc/{os.getpid()}")))");
  CHECK(world.inside("exec " + script).out == "{'EACCES'} ['first']\n{'EACCES'}\n{'ok'}\n");
}

}  // namespace policyc::test
