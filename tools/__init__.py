"""Simulated devices for the demo, the tests and plug-in authors."""
