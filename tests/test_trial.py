"""What would keep a snapshot from restarting is found at launch, at the checkpoint, or before any file changes."""
import ctypes
import json
import platform
import re

import pytest

from support import crash_after_a_snapshot, second_stage

# Preloaded into the daemon. HOST_QUIRK says how the host is to differ from this one.
HOST_QUIRKS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define NEXT(name) ((long (*)())dlsym(RTLD_NEXT, name))
enum { PTRACE_GETREGSET = 0x4204, ARCH_GET_XCOMP_SUPP = 0x1021, TILE_DATA = 1 << 18, XSTATE_BV_OFFSET = 512 };

__attribute__((constructor)) static void spare_ranks(void)
{
    if (!strcmp(program_invocation_short_name, "reprised")) unsetenv("LD_PRELOAD");
}

static int has_quirk(const char *name) { return !strcmp(getenv("HOST_QUIRK"), name); }

int open(const char *path, int flags, int mode)
{
    if (!has_quirk("old_kernel") || !strstr(path, "_next_id")) return NEXT("open")(path, flags, mode);
    errno = EACCES;
    return -1;
}

static int fail_stat(const char *function, const char *path, void *info)
{
    const char *pattern = getenv("UNREADABLE");
    if (!pattern || !strstr(path, pattern) || (int)NEXT("access")("unreadable", 0)) return NEXT(function)(path, info);
    errno = EIO;
    return -1;
}

int stat(const char *path, void *info) { return fail_stat("stat", path, info); }
int lstat(const char *path, void *info) { return fail_stat("lstat", path, info); }

long ptrace(int request, int thread, long address, struct iovec *data)
{
    long result = NEXT("ptrace")(request, thread, address, data);
    if (request == PTRACE_GETREGSET && address == NT_X86_XSTATE && has_quirk("amx") && !(int)NEXT("access")("tiles", 0))
        *(uint64_t *)((char *)data->iov_base + XSTATE_BV_OFFSET) |= TILE_DATA;
    return result;
}

#ifdef SYS_arch_prctl
long syscall(long number, long a, uint64_t *b, long c, long d, long e, long f)
{
    long result = NEXT("syscall")(number, a, b, c, d, e, f);
    if (number == SYS_arch_prctl && (int)a == ARCH_GET_XCOMP_SUPP) *b = has_quirk("amx") ? TILE_DATA : 0;
    return result;
}
#endif
"""

# A CRIU of the version in the file "version". From 4.2 on, a run's length is field 5 of its entry, and field 2 is 0.
VERSIONED_CRIU = r"""#!/usr/bin/python3
import pathlib, re, struct, subprocess, sys
version = pathlib.Path("{home}/version").read_text()
if sys.argv[1] == "--version":
    sys.exit(print("Version:", version))
status = subprocess.call(["{criu}", *sys.argv[1:]], close_fds=False)
if sys.argv[1] == "dump" and pathlib.Path("{home}/new_pagemaps").exists():
    for path in pathlib.Path(sys.argv[sys.argv.index("--images-dir") + 1]).glob("pagemap-*.img"):
        image, rest = path.read_bytes()[:8], path.read_bytes()[8:]
        while rest:
            (size,) = struct.unpack_from("I", rest)
            entry, rest = rest[4:4 + size], rest[4 + size:]
            varint = rb"[\x80-\xff]*[\x00-\x7f]"
            if fields := re.fullmatch(rb"(?s)(\x08%b)\x10(%b)(.*)" % (varint, varint), entry):
                entry = fields[1] + b"\x10\0" + fields[3] + (b"\x28" + fields[2] if fields[2] != b"\0" else b"")
            image += struct.pack("I", len(entry)) + entry
        path.write_bytes(image)
sys.exit(status)
"""

FORTIFIED_READER = """
#include <fcntl.h>
#include <sys/sendfile.h>
int main(int argc, char **argv) { return sendfile(1, openat(AT_FDCWD, argv[1], argc - 2), 0, 100) <= 0; }
"""

LOG_AFTER_THE_CRASH = "stage 0\nstage 1\n"


def find_criu(user):
    (criu,) = re.findall(r"CRIU: .*?(/\S+)", user.run("reprise-check"))
    return criu


def emulate_host(user, quirk):
    """Returns the environment for it."""
    user.write("quirks.c", HOST_QUIRKS)
    user.run("cc -shared -fPIC quirks.c -o quirks.so")
    return {"LD_PRELOAD": str(user.home / "quirks.so"), "HOST_QUIRK": quirk}


def edit_processor_state(user, **changes):
    """In rank 0's record in the snapshot ck/0."""
    class Hash(ctypes.Structure):
        _fields_ = [("low", ctypes.c_uint64), ("high", ctypes.c_uint64)]

    compute_hash = ctypes.CDLL("libxxhash.so.0").XXH3_128bits
    compute_hash.restype = Hash
    record = json.loads(user.read("ck/0/0.json"))["record"]
    record.setdefault("processor_state", {}).update(changes)
    text = json.dumps(record, separators=(",", ":")).encode()
    checksum = compute_hash(text, ctypes.c_size_t(len(text)))
    user.write("ck/0/0.json", json.dumps({"checksum": f"{checksum.high:016x}{checksum.low:016x}", "record": record}))


