"""Reading what Android prints, and drawing conclusions from it. No I/O."""
