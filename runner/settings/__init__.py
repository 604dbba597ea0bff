"""Stage settings: their base class, the conversion of values to their field types, and validation."""
