"""Installing, upgrading and removing the agent. Linux only."""