@pytest.mark.parametrize("kind", ["time", "pid"])
def test_a_host_without_a_kind_of_namespace_is_refused_at_launch(user, kind):
    setting = f"max_{kind}_namespaces"
    for command in ("reprise-check", "mpirun --checkpoint -n 1 true"):
        script = f"echo 0 >/proc/sys/user/{setting} && {command}"
        job = user.start(["unshare", "-Uc", "--keep-caps", "sh", "-c", script])
        assert setting in job.failure() + job.out


@pytest.mark.parametrize("verb", ["dump", "restore"])
def test_a_criu_that_ignores_the_preloaded_library_is_refused_at_launch(user, verb):
    user.write("criu", f'#!/bin/sh\n[ $1 = {verb} ] && unset LD_PRELOAD\nexec {find_criu(user)} "$@"\n', 0o755)
    assert "does not work" in user.refusal("mpirun --checkpoint --mca crs_criu_path ./criu -n 1 true")


@pytest.mark.parametrize("image", ["core", "pagemap"])
def test_a_criu_with_unknown_images_is_refused_at_launch(user, image):
    """Its restore reads the images as they were before they were changed."""
    user.write("criu", f"""#!/bin/sh
        [ $1 = restore ] && for file in $5/{image}-*.img; do truncate -s -1 $file; done
        {find_criu(user)} "$@" || exit
        [ $1 != dump ] || for file in $5/{image}-*.img; do echo >>$file; done""", 0o755)
    assert "does not know" in user.refusal("mpirun --checkpoint --mca crs_criu_path ./criu -n 1 true")


@pytest.mark.parametrize("offset_bits", [32, 64])
def test_files_are_redirected_in_a_fortified_program(user, stage, offset_bits):
    user.write("reader.c", FORTIFIED_READER)
    user.run(f"cc -O2 -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS={offset_bits} reader.c -o reader")
    assert re.search(r"__openat(64)?_2", user.run("nm -D reader"))
    user.write("substitute", "redirected")
    user.run(f"ln -s {user.home}/substitute original")
    environment = {"LD_PRELOAD": str(stage / "install/lib/reprise/criu-shim.so"), "REPRISE_SWAPS": str(user.home)}
    assert user.run("./reader /original", env=environment) == "redirected"


def test_pagemaps_of_criu_4_2_restart_and_a_later_criu_is_refused_before_any_change(user):
    user.write("criu", VERSIONED_CRIU.format(home=user.home, criu=find_criu(user)), 0o755)
    user.write("version", "4.2")
    user.write("rank.sh", "echo stage 0 >log; echo ready; until [ -e stop ]; do sleep 0.1; done; echo stage 1 >>log")
    job = user.start(f"mpirun --checkpoint-dir ck --mca crs_criu_path {user.home}/criu -n 1 sh rank.sh")
    job.wait_for("ready")
    user.touch("new_pagemaps")
    job.term()
    user.run("rm new_pagemaps")
    user.write("version", "9.1")
    job = user.start("ompi-restart ck")
    job.checkpoint()
    job.stop()
    user.write("version", "4.1.1")
    assert re.search("saved by CRIU 9.1.*older version 4.1.1", user.refusal("ompi-restart ck"))
    assert user.read("log") == LOG_AFTER_THE_CRASH
    user.run("ompi-restart --seq 0 ck")
    assert user.read("log") == LOG_AFTER_THE_CRASH


def test_system_v_objects_fail_the_checkpoint_where_their_ids_cannot_be_chosen(user):
    environment = emulate_host(user, "old_kernel")
    assert re.search(r"limited +System V: .*shm_next_id", user.run("reprise-check", env=environment))
    job = user.start("mpirun --checkpoint-dir ck -n 2 chores sysv", env=environment).wait_for("ready")
    assert re.search("the job goes on: .*System V.*_next_id", user.refusal(f"ompi-checkpoint --term {job.pid}"))
    assert second_stage(user, job) == "ready\n6 2 6\nworked\n"


@pytest.mark.parametrize("pattern", ["/core-", "/libc.so", "/fd/1"])
def test_a_file_that_cannot_be_examined_fails_the_checkpoint(user, pattern):
    environment = {**emulate_host(user, "none"), "UNREADABLE": pattern}
    job = user.start("mpirun --checkpoint-dir ck -n 1 antics idle", env=environment).wait_for("ready")
    user.touch("unreadable")
    assert re.search("the job goes on: .*Input/output error", user.refusal(f"ompi-checkpoint --term {job.pid}"))
    user.run("rm unreadable")
    job.term()
    user.start("ompi-restart ck").stop()


if platform.machine() == "x86_64":
    def test_amx_tiles_in_use_fail_the_checkpoint(user):
        job = user.start("mpirun --checkpoint-dir ck --mca snapc_full_max_wait_time 0.5 -n 1 antics idle",
                         env=emulate_host(user, "amx")).wait_for("ready")
        user.touch("tiles")
        assert re.search("the job goes on: .*AMX tile registers", user.refusal(f"ompi-checkpoint {job.pid}"))
        user.run("rm tiles")
        job.term()
        assert json.loads(user.read("ck/0/0.json"))["record"]["processor_state"]["amx_pids"] == []

    def test_a_rank_that_may_use_amx_is_refused_on_a_host_without_it(user):
        crash_after_a_snapshot(user, "-n 1 chores streams")
        edit_processor_state(user, amx_pids=[json.loads(user.read("ck/0/0.json"))["record"]["pid"]])
        assert "it uses AMX" in user.refusal("ompi-restart ck", env=emulate_host(user, "no_amx"))
        assert user.read("work/log") == LOG_AFTER_THE_CRASH
