"""A package, so that the lab which its tests share ends with the last of them."""
