"""Holds the links that are sent against the links that each box's apps accept."""
