"""`qtrunk audit`, on logs written as the controller writes them."""

import base64
import json
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from pymerkle import InmemoryTree

from qtrunk.audit import AuditLog
from qtrunk.errors import QtrunkError
from qtrunk.pki import Authority, Credentials
from qtrunk.programs import find_program
from qtrunk_lab.testing import wait_for

MIB = 1 << 20
FIRST_RELEASE = Path(__file__).with_name("format-1")


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.authority = Authority.create(folder / "ca", "test CA")
        self.credentials = self.authority.issue("alice", folder / "alice")
        self.log = folder / "audit"

    def open(self):
        return AuditLog(self.log, self.credentials, MIB)

    def write(self, *batches, text=""):
        with self.open() as log:
            for size in batches:
                for number in range(size):
                    log.append("change", by="ann", number=number, text=text)
                assert log.flush().error is None

    def files(self):
        return sorted(self.log.iterdir())

    def run(self, verb, *options):
        command = [find_program("qtrunk-audit"), verb, self.folder, "--ca", self.credentials.ca]
        return subprocess.run([*command, *options], capture_output=True, text=True)

    def output(self, verb, *options):
        done = self.run(verb, *options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def entries(self, *options):
        return list(map(json.loads, self.output("show", "--json", *options).splitlines()))

    def export(self, name="head.json"):
        head = self.folder / name
        head.write_text(self.output("export"))
        return head

    def fault(self, *options):
        done = self.run("verify", *options)
        assert (done.returncode, done.stdout) == (1, ""), done
        return done.stderr


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def openssl(folder, command):
    return subprocess.check_output(["openssl", *command.split()], cwd=folder, text=True)


def test_pymerkle_and_openssl_accept_a_head_and_its_signer(site, tmp_path):
    site.write(3, 2000)
    site.write(7)
    leaves = site.output("show", "--json").encode().splitlines()
    exported = json.loads(site.export().read_text())
    log, head, signer = exported["log"], exported["head"], exported["signer"]
    assert InmemoryTree.init_from_entries(leaves).get_root().hex() == head["root"]

    def verifies(text, signature, key):
        (tmp_path / "text").write_text(text)
        (tmp_path / "signature").write_bytes(base64.b64decode(signature))
        return "OK" in openssl(tmp_path, f"dgst -sha256 -verify {key} -signature signature text")

    (tmp_path / "key.der").write_bytes(base64.b64decode(signer["key"]))
    assert "P-256" in openssl(tmp_path, "pkey -pubin -in key.der -text")
    text = f"qtrunk audit head 1\n{log}\n0\n{len(leaves)}\n{head['root']}\n{head['time']}\n"
    assert verifies(text, head["signature"], "key.der")
    openssl(tmp_path, "x509 -in alice/cert.pem -pubkey -noout -out alice.pub")
    text = "The holder of this certificate states the following to qtrunk, "
    text += f"as of {signer['as_of']}\nqtrunk audit signer 1\n{log}\n{signer['key']}\n"
    assert verifies(text, signer["signature"], "alice.pub")


def test_an_altered_removed_moved_or_added_entry_is_named_and_not_shown(site):
    site.write(1, 1, 1, 1, 1)
    [file] = site.files()
    lines = file.read_text().splitlines(keepends=True)
    at = next(index for index, line in enumerate(lines) if line.startswith('{"n":3,'))
    entry, head, following = lines[at : at + 3]
    for new, words in [
        ([entry.replace("ann", "bob"), head, following], "entry 3 was altered"),
        ([head, following], "entry 3 was removed"),
        ([following], "entry 4 stands in place of entry 3"),
        ([following, head, entry], "entry 4 stands in place of entry 3"),
        ([entry, entry, head, following], "entry 3 stands in place of entry 4"),
        ([entry, following, head], "entry 4 was added or moved"),
    ]:
        file.write_text("".join(lines[:at] + new + lines[at + 3 :]))
        assert words in site.fault()
        shown = site.run("show")
        assert shown.returncode == 1 and len(shown.stdout.splitlines()) == 3
        assert site.run("export").stdout == ""


def test_an_exported_head_finds_a_cut_tail_a_rewritten_past_and_a_new_log(site):
    site.write(2)
    [file] = site.files()
    earlier = file.read_bytes()
    site.write(3)
    head = site.export()
    head.write_text("\ufeff" + head.read_text().replace("\n", "\r\n"))
    site.write(1)
    assert "contains each exported head" in site.output("verify", "--head", head)

    file.write_bytes(earlier)
    assert "give --head" in site.output("verify")
    assert "entries 3 to 6 were cut off" in site.fault("--head", head)
    site.write(9)
    assert "first 7 entries were rewritten" in site.fault("--head", head)
    shutil.rmtree(site.log)
    site.write(9)
    assert "this one was replaced" in site.fault("--head", head)
    head.write_text(head.read_text().replace('"size": 7', '"size": 6'))
    assert "its signature is false" in site.fault("--head", head)


def test_the_limit_holds_and_what_is_left_is_still_checked(site):
    site.write(1)
    old = site.export("old.json")
    with site.open() as log:
        for _ in range(40):
            for _ in range(5):
                log.append("change", text="x" * 15000)
            size = log.flush().bytes
            assert size == sum(file.stat().st_size for file in site.files()) <= MIB
    assert size > 0.7 * MIB
    recent = site.export()
    site.write(200, text="y" * 1000)
    assert "the writer has dropped" in site.output("verify", "--head", recent)
    assert "cannot be compared" in site.fault("--head", old)
    for file, words in [(site.files()[0], "not by the log's writer"), (site.files()[3], "removed")]:
        content = file.read_bytes()
        file.unlink()
        assert words in site.fault()
        file.write_bytes(content[:-1])
        assert f"{file.name}: its end is damaged" in site.fault()
        file.write_bytes(content)


def test_what_others_append_is_never_signed_and_damage_stays_as_evidence(site):
    site.write(1)
    [file] = site.files()
    with file.open("a") as end:
        end.write('{"n":2,"time":"2030-01-01T00:00:00Z","kind":"change","by":"mallory"}\n')
    assert "69 bytes at the end are not signed" in site.output("verify")
    site.write(1)
    assert "mallory" not in file.read_text()
    assert site.entries("--kind", "recovered")[0]["unsigned_bytes"] == 69

    file.write_text(file.read_text().replace('"ann"', '"bob"'))
    evidence = file.read_bytes()
    site.write(1)
    assert file.read_bytes() == evidence and "entry 1 was altered" in site.fault()
    file.unlink()
    assert [entry["alarm"] for entry in site.entries("--kind", "alarm")] == ["audit_damaged"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [(lambda text: text.replace(b"\n", b"\r\n"), "CR LF"), (bytes.upper, "damaged")],
)
def test_files_that_cannot_be_read_are_not_taken_for_a_torn_end(site, spoil, words):
    site.write(8, text="x" * 15000)
    spoilt = {file: spoil(file.read_bytes()) for file in site.files()}
    for file, content in spoilt.items():
        file.write_bytes(content)
    site.write(1)
    assert len(spoilt) == 2 and {file: file.read_bytes() for file in spoilt} == spoilt
    assert words in site.fault()


def test_a_renewed_certificate_signs_on_and_other_signers_are_named(site, tmp_path):
    with site.open() as log:
        log.append("start")
        log.flush()
        site.authority.issue("alice", tmp_path / "alice")

        def signers():
            log.append("change")
            log.flush()
            return {e["signer"]["certificates"][0] for e in site.entries("--kind", "signer")}

        wait_for(signers, lambda found: len(found) == 2)
    assert 'signed by "alice"' in site.output("verify")
    assert 'names ["alice"], not ["bob"]' in site.fault("--name", "bob")

    site.authority.issue("bob", tmp_path / "alice")
    site.write(1)
    assert 'names ["bob"], not ["alice"]' in site.fault()
    site.output("verify", "--name", "alice", "--name", "bob")

    shutil.rmtree(site.log)
    foreign = Authority.create(tmp_path / "other", "test CA").issue("alice", tmp_path / "forged")
    with AuditLog(site.log, foreign) as log:
        log.append("change")
    assert "does not lead to a valid CA" in site.fault()
    assert site.run("show").stdout == ""
    site.output("verify", "--ca", foreign.ca)


def test_an_rsa_certificate_vouches_too(site, tmp_path):
    openssl(tmp_path, "req -x509 -newkey rsa -noenc -subj /CN=rsa -keyout key -out cert -quiet")
    site.credentials = Credentials(tmp_path / "cert", tmp_path / "key", tmp_path / "cert")
    site.write(1)
    assert 'signed by "rsa"' in site.output("verify")


def test_text_stays_text(site):
    awkward = 'a"\n{"head":{}}\r\x1b[2J\x7f\x85\u2028\u202e é by=root'
    with site.open() as log:
        log.append("change", by=awkward, n=0, time="never", **{awkward: [{awkward: None}]})
        log.append(awkward, signer={}, broken="\ud800")
        log.append("change", text="é" * 12000)
        log.append("change", text="x" * MIB, number=float("nan"))
    _, named, odd, long, huge = site.entries()
    assert (named["n"], named["by"], named[awkward]) == (1, awkward, [{awkward: None}])
    assert named["time"] != "never" and odd["kind"] == awkward
    assert "ééé" in long["cut_short"] and "xxx" in huge["cut_short"]
    for text in (site.output("show"), site.files()[0].read_text()):
        assert text.replace("\n", "").isprintable()
    assert len(site.output("show").splitlines()) == 5


def test_a_failing_disk_is_told_and_what_waited_or_was_lost_is_recorded(site):
    with site.open() as log:
        log.append("start")
        size = log.flush().bytes
        limit = (log._writer.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(*limit, (size + 50, resource.RLIM_INFINITY))
        log.append("change", by="ann")
        assert "too large" in log.flush().error
        for _ in range(900):
            log.append("key", text="x" * 15000)
        log.append("change", by="bob")
        lost = wait_for(log.flush, lambda health: "too large" in health.error).lost
        assert 0 < lost < 100 and [entry.get("by") for entry in site.entries()] == [None, None]
        resource.prlimit(*limit, (resource.RLIM_INFINITY,) * 2)
        wait_for(log.flush, lambda health: health.error is None)
    change, alarm, gap = site.entries("--kind=change", "--kind=lost", "--kind=alarm")
    assert (change["by"], alarm["raised"], gap["entries"]) == ("bob", False, lost)


def test_a_writer_that_dies_or_loses_its_file_goes_on(site):
    with site.open() as log:
        log.append("start")
        log.flush()
        os.kill(log._writer.pid, signal.SIGKILL)
        log._writer.wait()
        log.append("change")
        wait_for(log.flush, lambda health: health.error is None)
        log.flush()
        assert site.entries("--kind", "alarm")[0]["alarm"] == "audit_restarted"
        site.files()[0].unlink()
        log.append("change")
    assert "removed, and not by the log's writer" in site.fault()


def test_a_log_of_format_1_verifies_and_goes_on_and_a_later_one_is_refused(site):
    shutil.copytree(FIRST_RELEASE / "audit", site.log)
    site.write(1)
    options = ["--ca", FIRST_RELEASE / "ca.pem", "--head", FIRST_RELEASE / "head.json"]
    assert "entries 0 to 5 are sound" in site.output("verify", *options)

    [file] = site.files()
    file.write_text('{"format":2}\n')
    assert "needs a newer qtrunk" in site.run("verify").stderr
    with pytest.raises(QtrunkError, match="needs a newer qtrunk"):
        site.open()
    assert file.read_text() == '{"format":2}\n'


def test_show_picks_by_time_and_link_and_gives_each_keys_interval(site):
    with site.open() as log:
        for line, key_id in [("a", "k1"), ("b", "k2"), ("a", "k3")]:
            log.append("key", line=line, link=line, key_id=key_id, cipher="c", life_s=86400)
        log.append("key_end", line="a", link="a")
    times = [entry["time"] for entry in site.entries("--link", "a")]
    intervals = [(k["key_id"], k["from"], k["until"]) for k in site.entries("--keys", "--link=a")]
    assert intervals == [("k1", *times[:2]), ("k3", *times[1:])]
    at_once = site.entries("--keys", "--since", times[2], "--until", times[2])
    assert [key["key_id"] for key in at_once] == ["k3", "k2"]
    assert (
        site.entries("--until", "2020-01-01") == site.entries("--since", "2999-01-01 12:00") == []
    )


def test_bad_input_gets_one_line(site, tmp_path):
    def complaint(*arguments):
        done = subprocess.run(["qtrunk", "audit", *arguments], capture_output=True, text=True)
        assert done.returncode == 2
        [line] = done.stderr.splitlines()
        return line

    assert "holds no audit log" in complaint("show", tmp_path)
    assert "give --ca" in complaint("verify", tmp_path)
    assert "give a time in UTC" in complaint("show", "--since", "yesterday")
    assert "is not a head" in complaint("show", tmp_path, "--head", "/dev/zero")
