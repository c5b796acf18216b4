"""Answers that agents recorded, kept by the relay for when their hosts are down."""
