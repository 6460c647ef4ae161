"""Answers from programs that share no code with the engine. JSON in, JSON out, bytes as hex."""

import json
import os
import sys
from pathlib import Path

from scapy.contrib.lacp import LACP, SlowProtocol
from scapy.contrib.lldp import LLDPDUChassisID, LLDPDUEndOfLLDPDU, LLDPDUPortID, LLDPDUTimeToLive
from scapy.contrib.macsec import MACsecSA
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6ND_NS, IPv6, IPv6ExtHdrHopByHop
from scapy.layers.l2 import ARP, LLC, STP, Dot1AD, Dot1Q, Dot3, Ether
from scapy.utils import RawPcapReader

from qtrunk_fpga.conformance.reference import Reference
from qtrunk_fpga.module import MODULES, Module

SOURCE = "02:00:00:00:00:01"


def seal(cipher, key, plain_cells):
    """Makes again, under this cipher, cells that were sent under `plain`."""
    modules = (Module.read(path.parent) for path in MODULES.glob("*/module.toml"))
    reference = Reference(
        next(m for m in modules if cipher in (c.name for c in m.description.ciphers))
    )
    for number, cell in enumerate(plain_cells, 1):
        header, payload = cell[:28], cell[28:-16]
        sci = cell[6:12] + b"\0\1"
        if cipher in ("aes-128-gcm", "aes-256-gcm"):
            macsec = MACsecSA(sci=sci, an=2, pn=number, key=key, icvlen=16, encrypt=1, send_sci=1)
            yield bytes(macsec.encrypt(macsec.encap(Ether(cell[:12] + payload))))
        else:
            nonce = sci + number.to_bytes(4) + bytes(4)
            sealed = reference.encrypt(cipher, key, nonce, header, payload)
            yield header + sealed.ciphertext + sealed.tag


def frames():
    def to(destination):
        return Ether(src=SOURCE, dst=destination)

    host = to("02:00:00:00:00:02")
    ipv4 = IP(src="192.0.2.1", dst="192.0.2.2")
    ipv6 = IPv6(src="2001:db8::1", dst="2001:db8::2")
    arp = ARP(hwsrc=SOURCE, psrc="192.0.2.1", pdst="192.0.2.2")
    yield (
        to("01:80:c2:00:00:0e")
        / LLDPDUChassisID(subtype=7, id="switch")
        / LLDPDUPortID(subtype=7, id="1")
        / LLDPDUTimeToLive(ttl=120)
        / LLDPDUEndOfLLDPDU()
    )
    yield to("01:80:c2:00:00:02") / SlowProtocol() / LACP(actor_system=SOURCE)
    yield Dot3(src=SOURCE, dst="01:80:c2:00:00:00") / LLC() / STP()
    yield to("33:33:ff:00:00:02") / ipv6 / ICMPv6ND_NS()
    yield host / ipv6 / IPv6ExtHdrHopByHop() / UDP() / bytes(99)
    yield host / ipv4 / UDP(chksum=0x1234) / b"a bad checksum stays bad"
    for tags in (
        Dot1Q(vlan=0),
        Dot1Q(vlan=4094, prio=7, dei=1),
        Dot1AD(vlan=5),
        Dot1AD(vlan=5) / Dot1Q(vlan=6),
        Dot1Q(vlan=5) / Dot1Q(vlan=6),
    ):
        yield host / tags / arp
        yield host / tags / ipv6 / UDP() / bytes(9000)
        for n in range(4):
            ipv4.id = n
            yield host / tags / ipv4 / TCP(flags="A", seq=1000 * n) / bytes([n] * 1000)
        for n in range(4):
            yield host / tags / ipv6 / UDP() / bytes([n] * 500)
    for length in (14, 15, 59, 60, 61, 1514, 9014, 9595, 9596):
        yield (bytes(host)[:12] + b"\x88\xb6" + bytes(range(251)) * 40)[:length]
    if vectors := os.environ.get("QTRUNK_VECTORS"):
        for path in sorted(Path(vectors, "pcaps").glob("*.pcap*")):
            if "linktype" not in path.name:
                yield from (frame for frame, _ in RawPcapReader(str(path)) if len(frame) <= 9596)


def answer(question):
    if question == "frames":
        return [bytes(frame).hex() for frame in frames()]
    cipher, key, cells = question
    return [cell.hex() for cell in seal(cipher, bytes.fromhex(key), map(bytes.fromhex, cells))]


if __name__ == "__main__":
    json.dump([answer(question) for question in json.load(sys.stdin)], sys.stdout)
