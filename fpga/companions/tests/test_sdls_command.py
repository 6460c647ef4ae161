"""`qtrunk sdls`, and the file that keeps its counters."""

import json
import os
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from qtrunk.cli.main import main
from qtrunk_companions.sdls import files
from qtrunk_companions.sdls.sa_file import SaFile

from .sdls_reference import ASCON, GCM, usual

LINK = usual("tc", sa={"sn_field_len": 2}, sn="0001")
PLAIN = [LINK.plain(Random(n)) for n in range(5)]
PROTECT = ("protect", "--sa", "sa.json", "plain", "sent")
UNPROTECT = ("unprotect", "--sa", "sa.json", "sent", "received")
SA, SENT, RECEIVED = Path("sa.json"), Path("sent"), Path("received")


def protected(first=0, link=LINK, plain=PLAIN):
    return [link.protect(frame, first + n) for n, frame in enumerate(plain)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SA.write_text(json.dumps(LINK.document))
    Path("plain").write_bytes(b"".join(PLAIN))


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["qtrunk", "sdls", *arguments])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code or 0, capsys.readouterr().err

    return run


@pytest.mark.parametrize(("kind", "cipher"), [("tc", GCM), ("tm", GCM), ("tm", ASCON)])
def test_a_round_trip_in_many_batches(run, monkeypatch, kind, cipher):
    monkeypatch.setattr(files, "BATCH_BYTES", 67)
    link = usual(kind, cipher)
    plain = [link.plain(Random(n)) for n in range(20)]
    SA.write_text(json.dumps(link.document))
    Path("plain").write_bytes(b"".join(plain))
    for first in (0, 20):
        assert run(*PROTECT) == (0, "plain: 20 ok\n")
        assert SENT.read_bytes() == b"".join(protected(first, link, plain))
        assert run(*UNPROTECT) == (0, "sent: 20 ok\n")
        assert RECEIVED.read_bytes() == b"".join(plain)


def test_a_replayed_file_is_refused_and_the_first_result_kept(run):
    SENT.write_bytes(b"".join(protected()))
    run(*UNPROTECT)
    before = SA.read_bytes()
    status, errors = run(*UNPROTECT)
    assert (status, errors.splitlines()[-1]) == (
        1,
        "qtrunk: sent: refused 5 of 5 frames (5 replayed)",
    )
    assert (SA.read_bytes(), RECEIVED.read_bytes()) == (before, b"".join(PLAIN))


def test_refused_frames_are_named_and_left_out(run):
    frames = protected()
    frames[1] = LINK.finish(frames[1][:-3] + b"???")
    SENT.write_bytes(b"".join(frames)[:-1])
    assert run(*UNPROTECT) == (
        1,
        f"frame 2, at byte {len(frames[0])}: forged\n"
        f"frame 5, at byte {sum(map(len, frames[:4]))}: wrong-length\n"
        "qtrunk: sent: refused 2 of 5 frames (3 ok, 1 forged, 1 wrong-length)\n",
    )
    assert RECEIVED.read_bytes() == PLAIN[0] + PLAIN[2] + PLAIN[3]


def test_an_empty_input_gives_an_empty_output(run):
    Path("plain").write_bytes(b"")
    assert (run(*PROTECT), SENT.read_bytes()) == ((0, "plain: no frames\n"), b"")


def test_counters_are_on_disk_before_each_batch_of_output(run, monkeypatch):
    monkeypatch.setattr(files, "BATCH_BYTES", 50)
    events, real = [], os.fsync

    def fsync(descriptor):
        real(descriptor)
        if os.path.samestat(os.fstat(descriptor), Path().stat()):
            stored = int(json.loads(SA.read_text())["next"]["protect"]["iv"], 16)
            events.append((stored, SENT.read_bytes() if SENT.exists() else b""))

    monkeypatch.setattr(os, "fsync", fsync)
    run(*PROTECT)
    assert len(events) > 1
    assert events[-1][0] == 6
    for (earlier, _), (_, written) in zip([(1, b""), *events], events, strict=False):
        assert written == b"".join(protected()[: earlier - 1])


