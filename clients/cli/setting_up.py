"""The subcommands that set up a lab with a broker."""

import shlex
from pathlib import Path

import click

from labhand.agent.cli.terminal import FILE
from labhand.clients.enrolment.lab_folder import enroll_host, init_lab
from labhand.clients.wiring import login
from labhand.protocol.problems import SetupError
from labhand.protocol.settings import Address


@click.command()
@click.argument("folder", default="lab", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--public-name",
    default="localhost",
    metavar="DNS",
    help="The name or address at which hosts reach the broker. Without it, only this machine can.",
)
@click.option("--port", default=8883, type=click.IntRange(1, 65535), help="The broker's port.")
def init(folder: Path, public_name: str, port: int) -> None:
    """Write a new lab's keys, certificates, relay config and Mosquitto config to FOLDER."""
    try:
        broker = Address(public_name, port)
    except ValueError as error:
        raise SetupError(
            f"{public_name!r} is not a host name. Give one such as mqtt.example.com."
        ) from error
    init_lab(folder, broker, login())
    config = shlex.quote(str(folder / "relay.toml"))
    click.echo(f"""\
Wrote a lab to {folder}. It holds secret keys: keep it private, and back it up. Next:

  mosquitto -c {shlex.quote(str(folder / "broker/mosquitto.conf"))}
  labhand enroll HOST --config {config}
  labhand hosts --config {config}""")


@click.command()
@click.argument("host")
@click.option(
    "--config",
    type=FILE,
    default="lab/relay.toml",
    envvar="LABHAND_CONFIG",
    show_default=True,
    help="The relay's config file.",
)
@click.option("--output", type=FILE, help="Where to write the bundle.  [default: HOST.tar.gz]")
def enroll(host: str, config: Path, output: Path | None) -> None:
    """Give a lab host its keys and config, in a bundle to carry there."""
    bundle = output or Path(f"{host}.tar.gz")
    enroll_host(config, host, bundle)
    click.echo(f"""\
Wrote {bundle}. It holds the secret keys of {host}: move it there, and keep no copy. There:

  sudo ./labhand-agent install --bundle {shlex.quote(bundle.name)}

Or, to try it without installing:

  tar xzf {shlex.quote(bundle.name)} && labhand-agent run --config {host}/agent.toml""")
