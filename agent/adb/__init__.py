"""Talking to the adb server, and knowing which devices it has."""
