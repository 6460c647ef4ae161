"""`qtrunk sim` with capture files, and with mistakes on its command line."""

import gzip
import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from scapy.layers.l2 import Ether
from scapy.utils import PcapNgWriter, RawPcapReader, RawPcapWriter

from qtrunk.programs import find_program
from qtrunk_fpga import sim

VECTORS = os.environ.get("QTRUNK_VECTORS")
PUBLIC = sorted(Path(VECTORS).glob("pcaps/*.pcap*")) if VECTORS else []


def frames_of(path):
    with RawPcapReader(str(path)) as reader:
        return [data for data, meta in reader if len(data) == meta.wirelen]


def write(path, frames, linktype=1, **options):
    with RawPcapWriter(str(path), linktype=linktype, **options) as writer:
        for frame in frames:
            writer.write(frame)
    return path


def replay(capture, folder, *options):
    out = folder / "out.pcap"
    result = sim.run(capture, "--out-pcap", out, "--json", *options)
    assert result.returncode == 0, result.stderr
    return frames_of(out), json.loads(result.stdout), result.stderr


def some_frames(*sizes):
    generator = random.Random(1)
    return [generator.randbytes(size) for size in sizes]


def refusal(*arguments):
    result = subprocess.run(
        [find_program("qtrunk"), "sim", *map(str, arguments)], capture_output=True, text=True
    )
    assert result.returncode != 0
    assert (result.stdout, result.stderr.count("\n")) == ("", 1), result.stderr
    return result.stderr


@pytest.mark.parametrize("options", [{}, {"gz": True}, {"endianness": ">", "nano": True}])
def test_frames_of_any_size_come_out_as_they_went_in(tmp_path, options):
    frames = some_frames(*range(14, 140), 1514, 9160, 9161, 9595, 9596)
    frames += frames[:3] * 2
    delivered, report, _ = replay(write(tmp_path / "in", frames, **options), tmp_path)
    assert delivered == frames
    assert list(sim.faults(report)) == []


def test_gzipped_pcapng(tmp_path):
    frames = [bytes(Ether(type=0x88B6) / data) for data in some_frames(0, 47, 1500)]
    with PcapNgWriter(str(tmp_path / "in.pcapng")) as writer:
        for frame in frames:
            writer.write(Ether(frame))
    (tmp_path / "in.gz").write_bytes(gzip.compress((tmp_path / "in.pcapng").read_bytes()))
    assert replay(tmp_path / "in.gz", tmp_path)[0] == frames


def test_a_change_of_cipher_falls_in_the_middle_of_a_capture(tmp_path):
    frames, line = some_frames(*[1000] * 100), tmp_path / "line.pcap"
    options = ("--switch-to", "plain", "--line-pcap", line)
    assert replay(write(tmp_path / "in", frames), tmp_path, *options)[0] == frames
    in_clear = sum(frame in b"".join(frames_of(line)) for frame in frames)
    assert 45 <= in_clear <= 55


def test_frames_that_cannot_cross_are_named_and_the_rest_go_on(tmp_path):
    good, tiny, giant = some_frames(100, 13, 9597)
    capture = tmp_path / "in.pcap"
    with RawPcapWriter(str(capture), linktype=1) as writer:
        writer.write([good, tiny, giant])
        writer.write_packet(good, wirelen=200)
        writer.write(good)
    delivered, report, messages = replay(capture, tmp_path)
    assert (delivered, report["skipped_frames"]) == ([good, good], 3)
    assert "frame 2: its 13 bytes are under the minimum of 14" in messages
    assert "frame 3: its 9597 bytes are over the limit of 9596" in messages
    assert "frame 4: the capture's snap length cut it from 200 to 100 bytes" in messages


def test_an_empty_capture_offers_nothing(tmp_path):
    capture = tmp_path / "in.pcap"
    capture.write_bytes(write(capture, some_frames(60)).read_bytes()[:24])
    assert replay(capture, tmp_path)[1]["offered_frames"] == 0


def test_unusable_files_name_the_cause(tmp_path):
    frames = some_frames(100, 100)
    assert "not Ethernet" in refusal(write(tmp_path / "ppp", frames, linktype=9))
    assert "No such file" in refusal(tmp_path / "absent")
    (tmp_path / "text").write_text("This is no capture, though it is long enough for one.")
    assert "not a pcap or pcapng" in refusal(tmp_path / "text")
    for options in ({}, {"gz": True}):
        cut = write(tmp_path / "cut", some_frames(*[1000] * 50), **options)
        cut.write_bytes(cut.read_bytes()[:-500])
        assert "cut short in frame" in refusal(cut)


def test_an_output_never_destroys_the_input(tmp_path):
    frames = some_frames(100)
    capture = write(tmp_path / "in.pcap", frames)
    assert "--out-pcap" in refusal(capture, "--out-pcap", capture)
    assert frames_of(capture) == frames
    assert "--line-pcap" in refusal("--line-pcap", tmp_path / "absent/line.pcap")
    assert "No space left" in refusal("--frames", 1, "--out-pcap", "/dev/full")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--frame-size", "17"],
        ["--frame-size", "large"],
        ["--load", "101"],
        ["--load", "0"],
        ["--load", "-5"],
        ["--load", "nan"],
        ["--frames", "0"],
        ["--rekey-every-us", "0"],
        ["--cipher", "des"],
        ["--switch-to", "des"],
        ["--test-key", "00ff"],
        ["--test-key", "zz" * 32],
        ["--test-key", "00" * 32, "--switch-to", "xor"],
        ["--test-key", "00" * 32, "--rekey-every-us", "50"],
        ["--frames", "5", "capture.pcap"],
        ["--colour"],
    ],
)
def test_a_bad_option_gets_one_line_that_names_it(arguments):
    assert arguments[0] in refusal(*arguments)


def test_public_captures(tmp_path):
    """Without QTRUNK_VECTORS, the tests above stand for these."""
    assert PUBLIC or not VECTORS
    for capture in PUBLIC:
        if "ppp" in capture.name:
            assert "link type is 9" in refusal(capture)
        else:
            expected = [frame for frame in frames_of(capture) if len(frame) <= 9596]
            assert replay(capture, tmp_path)[0] == expected, capture.name
