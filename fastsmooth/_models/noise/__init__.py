"""Rows whose noise is shared or unequal: finding that out, and allowing for it."""
