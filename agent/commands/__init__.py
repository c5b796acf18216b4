"""The built-in commands, one to a file. A module whose name begins with `_` is only a helper."""
