"""`qtrunk xts serve`, with libnbd, nbdcopy and fio as its clients."""

import ctypes
import errno
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from ctypes import c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from random import Random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

KEY = Random(0).randbytes(64)
SIZE = 4 << 20
QTRUNK = [sys.executable, "-m", "qtrunk", "xts", "serve"]
SERVE = [*QTRUNK, "image", "--key-file", "key", "--socket", "socket"]
URI = "nbd+unix:///?socket=socket"

# Stands in for the C library's call. It keeps what a crash after it would find, or fails once.
SYNC_SHIM = """
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
int fdatasync(int file) {
    if (unlink("fail") == 0) return errno = EIO, -1;
    return system("sleep 0.2; cp image draft; mv draft synced");
}
"""


def system_program(name):
    """conda-forge has no libnbd, and its fio no NBD engine."""
    if not (found := shutil.which(name, path="/usr/local/bin:/usr/bin:/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def run(program, *arguments):
    command = [system_program(program), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


def decrypted(path):
    stored = path.read_bytes()
    return b"".join(
        Cipher(algorithms.AES(KEY), modes.XTS((at // 512).to_bytes(16, "little")))
        .decryptor()
        .update(stored[at : at + 512])
        for at in range(0, len(stored), 512)
    )


class Client:
    """libnbd, told to send whatever it is asked to."""

    def __init__(self):
        system_program("nbdcopy")
        self.c = ctypes.CDLL("libnbd.so.0")
        self.c.nbd_create.restype = c_void_p
        self.handle = c_void_p(self.c.nbd_create())
        self.call("set_strict_mode", c_uint32(0))
        self.call("connect_unix", c_char_p(b"socket"))

    def call(self, name, *arguments):
        if getattr(self.c, f"nbd_{name}")(self.handle, *arguments) < 0:
            raise OSError(self.c.nbd_get_errno(), name)

    def write(self, offset, data):
        self.call("pwrite", data, c_size_t(len(data)), c_uint64(offset), c_uint32(0))

    def read(self, offset, size):
        data = ctypes.create_string_buffer(size)
        self.call("pread", data, c_size_t(size), c_uint64(offset), c_uint32(0))
        return data.raw

    def flush(self):
        self.call("flush", c_uint32(0))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "key").write_bytes(KEY)
    (tmp_path / "image").write_bytes(bytes(SIZE))
    return tmp_path


@pytest.fixture
def serve():
    def start(*options, **environment):
        server = subprocess.Popen(
            [*SERVE, *options], stdout=subprocess.PIPE, text=True, env=os.environ | environment
        )
        stack.enter_context(server)
        stack.callback(server.kill)
        assert server.stdout.readline() == f"Serving {SIZE} bytes at {URI}\n"
        return server

    with ExitStack() as stack:
        yield start


def test_a_file_system_goes_in_and_comes_back_after_a_restart(serve, folder):
    (folder / "files").mkdir()
    (folder / "files/letter").write_bytes(b"attack at dawn! " * 10_000)
    run("mke2fs", "-q", "-t", "ext4", "-d", "files", "clear", f"{SIZE >> 10}k")
    clear = (folder / "clear").read_bytes()

    server = serve()
    assert stat.S_IMODE((folder / "socket").stat().st_mode) & 0o077 == 0
    run("nbdcopy", "--flush", "clear", URI)
    server.send_signal(signal.SIGTERM)
    assert server.wait() == 0 and not (folder / "socket").exists()
    assert b"attack" in clear and b"attack" not in (folder / "image").read_bytes()
    assert decrypted(folder / "image") == clear

    serve("--read-only")
    run("nbdcopy", URI, "copy")
    assert (folder / "copy").read_bytes() == clear
    with pytest.raises(OSError):
        Client().write(0, bytes(512))
    assert decrypted(folder / "image") == clear


def test_fio_verifies_random_reads_and_writes(serve):
    serve()
    job = "--ioengine=nbd --rw=randrw --bsrange=512-96k --iodepth=8 --verify=crc32c --fsync=16"
    halves = "--numjobs=2 --size=2m --offset_increment=2m --verify_fatal=1"
    run("fio", "--name=job", *job.split(), *halves.split(), f"--uri={URI}")


def test_clients_share_sectors_at_any_offset(serve, folder):
    serve()
    expected = bytearray(decrypted(folder / "image"))

    def work(number):
        random, client, start = Random(number), Client(), 300_001 * number
        for _ in range(40):
            size = random.choice([1, 15, 511, 513, 70_000])
            offset = start + random.choice([0, 300_001 - size, random.randrange(300_001 - size)])
            expected[offset : offset + size] = data = random.randbytes(size)
            client.write(offset, data)
            assert client.read(offset, size) == data

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert decrypted(folder / "image") == expected


def test_requests_past_the_end_are_refused(serve, folder):
    serve()
    client = Client()
    for offset in (SIZE - 1, SIZE, (1 << 64) - 1):
        with pytest.raises(OSError) as refusal:
            client.read(offset, 2)
        assert refusal.value.errno == errno.EINVAL
    with pytest.raises(OSError) as refusal:
        client.write(SIZE - 1, b"ab")
    assert refusal.value.errno == errno.ENOSPC

    # What follows the first 64 KiB of this write reads as a request to write at offset 0.
    request = bytes.fromhex("25609513 0000 0001") + bytes(16) + (512).to_bytes(4) + bytes(512)
    with pytest.raises(OSError):
        Client().write(SIZE, bytes(1 << 16) + request)
    Client().flush()
    assert (folder / "image").read_bytes() == bytes(SIZE)


def test_a_flush_is_acknowledged_only_once_the_image_is_synced(serve, folder):
    subprocess.run(
        ["cc", "-shared", "-xc", "-o", "shim.so", "-"], input=SYNC_SHIM.encode(), check=True
    )
    server = serve(LD_PRELOAD=str(folder / "shim.so"))
    client = Client()
    client.write(512, b"kept" * 128)
    assert not (folder / "synced").exists()
    client.flush()
    assert decrypted(folder / "synced")[512:1024] == b"kept" * 128

    (folder / "fail").touch()
    for _ in range(2):  # the second would succeed, though the writes may be lost
        with pytest.raises(OSError):
            Client().flush()
    server.send_signal(signal.SIGINT)
    assert server.wait() == 1


def refusal(command=SERVE):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode != 0 and done.stderr.count("\n") == 1
    return done.stderr


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("key", KEY[:32], "key: a key is 64 raw bytes, not 32"),
        ("key", KEY.hex().encode(), "key: a key is 64 raw bytes, and this file is longer"),
        ("key", KEY[:32] * 2, "key: the key's two halves are equal"),
        ("image", b"", "image: the image is empty"),
        ("image", bytes(1000), "image: the image's 1000 bytes are not whole sectors"),
        ("socket", b"precious", "socket: this exists, and is not a socket"),
    ],
    ids=["short key", "hex key", "equal halves", "empty image", "odd image", "file at the socket"],
)
def test_bad_files_are_refused_and_left_alone(folder, name, content, reason):
    (folder / name).write_bytes(content)
    assert reason in refusal()
    assert (folder / name).read_bytes() == content


def test_an_image_and_a_socket_have_one_server(serve, folder):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind("socket")
    serve()
    (folder / "other").write_bytes(bytes(512))
    assert "another program is using this image" in refusal([*SERVE[:-1], "second"])
    assert "another server is listening" in refusal([*QTRUNK, "other", *SERVE[len(QTRUNK) + 1 :]])
    assert len(Client().read(0, 512)) == 512
