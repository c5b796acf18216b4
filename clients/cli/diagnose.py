"""`labhand diagnose`: why an app did not open, for a person."""

import click


@click.command()
def diagnose() -> None:
    """Find out why an app did not open on a box."""
