"""The other clients' rows of the supply benchmark: peers.py EMULATOR_DIR SECONDS BATCH..."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from etsi_qkd_014_client import QKD014Client
from qkdsec.client import ETSI014Client

from qtrunk_qkd.ready import Ready, Sae

Share = Callable[[int], int]


def qkdsec(*saes: Sae) -> Share:
    alice, bob = (
        ETSI014Client(sae.kme, client_cert=(str(sae.certificate), str(sae.key)), verify=str(sae.ca))
        for sae in saes
    )

    def share(batch: int) -> int:
        ids = [key.key_id for key in alice.get_enc_keys("bob", number=batch)]
        return len(bob.get_dec_keys("alice", key_ids=ids))

    return share


def etsi_qkd_014_client(*saes: Sae) -> Share:
    alice, bob = (
        QKD014Client(
            sae.kme.removeprefix("https://"), *map(str, (sae.certificate, sae.key, sae.ca))
        )
        for sae in saes
    )

    def share(batch: int) -> int:
        ids = [key.key_id for key in alice.get_key("bob", number=batch)[1].keys]
        return len(bob.get_key_with_key_IDs("alice", ids)[1].keys)

    return share


def main(folder: str, seconds: str, *batches: str) -> None:
    saes = Ready.read(Path(folder)).saes
    for client in (qkdsec, etsi_qkd_014_client):
        share = client(saes["alice"], saes["bob"])
        row = f"{client.__name__.replace('_', '-'):<22}"
        for batch in batches:
            start, count = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < float(seconds):
                count += share(int(batch))
            row += f"{count / elapsed:>10.0f}"
        print(row)


if __name__ == "__main__":
    main(*sys.argv[1:])
