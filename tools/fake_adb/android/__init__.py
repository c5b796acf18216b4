"""Android as its shell shows it. No I/O but the clock."""
