"""`labhand-agent`, and the terminal manners that `labhand` shares with it."""
