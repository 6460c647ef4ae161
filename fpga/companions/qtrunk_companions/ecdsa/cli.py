"""`qtrunk sign` and `qtrunk verify`. Each imports what only it needs, to start quickly."""

from contextlib import closing
from pathlib import Path

import click

from qtrunk.cli.library import PASSPHRASE_VARIABLE, ask_passphrase

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_FILE)
@click.option(
    "--key",
    required=True,
    type=_FILE,
    metavar="PEM",
    help=f"A private key on P-256 or secp256k1. Its passphrase may be in {PASSPHRASE_VARIABLE}.",
)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Gets NAME.proof for each file.",
)
@click.option("--deterministic", is_flag=True, help="Add no randomness to RFC 6979's nonce.")
def sign(files: tuple[Path, ...], key: Path, out: Path, deterministic: bool) -> None:
    """Sign many files with one signature, in simulated logic."""
    from qtrunk_companions.ecdsa import keys, outputs, proofs
    from qtrunk_companions.ecdsa.design import ECDSA
    from qtrunk_companions.ecdsa.driver import Signer
    from qtrunk_companions.simulator import Simulator

    private = keys.private_key(key, ask_passphrase)
    places = outputs.places(files, out, key)
    leaves = proofs.digests(list(places))
    name = proofs.signer_name(private.public_key())
    with closing(Signer(Simulator(ECDSA), private, randomised=not deterministic)) as signer:
        root, made = proofs.prove(leaves, name, lambda text: signer.sign(text, proofs.HASH))
    outputs.write(out, zip(places.values(), (proof.encode() for proof in made), strict=True))
    count = f"{len(leaves):,} file{'s' * (len(leaves) > 1)}"
    click.echo(f"Signed {count} as {name}, with the root {root.hex()}")


@click.command()
@click.argument("file", type=_FILE)
@click.argument("proof", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--key",
    required=True,
    type=_FILE,
    metavar="PEM",
    help="The signer that you trust: a public key, a certificate or the private key.",
)
def verify(file: Path, proof: Path, key: Path) -> None:
    """Check FILE against its proof from `qtrunk sign`.

    PROOF is the proof, or the folder that holds it.
    """
    from qtrunk.validation import printable
    from qtrunk_companions.ecdsa import keys, outputs, proofs

    if proof.is_dir():
        proof /= file.name + outputs.SUFFIX
    checked = proofs.verify(file, proof, keys.public_key(key, ask_passphrase))
    place = f"file {checked.index + 1:,} of {checked.files:,}"
    click.echo(f"{printable(str(file))}: good, {place} signed by {checked.signer}")
