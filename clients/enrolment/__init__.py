"""A lab's keys, certificates and broker config, and the bundles that hosts join with."""
