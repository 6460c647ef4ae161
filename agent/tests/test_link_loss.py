"""Link-loss forwarding, seen by a host behind a TAP device."""

import os
import subprocess
from subprocess import PIPE

from qtrunk_lab.testing import wait_for

from .pair import LINK, needs_root


@needs_root
def test_the_carrier_follows_the_link_and_the_line(pair):
    relay, tap = pair.relay_line(), f"qt{os.getpid()}"
    [line] = pair.bob.tables["line"]
    line["link_loss_forwarding"] = True
    line["engine"]["clients"] = [{"port": 0, "tap": tap}]
    pair.start()
    holder = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    host = pair.enter_context(subprocess.Popen(holder, stdin=PIPE, stdout=PIPE))
    host.stdout.readline()
    subprocess.run(["ip", "link", "set", tap, "netns", str(host.pid), "up"], check=True)
    show = ["nsenter", f"--target={host.pid}", "--net", "ip", "link", "show", tap]

    def await_carrier(wanted):
        wait_for(lambda: subprocess.check_output(show), lambda s: (b"LOWER_UP" in s) == wanted)

    def toggle(break_it, mend_it):
        break_it()
        await_carrier(False)
        mend_it()
        await_carrier(True)

    toggle(lambda: None, pair.alice.apply)
    toggle(*(lambda verb=v: pair.alice.call(verb, id=LINK) for v in ("ZeroizeLink", "ResumeLink")))
    toggle(*(lambda cut=cut: setattr(relay, "is_cut", cut) for cut in (True, False)))
    toggle(pair.alice.process.kill, pair.alice.start)
    pair.bob.process.stop()
    alarms = pair.bob.audit("--kind=alarm")
    reasons = [a["reason"] for a in alarms if a["alarm"] == "carrier_dropped" and a["raised"]]
    assert {"zeroized at alice", "the line is silent"} <= set(reasons)
    assert reasons[-1].startswith("peer alice is down")
