"""Serial consoles that people and agents share."""