def test_nothing_is_written_if_the_counters_cannot_be(run, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert run(*PROTECT) == (
        1,
        "qtrunk: sa.json: cannot store the next IV: No space left on device\n",
    )
    assert sorted(os.listdir()) == ["plain", "sa.json"]


def test_a_full_disk_is_named(run):
    assert run(*PROTECT[:-1], "/dev/full") == (1, "qtrunk: /dev/full: No space left on device\n")


def start(target):
    command = [sys.executable, "-m", "qtrunk", "sdls", *PROTECT[:-1], target]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_runs_at_once_take_turns():
    with SaFile(SA):
        runs = [start(f"sent{n}") for n in range(3)]
        for process in runs:
            assert b"waiting for another run" in process.stderr.readline()
    assert [process.communicate() and process.returncode for process in runs] == [0, 0, 0]
    outputs = {Path(f"sent{n}").read_bytes() for n in range(3)}
    assert outputs == {b"".join(protected(first)) for first in (0, 5, 10)}


def test_a_killed_run_has_spent_its_ivs(run):
    Path("plain").write_bytes(LINK.plain(Random(1), 900) * 200)  # more than a pipe holds
    with start("/dev/stdout") as process:
        assert process.stdout.read(1)
        process.kill()
    Path("plain").write_bytes(b"".join(PLAIN))
    run(*PROTECT)
    assert SENT.read_bytes() == b"".join(protected(200))


def test_the_first_iv_can_be_raised_but_not_lowered(run):
    for iv, first in ((1, 0), (0, 5), (21, 20)):
        document = json.loads(SA.read_text())
        SA.write_text(json.dumps({**document, "iv": f"{iv:024x}", "sn": f"{iv:04x}"}))
        run(*PROTECT)
        assert SENT.read_bytes() == b"".join(protected(first))


def test_the_file_keeps_its_rights_and_its_links(run):
    SA.rename("real.json")
    SA.symlink_to("real.json")
    SA.chmod(0o640)
    run(*PROTECT)
    assert (SA.is_symlink(), SA.stat().st_mode & 0o777) == (True, 0o640)
    progress = {"protect": {"iv": f"{6:024x}", "sn": "0006"}}
    assert json.loads(SA.read_text()) == {"version": 1, **LINK.document, "next": progress}
    os.link("real.json", "other.json")
    assert "another hard link" in run(*PROTECT)[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(run, encoding):
    document = {**LINK.document, "type": "TC", "sa": {**LINK.sa, "key": LINK.sa["key"].upper()}}
    document["channel"] = {**LINK.channel, "scid": "421", "vcid": 5.0}
    SA.write_text(json.dumps(document, indent=4), encoding=encoding, newline="\r\n")
    run(*PROTECT)
    assert SENT.read_bytes() == b"".join(protected())


def changed(part=None, **fields):
    fields = {part: {**LINK.document[part], **fields}} if part else fields
    return json.dumps({**LINK.document, **fields})


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "it is not JSON"),
        ("[" * 60_000, "it is not JSON"),
        (" " * 70_000, "larger than"),
        ("[]", "one JSON object"),
        ('{"iv": "01", "iv": "02"}', "iv is given twice"),
        (changed(version=2, novelty=1), "version 2 needs a later qtrunk"),
        (changed(windw=5), "windw: is not a known field"),
        (changed(iv=1), "iv: must be a string of hexadecimal digits"),
        (changed(iv="01"), "iv: must be 12 bytes"),
        (changed(sn=""), "sn: must be 2 bytes"),
        (changed(next={"protect": {"iv": "09", "sn": "0009"}}), "next.protect.iv: must be 12"),
        (changed(type="tm"), "frame_len: is missing"),
        (changed("channel", ocf=True), "belong to TM"),
        (changed("sa", key="00" * 16), "must be 32 bytes for aes-256-gcm"),
        (changed("sa", key=LINK.sa["key"] + "x"), "sa.key: must be a string"),
        (changed("sa", spi=0), "sa.spi"),
        (changed("sa", spi=True), "sa.spi"),
        (changed("sa", mac_len=4), "sa.mac_len"),
        (changed("sa", iv_field_len=13), "at most iv_len"),
        (changed("sa", service="encryption"), "sa.service"),
        (changed("sa", mask="ff"), "must cover the 21 bytes"),
        (changed("sa", service="authentication", mask="00" * 200), "all ones after"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_file_gets_one_line(run, content, complaint):
    SA.write_text(content)
    status, errors = run(*PROTECT)
    assert (status, errors.count("\n"), SENT.exists(), SA.read_text()) == (1, 1, False, content)
    assert complaint in errors
    assert LINK.sa["key"] not in errors


@pytest.mark.parametrize(
    ("source", "target", "complaint"),
    [
        ("plain", "plain", "would overwrite the input"),
        ("plain", "sa.json", "would overwrite the SA file"),
        ("plain", ".", "Is a directory"),
        ("plain", "nowhere/sent", "no such folder"),
        ("nothing", "sent", "nothing: No such file"),
    ],
)
def test_bad_paths_spend_no_iv(run, source, target, complaint):
    status, errors = run(*PROTECT[:3], source, target)
    assert (status, json.loads(SA.read_text())) == (1, LINK.document)
    assert complaint in errors
