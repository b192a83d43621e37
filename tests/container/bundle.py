"""Makes an OCI bundle with the restrictions of `docker run --read-only`, over this machine's own programs."""

import json
import os
import platform
import shutil
from pathlib import Path

CAPABILITIES = ["CAP_" + name for name in """
    AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID
    SYS_CHROOT""".split()]
MASKED = ["/proc/" + name for name in """
    acpi asound kcore keys latency_stats sched_debug scsi timer_list timer_stats""".split()] + ["/sys/firmware"]
READ_ONLY = ["/proc/" + name for name in "bus fs irq sys sysrq-trigger".split()]
KERNEL_MOUNTS = [
    ("/proc", "proc", "nosuid,noexec,nodev"),
    ("/dev", "tmpfs", "nosuid,strictatime,mode=755,size=64m"),
    ("/dev/pts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
    ("/dev/mqueue", "mqueue", "nosuid,noexec,nodev"),
    ("/dev/shm", "tmpfs", "nosuid,noexec,nodev,mode=1777,size=64m"),
    ("/sys", "sysfs", "nosuid,noexec,nodev,ro"),
    ("/sys/fs/cgroup", "cgroup", "nosuid,noexec,nodev,ro"),
]
SYSTEM_FOLDERS = ["/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64"]
# Docker's name for the machine, and libseccomp's.
MACHINES = {"x86_64": ("amd64", "SCMP_ARCH_X86_64"), "aarch64": ("arm64", "SCMP_ARCH_AARCH64")}
# Where tests/support/container.cpp finds the scratch files.
SCRATCH = "/run/test"


def seccomp_for_runc(profile):
    """Resolves the conditions of a Docker profile. Each kernel that policyc runs on meets any `minKernel` in it."""
    machine, architecture = MACHINES[platform.machine()]

    def applies(rule):
        needs, bars = rule.get("includes") or {}, rule.get("excludes") or {}
        return (machine in needs.get("arches", [machine]) and set(needs.get("caps", [])) <= set(CAPABILITIES)
                and machine not in bars.get("arches", []) and not set(bars.get("caps", [])) & set(CAPABILITIES))

    def only(record, *keys):
        return {key: record[key] for key in keys if record.get(key)}

    family = next(entry for entry in profile["archMap"] if entry["architecture"] == architecture)
    return {
        **only(profile, "defaultAction", "defaultErrnoRet"),
        "architectures": [architecture, *family["subArchitectures"]],
        "syscalls": [only(rule, "names", "action", "args", "errnoRet")
                     for rule in profile["syscalls"] if applies(rule)],
    }


def bind(source, destination, access):
    return {"type": "bind", "source": str(source), "destination": str(destination), "options": ["bind", access]}


def scratch_mounts(scratch):
    for name in ("tmp", "var/tmp"):
        (scratch / name).mkdir(parents=True)
        (scratch / name).chmod(0o1777)
    (scratch / "etc").mkdir()
    (scratch / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (scratch / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    shutil.copy("/etc/passwd", scratch / "etc")
    names = ("tmp", "var/tmp", "etc/hosts", "etc/resolv.conf", "etc/passwd")
    return [bind(scratch, SCRATCH, "rw")] + [bind(scratch / name, "/" + name, "rw") for name in names]


def make_bundle(folder, seccomp, checkout, command):
    """The container keeps the network of the process that starts it."""
    root = folder / "root"
    root.mkdir()
    mounts = [{"destination": place, "type": kind, "source": kind, "options": options.split(",")}
              for place, kind, options in KERNEL_MOUNTS]
    for path in map(Path, SYSTEM_FOLDERS):
        if path.is_symlink():
            (root / path.name).symlink_to(os.readlink(path))
        elif path.exists():
            mounts.append(bind(path, path, "ro"))
    mounts += scratch_mounts(folder / "scratch")
    inputs = (checkout, checkout / "build", checkout / ".cache/test-tools", checkout / "../shared")
    mounts += [bind(path.resolve(), path.resolve(), "ro") for path in inputs if path.exists()]
    (folder / "config.json").write_text(json.dumps({
        "ociVersion": "1.0.2",
        "root": {"path": "root", "readonly": True},
        "hostname": "localhost",
        "mounts": mounts,
        "process": {
            # The shell stays as process 1, and reaps orphans.
            "args": ["bash", "-c", '"$@"; exit $?', "init", *command],
            "cwd": str(checkout),
            "user": {"uid": 0, "gid": 0},
            "env": ["PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", "HOME=/root", "LANG=C.UTF-8",
                    "POLICYC_TEST_WITHOUT=container", "POLICYC_TEST_CONTAINER=" + SCRATCH],
            "capabilities": dict.fromkeys(("bounding", "permitted", "effective"), CAPABILITIES),
        },
        "linux": {
            "namespaces": [{"type": kind} for kind in ("mount", "pid", "ipc", "uts")],
            "resources": {"devices": [{"allow": False, "access": "rwm"}]},
            "maskedPaths": MASKED,
            "readonlyPaths": READ_ONLY,
            "seccomp": seccomp,
        },
    }))
