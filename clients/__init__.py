"""Programs that people run: the `labhand` command and what it is made of."""
