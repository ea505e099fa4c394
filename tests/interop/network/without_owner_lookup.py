"""Runs a command as in a sandbox that has no netlink sockets and no /proc/net/tcp.

without_owner_lookup.py COMMAND...   Needs root, a mount namespace of its own, and libseccomp.
"""

import ctypes
import errno
import os
import socket
import subprocess
import sys

SCMP_ACT_ALLOW = 0x7FFF0000
SCMP_ACT_ERRNO = 0x00050000
SCMP_CMP_EQ = 4


class ArgumentComparison(ctypes.Structure):
    """libseccomp's `struct scmp_arg_cmp`."""

    _fields_ = (
        ("index", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("value", ctypes.c_uint64),
        ("unused", ctypes.c_uint64),
    )


def deny_netlink() -> None:
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(seccomp.seccomp_init(SCMP_ACT_ALLOW))
    syscall = seccomp.seccomp_syscall_resolve_name(b"socket")
    is_netlink = ctypes.byref(ArgumentComparison(0, SCMP_CMP_EQ, socket.AF_NETLINK, 0))
    action = SCMP_ACT_ERRNO | errno.EAFNOSUPPORT
    if seccomp.seccomp_rule_add_array(context, action, syscall, 1, is_netlink):
        sys.exit("seccomp_rule_add_array failed")
    if seccomp.seccomp_load(context):
        sys.exit("seccomp_load failed")


if __name__ == "__main__":
    subprocess.run(["mount", "-t", "tmpfs", "none", f"/proc/{os.getpid()}/net"], check=True)
    deny_netlink()
    os.execv(sys.argv[1], sys.argv[1:])
