"""The speed figures that need nothing but eqyolo itself. May import the whole library."""
