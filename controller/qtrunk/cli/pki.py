"""`qtrunk pki`: certificates for operators who have no CA."""

from pathlib import Path

import click

_FOLDER = click.Path(file_okay=False, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_DAYS = click.IntRange(1, 36500)


@click.group("pki")
def command() -> None:
    """Make a CA, and issue and revoke certificates."""


@command.command()
@click.argument("ca_folder", type=_FOLDER)
@click.option("--name", help="The CA's name.  [default: qtrunk, then the folder's name]")
@click.option("--days", type=_DAYS, help="How long the CA lasts.  [default: ten years]")
def init(ca_folder: Path, name: str | None, days: int | None) -> None:
    """Make a CA in CA_FOLDER. Use one for peers and another for the controller."""
    from qtrunk.pki import AUTHORITY_DAYS, Authority

    name = name or f"qtrunk {ca_folder.resolve().name}"
    authority = Authority.create(ca_folder, name, days=days or AUTHORITY_DAYS)
    click.echo(f"Made {authority.ca} and {authority.crl}. Keep {ca_folder / 'ca.key'} secret.")


@command.command()
@click.argument("ca_folder", type=_FOLDER)
@click.argument("name")
@click.option("--out", type=_FOLDER, required=True, help="Folder for the three files.")
@click.option("--address", multiple=True, help="A host name or IP address of NAME; repeatable.")
@click.option("--days", type=_DAYS, help="How long the certificate lasts.  [default: 13 months]")
@click.option("--rsa", is_flag=True, help="Make an RSA-3072 key, not an ECDSA P-256 one.")
def issue(
    ca_folder: Path, name: str, out: Path, address: tuple[str, ...], days: int | None, rsa: bool
) -> None:
    """Issue or renew the key and certificate of NAME."""
    from qtrunk.pki import CERTIFICATE_DAYS, Authority

    files = Authority.open(ca_folder).issue(
        name, out, address, days=days or CERTIFICATE_DAYS, rsa_bits=3072 if rsa else None
    )
    click.echo(f"Made {files.certificate}, {files.key} and {files.ca}.")


@command.command()
@click.argument("ca_folder", type=_FOLDER)
@click.argument("certificate", type=_FILE)
def revoke(ca_folder: Path, certificate: Path) -> None:
    """Add CERTIFICATE to the CA's revocation list."""
    from qtrunk.pki import Authority

    authority = Authority.open(ca_folder)
    authority.revoke(certificate)
    click.echo(f"Revoked. Copy {authority.crl} to the `crl` file of each agent.")


@command.command()
@click.argument("certificate", type=_FILE)
def show(certificate: Path) -> None:
    """Print the names, dates and pin of each certificate in a file."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes

    from qtrunk.pki import read_certificates

    for index, entry in enumerate(read_certificates(certificate)):
        hosts = [
            str(name.value)
            for extension in entry.extensions
            if isinstance(extension.value, x509.SubjectAlternativeName)
            for name in extension.value
        ]
        fields = {
            "subject": entry.subject.rfc4514_string(),
            "addresses": ", ".join(hosts) or "none",
            "issuer": entry.issuer.rfc4514_string(),
            "valid from": f"{entry.not_valid_before_utc:%Y-%m-%d %H:%M} UTC",
            "valid until": f"{entry.not_valid_after_utc:%Y-%m-%d %H:%M} UTC",
            "pin": entry.fingerprint(hashes.SHA256()).hex(),
        }
        if index:
            click.echo()
        for label, text in fields.items():
            click.echo(f"{label:<12}{text if text.isprintable() else ascii(text)}")
